package decimal

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/tungsort/tungsort/internal/numeral"
)

// infinitePoint puts an infinity beyond every number that numeral.Parse accepts.
const infinitePoint = numeral.MaxDigits + 1

var digitOne = []byte{'1'}

// ParseInfinity reads inf or infinity, in any case and with an optional sign.
func ParseInfinity(text []byte) (numeral.Number, bool) {
	negative, text := numeral.CutSign(text)
	if !bytes.EqualFold(text, []byte("inf")) && !bytes.EqualFold(text, []byte("infinity")) {
		return numeral.Number{}, false
	}
	return numeral.Number{Digits: digitOne, Count: 1, Point: infinitePoint, Negative: negative}, true
}

// nanPoint puts NaN above all else, as SQL does. Only a float can be one: as text, NaN stands for no value.
const nanPoint = infinitePoint + 1

// ParseAny is numeral.Parse for a number that a program has written, which may be an infinity or NaN.
func ParseAny(text []byte) (numeral.Number, error) {
	if string(text) == "NaN" {
		return numeral.Number{Digits: digitOne, Count: 1, Point: nanPoint}, nil
	}
	if infinity, ok := ParseInfinity(text); ok {
		return infinity, nil
	}
	return numeral.Parse(text, '.')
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
	_, rest := numeral.CutSign(text)
	lead := numeral.SkipDigits(rest, 0)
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
		last = numeral.SkipDigits(rest, size) - size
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
func AppendText(dst []byte, n *numeral.Number) []byte {
	switch {
	case n.Point == infinitePoint && n.Negative:
		return append(dst, "-Infinity"...)
	case n.Point == infinitePoint:
		return append(dst, "Infinity"...)
	}
	dst = n.AppendPlain(dst)
	written := max(n.Count-n.Point, 0)
	if written == 0 && n.Scale > 0 {
		dst = append(dst, '.')
	}
	return append(dst, bytes.Repeat([]byte{'0'}, max(min(n.Scale, numeral.MaxDigits)-written, 0))...)
}
