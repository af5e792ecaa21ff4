// Package scalar reads and writes cells that have a type.
package scalar

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/tungsort/tungsort/table/cell"
)

// IsTyped reports whether a column has a type of its own.
func IsTyped(t cell.Type) bool { return t.Kind > cell.JSON }

// IsText reports whether cells are compared as their bytes.
func IsText(t cell.Type) bool { return t.Kind <= cell.UUID }

// IsInteger reports whether cells are whole numbers or decimals.
func IsInteger(t cell.Type) bool { return t.Kind >= cell.Int && t.Kind <= cell.BigEndianInt }

// IsNumber reports whether cells can be added up.
func IsNumber(t cell.Type) bool { return IsInteger(t) || t.Kind == cell.Float }

// IsTime reports whether cells are dates or times.
func IsTime(t cell.Type) bool { return t.Kind >= cell.Date }

// Int returns the integer of a cell, before its scale, if that fits.
func Int(t cell.Type, c []byte) (n int64, fits bool) {
	switch signed := t.Kind != cell.Uint; {
	case t.Kind == cell.BigEndianInt:
	case len(c) == 8:
		n = int64(binary.LittleEndian.Uint64(c))
		return n, signed || n >= 0
	case len(c) == 4 && signed:
		return int64(int32(binary.LittleEndian.Uint32(c))), true
	}
	for i := range c {
		digit := c[len(c)-1-i]
		if t.Kind == cell.BigEndianInt {
			digit = c[i]
		}
		if i == 0 && t.Kind != cell.Uint {
			n = int64(int8(digit)) >> 7
		}
		if n<<8>>8 != n {
			return 0, false
		}
		n = n<<8 | int64(digit)
	}
	return n, true
}

func bigInt(t cell.Type, c []byte) *big.Int {
	if t.Kind != cell.BigEndianInt {
		c = slices.Clone(c)
		slices.Reverse(c)
	}
	n := new(big.Int).SetBytes(c)
	if t.Kind != cell.Uint && len(c) > 0 && c[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(c))))
	}
	return n
}

// Float returns the value of a float of any size.
func Float(c []byte) float64 {
	switch len(c) {
	case 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(c))
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(c)))
	}
	half := binary.LittleEndian.Uint16(c)
	sign, exponent, fraction := 1-2*float64(half>>15), int(half>>10&0x1f), float64(half&0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

// SecondsPerDay ignores leap seconds, as all these formats do.
const SecondsPerDay = 86400

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// Instant returns the seconds since 1970 of a date or a time, and the nanoseconds after them.
func Instant(t cell.Type, c []byte) (seconds int64, nanos int32) {
	if t.Kind == cell.JulianTime {
		const dayOf1970 = 2440588
		seconds, nanos = Instant(cell.Type{Kind: cell.Timestamp, Scale: 9}, c[:8])
		return seconds + SecondsPerDay*(int64(int32(binary.LittleEndian.Uint32(c[8:])))-dayOf1970), nanos
	}
	units, fits := Int(t, c)
	if t.Kind == cell.Date {
		return units * SecondsPerDay, 0
	}
	perSecond := powersOfTen[t.Scale]
	seconds, rest := units/perSecond, units%perSecond
	if !fits {
		quotient, remainder := new(big.Int).QuoRem(bigInt(t, c), big.NewInt(perSecond), new(big.Int))
		seconds, rest = quotient.Int64(), remainder.Int64()
	}
	if rest < 0 {
		seconds, rest = seconds-1, rest+perSecond
	}
	return seconds, int32(rest * powersOfTen[9-t.Scale])
}

func timeOf(t cell.Type, c []byte) time.Time {
	seconds, nanos := Instant(t, c)
	return time.Unix(seconds, int64(nanos)).UTC()
}
