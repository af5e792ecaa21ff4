package merge

import (
	"context"
	"io"
	"math"
	"slices"

	"github.com/tungsort/tungsort/internal/crew"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/store"
)

// A Stream returns the batches of a job in order, and has the crew prepare the next ones meanwhile.
//
// Where the job can be split, each slot has a cursor, and merges one range of keys that is sized to
// its batch. Otherwise the slots take turns with one cursor, and only the encoding is in parallel.
type Stream struct {
	ctx    context.Context
	cancel context.CancelFunc
	job    Job
	crew   *crew.Crew
	space  *Workspace

	buffers pagepool.Page
	heap    int64

	slots   []slot
	head    int  // the slot whose batch comes next
	started bool // Next has been called
	settled []int64

	splitter *splitter // nil unless the job is split
	from     run.Bound // of the next piece
	allCut   bool      // the last piece has been given out
}

type slot struct {
	batch        *Batch
	merger       *merger
	fill, encode crew.Task
	err          error // follows the batch
	idle         bool  // no piece was left for it
}

// merger is a cursor on a piece of the job. Its fields belong to the task that fills from it.
type merger struct {
	*Cursor
	piece  Job
	sought bool
	err    error // sticks
}

// Open starts a stream in a workspace, which is the stream's until Close. It takes what more the job
// needs from the workspace's account, and fails with pagepool.ErrRefused if the least is not to be had.
func Open(ctx context.Context, workers *crew.Crew, space *Workspace, job Job) (*Stream, error) {
	job.BlockSize = min(job.BlockSize, space.Batch.Frames)
	job.Runs = slices.Clone(job.Runs)
	s := &Stream{job: job, crew: workers, space: space, from: job.From, slots: make([]slot, space.Batches)}
	s.settled = make([]int64, len(job.Runs))
	copy(s.settled, job.Position.Offsets)
	infos := Infos(job.Runs)
	cursors, err := s.takeMemory(ctx, infos)
	if err != nil {
		return nil, err
	}
	s.ctx, s.cancel = ctx, func() {}
	if len(s.slots) > 1 { // otherwise no task can be running when the stream is closed
		s.ctx, s.cancel = context.WithCancel(ctx)
	}
	each := len(s.buffers.Bytes()) / cursors
	for i := range s.slots {
		sl := &s.slots[i]
		sl.batch = &space.batches[i]
		sl.merger = s.slots[0].merger
		if i < cursors {
			sl.merger = &merger{Cursor: NewCursor(job.Runs, infos, s.buffers.Bytes()[i*each:][:each]), piece: job}
		}
		sl.fill.Run = func() { s.fill(sl) }
		sl.encode.Run = func() { s.encode(sl) }
	}
	if cursors > 1 {
		s.splitter = newSplitter(&s.job, s.pieceSize())
	}
	return s, nil
}

// pieceSize leaves a batch some room, since fences give a piece's size only roughly.
func (s *Stream) pieceSize() int64 { return int64(s.space.Batch.Frames) / 4 * 3 }

// splits reports whether the job can be cut into pieces, and whether that costs little. Each piece
// reads up to a block of every run in vain.
func (s *Stream) splits(infos []run.Info) bool {
	job := &s.job
	if !job.ByKey || len(s.slots) < 3 || job.Limit > 0 || job.Position.Skip > 0 || !fenced(job.Runs, infos) {
		return false
	}
	var size, wasted int64
	for _, info := range infos {
		size += info.Size
		wasted += int64(max(info.Grain, info.Largest))
	}
	return size > 2*s.pieceSize() && wasted <= s.pieceSize()/4
}

// takeMemory takes the most that is useful and to be had, and returns how many cursors that serves.
func (s *Stream) takeMemory(ctx context.Context, infos []run.Info) (cursors int, err error) {
	least, heap := Need(s.job.Order, infos)
	onDisk := int64(0)
	for _, info := range infos {
		if info.Buffer > 0 {
			onDisk++
		}
	}
	heap += onDisk * SourceMemory
	take := func(cursors int, buffers, heap int64) error {
		if buffers*int64(cursors) > math.MaxInt32 {
			return pagepool.ErrRefused
		}
		s.heap = heap
		s.buffers, err = takeBoth(ctx, s.space.account, cursors*int(buffers), heap)
		return err
	}
	usage := s.space.account.Usage()
	spare := min(usage.Available, usage.Share) / 2
	ample := onDisk * int64(run.NodeSize+min(s.space.Batch.Frames, store.ScanBuffer))
	if n := int64(len(s.slots)); s.splits(infos) && n*(least+heap) <= spare {
		err := take(len(s.slots), max(least, min(ample, spare/n-heap)), n*heap+onDisk*run.NodeSize)
		if err != pagepool.ErrRefused {
			return len(s.slots), err
		}
	}
	if ample = min(ample, spare-heap); ample > least {
		if err := take(1, ample, heap); err != pagepool.ErrRefused {
			return 1, err
		}
	}
	return 1, take(1, least, heap)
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
		if sl.idle {
			return nil, io.EOF
		}
		s.wait(sl)
		if err := unlessEOF(sl.err); err != nil {
			return nil, err
		}
		if len(sl.batch.Spans) > 0 || sl.batch.Tail.Size > 0 {
			if !sl.batch.Continues() {
				copy(s.settled, sl.batch.Start)
			}
			return sl.batch, nil
		}
	}
}

