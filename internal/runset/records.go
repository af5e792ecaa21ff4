package runset

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// recordsAtOnce is the most bytes of frames that a step hands on, unless they are one record.
const recordsAtOnce = 16 << 10

// Records is a reading of a set. What it returns lies on the Go heap, so that nothing that a caller
// keeps points into a page. It must be closed.
type Records struct {
	reader    *reader
	err       error // follows the frames
	partition int
	frames    []byte // of the latest step, and not returned yet
	buffer    []byte
}

// Read starts on all records. Errors come from the methods of the result.
func (s *Set) Read(ctx context.Context) *Records {
	return s.read(ctx, merge.Job{Order: s.readOrder(), To: merge.End})
}

// ReadRange starts on the records of a partition from one key up to another. Nil leaves an end open.
func (s *Set) ReadRange(ctx context.Context, partition int, from, to []byte) *Records {
	r := s.read(ctx, s.rangeJob(partition, from, to))
	r.reader.part = true
	r.err = s.checkSeeking(partition)
	return r
}

func (s *Set) read(ctx context.Context, job merge.Job) *Records {
	job.BlockSize = recordsAtOnce
	return &Records{reader: s.newReader(ctx, job)}
}

// readOrder leaves out the limit, which has been applied by the time that anything is read.
func (s *Set) readOrder() merge.Order {
	order := s.Order()
	order.Limit = 0
	return order
}

func (s *Set) rangeJob(partition int, from, to []byte) merge.Job {
	job := merge.Job{Order: s.readOrder()}
	job.From, job.To = run.Bounds(partition, from, to)
	return job
}

func (s *Set) checkSeeking(partition int) error {
	if !s.Config.ByKey {
		return fmt.Errorf("%w: %w", errs.ErrNotSeekable, errNoKeyOrder)
	}
	return s.Config.CheckPartition(partition)
}

// CheckPartition refuses a partition that the set does not have.
func (c Config) CheckPartition(partition int) error {
	if uint(partition) >= uint(c.Partitions) {
		return fmt.Errorf("%w: %d is not in 0 to %d", errs.ErrPartition, partition, c.Partitions-1)
	}
	return nil
}

// Start gets the reading its place and its memory, and consumes nothing. So where several sets are read
// together, one that cannot be read leaves the others whole.
func (r *Records) Start() error {
	if r.err == nil {
		r.err = r.reader.step(func() error { return nil })
	}
	return r.err
}

// Retain keeps a set with ReadOnce from freeing records that Pass has not given up. It must precede Next.
func (r *Records) Retain() { r.reader.retains = true }

// Pass gives up the records before the one that Next returned last.
func (r *Records) Pass() { r.reader.passed = true }

// Again starts a second reading at a key of the current partition, of which r retains every record. Later
// keys may follow. It must be closed before r is used again.
func (r *Records) Again(ctx context.Context, key []byte) *Records {
	s := r.reader.set
	if key == nil {
		key = []byte{}
	}
	again := s.ReadRange(ctx, r.partition, key, s.Order().Compare.After(key))
	again.reader.retains = true
	again.reader.again = true
	return again
}

// more makes frames non-empty, or returns io.EOF.
func (r *Records) more() error {
	if len(r.frames) == 0 && r.err == nil {
		r.err = r.reader.step(r.copySpan)
	}
	return r.err
}

func (r *Records) copySpan() error {
	span, err := r.reader.nextSpan()
	if err != nil {
		return err
	}
	r.partition = int(span.Partition)
	r.frames = r.reader.batch.Frames[span.Start:span.End]
	if r.reader.mayBeMapped(r.frames) {
		r.buffer = append(slices.Grow(r.buffer[:0], 1<<10), r.frames...)
		r.frames = r.buffer
	}
	return nil
}

