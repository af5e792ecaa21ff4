package typed

import (
	"fmt"
	"sync"

	"github.com/tungsort/tungsort/internal/errs"
)

const (
	ownBuffer = 512
	// A larger buffer is left to the collector, since no budget counts it.
	maxSharedBuffer = 16 << 20
)

// A Buffer is shared between encoders. The nil Buffer stands for an encoder's own.
type Buffer struct{ bytes []byte }

var sharedBuffers = sync.Pool{New: func() any { return new(Buffer) }}

// Release lets another encoder use the buffer. It must be called at most once.
func (b *Buffer) Release() {
	if b != nil {
		sharedBuffers.Put(b)
	}
}

// An Encoder is like a [Coder], but keeps only a small buffer between two values, so that thousands can be
// idle. It belongs to one goroutine at a time.
type Encoder[T any] struct {
	append func(dst []byte, v T) ([]byte, error)
	role   string
	// sharing is how many more values go into a shared buffer, which is slower, in case they are large. A large
	// value sets it to its size, so that wrong guesses make about a byte of garbage for each value.
	sharing int
	own     [ownBuffer]byte
}

// KeyEncoder returns a new encoder of keys.
func (s Serializer[T]) KeyEncoder() *Encoder[T] {
	return &Encoder[T]{append: s.Key().Append, role: "key", sharing: 1}
}

// ValueEncoder returns a new encoder of values.
func (s Serializer[T]) ValueEncoder() *Encoder[T] {
	return &Encoder[T]{append: s.Value().Append, role: "value", sharing: 1}
}

// Encode returns a slice that is valid until the next call, or until the caller releases the buffer.
func (e *Encoder[T]) Encode(v T) (serialized []byte, buffer *Buffer, err error) {
	defer errs.Recover(&err)
	dst := e.own[:0]
	if e.sharing > 0 {
		e.sharing--
		buffer = sharedBuffers.Get().(*Buffer)
		dst = buffer.bytes
	}
	if serialized, err = e.append(dst, v); err != nil {
		return nil, nil, fmt.Errorf("serialize a %s: %w", e.role, errs.Foreign(err))
	}
	if buffer == nil {
		if cap(serialized) > ownBuffer {
			e.sharing = cap(serialized)
		}
		return serialized, nil, nil
	}
	// A serializer may return a slice of its caller's, so only a buffer that is allocated here is ever shared.
	if size := cap(serialized); size > cap(dst) && size <= maxSharedBuffer {
		buffer.bytes = make([]byte, 0, size)
	}
	if len(serialized) > ownBuffer {
		e.sharing = max(e.sharing, len(serialized))
		return serialized, buffer, nil
	}
	serialized = append(e.own[:0], serialized...)
	buffer.Release()
	return serialized, nil, nil
}
