// Package decimal reads, orders and adds decimal numbers exactly.
package decimal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// MaxDigits is the most digits that a number or a sum may need when written without an exponent.
const MaxDigits = 1000

// The errors of Parse. Sums also fail with ErrTooLong.
var (
	ErrSyntax  = errors.New("not a number")
	ErrTooLong = fmt.Errorf("over the limit of %d digits", MaxDigits)
)

// A Number is 0.digits times 10^point. It is valid as long as the text that it was parsed from.
type Number struct {
	digits   []byte // from the first nonzero digit to the last, with the decimal mark if it lies between
	count    int    // of digits, without the mark
	point    int
	scale    int // decimal places as written, which a sum keeps
	negative bool
}

// Parse reads an optional sign, digits with an optional decimal mark, and an optional exponent.
func Parse(text []byte, mark byte) (Number, error) {
	negative, text := cutSign(text)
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

	n := Number{scale: max(places-exponent, 0)}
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
	n.digits, n.count, n.point, n.negative = text[first:end], end-first, wholeEnd-first+exponent, negative
	if first > wholeEnd {
		n.point++
	} else if end > wholeEnd {
		n.count--
	}
	if max(n.point, n.count, n.count-n.point) > MaxDigits {
		return Number{}, ErrTooLong
	}
	return n, nil
}

func parseExponent(text []byte) (exponent int, ok bool) {
	if len(text) == 0 {
		return 0, true
	}
	negative, digits := cutSign(text[1:])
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

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

// SkipDigits returns the offset of the first byte from i on that is no digit, or the length of text.
func SkipDigits(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		if others := notDigits(binary.LittleEndian.Uint64(text[i:]) ^ zeros); others != 0 {
			return i + bits.TrailingZeros64(others)/8
		}
	}
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return i
}
