package typed

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"reflect"
	"unsafe"

	"github.com/tungsort/tungsort/sortkey"
)

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %w", sortkey.ErrMalformed, fmt.Errorf(format, args...))
}

var errCut = malformed("the bytes end too soon")

// A reading is the state of decoding one key or value.
type reading struct {
	depth int
	// unclaimed is the bytes that nothing has been allocated for. Each allocation claims the fewest bytes
	// that could fill it, so however lengths are damaged or nested, memory stays in proportion to the input.
	unclaimed int
}

// enter goes behind a pointer, slice or map. The caller lowers depth when it is back.
func (r *reading) enter() error {
	if r.depth == maxDepth {
		return malformed("%w", errTooDeep)
	}
	r.depth++
	return nil
}

// claim must come before n things are allocated that are written in at least each bytes.
func (r *reading) claim(n uint64, each int) error {
	if each > 0 && n > uint64(max(r.unclaimed, 0)/each) {
		return errCut
	}
	r.unclaimed -= int(n) * each
	return nil
}

func (p *program) errTrailing(rest []byte) error {
	return at(p.t, "", malformed("%d bytes follow its last field", len(rest)))
}

// decode reads the front of src into the zero value at base.
func (p *program) decode(base unsafe.Pointer, src []byte, r *reading) (rest []byte, _ error) {
	for _, s := range p.steps {
		if s.op != opNone {
			var err error
			if src, err = s.decode(unsafe.Add(base, s.offset), src, r); err != nil {
				return nil, at(p.t, s.name, err)
			}
		}
		if size := s.then.size; size > 0 {
			if len(src) < size {
				return nil, at(p.t, "", errCut)
			}
			zoned, refused := s.then.read(unsafe.Pointer(&src[0]), base)
			if refused != nil {
				return nil, at(p.t, refused.name, refused.refusal(src))
			}
			if zoned {
				s.then.readZones(unsafe.Pointer(&src[0]), base)
			}
			src = src[size:]
		}
	}
	return src, nil
}

func (s *step) decode(v unsafe.Pointer, src []byte, r *reading) (rest []byte, err error) {
	switch s.op {
	case opString:
		*(*string)(v), rest, err = decodeString(src)
	case opStringKey:
		*(*string)(v), rest, err = sortkey.String(src, s.direction())
	case opBytes:
		*(*[]byte)(v), rest, err = decodeBytes(src)
	case opBytesKey:
		*(*[]byte)(v), rest, err = decodeBytesKey(src, s.direction())
	case opAddr:
		*(*netip.Addr)(v), rest, err = s.decodeAddr(src)
	case opByteArray:
		rest, err = s.decodeMasked(unsafe.Slice((*byte)(v), s.length), src)
	case opArray:
		rest, err = s.decodeElements(v, s.length, src, r)
	case opSlice:
		*(*sliceHeader)(v), rest, err = s.decodeSlice(src, r)
	case opSliceKey:
		*(*sliceHeader)(v), rest, err = s.decodeSliceKey(src, r)
	case opMap, opMapKey:
		*(*unsafe.Pointer)(v), rest, err = s.decodeMap(src, r)
	case opPointer:
		*(*unsafe.Pointer)(v), rest, err = s.decodePointer(src, r)
	case opNullable:
		rest, err = s.decodeNullable(v, src, r)
	case opIP:
		*(*[]byte)(v), rest, err = s.decodeIP(src)
	case opPrefix:
		rest, err = s.decodePrefix(v, src, r)
	case opIPNet, opLock:
		rest, err = s.element.decode(v, src, r)
	case opBigInt:
		rest, err = s.decodeBigInt(v, src, r)
	case opMarkedNull, opNilable:
		rest, err = s.decodeOptional(v, src, r)
	case opSkip:
		rest, err = s.skipped.skip(src, r)
	case opWiden:
		rest, err = s.widening.decode(v, src)
	case opUsed:
		rest, err = s.decodeUsed(v, src)
	case opUsedKey:
		rest, err = s.used.decodeField(noescape(v), src, s.direction())
	}
	return rest, err
}

var errVarint = malformed("a varint is cut, too large, or longer than it need be")

func decodeUvarint(src []byte) (n uint64, rest []byte, err error) {
	n, width := binary.Uvarint(src)
	if width <= 0 || width > 1 && src[width-1] == 0 {
		return 0, nil, errVarint
	}
	return n, src[width:], nil
}

// cutSized returns the bytes that follow their length.
func cutSized(src []byte) (sized, rest []byte, err error) {
	length, src, err := decodeUvarint(src)
	if err != nil {
		return nil, nil, err
	}
	if length > uint64(len(src)) {
		return nil, nil, errCut
	}
	return src[:length], src[length:], nil
}

func decodeString(src []byte) (text string, rest []byte, err error) {
	sized, rest, err := cutSized(src)
	return string(sized), rest, err
}

