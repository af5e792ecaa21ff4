package runset

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// A reader is one reading of a set's runs for a caller. Between two steps, a job or another reader may close
// its merge. It then has only its position, from which its next step goes on in whatever runs there are.
type reader struct {
	set   *Set
	ctx   context.Context
	done  func()
	job   merge.Job // without its runs and position
	part  bool      // it reads a range of keys, on its own goroutine
	meter meter
	onceReader

	// The set's lock guards these, but in a step the reader uses its merge and position without it.
	merge    *openMerge
	position merge.Position
	joined   bool // it is among the set's readers
	stepping bool
	evicted  bool // it is to close its merge at the end of this step
}

// An openMerge is what a reader holds of its set.
type openMerge struct {
	snapshot *snapshot
	space    *merge.Workspace
	extra    int64 // of the account, for the caller
	stream   *merge.Stream
	batch    *merge.Batch
	span     int // the first one of the batch that has not been handed on
}

func (s *Set) newReader(ctx context.Context, job merge.Job) *reader {
	r := &reader{set: s, job: job}
	r.ctx, r.done = s.within(ctx)
	return r
}

// started reports whether the reader has a place in the runs, which must be kept when they are merged.
func (r *reader) started() bool { return r.position.Offsets != nil }

// step calls do with the merge open.
func (r *reader) step(do func() error) (err error) {
	s := r.set
	defer s.Report(&err)
	for {
		if err = r.stepOnce(do); err == nil || !errs.IsOwn(err, serde.ErrMaxFrame) {
			return err
		}
		if err := s.runJob(r.ctx, nil, s.measureOutputs); err != nil {
			return err
		}
	}
}

func (r *reader) stepOnce(do func() error) error {
	open := r.beginStep() != nil
	defer r.endStep()
	var err error
	if !open {
		err = r.resume()
	} else if !r.started() {
		err = r.restart()
	}
	if err == nil {
		err = r.set.check(r.ctx)
	}
	if err != nil {
		return err
	}
	return do()
}

// beginStep returns the reader's merge, if that is open. Nobody else closes it before endStep.
func (r *reader) beginStep() *openMerge {
	r.set.mu.Lock()
	defer r.set.mu.Unlock()
	r.stepping = true
	return r.merge
}

func (r *reader) endStep() {
	var evicted *openMerge
	r.set.mu.Lock()
	r.stepping = false
	if r.evicted {
		evicted, r.merge = r.merge, nil
		r.evicted = false
	}
	r.set.mu.Unlock()
	r.set.closeMerge(evicted)
}

func (s *Set) closeMerge(m *openMerge) {
	if m == nil {
		return
	}
	m.stream.Close(false)
	m.space.Close()
	s.Account.Release(m.extra)
	s.update(func() {
		s.merges--
		s.held -= m.space.Memory()
	})
}

// closeMerges closes the merges of all readers or of one, for which it prefers a reader that is between steps.
func (s *Set) closeMerges(ctx context.Context, all bool) error {
	var idle []*openMerge
	s.mu.Lock()
	left := max(0, s.merges-1)
	if all {
		left = 0
	}
	for _, r := range s.readers {
		if r.merge != nil && !r.stepping && (all || len(idle) == 0) {
			idle = append(idle, r.merge)
			r.merge = nil
		}
	}
	for _, r := range s.readers {
		if r.merge != nil && (all || len(idle) == 0) {
			r.evicted = true
			if !all {
				break
			}
		}
	}
	s.mu.Unlock()
	for _, m := range idle {
		s.closeMerge(m)
	}
	return s.await(ctx, func() bool { return s.merges <= left })
}

// nextBatch moves to the next batch, or returns io.EOF. It is called in a step.
func (r *reader) nextBatch() (err error) {
	m := r.merge
	if err := r.freeBehind(); err != nil {
		return err
	}
	m.span = 0
	m.batch, err = m.stream.Next()
	if err == io.EOF {
		r.consumed = true
		r.meter.finish()
	}
	return err
}

// passBatch moves the position past the current batch, which has all been handed on.
func (r *reader) passBatch() {
	r.consumed = true
	if b := r.merge.batch; !b.Open() {
		r.batchStart, r.position = r.position.Offsets, merge.Position{Offsets: append(r.batchStart[:0], b.End...)}
		r.meter.reach(b.End)
	}
}

// nextSpan hands on the next span of the merge, or returns io.EOF. It is called in a step.
func (r *reader) nextSpan() (*store.Span, error) {
	m := r.merge
	if m.batch == nil || m.span == len(m.batch.Spans) {
		defer Since(&r.set.mergeTime, time.Now())
		if err := r.nextBatch(); err != nil {
			return nil, err
		}
	}
	return r.takeSpan(), nil
}

// takeSpan hands on the next span of the batch, which has one.
func (r *reader) takeSpan() *store.Span {
	m := r.merge
	span := &m.batch.Spans[m.span]
	m.span++
	r.consumed = true
	r.position.Skip += r.job.SkipOf(m.batch, span)
	if m.span == len(m.batch.Spans) {
		r.passBatch()
	}
	return span
}

// suspend closes the reader's merge, between two steps.
func (r *reader) suspend() {
	r.set.mu.Lock()
	r.evicted = true
	r.set.mu.Unlock()
	r.endStep()
}

// close ends the reader. With ReadOnce it ends the set too, if it was the last and has consumed a record.
func (r *reader) close() {
	s := r.set
	defer r.done()
	r.suspend()
	s.mu.Lock()
	joined := r.joined
	r.joined = false
	if joined {
		s.readers = slices.DeleteFunc(s.readers, func(other *reader) bool { return other == r })
		r.unclaim()
	}
	s.mu.Unlock()
	if joined {
		s.Account.Pin(-1)
	}
	if joined && s.state.Load() == spent || s.Life.Err() != nil {
		s.release()
	}
}
