// Package run holds sorted records that never change: in a page of memory, in an extent of a spill
// file, or in a committed output. Any number of readers can enter a run, each at a place of its own.
//
// A place in a run is an offset, which counts the bytes of the frames before it. Offsets do not
// depend on how a run is stored, so a reader can go on when its runs have been merged into another.
package run

import (
	"bytes"
	"context"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// Run is records in the order of their partitions and, in a sort by key, then of their keys.
type Run interface {
	Info() Info
	// NewSource returns a reader. The buffer has at least Info().Buffer bytes, and is the reader's.
	NewSource(buffer []byte) Source
}

// Fenced is a run that can be entered at any key.
type Fenced interface {
	Run
	// Fences walks fences of the span that are about stride bytes apart, or as close as there are
	// any. Each has a whole key, unless Info().LongKeys. The buffer has NodeSize bytes.
	Fences(ctx context.Context, span Span, stride int64, buffer []byte) (FenceWalk, error)
}

// A FenceWalk returns fences in order, each valid until the next call, and then io.EOF. Of a fence it
// sets at least Partition, Key, and Raw to the bytes up to the next one.
type FenceWalk func() (*Fence, error)

// Owned is a run that holds memory or disk of its sorter.
type Owned interface {
	Run
	// FreeBefore releases what only records before an offset need. No reader may be before it.
	FreeBefore(ctx context.Context, offset int64) error
	// Free releases all that is left.
	Free()
}

// Info says what it takes to read a run.
type Info struct {
	Size    int64 // of its frames; an estimate unless it is Fenced
	Memory  int64 // what it holds of its account; 0 for a run on disk
	Largest int   // the size of its largest frame; 0 if that is not known

	Buffer   int  // the least that a reader needs; 0 for a run in memory
	Decoder  int  // the heap that decoding takes, apart from frames
	Grain    int  // the bytes between two fences, unless a record is larger
	LongKeys bool // some fences hold only the start of their key
	Remote   bool // each read may be a request to another machine
}

// Compare orders keys. Nil means byte order.
type Compare func(a, b []byte) int

// Keys compares two keys.
func (c Compare) Keys(a, b []byte) int {
	if c == nil {
		return bytes.Compare(a, b)
	}
	return c.blamed(a, b)
}

// blamed marks a panic as the caller's, for errs.Contain. A loop that calls c itself defers errs.Blame.
func (c Compare) blamed(a, b []byte) int {
	defer errs.Blame()
	return c(slices.Clip(a), slices.Clip(b))
}

// A Bound lies just before the first record of a key. With a nil key, it is the partition's start.
type Bound struct {
	Partition int
	Key       []byte
}

// Bounds returns the ends of a range of keys in a partition, with copies of the keys. Nil leaves an end open.
func Bounds(partition int, from, to []byte) (start, end Bound) {
	if to == nil {
		return Bound{partition, bytes.Clone(from)}, Bound{Partition: partition + 1}
	}
	return Bound{partition, bytes.Clone(from)}, Bound{partition, bytes.Clone(to)}
}

// After returns the key that directly follows one, or nil if the order does not say which that is.
func (c Compare) After(key []byte) []byte {
	if c != nil {
		return nil
	}
	return append(key[:len(key):len(key)], 0)
}

// Before reports whether a record lies before a bound.
func (c Compare) Before(partition int, key []byte, bound Bound) bool {
	if partition != bound.Partition {
		return partition < bound.Partition
	}
	return bound.Key != nil && c.Keys(key, bound.Key) < 0
}

// A Span is the records of a run that are from Offset on, from From on, and before To.
type Span struct {
	Offset    int64
	From, To  Bound
	ByKey     bool // the run is sorted by key; otherwise the bounds have no keys
	Compare   Compare
	LooksBack bool // its reader may seek in the block before the current one
}

// A Source reads a run, range by range. A range is records of one partition: all that the run has in
// a span by key, and otherwise any stretch of them.
type Source interface {
	// Seek starts on a span. Its first range decodes to lead bytes that are to be dropped, and then to
	// the record at offset. Records before From may still come first, and others may follow To.
	Seek(ctx context.Context, span Span) (offset, lead int64, err error)
	// Next moves to the next range, or returns io.EOF.
	Next() (partition int, err error)
	// Open starts r on the current range.
	Open(r *serde.Reader)
	// Frames returns the current range if it lies in memory, and nil otherwise.
	Frames() []byte
	// Locate says where an error about damage lies.
	Locate(err error) error
}

// Stored is a source whose ranges can be copied without decoding them.
type Stored interface {
	Source
	// Block returns the current range, or nil if it has no checksum to go with it.
	Block() *store.Block
	// Stretch extends the current range over the blocks that follow it in the file and in its partition,
	// if together they are worth a copy in the kernel.
	Stretch()
	// Scanner is at the current range, and is what reads and checks its bytes.
	Scanner() *store.Scanner
}
