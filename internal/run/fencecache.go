package run

import (
	"context"
	"io"
	"slices"

	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/store"
)

// remotePage is how much of a remote fence file is read at once. With short keys, that covers 40 MB of records.
const remotePage = 64 << 10

// checkedNode is a node whose checksum holds, and whose fences can all be parsed.
type checkedNode struct {
	fences []byte
	starts []uint16 // of each fence
	leaf   bool
}

// fenceCache keeps what the readers of one tree have loaded. The zero value keeps nothing.
type fenceCache struct {
	nodes *pagepool.Cache[checkedNode]
	pages *pagepool.Cache[[]byte] // nil unless the file is remote
}

// CacheFences has the run keep its fences in a pool's spare memory, until DropFences. It must precede any read.
func (b *Blocks) CacheFences(pool *pagepool.Pool) {
	b.Tree.cache.nodes = pagepool.NewCache[checkedNode](pool)
	if b.remote {
		b.Tree.cache.pages = pagepool.NewCache[[]byte](pool)
	}
}

// DropFences ends what CacheFences began.
func (b *Blocks) DropFences() {
	b.Tree.cache.nodes.Close()
	b.Tree.cache.pages.Close()
}

// offer keeps a copy of a node, if there is room.
func (c fenceCache) offer(at Node, fences []byte, starts []uint16, leaf bool) {
	if c.nodes != nil {
		// slices.Clone would move the caller's starts to the heap.
		kept := checkedNode{slices.Clone(fences), append([]uint16(nil), starts...), leaf}
		c.nodes.Offer(at.Offset, kept, cap(kept.fences)+2*cap(kept.starts))
	}
}

// read fills p from the tree's file, which has no node past its root.
func (t *Tree) read(ctx context.Context, p []byte, offset int64) error {
	if t.cache.pages == nil {
		return store.ReadFullContext(ctx, t.File, p, offset)
	}
	end := t.Root.Offset + int64(t.Root.Size)
	if offset+int64(len(p)) > end {
		return badFences("a node is out of place")
	}
	for len(p) > 0 {
		start := offset / remotePage * remotePage
		page, err := t.cache.page(ctx, t.File, start, min(remotePage, end-start))
		if err != nil {
			return err
		}
		n := copy(p, page[offset-start:])
		p = p[n:]
		offset += int64(n)
	}
	return nil
}

func (c fenceCache) page(ctx context.Context, file io.ReaderAt, start, size int64) ([]byte, error) {
	if page, found := c.pages.Get(start); found {
		return page, nil
	}
	page := make([]byte, size)
	if err := store.ReadFullContext(ctx, file, page, start); err != nil {
		return nil, err
	}
	c.pages.Offer(start, page, len(page))
	return page, nil
}
