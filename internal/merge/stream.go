package merge

import (
	"cmp"
	"context"
	"io"
	"math"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/workers"
)

// maxGatherTasks is the most ranges that read their runs at once, each a share of the runs behind the last.
const maxGatherTasks = 8

// The batches of a job that Seeks grow from the first size to the second, which is half of the smallest block.
const firstSeekBatch, lastSeekBatch = 1 << 10, 8 << 10

// A Stream returns the batches of a job in order, and has the workers prepare the next ones meanwhile.
//
// Where the job is split, each slot has a cursor, and merges one range of keys that is sized to its batch.
// Otherwise the slots take turns with one cursor, and only the encoding is in parallel.
type Stream struct {
	ctx     context.Context
	cancel  context.CancelFunc
	job     Job
	workers *workers.Pool
	space   *Workspace
	cursor  *Cursor // over the runs themselves

	slots   []slot
	head    int  // the slot whose batch comes next
	running bool // Next has been called
	growing int  // the size of the next batch, if the job Seeks

	feeds   []feed // nil unless the job is split
	samples *Cursor
	cutter  cutter
	ranges  int64 // how many have been cut
	allCut  bool
}

type slot struct {
	batch               *Batch
	merger              *merger
	gather              []workers.Task
	fill, encode, write workers.Task
	err                 error // follows the batch
	idle                bool  // no range was left for it
}

// A merger is a cursor on the job, or on one range of it. Its fields belong to the task that runs on it.
type merger struct {
	*Cursor
	keyRange
	sought bool
	err    error // sticks
}

// Open returns a stream in a workspace, which is the stream's until Close. It reads nothing before Start.
func Open(ctx context.Context, pool *workers.Pool, space *Workspace, job Job) *Stream {
	job.BlockSize = min(job.BlockSize, space.Batch.Frames)
	s := &Stream{ctx: ctx, cancel: func() {}, job: job, workers: pool, space: space, slots: make([]slot, space.Batches)}
	if len(s.slots) > 1 { // otherwise no task can be running when the stream is closed
		s.ctx, s.cancel = context.WithCancel(ctx)
	}
	memory := space.rest
	gathering := cut(&memory, space.Batches*space.Gather)
	s.cursor = NewCursor(job.Runs, job.ByKey, memory, space.Record)
	shared := &merger{Cursor: s.cursor, sought: true}
	for i := range s.slots {
		sl := &s.slots[i]
		sl.batch = &space.batches[i]
		sl.merger = shared
		sl.fill.Run = func() { s.fill(sl) }
		sl.encode.Run = func() { s.encode(sl) }
		if job.RangeSize > 0 {
			s.prepareRanges(sl, cut(&gathering, space.Gather))
		}
	}
	return s
}

// prepareRanges gives a slot what it needs to merge ranges of its own.
func (s *Stream) prepareRanges(sl *slot, memory []byte) {
	count := len(s.job.Runs)
	m := &merger{keyRange: keyRange{job: &s.job, parts: make([]part, count), memory: memory}}
	m.most = count + s.space.Batch.Frames/plan.BytesPerPortion
	runs := make([]run.Run, count)
	for i := range runs {
		runs[i] = &m.parts[i]
	}
	m.Cursor = NewCursor(runs, true, nil, 0)
	m.tree.room = s.cursor.tree.room // only the one range that goes on in the feeds uses it
	sl.merger = m
	sl.gather = make([]workers.Task, min(count, (len(s.slots)-1)/2, maxGatherTasks))
	for i := range sl.gather {
		sl.gather[i].Run = func() {
			defer errs.Contain(&m.err)
			if m.err == nil {
				m.err = m.gather(s.feeds[:count*(i+1)/len(sl.gather)])
			}
		}
	}
}

// Start moves to the job's position, and returns it with no Skip.
func (s *Stream) Start() (offsets []int64, err error) {
	defer errs.Contain(&err)
	s.growing = firstSeekBatch
	if s.job.RangeSize == 0 || s.job.Position.Skip > 0 {
		if err := s.cursor.Seek(s.ctx, s.job); err != nil {
			return nil, err
		}
		s.job.Position = Position{Offsets: s.cursor.offsets(nil)}
	}
	if s.job.RangeSize > 0 {
		err = s.startFeeds()
	}
	return s.job.Position.Offsets, err
}