// mayBeMapped is false only for a record that is too large for a batch, a buffer and every page. That
// has been put together on the heap, and is not copied again.
func (r *reader) mayBeMapped(frames []byte) bool {
	if len(frames) <= max(r.space.Batch.Frames, 2*store.ScanBuffer) {
		return true
	}
	for _, resident := range r.set.runs {
		if page, ok := resident.(*run.Page); ok && len(frames) <= page.Info().Largest {
			return true
		}
	}
	return false
}

// Next returns a record, which is valid until the next call, or io.EOF.
func (r *Records) Next() (store.Record, error) {
	if err := r.more(); err != nil {
		return store.Record{}, err
	}
	frame := r.frames[:serde.FrameSize(r.frames)]
	key, value, ok := serde.Split(frame, r.reader.set.Config.Keyed)
	if !ok {
		return store.Record{}, serde.ErrKeyLength
	}
	r.frames = r.frames[len(frame):]
	return store.Record{Partition: r.partition, Key: key, Value: value}, nil
}

// Close gives the reading's memory back.
func (r *Records) Close() { r.reader.close() }

// Each yields the records of a reading, stops after an error, and closes the reading.
func Each[R ~store.Record](r *Records, yield func(R, error) bool) {
	defer r.Close()
	keyed := r.reader.set.Config.Keyed
	for r.more() == nil {
		for frames := r.frames; len(frames) > 0; {
			size := serde.FrameSize(frames)
			key, value, ok := serde.Split(frames[:size], keyed)
			if !ok {
				yield(R{}, serde.ErrKeyLength)
				return
			}
			if !yield(R{r.partition, key, value}, nil) {
				return
			}
			frames = frames[size:]
		}
		r.frames = nil
	}
	if r.err != io.EOF {
		yield(R{}, r.err)
	}
}

// Get returns the first value of a key.
func (s *Set) Get(ctx context.Context, partition int, key []byte) (value []byte, found bool, err error) {
	if key == nil {
		key = []byte{}
	}
	r := s.ReadRange(ctx, partition, key, s.Order().Compare.After(key))
	defer r.Close()
	r.reader.job.Limit = 1
	first, err := r.Next()
	if err != nil {
		if err == io.EOF {
			err = nil
		}
		return nil, false, err
	}
	defer errs.Contain(&err)
	if s.Order().Compare.Keys(first.Key, key) != 0 {
		return nil, false, nil
	}
	return bytes.Clone(first.Value), true, nil
}

// Split returns at most n-1 keys that cut a partition into ranges of about equal bytes.
func (s *Set) Split(ctx context.Context, partition, n int) (bounds [][]byte, err error) {
	if err := merge.CheckSplit(n); err != nil {
		return nil, err
	}
	bounds, byFences, err := s.splitAtFences(ctx, partition, n)
	if err != nil || byFences {
		return bounds, err
	}
	return merge.SplitAtRecords(s.Order().Compare, s.frames(ctx, partition), n)
}

// splitAtFences works in a reader's step, since that keeps the runs as they are while their fences are read.
func (s *Set) splitAtFences(ctx context.Context, partition, n int) (bounds [][]byte, ok bool, err error) {
	r := s.ReadRange(ctx, partition, nil, nil)
	defer r.Close()
	if r.err != nil {
		return nil, false, r.err
	}
	err = r.reader.step(func() (err error) {
		job := r.reader.job
		job.Runs = s.runs
		job.Position.Offsets = s.floors
		bounds, ok, err = merge.SplitAtFences(r.reader.ctx, job, n)
		return err
	})
	return bounds, ok, err
}

// frames yields the records of a partition as stretches of whole frames.
func (s *Set) frames(ctx context.Context, partition int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		r := s.ReadRange(ctx, partition, nil, nil)
		defer r.Close()
		for r.more() == nil {
			if !yield(r.frames, nil) {
				return
			}
			r.frames = nil
		}
		if r.err != io.EOF {
			yield(nil, r.err)
		}
	}
}
