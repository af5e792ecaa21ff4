package parquet

import (
	"context"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
)

// A groupEncoder holds the rows of a row group, and encodes them a column at a time. It is a stream.Batch.
type groupEncoder struct {
	*writer
	arena
	chunkEncoder
	size int // that the rows count as

	chunks  []encodedChunk
	encoded []byte // of the whole group, unless that goes straight out
	written int64  // of the group, so far
	filters []byte // follow its chunks
	emitErr error
}

// allocate gives each buffer all the room that it is likely to need, of which it touches only what it does need.
// One that needs more moves to the Go heap.
func (g *groupEncoder) allocate(ctx context.Context) error {
	size := int64(g.groupSize)
	offsets := size / leastRowSize * 4
	rooms := []struct {
		buffer *[]byte
		size   int64
	}{{&g.rows, size + offsets + maxDictionarySize}, {&g.encoded, 2 * size}, {&g.filters, size}, {&g.heldPages, size}, {&g.page, 2 * pageSize}, {&g.stored, 3 * pageSize}}
	total := 2 * bufferSize(offsets)
	for _, room := range rooms {
		total += bufferSize(room.size)
	}
	if err := g.reset(ctx, total); err != nil {
		return err
	}
	for _, room := range rooms {
		*room.buffer = g.buffer(room.size)
	}
	g.starts, g.ends = unsafecast.Slice[uint32](g.buffer(offsets)), unsafecast.Slice[uint32](g.buffer(offsets))
	return nil
}

// Process implements stream.Batch.
func (g *groupEncoder) Process() error {
	g.rows = slices.Grow(g.rows, maxDictionarySize+padding) // for the categories of one column at a time
	g.chunks, g.written, g.ends = g.chunks[:0], 0, g.ends[:len(g.starts)]
	for i, leaf := range g.leaves {
		chunk, err := g.encode(leaf, g.newMeta(i, g.codecs[i]), &g.columns[i], g)
		if err != nil {
			return err
		}
		start := len(g.filters)
		g.filters = g.appendFilter(g.filters)
		chunk.meta.BloomLength = int32(len(g.filters) - start)
		g.chunks = append(g.chunks, chunk)
		g.starts, g.ends = g.ends, g.starts
	}
	offset := g.emit(g.filters)
	for i := range g.chunks {
		if meta := &g.chunks[i].meta; meta.BloomLength > 0 {
			meta.BloomOffset = offset
			offset += int64(meta.BloomLength)
		}
	}
	return g.emitErr
}

// emit returns the offset of some bytes in the row group.
func (g *groupEncoder) emit(p []byte) (offset int64) {
	if g.groups > 1 {
		g.encoded = append(g.encoded, p...)
	} else { // The writer waits for this goroutine.
		_, g.emitErr = g.file.Write(p)
	}
	g.written += int64(len(p))
	return g.written - int64(len(p))
}

// Deliver implements stream.Batch.
func (g *groupEncoder) Deliver() error {
	if _, err := g.file.Write(g.encoded); err != nil {
		return err
	}
	if err := g.file.addGroup(g.file.offset-g.written, len(g.starts), g.chunks); err != nil {
		return err
	}
	g.size = 0
	return g.allocate(context.Background()) // which cuts the same memory again, and drops what has moved to the heap
}