// Rewind has the next Start go to another bound, before or after the last. The stream must have one batch. What
// the runs have in their buffers is not read again.
func (s *Stream) Rewind(from run.Bound) {
	s.job.From = from
	s.job.Position = Position{}
	s.running = false
	s.slots[0].merger.err = nil
}

// Near reports whether a key comes before the end of what the next record's run has decoded. The stream must
// have one batch, and its caller defers errs.Contain.
func (s *Stream) Near(key []byte) bool {
	tree := &s.cursor.tree
	if tree.done() {
		return true
	}
	next := tree.leaves[tree.winner.leaf]
	rest := next.reader.Rest()
	rest = rest[:min(len(rest), serde.BlockSize)] // a page is all at hand
	return s.job.Compare.Keys(next.key, key) >= 0 || serde.FirstFrame(rest[FramesBefore(rest, key, s.job.Compare):]) != nil
}

func (s *Stream) startFeeds() (err error) {
	s.feeds = make([]feed, len(s.job.Runs))
	for i := range s.feeds {
		in := &s.cursor.inputs[i]
		s.feeds[i].input = in
		in.reader.ResetFrames(nil)
		if in.offset, in.lead, err = in.source.Seek(s.ctx, s.job.span(i)); err != nil {
			return err
		}
	}
	// The errors of the runs mostly cancel, so these leave a range within about a tenth of its size.
	stride := float64(s.job.RangeSize) / 4 / math.Sqrt(float64(len(s.feeds)))
	s.cutter.compare = s.job.Compare
	s.cutter.prefix = s.job.Prefix
	s.samples, err = sampleFences(s.ctx, s.job, int64(stride))
	return err
}

// Next returns a batch that is not empty, and is valid until the next call, or io.EOF. It must not be
// called after an error.
func (s *Stream) Next() (_ *Batch, err error) {
	defer errs.Contain(&err)
	for {
		if err := s.advance(); err != nil {
			return nil, err
		}
		sl := &s.slots[s.head]
		if err := s.await(sl); err != nil {
			return nil, err
		}
		switch {
		case sl.idle:
			return nil, s.end()
		case len(sl.batch.Spans) > 0 || sl.batch.Tail.Size > 0:
			return sl.batch, nil
		}
	}
}

// Write calls write, which may use the latest batch. If later is set it may leave that to a worker: Next then
// returns the error, and no io.EOF before the write has ended.
func (s *Stream) Write(write func() error, later bool) error {
	if !later || len(s.slots) == 1 {
		return write()
	}
	sl := &s.slots[s.head]
	sl.write.Run = func() {
		defer errs.Contain(&sl.batch.writeErr)
		sl.batch.writeErr = write()
	}
	s.workers.Start(&sl.write)
	return nil
}

// advance puts the head's slot back to work, and moves the head if the next batch is another slot's.
func (s *Stream) advance() error {
	if !s.running {
		s.running = true
		for i := range s.slots {
			s.slots[i].batch.writeErr = nil
			if err := s.restart(i); err != nil {
				return err
			}
		}
		return nil
	}
	sl := &s.slots[s.head]
	if len(sl.batch.Frames) > s.space.Batch.Frames { // it was borrowed, and the cursor has stood still
		if err := s.awaitAll(); err != nil {
			return err
		}
		sl.merger.filler.lent = false
	}
	switch {
	case s.feeds == nil && sl.err == io.EOF:
		return s.end()
	case s.feeds != nil && sl.err == nil: // its range goes on
		s.start(sl, nil)
		return nil
	}
	err := s.restart(s.head)
	s.head = (s.head + 1) % len(s.slots)
	return err
}

func (s *Stream) end() error { return cmp.Or(s.awaitAll(), s.writeErr(), io.EOF) }

func (s *Stream) writeErr() (err error) {
	for i := range s.slots {
		err = cmp.Or(err, s.slots[i].batch.writeErr)
	}
	return err
}

