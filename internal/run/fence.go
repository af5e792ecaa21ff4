package run

import (
	"encoding/binary"
	"math"

	"github.com/tungsort/tungsort/internal/store"
)

const (
	// shortFenceKey is the most bytes of a key that its fence holds, unless that takes more to tell from its neighbours.
	shortFenceKey = 512
	// maxFenceKey is the most that any fence holds.
	maxFenceKey = 4096
)

// A Fence describes one block of a run in a file. docs/format.md gives its bytes.
type Fence struct {
	store.Range        // the block's partition, stored bytes and checksum
	First       int64  // the offset in the run of the first record that starts in the block
	Raw         int64  // the bytes from there to the next block's first record
	Lead        int64  // decoded bytes before that record, which end one of an earlier block
	Key         []byte // of that record, in a run that is sorted by key
	Cut         bool   // the key is longer, and these are its first bytes

	child Node // in a node that is no leaf: the node that starts with this fence
	// A key above shortFenceKey is stored without its first shared bytes, which its node has at sharedAt.
	shared, sharedAt int
}

func (f *Fence) append(dst []byte, leaf bool) []byte {
	keyField := int64(2 * len(f.Key))
	if f.Cut {
		keyField++
	}
	for _, number := range [...]int64{int64(f.Partition), f.Offset, f.Size, f.First, f.Raw, f.Lead, keyField} {
		dst = binary.AppendUvarint(dst, uint64(number))
	}
	if len(f.Key) > shortFenceKey {
		dst = binary.AppendUvarint(dst, uint64(f.shared))
		dst = binary.AppendUvarint(dst, uint64(f.sharedAt))
	}
	dst = binary.BigEndian.AppendUint32(dst, f.Sum)
	dst = append(dst, f.Key[f.shared:]...)
	if !leaf {
		dst = binary.AppendUvarint(dst, uint64(f.child.Offset))
		dst = binary.AppendUvarint(dst, uint64(f.child.Size))
	}
	return dst
}

// maxSize is at least as many bytes as append adds, apart from those of the key past shortFenceKey.
func (f *Fence) maxSize() int { return 9*binary.MaxVarintLen64 + 4 + min(len(f.Key), shortFenceKey) }

// parse reads a fence from the start of b, and returns the rest. Its key points into b, and lacks the shared bytes.
func (f *Fence) parse(b []byte, leaf bool) (rest []byte, ok bool) {
	fields := fieldReader{rest: b}
	f.Partition = int(fields.number(store.MaxPartitions - 1))
	f.Offset = fields.number(maxOffset)
	f.Size = fields.number(maxOffset)
	f.First = fields.number(maxOffset)
	f.Raw = fields.number(maxOffset)
	f.Lead = fields.number(maxOffset)
	keyField := int(fields.number(2*maxFenceKey + 1))
	f.shared = 0
	f.sharedAt = 0
	if keyField/2 > shortFenceKey {
		f.shared = int(fields.number(uint64(keyField / 2)))
		f.sharedAt = int(fields.number(maxNodeSize))
	}
	stored := keyField/2 - f.shared
	if fields.bad || f.Size == 0 || len(fields.rest) < 4+stored {
		return nil, false
	}
	f.Sum = binary.BigEndian.Uint32(fields.rest)
	f.Key = fields.rest[4:][:stored]
	f.Cut = keyField%2 == 1
	fields.rest = fields.rest[4+len(f.Key):]
	if !leaf {
		f.child.Offset = fields.number(maxOffset)
		f.child.Size = int(fields.number(maxNodeSize))
	}
	return fields.rest, !fields.bad
}

// maxOffset keeps the sum of a few forged numbers from overflowing.
const maxOffset = math.MaxInt64 / 4

// fieldReader reads uvarints, and remembers whether any was cut or too large.
type fieldReader struct {
	rest []byte
	bad  bool
}

func (r *fieldReader) number(limit uint64) int64 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 || value > limit {
		r.bad = true
		return 0
	}
	r.rest = r.rest[n:]
	return int64(value)
}
