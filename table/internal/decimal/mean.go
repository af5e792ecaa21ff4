package decimal

import (
	"bytes"
	"math/bits"

	"github.com/cockroachdb/apd/v3"
)

// meanDigits is the fewest significant digits of a mean that does not end. They tell any two float64 apart.
const meanDigits = 17

// AppendMean appends s divided by a positive count, with no exponent and no zeros at the end of its
// fraction. It is rounded, half to even, to 17 significant digits or, if that is more, to two more than s has.
func (s Sum) AppendMean(dst []byte, count int64) ([]byte, error) {
	if f, ok := s.fixed(); ok {
		if mean, ok := f.over(count); ok {
			return mean.AppendText(dst), nil
		}
	}
	return s.appendAnyMean(dst, count)
}

// over is the mean of AppendMean, if machine integers can find it. Its scale may be twice that of other numbers.
func (f Fixed) over(count int64) (mean Fixed, ok bool) {
	const least, limit = 1e16, 1e17 // of a number with meanDigits
	size, divisor := uint64(max(f.Units, -f.Units)), uint64(count)
	if size == 0 || size >= limit/100 || divisor >= limit {
		return Fixed{}, size == 0
	}
	var quotient, rest uint64
	places := meanDigits - countDigits(size) + countDigits(divisor) - 2
	for quotient < least { // once or twice
		if places++; places > smallDigits {
			return Fixed{}, false
		}
		high, low := bits.Mul64(size, uint64(powersOfTen[places]))
		quotient, rest = bits.Div64(high, low, divisor)
	}
	if 2*rest+quotient%2 > divisor {
		quotient++
	}
	mean = Fixed{int64(quotient), f.Scale + uint8(places)}
	for mean.Scale > 0 && mean.Units%10 == 0 {
		mean = Fixed{mean.Units / 10, mean.Scale - 1}
	}
	if f.Units < 0 {
		mean.Units = -mean.Units
	}
	return mean, true
}

func (s Sum) appendAnyMean(dst []byte, count int64) ([]byte, error) {
	var mean apd.Decimal
	if err := s.expand(&mean); err != nil {
		return nil, err
	}
	if mean.Form != apd.Finite {
		return s.AppendText(dst)
	}
	if mean.IsZero() {
		return append(dst, '0'), nil
	}
	rounding := apd.BaseContext
	rounding.Precision = uint32(max(meanDigits, mean.NumDigits()+2))
	rounding.Rounding = apd.RoundHalfEven
	if _, err := rounding.Quo(&mean, &mean, apd.New(count, 0)); err != nil {
		return nil, err
	}
	start := len(dst)
	dst = mean.Append(dst, 'f')
	if bytes.IndexByte(dst[start:], '.') >= 0 {
		dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte{'.'})
	}
	return dst, nil
}
