package decimal

import (
	"bytes"

	"github.com/cockroachdb/apd/v3"
)

// meanDigits is the fewest significant digits of a mean that does not end. They tell any two float64 apart.
const meanDigits = 17

// AppendMean appends s divided by a positive count, with no exponent and no zeros at the end of its
// fraction. It is rounded, half to even, to 17 significant digits or, if that is more, to two more than s has.
func (s Sum) AppendMean(dst []byte, count int64) ([]byte, error) {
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
