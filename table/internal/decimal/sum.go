package decimal

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// A Sum is an exact total, as bytes that a sorter can hold. Most are small: a scale byte, then an
// int64 that counts units of 10^-scale. The rest are markLarge and then the number as text, which may be
// Infinity, -Infinity or, for the sum of both, NaN.
type Sum []byte

const (
	smallDigits = 18
	markLarge   = 0xff
)

var powersOfTen = [smallDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// AppendSum appends the Sum of n alone.
func (n *Number) AppendSum(dst []byte) ([]byte, error) {
	if n.point == infinitePoint {
		return (&apd.Decimal{Form: apd.Infinite, Negative: n.negative}).Append(append(dst, markLarge), 'e'), nil
	}
	if max(n.point, 0)+n.scale > MaxDigits {
		return nil, ErrTooLong
	}
	if n.scale > smallDigits || n.point+n.scale > smallDigits {
		return n.appendLarge(dst), nil
	}
	var units int64
	for _, digit := range n.digits {
		if digit >= '0' {
			units = units*10 + int64(digit-'0')
		}
	}
	units *= powersOfTen[n.point+n.scale-n.count]
	if n.negative {
		units = -units
	}
	return appendSmall(dst, units, byte(n.scale)), nil
}

// appendLarge keeps an exponent, so that a short cell such as 1e999 makes a short Sum.
func (n *Number) appendLarge(dst []byte) []byte {
	dst = append(dst, markLarge)
	if n.negative {
		dst = append(dst, '-')
	}
	dst = append(dst, '0')
	for _, digit := range n.digits {
		if digit >= '0' {
			dst = append(dst, digit)
		}
	}
	exponent := n.point - n.count
	for ; n.scale > 0 && exponent > -n.scale; exponent-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(append(dst, 'e'), int64(exponent), 10)
}

func appendSmall(dst []byte, units int64, scale byte) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, scale), uint64(units))
}

// Add appends the Sum of a and b, with as many decimal places as the one that has more.
func Add(dst []byte, a, b Sum) ([]byte, error) {
	if scale := max(a[0], b[0]); scale != markLarge {
		x, xFits := a.unitsAt(scale)
		y, yFits := b.unitsAt(scale)
		if total := x + y; xFits && yFits && (total > x) == (y > 0) {
			return appendSmall(dst, total, scale), nil
		}
	}
	var x, y apd.Decimal
	if err := a.expand(&x); err != nil {
		return nil, err
	}
	if err := b.expand(&y); err != nil {
		return nil, err
	}
	if x.Form == apd.Infinite && y.Form == apd.Infinite && x.Negative != y.Negative {
		return append(append(dst, markLarge), "NaN"...), nil
	}
	// BaseContext has no precision, and so never rounds.
	if _, err := apd.BaseContext.Add(&x, &x, &y); err != nil {
		return nil, err
	}
	if x.NumDigits()+int64(max(x.Exponent, 0)) > MaxDigits {
		return nil, ErrTooLong
	}
	return x.Append(append(dst, markLarge), 'e'), nil
}

func (s Sum) units() int64 { return int64(binary.LittleEndian.Uint64(s[1:])) }

func (s Sum) unitsAt(scale byte) (units int64, fits bool) {
	if scale == s[0] {
		return s.units(), true
	}
	factor := powersOfTen[scale-s[0]]
	limit := math.MaxInt64 / factor
	return s.units() * factor, -limit <= s.units() && s.units() <= limit
}

func (s Sum) expand(d *apd.Decimal) error {
	if s[0] == markLarge {
		_, _, err := d.SetString(string(s[1:]))
		return err
	}
	d.SetFinite(s.units(), -int32(s[0]))
	return nil
}

// AppendText appends s in full, with no exponent.
func (s Sum) AppendText(dst []byte) ([]byte, error) {
	if s[0] != markLarge {
		return Fixed{s.units(), s[0]}.appendText(dst), nil
	}
	var d apd.Decimal
	if err := s.expand(&d); err != nil {
		return nil, err
	}
	if d.IsZero() {
		d.SetFinite(0, min(d.Exponent, 0))
	}
	return d.Append(dst, 'f'), nil
}
