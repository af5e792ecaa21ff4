package runset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// rangeBatch is the batch of a reader that has a workspace of its own, and works on its own goroutine.
const rangeBatch = 32 << 10

// A reader is one merge of a set's runs for a caller. Between two steps it holds no lock, and may be
// suspended: it then gives its memory back, and its next step goes on from its position.
type reader struct {
	set  *Set
	ctx  context.Context
	done func()
	job  merge.Job // without its runs and position
	part bool      // it reads a range of keys

	// These matter only with ReadOnce, and belong to the reader's own goroutine.
	retains bool // it frees only what its caller has passed
	passed  bool // its caller needs nothing from before the current batch
	again   bool // it reads what another reader retains, and frees nothing

	// mu is held for each step, and guards the rest. While the stream is open, the set's runs stay as they
	// are. The stream is opened and closed, and a suspended position changed, with the set's lock too.
	mu       sync.Mutex
	stream   *merge.Stream
	space    *merge.Workspace // the set's own, or one for this reader alone
	batch    *merge.Batch
	span     int // the first one of the batch that has not been handed on
	position merge.Position
	consumed bool // a record has been handed on
	joined   bool // it is among the set's readers
	meter    meter
}

func (s *Set) newReader(ctx context.Context, job merge.Job) *reader {
	r := &reader{set: s, job: job}
	r.ctx, r.done = s.within(ctx)
	return r
}

// started reports whether the reader has a place in the runs, which must be kept when they are merged.
func (r *reader) started() bool { return r.position.Offsets != nil }

// step calls do with the stream open.
func (r *reader) step(do func() error) error {
	for {
		open, err := r.ifOpen(do)
		switch {
		case !open:
			err = r.resume(false)
		case err != nil && errs.IsOwn(err, serde.ErrMaxFrame):
			err = r.resume(true)
		default:
			return err
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) ifOpen(do func() error) (open bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.stream == nil || r.set.Life.Err() != nil:
		return false, nil
	case r.ctx.Err() != nil:
		return true, errs.Cause(r.ctx)
	}
	return true, do()
}

// resume opens the stream at the reader's position, after making as much room as that takes.
func (r *reader) resume(measure bool) (err error) {
	s := r.set
	defer s.Report(&err)
	s.Lock()
	defer s.Unlock()
	if err := r.finishSet(); err != nil {
		return err
	}
	defer Since(&s.MergeTime, time.Now())
	if err := r.join(); err != nil {
		return err
	}
	if measure {
		s.suspendReaders()
		if err := s.measureOutputs(r.ctx); err != nil {
			return err
		}
	}
	for {
		if err := r.open(); err != pagepool.ErrRefused {
			return err
		}
		if err := s.makeRoomFor(r); err != nil {
			return err
		}
	}
}

// finishSet ends adding. A reading of all records is the one whose progress is shown from then on, with the
// passes that this takes. The set's lock must be held.
func (r *reader) finishSet() error {
	s := r.set
	if !r.part && r.meter.progress == nil && s.state <= sorted {
		r.meter.progress = new(progress)
		s.progress.Store(r.meter.progress)
	}
	return s.Finish(r.ctx)
}

func (r *reader) join() error {
	s := r.set
	switch {
	case r.joined:
		return nil
	case r.again:
	case s.state == draining || s.state == spent:
		return fmt.Errorf("%w, and has been read already", errs.ErrReadOnce)
	case s.Config.ReadOnce && r.part:
		return fmt.Errorf("%w, so it can only be read whole", errs.ErrReadOnce)
	case s.Config.ReadOnce:
		s.state = draining
	}
	r.joined = true
	if !r.part {
		r.meter = s.startMeter(r.meter.progress, 0, len(s.runs))
	}
	s.readers = append(s.readers, r)
	s.Account.Pin(true)
	return nil
}

// open tries to get the reader its memory. One that reads everything prefers the set's workspace, which
// is sized for the crew, and one that reads a range leaves that as its last resort.
func (r *reader) open() error {
	s := r.set
	sharedIsFree := !slices.ContainsFunc(s.readers, func(other *reader) bool { return other.stream != nil && other.space == s.space })
	if r.part || !sharedIsFree {
		if err := r.openAlone(); err != pagepool.ErrRefused || !sharedIsFree {
			return err
		}
	}
	if err := s.prepareFor(r.ctx, s.readScale()); err != nil {
		return err
	}
	return r.openIn(s.space)
}

// openAlone opens the stream in a workspace of the reader's own.
func (r *reader) openAlone() error {
	plan := r.set.rangePlan()
	if r.job.Format != (store.Format{}) {
		plan.Batch.Codec = r.job.Format.Codec
	}
	space, err := merge.NewWorkspace(r.ctx, r.set.Account, plan)
	if err != nil {
		return err
	}
	defer func() {
		if r.stream == nil { // after an error, or another sorter's callback that has ended this goroutine
			space.Close()
		}
	}()
	return r.openIn(space)
}

func (s *Set) rangePlan() merge.Plan {
	plan := merge.SmallPlan(serde.None, rangeBatch)
	plan.Heap = rangeBatch + (len(s.runs)-s.firstResident())*merge.SourceMemory + s.Config.DiskBuffer()
	return plan
}

// readScale is the scale of a workspace that only merges the present runs, so that few take little.
func (s *Set) readScale() int64 {
	var size int64
	for _, r := range s.runs {
		size += r.Info().Size
	}
	return min(16*size, s.Account.Usage().Share)
}

func (r *reader) openIn(space *merge.Workspace) error {
	s := r.set
	job := r.job
	job.Runs = s.runs
	job.Position = merge.Position{Offsets: slices.Clone(r.position.Offsets), Skip: r.position.Skip}
	if !r.started() {
		job.Position.Offsets = slices.Clone(s.floors)
	}
	stream, err := merge.Open(r.ctx, s.Crew, space, job)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.meter.reached = sum(job.Position.Offsets) // merge passes may have moved them
	r.stream = stream
	r.space = space
	return nil
}

// makeRoomFor takes one step towards opening a reader. It merges until all readers fit side by side,
// since that costs less than their taking turns.
func (s *Set) makeRoomFor(r *reader) error {
	other := slices.IndexFunc(s.readers, func(other *reader) bool { return other.stream != nil })
	if other < 0 {
		return s.makeRoom(r.ctx, 1)
	}
	nothingToMerge := len(s.runs) <= 1 && s.firstResident() == len(s.runs)
	if s.cramped || nothingToMerge {
		s.readers[other].suspend()
		return nil
	}
	s.suspendReaders()
	err := s.makeRoom(r.ctx, len(s.readers))
	if err != nil && !endedBy(r.ctx, err) {
		s.cramped = true
		return nil
	}
	return err
}

// suspend waits for the reader's step to end, and takes its memory. The set's lock must be held.
func (r *reader) suspend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeStream()
}

