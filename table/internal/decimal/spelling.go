package decimal

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// infinitePoint puts an infinity beyond every number that Parse accepts.
const infinitePoint = MaxDigits + 1

var digitOne = []byte{'1'}

// ParseInfinity reads inf or infinity, in any case and with an optional sign.
func ParseInfinity(text []byte) (Number, bool) {
	negative, text := cutSign(text)
	if !bytes.EqualFold(text, []byte("inf")) && !bytes.EqualFold(text, []byte("infinity")) {
		return Number{}, false
	}
	return Number{digits: digitOne, count: 1, point: infinitePoint, negative: negative}, true
}

// nanPoint puts NaN above all else, as SQL does. Only a float can be one: as text, NaN stands for no value.
const nanPoint = infinitePoint + 1

// ParseAny is Parse for a number that a program has written, which may be an infinity or NaN.
func ParseAny(text []byte) (Number, error) {
	if string(text) == "NaN" {
		return Number{digits: digitOne, count: 1, point: nanPoint}, nil
	}
	if infinity, ok := ParseInfinity(text); ok {
		return infinity, nil
	}
	return Parse(text, '.')
}

// Grouping says whether a number's whole part is written in groups.
type Grouping int

// The groupings.
const (
	Ungrouped Grouping = iota
	Grouped
	// MaybeGrouped is a number such as 12,500, whose one separator is a decimal mark to others.
	MaybeGrouped
)

// Spaces of several widths and apostrophes group digits whatever the decimal mark is.
var neutralSeparators = []rune{' ', '\u00a0', '\u2009', '\u202f', '\'', '\u2019'}

// AppendUngrouped appends text without the separators between its thousands. The last group has three
// digits. Those before it have three, or as in India two. If text is not written so, it appends nothing.
func AppendUngrouped(dst, text []byte, mark byte) ([]byte, Grouping) {
	_, rest := cutSign(text)
	lead := SkipDigits(rest, 0)
	separator, size := utf8.DecodeRune(rest[lead:])
	isOtherMark := (separator == ',' || separator == '.') && separator != rune(mark)
	if lead == 0 || lead > 3 || rest[0] == '0' || !isOtherMark && !slices.Contains(neutralSeparators, separator) {
		return dst, Ungrouped
	}
	plain := dst // dst itself is the result if the groups turn out wrong
	plain = append(plain, text[:len(text)-len(rest)+lead]...)
	rest = rest[lead:]
	var groups, inner, last int // how many follow the lead, and the digits of those before the last and of the last
	for between := rest[:size]; bytes.HasPrefix(rest, between); groups++ {
		if groups == 1 {
			inner = last
		}
		if groups > 0 && (last != inner || inner != 2 && inner != 3 || lead > inner) {
			return dst, Ungrouped
		}
		last = SkipDigits(rest, size) - size
		plain = append(plain, rest[size:size+last]...)
		rest = rest[size+last:]
	}
	switch {
	case last != 3:
		return dst, Ungrouped
	case groups == 1 && isOtherMark && (len(rest) == 0 || rest[0] != mark):
		return append(plain, rest...), MaybeGrouped
	}
	return append(plain, rest...), Grouped
}

// AppendText appends n with no exponent, and with the places that it was written with.
func (n *Number) AppendText(dst []byte) []byte {
	switch {
	case n.point == infinitePoint && n.negative:
		return append(dst, "-Infinity"...)
	case n.point == infinitePoint:
		return append(dst, "Infinity"...)
	}
	dst = n.AppendPlain(dst)
	written := max(n.count-n.point, 0)
	if written == 0 && n.scale > 0 {
		dst = append(dst, '.')
	}
	return append(dst, bytes.Repeat([]byte{'0'}, max(min(n.scale, MaxDigits)-written, 0))...)
}

// Digits returns how many n has before its point, and how many it was written with after it.
func (n *Number) Digits() (whole, places int) { return max(n.point, 0), n.scale }

// AppendPlain appends n with no exponent, no plus sign and no zero that it can do without.
func (n *Number) AppendPlain(dst []byte) []byte {
	if n.negative {
		dst = append(dst, '-')
	}
	if n.point <= 0 {
		dst = append(dst, '0')
	}
	place := min(n.point, 0) // of the next digit, counted as point is
	put := func(digit byte) {
		if place == min(n.point, 0) && n.point <= 0 || place == n.point && n.point > 0 {
			dst = append(dst, '.')
		}
		dst = append(dst, digit)
		place++
	}
	for place < 0 {
		put('0')
	}
	for _, digit := range n.digits {
		if digit >= '0' {
			put(digit)
		}
	}
	for place < n.point {
		put('0')
	}
	return dst
}
