package runset

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

const (
	// recordsAtOnce is the most bytes of frames that a step hands on, unless they are one record.
	recordsAtOnce = 16 << 10
	// shortSpans is how much of several partitions it hands on. More would only make a small sort's buffer larger.
	shortSpans = 2 << 10
)

// Records is a reading of a set. What it returns lies on the Go heap, so that nothing that a caller
// keeps points into a page. It must be closed.
type Records struct {
	reader    *reader
	err       error // follows the frames
	partition int
	frames    []byte    // of that partition, and not returned yet
	later     []stretch // what the latest step has copied after those
	stretches [16]stretch
	buffer    []byte  // all that the latest step has copied, unless that is one large record
	large     *[]byte // from the set's copies, while frames is one large record
}

// A stretch is the frames of a partition in the buffer.
type stretch struct{ partition, start, end int32 }

// Read starts on all records. Errors come from the methods of the result.
func (s *Set) Read(ctx context.Context) *Records {
	return s.read(ctx, merge.Job{Order: s.readOrder(), To: merge.End})
}

// ReadUncombined is like Read, but leaves it to the caller to combine the records of a key.
func (s *Set) ReadUncombined(ctx context.Context) *Records {
	return s.read(ctx, merge.Job{Order: s.readOrder().Uncombined(), To: merge.End})
}

// ReadRange starts on the records of a partition from one key up to another. Nil leaves an end open.
func (s *Set) ReadRange(ctx context.Context, partition int, from, to []byte) *Records {
	start, end := run.Bounds(partition, from, to)
	r := s.readBetween(ctx, start, end)
	r.err = cmp.Or(r.err, s.Config.CheckPartition(partition))
	return r
}

func (s *Set) readBetween(ctx context.Context, from, to run.Bound) *Records {
	r := s.read(ctx, merge.Job{Order: s.readOrder(), From: from, To: to})
	r.reader.part = true
	if !s.Config.ByKey {
		r.err = fmt.Errorf("%w: %w", errs.ErrNotSeekable, errNoKeyOrder)
	}
	return r
}

var errNoKeyOrder = errors.New("the records are not sorted by key")

func (s *Set) read(ctx context.Context, job merge.Job) *Records {
	job.BlockSize = recordsAtOnce
	return &Records{reader: s.newReader(ctx, job)}
}

// readOrder leaves out the limit, which has been applied by the time that anything is read.
func (s *Set) readOrder() merge.Order { return s.Order().Unlimited() }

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
	again.reader.peeks = true
	return again
}

// more makes frames non-empty, or returns io.EOF.
func (r *Records) more() error {
	if len(r.frames) > 0 {
		return nil
	}
	if len(r.later) == 0 && r.err == nil {
		r.dropLarge()
		r.err = r.reader.step(r.copySpans)
	}
	if len(r.later) > 0 && r.err == nil {
		r.partition = int(r.later[0].partition)
		r.frames = r.buffer[r.later[0].start:r.later[0].end]
		r.later = r.later[1:]
	}
	return r.err
}

// copySpans takes one large record, one span, or several short ones.
func (r *Records) copySpans() error {
	span, err := r.reader.nextSpan()
	if err != nil {
		return err
	}
	m, start := r.reader.merge, span.Start
	if span.End-start > recordsAtOnce {
		r.partition = int(span.Partition)
		r.buffer = r.buffer[:0]
		r.takeLarge(m.batch.Frames[start:span.End])
		return nil
	}
	r.later = append(r.stretches[:0], stretch{span.Partition, 0, span.End - start})
	for m.span < len(m.batch.Spans) && m.batch.Spans[m.span].End-start <= shortSpans && len(r.later) < len(r.stretches) {
		span = r.reader.takeSpan()
		r.later = append(r.later, stretch{span.Partition, span.Start - start, span.End - start})
	}
	r.buffer = append(r.buffer[:0], m.batch.Frames[start:span.End]...)
	return nil
}

func (r *Records) takeLarge(frame []byte) {
	r.frames = frame
	if !r.reader.merge.mayBeMapped(len(frame)) {
		return
	}
	var pooled bool
	if r.large, pooled = r.reader.set.copies.Get().(*[]byte); !pooled {
		r.large = new([]byte)
	}
	*r.large = append((*r.large)[:0], frame...)
	r.frames = *r.large
}

// dropLarge comes before any wait, so that only readers whose callers are at work hold a large record.
func (r *Records) dropLarge() {
	if r.large != nil {
		r.reader.set.copies.Put(r.large)
		r.large = nil
	}
}

// mayBeMapped is false only for a record that is too large for the workspace and every page. That has been
// put together on the heap, and is not copied again.
func (m *openMerge) mayBeMapped(size int) bool {
	return int64(size) <= m.space.Mapped() ||
		slices.ContainsFunc(m.snapshot.sizes, func(r plan.Run) bool { return r.Resident() && size <= r.Largest })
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

// NextChunk implements serde.Chunks, for a set of one partition.
func (r *Records) NextChunk() (frames []byte, err error) {
	err = r.more()
	frames, r.frames = r.frames, nil
	return frames, err
}

// Hold counts that many bytes of the caller's heap in all, for as long as the reading keeps its own memory.
// It reports false if the budget has no room to spare, and the caller then drops them.
func (r *Records) Hold(bytes int64) bool {
	s := r.reader.set
	s.mu.Lock()
	m := r.reader.merge
	s.mu.Unlock()
	if m == nil || bytes <= m.extra {
		return m != nil
	}
	more, usage := bytes-m.extra, s.Account.Usage()
	if 2*more > usage.Available || bytes > usage.Share/4 || s.Account.Reserve(r.reader.ctx, more) != nil {
		return false
	}
	s.mu.Lock()
	open := r.reader.merge == m
	if open {
		m.extra = bytes
	}
	s.mu.Unlock()
	if !open {
		s.Account.Release(more)
	}
	return open
}

// Close releases the reading's memory.
func (r *Records) Close() {
	r.dropLarge()
	r.reader.close()
}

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
