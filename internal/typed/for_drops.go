package typed

import (
	"time"
	"unsafe"
)

// drops reports whether p, a program for keys under [legacyKeys], loses a part of the value at base that
// a program for values keeps. The value must have no cycle.
func (p *program) drops(base unsafe.Pointer) bool {
	for _, s := range p.steps {
		if s.drops(unsafe.Add(base, s.offset)) {
			return true
		}
		for _, c := range s.then.cells {
			if c.drops(base) {
				return true
			}
		}
	}
	return false
}

func (s *step) drops(v unsafe.Pointer) bool {
	switch s.op {
	case opBytesKey, opSliceKey:
		slice := *(*sliceHeader)(v)
		if slice.len == 0 {
			return slice.data != nil
		}
		return s.op == opSliceKey && s.elementDrops(slice.data, slice.len)
	case opArray:
		return s.elementDrops(v, s.length)
	case opPointer:
		target := *(*unsafe.Pointer)(v)
		return target != nil && s.element.drops(target)
	case opNilable:
		return !s.isNil(v) && s.element.drops(v)
	case opUsedKey:
		return s.used.fieldDrops(noescape(v))
	case opMapKey: // it may, and searching a map costs as much as writing it
		return *(*unsafe.Pointer)(v) != nil
	}
	return false
}

func (s *step) elementDrops(first unsafe.Pointer, n int) bool {
	for i := range n {
		if s.element.drops(unsafe.Add(first, uintptr(i)*s.element.size)) {
			return true
		}
	}
	return false
}

func (c *cell) drops(base unsafe.Pointer) bool {
	switch c.kind {
	case cellTimeKey:
		return timeKeyDrops(*fieldOf[time.Time](c, base))
	case cellFloat32Key:
		return floatKeyDrops(*fieldOf[float32](c, base))
	case cellFloat64Key:
		return floatKeyDrops(*fieldOf[float64](c, base))
	}
	return false
}