func (r *reader) closeStream() {
	if r.stream == nil {
		return
	}
	stream, space := r.stream, r.space
	r.stream = nil
	r.space = nil
	r.batch = nil
	stream.Close()
	if space != r.set.space {
		space.Close()
	}
}

func (s *Set) suspendReaders() {
	for _, r := range s.readers {
		r.suspend()
	}
}

// trySuspendReaders suspends the readers that are between steps, and reports whether all were.
func (s *Set) trySuspendReaders() bool {
	for _, r := range s.readers {
		if r.stream != nil && !r.trySuspend() {
			return false
		}
	}
	return true
}

func (r *reader) trySuspend() bool {
	if !r.mu.TryLock() {
		return false
	}
	defer r.mu.Unlock()
	r.closeStream()
	return true
}

// nextBatch moves to the next batch, or returns io.EOF. It is called in a step.
func (r *reader) nextBatch() error {
	s := r.set
	if s.Config.ReadOnce && r.passed {
		r.passed = false
		if err := s.consume(r.ctx, r.stream.Settled()); err != nil {
			return err
		}
	}
	batch, err := r.stream.Next()
	if err == io.EOF {
		r.consumed = true
		r.meter.finish()
	}
	if err != nil {
		return err
	}
	r.batch = batch
	r.span = 0
	if batch.Continues() {
		return nil
	}
	r.meter.reach(batch.Start)
	r.position.Offsets = append(r.position.Offsets[:0], batch.Start...)
	r.position.Skip = 0
	if s.Config.ReadOnce && r.consumed && !r.retains {
		return s.consume(r.ctx, r.stream.Settled())
	}
	return nil
}

// nextSpan hands on the next span of the stream, or returns io.EOF. It is called in a step.
func (r *reader) nextSpan() (*store.Span, error) {
	if r.batch == nil || r.span == len(r.batch.Spans) {
		defer Since(&r.set.MergeTime, time.Now())
		if err := r.nextBatch(); err != nil {
			return nil, err
		}
	}
	span := &r.batch.Spans[r.span]
	r.span++
	r.consumed = true
	r.position.Skip += r.job.SkipOf(r.batch, span)
	return span, nil
}

// close ends the reader. With ReadOnce it ends the set too, unless nothing was consumed.
func (r *reader) close() {
	defer r.done()
	s := r.set
	s.Lock()
	defer s.Unlock()
	if !r.joined {
		return
	}
	r.suspend()
	r.leave()
}

func (r *reader) leave() {
	s := r.set
	r.joined = false
	s.readers = slices.DeleteFunc(s.readers, func(other *reader) bool { return other == r })
	s.Account.Pin(len(s.readers) > 0)
	switch {
	case s.state != draining || r.again:
	case r.consumed:
		s.state = spent
		_ = s.release() // the file was only read since it was last written
	default:
		s.state = sorted
	}
}

var errNoKeyOrder = errors.New("the records are not sorted by key")
