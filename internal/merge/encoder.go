package merge

import (
	"cmp"
	"context"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/workers"
)

// An Encoder cuts the records of one partition into the blocks of a seekable output, as they are added. While
// its caller fills a batch, the workers compress and write the earlier ones.
type Encoder struct {
	ctx       context.Context
	workers   *workers.Pool
	blockSize int
	write     func(*store.Batch) error
	writing   error // of the first write that failed; the tasks that write follow each other

	slots   []encoderSlot
	current int
	latest  *workers.Task // the write that was started last
	block   []byte        // the frames that the current batch has not been told of
}

type encoderSlot struct {
	batch         *store.Batch
	encode, write workers.Task
	err           error
}

// NewEncoder returns an encoder in a workspace, which is the encoder's until Close. It calls write for one
// batch after another, on any goroutine.
func NewEncoder(ctx context.Context, pool *workers.Pool, space *Workspace, format store.Format, write func(*store.Batch) error) *Encoder {
	e := &Encoder{ctx: ctx, workers: pool, blockSize: run.SeekableBlock(format.Codec), write: write, slots: make([]encoderSlot, space.Batches)}
	for i := range e.slots {
		sl := &e.slots[i]
		sl.batch = &space.batches[i].Batch
		sl.batch.Reset(e.blockSize)
		sl.encode.Run = func() {
			defer errs.Contain(&sl.err)
			space.encode(sl.batch, format)
		}
		sl.write.Run = func() { e.writeSlot(sl) }
	}
	return e
}

func (e *Encoder) writeSlot(sl *encoderSlot) {
	defer func() { e.writing = sl.err }()
	defer errs.Contain(&sl.err)
	if sl.err = cmp.Or(e.writing, sl.err); sl.err == nil {
		sl.err = e.write(sl.batch)
	}
}

// Add appends a record. Its error may be that of an earlier one, and only Close may follow it.
func (e *Encoder) Add(record serde.Record) error {
	size, err := record.FrameSize()
	if err != nil {
		return err
	}
	if size > cap(e.block)-len(e.block) {
		return e.addToNextBlock(record, size)
	}
	e.block = record.AppendFrame(e.block)
	return nil
}

func (e *Encoder) addToNextBlock(record serde.Record, size int) error {
	if max(size, e.blockSize) > e.endBlock().Room() {
		if err := e.submit(); err != nil {
			return err
		}
	}
	batch := e.slots[e.current].batch
	if size <= batch.Room() {
		e.block = record.AppendFrame(batch.Space(0, size))
		return nil
	}
	err := batch.AddRecord(0, record, func() error { // it fills this one batch again and again
		e.start()
		return cmp.Or(e.wait(), errs.Cause(e.ctx))
	})
	batch.Reset(e.blockSize)
	return err
}

// endBlock returns the current batch, with all frames in it.
func (e *Encoder) endBlock() *store.Batch {
	batch := e.slots[e.current].batch
	if e.block != nil {
		batch.Keep(e.block)
		e.block = nil
	}
	return batch
}

// submit hands the current batch to the workers, unless it is empty, and moves to the next once that is free.
func (e *Encoder) submit() error {
	if len(e.slots[e.current].batch.Spans) > 0 {
		e.start()
	}
	e.current = (e.current + 1) % len(e.slots)
	if err := cmp.Or(e.wait(), errs.Cause(e.ctx)); err != nil {
		return err
	}
	e.slots[e.current].batch.Reset(e.blockSize)
	return nil
}

func (e *Encoder) start() {
	sl := &e.slots[e.current]
	if e.latest == &sl.write { // it has ended, and a task cannot follow itself
		e.latest = nil
	}
	e.workers.Start(&sl.encode)
	e.workers.Start(&sl.write, &sl.encode, e.latest)
	e.latest = &sl.write
}

func (e *Encoder) wait() error {
	sl := &e.slots[e.current]
	if err := e.workers.Wait(&sl.write); err != nil {
		return err
	}
	return sl.err
}

// Flush returns once all records have been written.
func (e *Encoder) Flush() error {
	e.endBlock()
	for range e.slots {
		if err := e.submit(); err != nil {
			return err
		}
	}
	return nil
}

// Close stops the workers.
func (e *Encoder) Close() {
	var tasks []*workers.Task
	for i := range e.slots {
		tasks = append(tasks, &e.slots[i].encode, &e.slots[i].write)
	}
	e.workers.Abandon(tasks...)
}