// Settled returns offsets before which the stream will read nothing more. They are valid until Next.
func (s *Stream) Settled() []int64 {
	if s.splitter != nil { // the oldest piece was told the least about where to look
		return s.slots[s.head].merger.piece.Position.Offsets
	}
	return s.settled
}

// advance puts the head's slot back to work, and moves the head if the next batch is another slot's.
func (s *Stream) advance() error {
	if !s.started {
		s.started = true
		for i := range s.slots {
			if err := s.restart(i); err != nil {
				return err
			}
		}
		return nil
	}
	sl := &s.slots[s.head]
	if len(sl.batch.Frames) > s.space.Batch.Frames { // it was borrowed, and the cursor has stood still
		s.waitAll()
		sl.merger.filler.lent = false
	}
	switch {
	case s.splitter == nil && sl.err == io.EOF:
		return io.EOF
	case s.splitter != nil && sl.err == nil: // its piece goes on
		s.start(sl)
		return nil
	}
	err := s.restart(s.head)
	s.head = (s.head + 1) % len(s.slots)
	return err
}

// restart has a slot make the batch that follows all the others.
func (s *Stream) restart(i int) error {
	sl := &s.slots[i]
	if s.splitter == nil {
		s.start(sl, &s.slots[(i+len(s.slots)-1)%len(s.slots)].fill)
		return nil
	}
	sl.idle = s.allCut
	if sl.idle {
		return nil
	}
	to, err := s.splitter.next(s.ctx, s.pieceSize())
	if s.allCut = err == io.EOF; s.allCut {
		to = s.job.To
	} else if err != nil {
		return err
	}
	m := sl.merger
	m.piece.From = s.from
	m.piece.To = to
	m.piece.Position.Offsets = slices.Clone(s.settled)
	m.sought = false
	m.err = nil
	s.from = to
	s.start(sl)
	return nil
}

func (s *Stream) start(sl *slot, after ...*crew.Task) {
	if len(s.slots) == 1 { // nothing could overlap, so the crew is left alone
		s.fill(sl)
		s.encode(sl)
		return
	}
	s.crew.Start(&sl.fill, after...)
	if s.job.encodes() {
		s.crew.Start(&sl.encode, &sl.fill)
	}
}

func (s *Stream) wait(sl *slot) {
	if len(s.slots) > 1 {
		s.crew.Wait(&sl.fill)
		s.crew.Wait(&sl.encode)
	}
}

func (s *Stream) waitAll() {
	for i := range s.slots {
		s.wait(&s.slots[i])
	}
}

func (s *Stream) fill(sl *slot) {
	m := sl.merger
	defer func() { sl.err = m.err }()
	sl.batch.Reset(s.job.BlockSize)
	if m.err == nil {
		m.err = errs.ErrGoexit // in case a callback keeps fill from returning
		m.err = m.fill(s.ctx, sl.batch)
	}
}

func (m *merger) fill(ctx context.Context, b *Batch) (err error) {
	defer errs.Contain(&err)
	if !m.sought {
		m.sought = true
		if err := m.Seek(ctx, m.piece); err != nil {
			return err
		}
	}
	return m.Cursor.fill(b)
}

func (s *Stream) encode(sl *slot) {
	if s.job.encodes() && unlessEOF(sl.err) == nil {
		defer errs.Contain(&sl.err)
		s.space.encode(&sl.batch.Batch, s.job.Format)
	}
}

// Finish follows the last batch, once no record of the stream is in use. The next merge can then hold its
// large records in this one's buffers, which would otherwise lie beside its own until they are collected.
func (s *Stream) Finish() {
	s.waitAll()
	for i := range s.slots {
		s.slots[i].merger.recycle()
	}
}

// Close stops the stream, and gives back what Open took.
func (s *Stream) Close() {
	s.cancel()
	if len(s.slots) > 1 {
		tasks := make([]*crew.Task, 0, 2*len(s.slots))
		for i := range s.slots {
			tasks = append(tasks, &s.slots[i].fill, &s.slots[i].encode)
		}
		s.crew.Abandon(tasks...)
	}
	s.space.account.Free(s.buffers)
	s.space.account.Release(s.heap)
}
