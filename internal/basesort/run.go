package basesort

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/typed"
)

// serializeAtOnce is about how many bytes of frames a source makes in one go.
const serializeAtOnce = 8 << 10

var errResized = errors.New("the serializer gave two sizes for one value, so a reading that was paused for a spill cannot go on")

// heapRun is a sorted buffer as a run. Its values are serialized each time that it is read.
//
// A paused reading goes on from an offset, which depends on the sizes of frames. So while a reading is
// open, each entry must keep the size that it first had. At most one source is at work at a time.
type heapRun[V any] struct {
	builder *builder[V]
	buffer  buffer[V]
	size    int64 // of the buffer
	grant   int64
	largest atomic.Int64

	reading int64 // the one for which sizes have been noted
	noted   int   // how many of the first entries in the order have their frameSize
}

// Info implements run.Run.
func (r *heapRun[V]) Info() run.Info {
	return run.Info{Size: r.size, Memory: r.size, Largest: int(r.largest.Load())}
}

// FreeBefore implements run.Owned. It frees nothing, since neighbours in the order share no chunk.
func (r *heapRun[V]) FreeBefore(context.Context, int64) error { return nil }

// Free implements run.Owned.
func (r *heapRun[V]) Free() {
	r.builder.set.Account.Release(r.grant)
	r.grant = 0
	r.size = 0
	r.buffer = buffer[V]{}
}

// NewSource implements run.Run.
func (r *heapRun[V]) NewSource([]byte) run.Source {
	if reading := r.builder.reading.Load(); reading == 0 || reading != r.reading {
		r.reading = reading
		r.noted = 0
	}
	return &heapSource[V]{run: r, values: r.builder.newCoder(), record: serde.Record{Keyed: true}}
}

// note checks the size of the frame at an index of the order.
func (r *heapRun[V]) note(index int, e *entry[V], size int) error {
	if index < r.noted {
		if int(e.frameSize) != size {
			return errResized
		}
		return nil
	}
	e.frameSize = uint32(size)
	r.noted++
	if int64(size) > r.largest.Load() {
		r.largest.Store(int64(size))
	}
	return nil
}

// heapSource reads each partition as one range.
type heapSource[V any] struct {
	run       *heapRun[V]
	values    *typed.Coder[V]
	next, end int // in the order: what is left of the current range
	record    serde.Record
	chunk     []byte
	large     []byte // a value that follows the chunk, and is not copied into it
}

func (s *heapSource[V]) Seek(_ context.Context, span run.Span) (offset, lead int64, err error) {
	b := &s.run.buffer
	for s.end = 0; offset < span.Offset && s.end < s.run.noted; s.end++ {
		offset += int64(b.at(b.order[s.end].position()).frameSize)
	}
	if offset != span.Offset {
		return 0, 0, errResized
	}
	return offset, 0, nil
}

func (s *heapSource[V]) Next() (int, error) {
	rest := s.run.buffer.order[s.end:]
	if len(rest) == 0 {
		return 0, io.EOF
	}
	s.next = s.end
	s.end += firstPartition(rest)
	return rest[0].partition(), nil
}

func (s *heapSource[V]) Open(r *serde.Reader) { r.ResetAs(serde.None, s, 0) }

// NextChunk implements serde.Chunks.
func (s *heapSource[V]) NextChunk() ([]byte, error) {
	if large := s.large; large != nil {
		s.large = nil
		return large, nil
	}
	if s.next == s.end {
		return nil, io.EOF
	}
	s.chunk = s.chunk[:0]
	for ; s.next < s.end && len(s.chunk) < serializeAtOnce && s.large == nil; s.next++ {
		if err := s.serialize(s.next); err != nil {
			return nil, err
		}
	}
	return s.chunk, nil
}

// serialize adds the frame of the entry at an index of the order.
func (s *heapSource[V]) serialize(index int) (err error) {
	e := s.run.buffer.inOrder(index)
	s.record.Key = append(s.record.Key[:0], e.key...)
	s.record.Value, err = s.values.Encode(e.value)
	if err != nil {
		return err
	}
	size, err := s.record.FrameSize()
	if err != nil {
		return err
	}
	if len(s.record.Value) > serializeAtOnce {
		s.chunk = append(s.record.AppendPrefix(s.chunk), e.key...)
		s.large = s.record.Value
	} else {
		s.chunk = s.record.AppendFrame(s.chunk)
	}
	return s.run.note(index, e, size)
}

func (s *heapSource[V]) Frames() []byte { return nil }

func (s *heapSource[V]) Locate(err error) error { return err }