// restart has a slot make the batch that follows all the others.
func (s *Stream) restart(i int) error {
	sl := &s.slots[i]
	if s.feeds == nil {
		s.start(sl, &s.before(i).fill)
		return nil
	}
	if sl.idle = s.allCut; sl.idle {
		return nil
	}
	to, err := s.cutter.next(s.samples, s.job.RangeSize)
	if s.allCut = err == io.EOF; s.allCut {
		to = End
	} else if err != nil {
		return err
	}
	sl.merger.reset(s.ranges, to)
	sl.merger.sought = false
	sl.merger.err = nil
	s.ranges++
	s.startRange(i)
	return nil
}

func (s *Stream) before(i int) *slot { return &s.slots[(i+len(s.slots)-1)%len(s.slots)] }

func (s *Stream) startRange(i int) {
	sl := &s.slots[i]
	var last *workers.Task
	for share := range sl.gather {
		s.workers.Start(&sl.gather[share], last, &s.before(i).gather[share])
		last = &sl.gather[share]
	}
	s.start(sl, last)
}

func (s *Stream) start(sl *slot, after *workers.Task) {
	if len(s.slots) == 1 { // nothing could overlap, so the workers are left alone
		s.fill(sl)
		s.encode(sl)
		return
	}
	s.workers.Start(&sl.fill, after, &sl.write)
	if s.job.encodes() {
		s.workers.Start(&sl.encode, &sl.fill)
	}
}

// await returns once the head's batch is ready. If its range was held up by an earlier one, which has ended
// by now, then so were all later ones, and they go on.
func (s *Stream) await(head *slot) error {
	err := s.wait(head)
	if m := head.merger; err == nil && !head.idle && !m.sought && m.err == nil {
		err = s.awaitAll()
		for n := 0; n < len(s.slots) && err == nil; n++ {
			if i := (s.head + n) % len(s.slots); !s.slots[i].idle {
				s.startRange(i)
			}
		}
		err = cmp.Or(err, s.wait(head))
	}
	return cmp.Or(err, unlessEOF(head.err), head.batch.writeErr)
}

func (s *Stream) wait(sl *slot) error {
	if len(s.slots) == 1 {
		return nil
	}
	return cmp.Or(s.workers.Wait(&sl.write), s.workers.Wait(&sl.fill), s.workers.Wait(&sl.encode))
}

func (s *Stream) awaitAll() (err error) {
	for i := range s.slots {
		err = cmp.Or(err, s.wait(&s.slots[i]))
	}
	return err
}

func (s *Stream) fill(sl *slot) {
	m := sl.merger
	defer func() { sl.err = m.err }()
	defer errs.Contain(&m.err)
	sl.batch.Reset(s.job.BlockSize)
	if s.job.Seeks {
		sl.batch.Reset(s.growing)
		s.growing = min(2*s.growing, lastSeekBatch)
	}
	if m.err == nil && !m.sought && m.gathered == len(m.parts) {
		m.sought = true
		m.err = m.Seek(s.ctx, Job{Order: s.job.Order, To: End, Format: s.job.Format, BlockSize: s.job.BlockSize})
	}
	if m.err == nil && m.sought {
		if m.err = m.fill(sl.batch); m.err == io.EOF {
			m.finish()
		}
	}
}

func (s *Stream) encode(sl *slot) {
	if s.job.encodes() && unlessEOF(sl.err) == nil {
		defer errs.Contain(&sl.err)
		s.space.encode(&sl.batch.Batch, s.job.Format)
	}
}

// Close stops the stream. If no record of it is still in use, recycle lets the next merge hold its large
// records in this one's heap, which would otherwise lie beside its own until it is collected.
func (s *Stream) Close(recycle bool) {
	s.cancel()
	if len(s.slots) > 1 {
		var tasks []*workers.Task
		for i := range s.slots {
			sl := &s.slots[i]
			tasks = append(tasks, &sl.fill, &sl.encode, &sl.write)
			for share := range sl.gather {
				tasks = append(tasks, &sl.gather[share])
			}
		}
		s.workers.Abandon(tasks...)
	}
	if recycle {
		s.cursor.recycle()
	}
}
