// Package numeral reads decimal numbers exactly, and writes them as keys in numeric order.
package numeral

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// MaxDigits is the most digits that a number may need when written without an exponent.
const MaxDigits = 1000

// The errors of Parse.
var (
	ErrSyntax  = errors.New("not a number")
	ErrTooLong = fmt.Errorf("over the limit of %d digits", MaxDigits)
)

// A Number is 0.Digits times 10^Point. It is valid as long as the text that it was parsed from.
type Number struct {
	Digits   []byte // from the first nonzero digit to the last, with the decimal mark if it lies between
	Count    int    // of digits, without the mark
	Point    int
	Scale    int // decimal places as written, which a sum keeps
	Negative bool
}

// Parse reads an optional sign, digits with an optional decimal mark, and an optional exponent.
func Parse(text []byte, mark byte) (Number, error) {
	negative, text := CutSign(text)
	wholeEnd := SkipDigits(text, 0)
	end, places := wholeEnd, 0
	if end < len(text) && text[end] == mark {
		end = SkipDigits(text, end+1)
		places = end - wholeEnd - 1
	}
	exponent, ok := parseExponent(text[end:])
	if !ok || wholeEnd+places == 0 {
		return Number{}, ErrSyntax
	}

	n := Number{Scale: max(places-exponent, 0)}
	first := 0
	for first < end && text[first] <= '0' { // Both marks sort below the digits.
		first++
	}
	if first == end {
		return n, nil
	}
	for text[end-1] <= '0' {
		end--
	}
	n.Digits, n.Count, n.Point, n.Negative = text[first:end], end-first, wholeEnd-first+exponent, negative
	if first > wholeEnd {
		n.Point++
	} else if end > wholeEnd {
		n.Count--
	}
	if max(n.Point, n.Count, n.Count-n.Point) > MaxDigits {
		return Number{}, ErrTooLong
	}
	return n, nil
}

func parseExponent(text []byte) (exponent int, ok bool) {
	if len(text) == 0 {
		return 0, true
	}
	negative, digits := CutSign(text[1:])
	if text[0]|0x20 != 'e' || len(digits) == 0 || SkipDigits(digits, 0) < len(digits) {
		return 0, false
	}
	// No row is long enough to bring this exponent back within MaxDigits, and it fits a 32-bit int.
	const ceiling = 1 << 30
	for _, digit := range digits {
		exponent = int(min(int64(exponent)*10+int64(digit-'0'), ceiling))
	}
	if negative {
		return -exponent, true
	}
	return exponent, true
}

// CutSign removes a plus or a minus sign, if text starts with one.
func CutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

const ones = 0x0101010101010101

// SkipDigits returns the offset of the first byte from i on that is no digit, or the length of text.
func SkipDigits(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		if others := NotDigits(binary.LittleEndian.Uint64(text[i:]) ^ '0'*ones); others != 0 {
			return i + bits.TrailingZeros64(others)/8
		}
	}
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return i
}

// NotDigits sets the top bit of each byte that is above 9.
func NotDigits(word uint64) uint64 { return (word&(0x7f*ones) + 0x76*ones | word) & (0x80 * ones) }

// AppendPlain appends n with no exponent, no plus sign and no zero that it can do without.
func (n *Number) AppendPlain(dst []byte) []byte {
	if n.Negative {
		dst = append(dst, '-')
	}
	if n.Point <= 0 {
		dst = append(dst, '0')
	}
	place := min(n.Point, 0) // of the next digit, counted as point is
	put := func(digit byte) {
		if place == min(n.Point, 0) && n.Point <= 0 || place == n.Point && n.Point > 0 {
			dst = append(dst, '.')
		}
		dst = append(dst, digit)
		place++
	}
	for place < 0 {
		put('0')
	}
	for _, digit := range n.Digits {
		if digit >= '0' {
			put(digit)
		}
	}
	for place < n.Point {
		put('0')
	}
	return dst
}
