package partfile

import (
	"context"
	"iter"

	"github.com/tungsort/tungsort/internal/seek"
)

// Range yields the records of a partition that are from one key on and before another, in byte order,
// and stops after an error. Nil leaves that end open, and an empty slice is a key. A record's bytes are
// valid until the next step. No record comes before the checksum of its block has held.
//
// Range, Get and Split need the output's fences, and fail with [ErrNotSeekable] without them. Each works
// on its caller's goroutine, so call several at once to use several cores.
func (f *File) Range(ctx context.Context, partition int, from, to []byte) iter.Seq2[Record, error] {
	return seek.Range[Record](ctx, f.seeker(), partition, from, to)
}

// Get returns the first value of a key, which is the caller's to keep. It reads a block or two of the
// data, and a few more among keys that share their first 4 KiB.
func (f *File) Get(ctx context.Context, partition int, key []byte) (value []byte, found bool, err error) {
	return f.seeker().Get(ctx, partition, key)
}

// Split returns at most n-1 keys of a partition, in order, that cut its records into ranges of about
// equal bytes. One key's records are never cut. It reads only the fences, unless the ranges would be
// under 16 blocks each or the output has keys above 512 bytes: then it reads the partition twice.
func (f *File) Split(ctx context.Context, partition, n int) (bounds [][]byte, err error) {
	return f.seeker().Split(ctx, partition, n)
}
