package pagepool

import (
	"context"
	"os"

	"github.com/tungsort/tungsort/internal/sys"
)

// arenaSize keeps the mappings of a large pool few. Address space alone costs no memory.
const arenaSize = 64 << 20

// arena is one mapping, which pages are cut from.
type arena struct {
	sys.Mapping
	id   int
	heap *heap
}

// heap serves the pages of one granularity. Huge and ordinary pages never share an arena, so that
// the bytes counted are the bytes resident.
type heap struct {
	granule int
	warm    freeList // free and still resident
	cold    freeList // never used, or returned to the system
	arenas  int      // how many were ever mapped
}

func newHeap(granule int) heap {
	return heap{granule: granule, warm: newFreeList(), cold: newFreeList()}
}

// pageSize rounds a request up to whole pages of the system.
func pageSize(size int) int { return roundUp(size, os.Getpagesize()) }

func roundUp(size, granule int) int { return (size + granule - 1) / granule * granule }

// takeCold returns memory that is not resident yet, in a new arena if it must.
func (h *heap) takeCold(ctx context.Context, size int, limit int64) (extent, error) {
	e, ok := h.cold.take(size)
	if !ok {
		mapped := max(size, roundUp(int(min(limit, arenaSize)), h.granule))
		mapping, err := sys.Map(ctx, mapped, h.granule == sys.HugePage)
		if err != nil {
			return extent{}, err
		}
		h.arenas++
		e = h.cold.cut(h.cold.put(extent{&arena{mapping, h.arenas, h}, 0, mapped}), size)
	}
	if err := sys.Commit(e.bytes()); err != nil {
		h.putCold(e)
		return extent{}, err
	}
	return e, nil
}

// putCold gives an extent's memory back to the system, with its arena once all of that is cold.
func (h *heap) putCold(e extent) {
	if joined := h.cold.put(e); joined.size == len(e.arena.Bytes) {
		h.cold.remove(joined)
		_ = e.arena.Unmap() // fails only for what is not a whole mapping
		return
	}
	sys.Decommit(e.bytes())
}

// trim cools at least want bytes if it has them, fragments first, and returns how many it did.
func (h *heap) trim(want int64) (trimmed int64) {
	for trimmed < want {
		e, ok := h.warm.bySize.Min()
		if !ok {
			break
		}
		e = h.warm.cut(e, roundUp(int(min(int64(e.size), want-trimmed)), h.granule))
		h.putCold(e)
		trimmed += int64(e.size)
	}
	return trimmed
}
