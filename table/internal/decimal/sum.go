package decimal

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// A Sum is an exact total, as bytes that a sorter can hold. Most are small: a scale byte, then an
// int64 that counts units of 10^-scale. The rest are MarkLarge and then the number as text, which may be
// Infinity, -Infinity or, for the sum of both, NaN.
type Sum []byte

const (
	smallDigits = 18
	// SmallSize is the size of a small Sum.
	SmallSize = 9
	// MarkLarge starts any other.
	MarkLarge = 0xff
	// MarkEmpty is the scale of a small Sum of no numbers, whose units are 0. Only AddInPlace takes one.
	MarkEmpty = 0xfe
)

var powersOfTen = [smallDigits + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// AppendSum appends the Sum of n alone.
func (n *Number) AppendSum(dst []byte) ([]byte, error) {
	if n.point == infinitePoint {
		return (&apd.Decimal{Form: apd.Infinite, Negative: n.negative}).Append(append(dst, MarkLarge), 'e'), nil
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
	dst = append(dst, MarkLarge)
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

// FixedIn returns the number of a small Sum.
func FixedIn(sum *[SmallSize]byte) Fixed {
	return Fixed{int64(binary.LittleEndian.Uint64(sum[1:])), sum[0]}
}

// Put writes the Sum of f alone.
func (f Fixed) Put(sum *[SmallSize]byte) {
	sum[0] = f.Scale
	binary.LittleEndian.PutUint64(sum[1:], uint64(f.Units))
}

// AddInPlace adds to a Sum, given the first bytes of both. It does nothing and reports false unless both and the
// result are small.
func AddInPlace(to, other *[SmallSize]byte) bool {
	x, y := FixedIn(to), FixedIn(other)
	if x.Scale == MarkLarge || y.Scale == MarkLarge {
		return false
	}
	// An empty Sum takes the other's scale. Empty cells are hard to predict, so that is no branch.
	xScale, yScale := uint(x.Scale), uint(y.Scale)
	if xScale == MarkEmpty {
		xScale = yScale
	}
	if yScale == MarkEmpty {
		yScale = xScale
	}
	total, ok := Fixed{x.Units, uint8(xScale)}.Plus(Fixed{y.Units, uint8(yScale)})
	if ok {
		total.Put(to)
	}
	return ok
}

// Plus returns the sum, with as many decimal places as the number that has more, if an int64 holds it.
func (f Fixed) Plus(other Fixed) (_ Fixed, fits bool) {
	x, y, fits := f.Units, other.Units, true
	if f.Scale != other.Scale {
		x, y, fits = align(f, other)
	}
	return Fixed{x + y, max(f.Scale, other.Scale)}, fits && ((x+y)^x)&((x+y)^y) >= 0
}

// align returns the units of two numbers at the greater of their scales, if both fit.
func align(a, b Fixed) (x, y int64, fits bool) {
	scale := max(a.Scale, b.Scale)
	x, xFits := a.unitsAt(scale)
	y, yFits := b.unitsAt(scale)
	return x, y, xFits && yFits
}

func (f Fixed) unitsAt(scale uint8) (units int64, fits bool) {
	factor, size := powersOfTen[scale-f.Scale], uint64(f.Units)
	if f.Units < 0 {
		size = -size
	}
	high, low := bits.Mul64(size, uint64(factor))
	return f.Units * factor, high == 0 && low <= math.MaxInt64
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
	if x.NumDigits()+int64(max(x.Exponent, 0)) > MaxDigits {
		return nil, ErrTooLong
	}
	return x.Append(append(dst, MarkLarge), 'e'), nil
}

func (s Sum) units() int64 { return int64(binary.LittleEndian.Uint64(s[1:])) }

func (s Sum) expand(d *apd.Decimal) error {
	if s[0] == MarkLarge {
		_, _, err := d.SetString(string(s[1:]))
		return err
	}
	d.SetFinite(s.units(), -int32(s[0]))
	return nil
}

// AppendText appends s in full, with no exponent.
func (s Sum) AppendText(dst []byte) ([]byte, error) {
	if s[0] != MarkLarge {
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
