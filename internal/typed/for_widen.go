package typed

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"unsafe"
)

// A number is a numeric type of a description. The zero number stands for any other type.
type number struct {
	width    uint8 // in bytes, of each part
	parts    uint8 // 2 for a complex number
	bits     uint8 // of the integers that it holds exactly, without their sign
	signed   bool
	floating bool
}

var numbers = map[nodeKind]number{
	"int8": {1, 1, 7, true, false}, "uint8": {1, 1, 8, false, false},
	"int16": {2, 1, 15, true, false}, "uint16": {2, 1, 16, false, false},
	"int32": {4, 1, 31, true, false}, "uint32": {4, 1, 32, false, false},
	"int64": {8, 1, 63, true, false}, "uint64": {8, 1, 64, false, false},
	"float32": {4, 1, 24, true, true}, "complex64": {4, 2, 24, true, true},
	"float64": {8, 1, 53, true, true}, "complex128": {8, 2, 53, true, true},
}

// widens reports whether n is another type than old, and holds its every value exactly.
func (n number) widens(old number) bool {
	return n != old && old.parts > 0 && n.parts >= old.parts && n.bits >= old.bits && (n.signed || !old.signed) && (n.floating || !old.floating)
}

// A widening reads a stored number, or one part of it, into a type that holds it.
type widening struct {
	from     number
	size     uint8 // of the part in memory, where an int may be narrower than it is written
	floating bool
	signed   bool
}

func (p *program) addWidened(from, into number, t reflect.Type, offset uintptr, name string) {
	w := widening{from: from, size: uint8(t.Size()) / into.parts, floating: into.floating, signed: into.signed}
	for i := range from.parts {
		p.steps = append(p.steps, &step{op: opWiden, offset: offset + uintptr(i*w.size), name: name, widening: w})
	}
}

func (w *widening) decode(v unsafe.Pointer, src []byte) (rest []byte, err error) {
	width := int(w.from.width)
	if len(src) < width {
		return nil, errCut
	}
	var n int64
	switch width {
	case 1:
		n = int64(src[0])
	case 2:
		n = int64(binary.BigEndian.Uint16(src))
	case 4:
		n = int64(binary.BigEndian.Uint32(src))
	default:
		n = int64(binary.BigEndian.Uint64(src))
	}
	if w.from.signed && !w.from.floating {
		n -= 1 << w.from.bits
	}
	switch {
	case w.floating:
		w.setFloat(v, n)
	case w.size == 8:
		*(*int64)(v) = n
	case w.size == 2:
		*(*int16)(v) = int16(n)
	case w.signed && n > math.MaxInt32:
		return nil, fmt.Errorf("%d overflows this platform's int", n)
	default:
		*(*int32)(v) = int32(n)
	}
	return src[width:], nil
}

// setFloat takes a stored integer, or the bits of a stored float.
func (w *widening) setFloat(v unsafe.Pointer, n int64) {
	f := float64(n)
	switch {
	case w.from.floating && w.from.width == 8:
		f = math.Float64frombits(uint64(n))
	case w.from.floating:
		f = float64(math.Float32frombits(uint32(n)))
	}
	if w.size == 8 {
		*(*float64)(v) = f
	} else {
		*(*float32)(v) = float32(f)
	}
}