func decodeBytes(src []byte) (b, rest []byte, err error) {
	count, src, err := decodeUvarint(src)
	if err != nil || count == 0 {
		return nil, src, err
	}
	length := count - 1
	if length > uint64(len(src)) {
		return nil, nil, errCut
	}
	return append([]byte{}, src[:length]...), src[length:], nil
}

func decodeBytesKey(src []byte, dir sortkey.Direction) (b, rest []byte, err error) {
	b, rest, err = sortkey.Bytes(src, dir)
	if len(b) == 0 {
		return nil, rest, err
	}
	return b, rest, err
}

func (s *step) decodeMasked(b, src []byte) (rest []byte, err error) {
	if copy(b, src) < len(b) {
		return nil, errCut
	}
	s.orient(b)
	return src[len(b):], nil
}

func (s *step) decodeAddr(src []byte) (addr netip.Addr, rest []byte, err error) {
	if len(src) == 0 {
		return addr, nil, errCut
	}
	var octets [16]byte
	width := src[0] ^ s.mask
	if width != 0 && width != 4 && width != 16 {
		return addr, nil, malformed("an address has %d bytes", width)
	}
	rest, err = s.decodeMasked(octets[:width], src[1:])
	addr, _ = netip.AddrFromSlice(octets[:width])
	if err != nil || !addr.Is6() {
		return addr, rest, err
	}
	zone, rest, err := sortkey.String(rest, s.direction())
	return addr.WithZone(zone), rest, err
}

func (s *step) decodeElements(first unsafe.Pointer, n int, src []byte, r *reading) (_ []byte, err error) {
	for i := range n {
		if src, err = s.element.decode(unsafe.Add(first, uintptr(i)*s.element.size), src, r); err != nil {
			return nil, atIndex(i, err)
		}
	}
	return src, nil
}

func (s *step) decodeSlice(src []byte, r *reading) (slice sliceHeader, rest []byte, err error) {
	count, src, err := decodeUvarint(src)
	if err != nil || count == 0 {
		return slice, src, err
	}
	if err := r.claim(count-1, max(s.element.least, 1)); err != nil {
		return slice, nil, err
	}
	n := int(count - 1)
	if s.element.least == 0 {
		if src, err = skipZeros(src, n); err != nil {
			return slice, nil, err
		}
	}
	slice = sliceHeader{reflect.MakeSlice(s.t, n, n).UnsafePointer(), n, n}
	if n == 0 {
		return slice, src, nil
	}
	if err := r.enter(); err != nil {
		return slice, nil, err
	}
	rest, err = s.decodeElements(slice.data, n, src, r)
	r.depth--
	return slice, rest, err
}

func skipZeros(src []byte, n int) (rest []byte, err error) {
	if n > len(src) {
		return nil, errCut
	}
	for _, b := range src[:n] {
		if b != 0 {
			return nil, malformed("%#02x stands for an element that has no bytes", b)
		}
	}
	return src[n:], nil
}

// cutMark reads whether an element follows. none is the mark that says otherwise.
func cutMark(src []byte, none, mask byte) (follows bool, rest []byte, err error) {
	if len(src) == 0 {
		return false, nil, errCut
	}
	mark := src[0] ^ mask
	if mark != none && mark != markOne {
		return false, nil, malformed("%#02x marks neither an element nor the lack of one", src[0])
	}
	return mark == markOne, src[1:], nil
}

// decodeMark reads whether an element follows. If so, it claims the element's bytes and enters it.
func (s *step) decodeMark(src []byte, r *reading) (follows bool, rest []byte, err error) {
	if follows, rest, err = cutMark(src, s.none, s.mask); !follows {
		return false, rest, err
	}
	if err := r.claim(1, s.element.least); err != nil {
		return false, nil, err
	}
	if err := r.enter(); err != nil {
		return false, nil, err
	}
	return true, rest, nil
}

func (s *step) decodeSliceKey(src []byte, r *reading) (_ sliceHeader, rest []byte, _ error) {
	follows, src, err := s.decodeMark(src, r)
	if !follows {
		return sliceHeader{}, src, err
	}
	slice := reflect.New(s.t).Elem()
	for i := 0; follows; i++ {
		slice.Grow(1)
		slice.SetLen(i + 1)
		if src, err = s.element.decode(unsafe.Add(slice.UnsafePointer(), uintptr(i)*s.element.size), src, r); err != nil {
			return sliceHeader{}, nil, atIndex(i, err)
		}
		r.depth--
		follows, src, err = s.decodeMark(src, r)
	}
	return sliceHeader{slice.UnsafePointer(), slice.Len(), slice.Cap()}, src, err
}

func (s *step) decodePointer(src []byte, r *reading) (target unsafe.Pointer, rest []byte, err error) {
	follows, src, err := s.decodeMark(src, r)
	if !follows {
		return nil, src, err
	}
	target = reflect.New(s.element.t).UnsafePointer()
	rest, err = s.element.decode(target, src, r)
	r.depth--
	return target, rest, err
}
