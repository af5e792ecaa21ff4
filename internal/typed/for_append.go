package typed

import (
	"encoding/binary"
	"errors"
	"math/big"
	"net/netip"
	"unsafe"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/sortkey"
)

// The marks before a pointer's target, and before each element of a slice in a key.
const (
	markNone = 0
	markOne  = 1
	markLast = 2 // stands for markNone in a field that is tagged nilLast
)

// sliceHeader is a slice of any type.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// append writes the value at base. from is nil for a whole key or value.
func (p *program) append(dst []byte, base unsafe.Pointer, from *trail) ([]byte, error) {
	for _, s := range p.steps {
		if s.op != opNone {
			var err error
			if dst, err = s.append(dst, unsafe.Add(base, s.offset), from); err != nil {
				return dst, at(p.t, s.name, err)
			}
		}
		var out unsafe.Pointer
		dst, out = s.then.extend(dst)
		if zoned := s.then.write(out, base); zoned {
			s.then.writeZones(out, base)
		}
	}
	return dst, nil
}

func appendString(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// appendStringKey is sortkey.AppendString. It searches and copies a short string in one pass, a word at a
// time, which saves two calls.
func (s *step) appendStringKey(dst []byte, text string) []byte {
	const longest, lowBits, highBits = 64, 0x0101010101010101, 0x8080808080808080
	start, n := len(dst), len(text)
	if n >= 8 && n <= longest && n+2 <= cap(dst)-start {
		in, out := unsafe.Pointer(unsafe.StringData(text)), unsafe.Add(unsafe.Pointer(unsafe.SliceData(dst)), start)
		mask := uint64(s.mask) * lowBits
		last := get64(in, n-8)            // may overlap the word before it
		zeros := (last - lowBits) &^ last // gains a high bit if a byte is 00
		for i := 0; i < n-8; i += 8 {
			word := get64(in, i)
			zeros |= (word - lowBits) &^ word
			put64(out, i, word^mask)
		}
		if zeros&highBits == 0 {
			put64(out, n-8, last^mask)
			return append(dst[:start+n], s.mask, 1^s.mask)
		}
	}
	return sortkey.AppendString(dst, text, s.direction())
}

// appendCount writes the length of a slice or map so that nil differs from empty.
func appendCount(dst []byte, n int, isNil bool) []byte {
	if isNil {
		return append(dst, 0)
	}
	return binary.AppendUvarint(dst, uint64(n)+1)
}

func (s *step) append(dst []byte, v unsafe.Pointer, from *trail) ([]byte, error) {
	switch s.op {
	case opString:
		return appendString(dst, *(*string)(v)), nil
	case opStringKey:
		return s.appendStringKey(dst, *(*string)(v)), nil
	case opBytes:
		b := *(*[]byte)(v)
		return append(appendCount(dst, len(b), b == nil), b...), nil
	case opBytesKey:
		return sortkey.AppendBytes(dst, *(*[]byte)(v), s.direction()), nil
	case opAddr:
		return s.appendAddr(dst, *(*netip.Addr)(v)), nil
	case opByteArray:
		return s.appendMasked(dst, unsafe.Slice((*byte)(v), s.length)), nil
	case opArray:
		return s.appendElements(dst, v, s.length, from)
	case opSlice, opSliceKey:
		return s.appendSlice(dst, *(*sliceHeader)(v), from)
	case opPointer:
		return s.appendPointer(dst, *(*unsafe.Pointer)(v), from)
	case opNullable:
		return s.appendNullable(dst, v, from)
	case opIP:
		return s.appendIP(dst, *(*[]byte)(v)), nil
	case opIPNet:
		return s.appendIPNet(dst, *(*ipNet)(v))
	case opPrefix:
		return s.appendPrefix(dst, *(*netip.Prefix)(v)), nil
	case opLock:
		return append(dst, s.null...), nil
	case opBigInt:
		return s.appendBigInt(dst, (*big.Int)(v))
	case opMarkedNull, opNilable:
		return s.appendOptional(dst, v, from)
	case opUsed:
		return s.appendUsed(dst, v)
	case opUsedKey:
		return s.used.appendField(dst, noescape(v), s.direction())
	default:
		return s.appendMap(dst, *(*unsafe.Pointer)(v), from)
	}
}

func (s *step) appendMasked(dst, b []byte) []byte {
	dst = append(dst, b...)
	s.orient(dst[len(dst)-len(b):])
	return dst
}

// orient turns ascending bytes into those of the step's direction, and back.
func (s *step) orient(b []byte) {
	if s.direction() == sortkey.Descending {
		flip(b)
	}
}

func flip(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

func (s *step) appendAddr(dst []byte, addr netip.Addr) []byte {
	width := addr.BitLen() / 8
	octets := addr.As16()
	dst = s.appendMasked(append(dst, byte(width)^s.mask), octets[len(octets)-width:])
	if addr.Is6() {
		dst = sortkey.AppendString(dst, addr.Zone(), s.direction())
	}
	return dst
}

func (s *step) appendElements(dst []byte, first unsafe.Pointer, n int, from *trail) (_ []byte, err error) {
	for i := range n {
		if s.op == opSliceKey {
			dst = append(dst, markOne^s.mask)
		}
		if dst, err = s.element.append(dst, unsafe.Add(first, uintptr(i)*s.element.size), from); err != nil {
			return dst, atIndex(i, err)
		}
	}
	return dst, nil
}

func (s *step) appendSlice(dst []byte, slice sliceHeader, from *trail) ([]byte, error) {
	if slice.len > maxRecord {
		return dst, errs.ErrRecordTooLarge
	}
	if s.op == opSlice {
		dst = appendCount(dst, slice.len, slice.data == nil)
		if s.element.least == 0 { // a byte for each, so that no length is larger than the bytes behind it
			dst = append(dst, make([]byte, slice.len)...)
		}
	}
	if slice.len > 0 {
		inner, err := from.follow(reference{s.element, slice.data, slice.len}, len(dst))
		if err != nil {
			return dst, err
		}
		if dst, err = s.appendElements(dst, slice.data, slice.len, &inner); err != nil {
			return dst, err
		}
	}
	if s.op == opSliceKey {
		dst = append(dst, markNone^s.mask)
	}
	return dst, nil
}

func (s *step) appendPointer(dst []byte, target unsafe.Pointer, from *trail) ([]byte, error) {
	if target == nil {
		return append(dst, s.none^s.mask), nil
	}
	inner, err := from.follow(reference{s.element, target, 1}, len(dst))
	if err != nil {
		return dst, err
	}
	return s.element.append(append(dst, markOne^s.mask), target, &inner)
}

// maxRecord is the limit behind [errs.ErrRecordTooLarge]. Shared pointers are written once for each way
// to them, so a small value could otherwise fill all memory before a sorter had the chance to refuse it.
const maxRecord = 512 << 20

var errCycle = errors.New("the value has a cycle: it refers back to itself")

// A reference is where a pointer, slice or map leads. To meet one again inside itself is a cycle.
type reference struct {
	element *program
	address unsafe.Pointer
	length  int
}

// A trail is the references that were followed to a part of a value. It remembers only the one at the
// latest depth that is a power of two. That finds a cycle within three rounds (Brent's algorithm).
type trail struct {
	depth      int
	remembered reference
	start      int // the bytes that had been written at the first reference
}

// follow returns the trail beyond next. t is nil before the first reference.
func (t *trail) follow(next reference, written int) (trail, error) {
	switch {
	case t == nil:
		return trail{1, next, written}, nil
	case next == t.remembered:
		return trail{}, errCycle
	case t.depth == maxDepth:
		return trail{}, errTooDeep
	case written-t.start > maxRecord:
		return trail{}, errs.ErrRecordTooLarge
	}
	beyond := *t
	beyond.depth++
	if beyond.depth&t.depth == 0 {
		beyond.remembered = next
	}
	return beyond, nil
}
