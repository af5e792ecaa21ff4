package typed

import (
	"fmt"

	"github.com/tungsort/tungsort/internal/errs"
)

// A buffer larger than this is not kept for the next value, since no budget counts it.
const maxKeptBuffer = 1 << 20

// A Coder serializes keys, or values, one after another, and turns a serializer's panic into an
// error. Encode belongs to one goroutine at a time.
type Coder[T any] struct {
	encoding Encoding[T]
	role     string
	buffer   []byte
}

// KeyCoder returns a new coder of keys.
func (s Serializer[T]) KeyCoder() *Coder[T] { return &Coder[T]{encoding: s.Key(), role: "key"} }

// ValueCoder returns a new coder of values.
func (s Serializer[T]) ValueCoder() *Coder[T] { return &Coder[T]{encoding: s.Value(), role: "value"} }

// LosslessCoder returns a new coder of values, which refuses one that would not come back whole.
func (s Serializer[T]) LosslessCoder() *Coder[T] {
	return &Coder[T]{encoding: s.Value().Lossless(), role: "value"}
}

// Encode returns a slice that is valid until the next call.
func (c *Coder[T]) Encode(v T) ([]byte, error) {
	serialized, err := c.Append(c.buffer[:0], v)
	if cap(serialized) > cap(c.buffer) && cap(serialized) <= maxKeptBuffer {
		c.buffer = serialized
	}
	return serialized, err
}

// Append is Encode into the caller's memory.
func (c *Coder[T]) Append(dst []byte, v T) (extended []byte, err error) {
	defer errs.Recover(&err)
	if extended, err = c.encoding.Append(dst, v); err != nil {
		return nil, fmt.Errorf("serialize a %s: %w", c.role, errs.Foreign(err))
	}
	return extended, nil
}

// Decode keeps no reference to src.
func (c *Coder[T]) Decode(src []byte) (v T, err error) {
	defer errs.Recover(&err)
	if v, err = c.encoding.Decode(src); err != nil {
		err = fmt.Errorf("decode a %s: %w", c.role, errs.Foreign(err))
	}
	return v, err
}
