package sortkey

import "fmt"

// Placement says where absent values go. A field's direction does not move them.
type Placement bool

// The two placements. The zero value is AbsentFirst.
const (
	AbsentFirst Placement = false
	AbsentLast  Placement = true
)

const (
	markAbsentFirst = iota
	markPresent
	markAbsentLast
)

// AppendAbsent appends an absent value, as the byte 00 (first) or 02 (last). Where a field may be
// absent, every value that it does have must follow [AppendPresent].
func AppendAbsent(dst []byte, place Placement) []byte {
	return append(dst, place.mark())
}

// AppendPresent appends the byte 01, which says that a value follows.
func AppendPresent(dst []byte) []byte {
	return append(dst, markPresent)
}

// Present decodes what [AppendAbsent] or [AppendPresent] wrote. If present, rest starts with the value.
func Present(src []byte, place Placement) (present bool, rest []byte, err error) {
	if len(src) == 0 {
		return false, nil, errCut(1, src)
	}
	if src[0] != markPresent && src[0] != place.mark() {
		return false, nil, fmt.Errorf("%w: %#02x marks neither a value nor its absence", ErrMalformed, src[0])
	}
	return src[0] == markPresent, src[1:], nil
}

func (p Placement) mark() byte {
	if p == AbsentLast {
		return markAbsentLast
	}
	return markAbsentFirst
}
