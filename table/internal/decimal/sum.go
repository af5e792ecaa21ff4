// Package decimal adds decimal numbers exactly, and has their forms in machine integers and their spellings in tables.
package decimal

import (
	"encoding/binary"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"github.com/tungsort/tungsort/internal/numeral"
)

// A Sum is an exact total, as bytes that a sorter can hold. Most are small: the scale and the units of a Wide.
// The rest are MarkLarge and then the number as text, which may be Infinity, -Infinity or, for the sum of both, NaN.
type Sum []byte

const (
	// SmallSize is the size of a small Sum.
	SmallSize = 17
	// MarkLarge starts any other.
	MarkLarge = 0xff
	// MarkEmpty is the scale of a small Sum of no numbers, whose units are 0. Only AddInPlace takes one.
	MarkEmpty = 0xfe
)

var powersOfTen = [smallDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// AppendSum appends the Sum of n alone.
func AppendSum(dst []byte, n *numeral.Number) ([]byte, error) {
	if n.Point == nanPoint {
		return append(append(dst, MarkLarge), "NaN"...), nil
	}
	if n.Point == infinitePoint {
		return (&apd.Decimal{Form: apd.Infinite, Negative: n.Negative}).Append(append(dst, MarkLarge), 'e'), nil
	}
	if max(n.Point, 0)+n.Scale > numeral.MaxDigits {
		return nil, numeral.ErrTooLong
	}
	// A whole number that ends in many zeros keeps its exponent, so those are no digits of a mean's precision.
	digits := n.Point + n.Scale
	if max(n.Scale, digits) > wideDigits || digits > smallDigits && n.Scale == 0 && n.Count < n.Point {
		return appendLarge(dst, n), nil
	}
	var w Wide // It fits throughout.
	for _, digit := range n.Digits {
		if digit >= '0' {
			w, _ = w.times(10)
			w, _ = w.Plus(Wide{low: uint64(digit - '0')})
		}
	}
	w, _ = w.at(uint8(digits - n.Count))
	if n.Negative {
		w = w.negated()
	}
	w.scale = uint8(n.Scale)
	return w.AppendSum(dst), nil
}

// appendLarge keeps an exponent, so that a short cell such as 1e999 makes a short Sum.
func appendLarge(dst []byte, n *numeral.Number) []byte {
	dst = append(dst, MarkLarge)
	if n.Negative {
		dst = append(dst, '-')
	}
	dst = append(dst, '0')
	for _, digit := range n.Digits {
		if digit >= '0' {
			dst = append(dst, digit)
		}
	}
	exponent := n.Point - n.Count
	for ; n.Scale > 0 && exponent > -n.Scale; exponent-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(append(dst, 'e'), int64(exponent), 10)
}

// AddInPlace adds to a Sum, given the first bytes of both. It does nothing and reports false unless both and the
// result are small.
func AddInPlace(to, other *[SmallSize]byte) bool {
	x, y := wideIn(to), wideIn(other)
	if x.scale == MarkLarge || y.scale == MarkLarge {
		return false
	}
	// An empty Sum takes the other's scale. Empty cells are hard to predict, so that is no branch.
	xScale, yScale := uint(x.scale), uint(y.scale)
	if xScale == MarkEmpty {
		xScale = yScale
	}
	if yScale == MarkEmpty {
		yScale = xScale
	}
	x.scale, y.scale = uint8(xScale), uint8(yScale)
	total, ok := x.plusSameScale(y)
	if xScale != yScale {
		total, ok = x.Plus(y)
	}
	if ok {
		total.Put(to)
	}
	return ok
}

// Add appends the Sum of a and b, with as many decimal places as the one that has more.
func Add(dst []byte, a, b Sum) ([]byte, error) {
	if a[0] != MarkLarge && b[0] != MarkLarge {
		if total := [SmallSize]byte(a); AddInPlace(&total, (*[SmallSize]byte)(b)) {
			return append(dst, total[:]...), nil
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
		return append(append(dst, MarkLarge), "NaN"...), nil
	}
	// BaseContext has no precision, and so never rounds.
	if _, err := apd.BaseContext.Add(&x, &x, &y); err != nil {
		return nil, err
	}
	if x.NumDigits()+int64(max(x.Exponent, 0)) > numeral.MaxDigits {
		return nil, numeral.ErrTooLong
	}
	if x.Form != apd.Finite || x.Exponent > 0 || x.Exponent < -wideDigits || x.NumDigits() > wideDigits {
		return x.Append(append(dst, MarkLarge), 'e'), nil
	}
	var units [16]byte // It is small again, so that later terms are quick to add.
	x.Coeff.FillBytes(units[:])
	w := Wide{low: binary.BigEndian.Uint64(units[8:]), high: int64(binary.BigEndian.Uint64(units[:])), scale: uint8(-x.Exponent)}
	if x.Negative {
		w = w.negated()
	}
	return w.AppendSum(dst), nil
}

// fixed returns the sum if it is such a number.
func (s Sum) fixed() (_ Fixed, ok bool) {
	if s[0] == MarkLarge {
		return Fixed{}, false
	}
	return wideIn((*[SmallSize]byte)(s)).narrow()
}

func (s Sum) expand(d *apd.Decimal) error {
	if s[0] == MarkLarge {
		_, _, err := d.SetString(string(s[1:]))
		return err
	}
	units := wideIn((*[SmallSize]byte)(s)).units()
	d.Form, d.Negative, d.Exponent = apd.Finite, units.Sign() < 0, -int32(s[0])
	d.Coeff.SetMathBigInt(units.Abs(units))
	return nil
}

// AppendText appends s in full, with no exponent.
func (s Sum) AppendText(dst []byte) ([]byte, error) {
	if f, ok := s.fixed(); ok {
		return f.AppendText(dst), nil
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
