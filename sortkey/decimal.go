package sortkey

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/tungsort/tungsort/internal/numeral"
)

// AppendDecimal appends the exact number that text spells: an optional sign, digits with an optional point, and an
// optional exponent, as in "-1.50" or "2e-3". Equal numbers have equal bytes, however they are spelled.
//
// With an error, it returns dst as it was. The error matches [strconv.ErrSyntax] for any other text, and
// [strconv.ErrRange] for a number that needs more than 1,000 digits without an exponent.
//
// Zero is 80. Any other magnitude is 0.digits times 10^e, with no zero at either end of the digits. It starts with
// the byte C0+e if e is from -60 to 60, and otherwise with 81 (below) or FF (above) and e+1000 in 2 bytes. Then each
// pair of digits is a byte: twice its value, plus 1 if another follows. A negative number has every bit flipped.
func AppendDecimal(dst []byte, text string, dir Direction) ([]byte, error) {
	n, err := numeral.Parse([]byte(text), '.')
	switch {
	case errors.Is(err, numeral.ErrTooLong):
		return dst, fmt.Errorf("sortkey: the decimal %.40q is %w: %w", text, err, strconv.ErrRange)
	case err != nil:
		return dst, fmt.Errorf("sortkey: %.40q is not a decimal: %w", text, strconv.ErrSyntax)
	}
	return n.AppendKey(dst, dir == Descending), nil
}

// Decimal decodes what [AppendDecimal] wrote. The text has no exponent, no plus sign and no zero that it can do
// without, as in "-1.5" or "0.002".
func Decimal(src []byte, dir Direction) (text string, rest []byte, err error) {
	size := 1
	if len(src) > 0 {
		size = numeral.KeySize(src)
	}
	if size > len(src) {
		return "", nil, errCut(size, src)
	}
	var digits, plain, again [64]byte
	n := numeral.ParseKey(src, digits[:0])
	if dir == Descending && n.Count > 0 {
		n.Negative = !n.Negative
	}
	text = string(n.AppendPlain(plain[:0]))
	if written, err := AppendDecimal(again[:0], text, dir); err != nil || !bytes.Equal(written, src[:size]) {
		return "", nil, fmt.Errorf("%w: a decimal is in a form that is never written", ErrMalformed)
	}
	return text, src[size:], nil
}
