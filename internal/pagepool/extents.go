package pagepool

import (
	"cmp"

	"github.com/google/btree"
)

// extent is a stretch of one arena.
type extent struct {
	arena        *arena
	offset, size int
}

func (e extent) end() int      { return e.offset + e.size }
func (e extent) bytes() []byte { return e.arena.Bytes[e.offset:e.end():e.end()] }

// split returns the first size bytes, and the rest.
func (e extent) split(size int) (head, tail extent) {
	return extent{e.arena, e.offset, size}, extent{e.arena, e.offset + size, e.size - size}
}

func addressLess(a, b extent) bool {
	return cmp.Or(cmp.Compare(a.arena.id, b.arena.id), cmp.Compare(a.offset, b.offset)) < 0
}

func sizeLess(a, b extent) bool {
	if a.size != b.size || a.arena == nil || b.arena == nil {
		return a.size < b.size
	}
	return addressLess(a, b)
}

// freeList is a set of free extents in which no two touch.
type freeList struct {
	byAddress, bySize *btree.BTreeG[extent]
	bytes             int64
}

func newFreeList() freeList {
	const degree = 8
	return freeList{byAddress: btree.NewG(degree, addressLess), bySize: btree.NewG(degree, sizeLess)}
}

// put adds e, and returns the extent that it forms with its free neighbours.
func (l *freeList) put(e extent) extent {
	var left, right extent
	l.byAddress.DescendLessOrEqual(e, func(found extent) bool { left = found; return false })
	l.byAddress.AscendGreaterOrEqual(e, func(found extent) bool { right = found; return false })
	if left.arena == e.arena && left.end() == e.offset {
		l.remove(left)
		e.offset, e.size = left.offset, left.size+e.size
	}
	if right.arena == e.arena && right.offset == e.end() {
		l.remove(right)
		e.size += right.size
	}
	l.byAddress.ReplaceOrInsert(e)
	l.bySize.ReplaceOrInsert(e)
	l.bytes += int64(e.size)
	return e
}

func (l *freeList) remove(e extent) {
	l.byAddress.Delete(e)
	l.bySize.Delete(e)
	l.bytes -= int64(e.size)
}

// take cuts size bytes from the smallest extent that has them.
func (l *freeList) take(size int) (extent, bool) {
	var best extent
	l.bySize.AscendGreaterOrEqual(extent{size: size}, func(found extent) bool { best = found; return false })
	if best.arena == nil {
		return extent{}, false
	}
	return l.cut(best, size), true
}

// cut removes the first size bytes of the free extent e.
func (l *freeList) cut(e extent, size int) extent {
	l.remove(e)
	head, tail := e.split(size)
	if tail.size > 0 {
		l.put(tail)
	}
	return head
}
