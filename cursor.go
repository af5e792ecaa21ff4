package tungsort

import (
	"context"
	"io"
	"runtime"

	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/typed"
)

// A Cursor moves through sorted pairs, one step or one seek at a time. It belongs to one goroutine at a time,
// and counts as a reader of its sorter or file until it is closed.
type Cursor[K, V any] struct {
	pairs   *source[K, V]
	records *runset.Records // nil once it is closed
	keys    *typed.Coder[K]
	pair    Pair[K, V]
	err     error
}

func (s *source[K, V]) cursor(ctx context.Context) (*Cursor[K, V], error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	records, err := s.set.Seekable(ctx)
	if err != nil {
		return nil, err
	}
	return &Cursor[K, V]{pairs: s, records: records, keys: s.keys.KeyCoder()}, nil
}

// Next moves to the following pair, or on the first call to the first. It reports false at the end, and after
// an error, which Close returns.
func (c *Cursor[K, V]) Next() bool { return c.move(nil) }

// Seek moves to the first pair at or after key, forward or back, and reports whether there is one. It reads
// nothing if that pair is in the block that the cursor is in. It may follow the end, but not an error.
func (c *Cursor[K, V]) Seek(key K) bool {
	return c.move(func() error {
		serialized, err := c.keys.Encode(key)
		if err != nil {
			return err
		}
		return c.records.Seek(serialized)
	})
}

// move reads one pair, after calling seek unless that is nil.
func (c *Cursor[K, V]) move(seek func() error) bool {
	defer runtime.KeepAlive(c.pairs)
	c.pair = Pair[K, V]{}
	if c.err == nil && c.records == nil {
		c.err = ErrClosed
	}
	if c.err == nil && seek != nil {
		c.err = seek()
	}
	if c.err != nil {
		return false
	}
	record, err := c.records.Next()
	if err == io.EOF {
		return false
	}
	var pair Pair[K, V]
	if err == nil {
		pair, err = c.pairs.decode(record.Key, record.Value)
	}
	if c.err = err; err == nil {
		c.pair = pair
	}
	return err == nil
}

// Pair returns the pair that the cursor is at, which is the caller's to keep. It is zero unless the latest Next
// or Seek reported true.
func (c *Cursor[K, V]) Pair() Pair[K, V] { return c.pair }

// Close frees the cursor's memory, and returns the error that made Next or Seek report false, if any. It may
// be called twice.
func (c *Cursor[K, V]) Close() error {
	if c.records != nil {
		c.records.Close()
		c.records = nil
	}
	return c.err
}
