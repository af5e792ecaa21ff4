package run

import (
	"encoding/binary"

	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// Summary is what is known of a run in a file without reading its fences.
type Summary struct {
	Size     int64 // of its frames
	Largest  int   // the size of its largest frame
	Grain    int   // the most bytes of frames in a block that is not one large record
	LongKeys bool

	longestKey int // no fence holds more bytes of a key
}

// A Fencer makes the fences of blocks as they are written.
type Fencer struct {
	Tree     TreeWriter
	Summary  Summary // but for Largest and Grain, which are the writer's to set
	Checksum serde.Checksum
	ByKey    bool

	open     Fence  // of the block that the last span belongs to
	previous []byte // the first key of the latest block, up to maxFenceKey
	shared   int    // how many bytes that shares with the first key of the block before
}

// setKey gives the next block's fence enough of its first frame's key that a seek need not read the block. The
// frame may lack its end.
func (f *Fencer) setKey(fence *Fence, frame []byte) {
	const margin = 128 // for the keys inside a block, which share more with its first than other fences do
	size, n := binary.Uvarint(frame[serde.HeaderSize:])
	key := frame[serde.HeaderSize+n:]
	key = key[:min(size, uint64(len(key)), maxFenceKey)]
	shared := commonPrefix(f.previous, key)
	// The first key with a new prefix shares little with the previous one, so the length of the old prefix is the guess.
	keep := max(shortFenceKey, shared+margin, f.shared+margin)
	f.previous = append(f.previous[:0], key...)
	f.shared = shared
	fence.Key = append(fence.Key[:0], key[:min(len(key), keep)]...)
	fence.Cut = uint64(len(fence.Key)) < size
	f.Summary.LongKeys = f.Summary.LongKeys || fence.Cut
	f.Summary.longestKey = max(f.Summary.longestKey, len(fence.Key))
}

func commonPrefix(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// Note takes one span of an encoded batch, whose stored bytes go at offset if they start a block. It
// returns the block's fence if the span ends it, for the caller to add to the tree.
func (f *Fencer) Note(b *store.Batch, span *store.Span, offset int64) *Fence {
	if span.First {
		f.open.Range = store.Range{Partition: int(span.Partition), Offset: offset, Sum: f.Checksum.Empty()}
		f.open.First = f.Summary.Size
		if f.ByKey {
			f.setKey(&f.open, b.Frames[span.Start:span.End])
		}
	}
	f.open.Extend(span, f.Checksum)
	f.Summary.Size += span.Raw
	if !span.Last {
		return nil
	}
	f.open.Raw = f.Summary.Size - f.open.First
	return &f.open
}
