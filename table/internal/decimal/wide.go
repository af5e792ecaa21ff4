package decimal

import (
	"encoding/binary"
	"math/big"
	"math/bits"
)

// A Wide is like a Fixed, with units of 128 bits. That holds sums of numbers with all the 17 digits of a float64,
// whose scales differ too.
type Wide struct {
	low   uint64
	high  int64
	scale uint8
}

// wideDigits is how many digits a Wide always holds, and its greatest scale.
const wideDigits = 38

// Widen returns the same number.
func (f Fixed) Widen() Wide { return Wide{uint64(f.Units), f.Units >> 63, f.Scale} }

// narrow undoes Widen, if the number has the units and the scale of a Fixed.
func (w Wide) narrow() (_ Fixed, fits bool) {
	return Fixed{int64(w.low), w.scale}, w.high == int64(w.low)>>63 && w.scale <= smallDigits
}

// Plus returns the sum, with as many decimal places as the number that has more, if that fits.
func (w Wide) Plus(other Wide) (_ Wide, fits bool) {
	if w.scale != other.scale {
		if w.scale > other.scale {
			w, other = other, w
		}
		if w, fits = w.at(other.scale); !fits {
			return w, false
		}
	}
	return w.plusSameScale(other)
}

// plusSameScale is Plus for two of one scale.
func (w Wide) plusSameScale(other Wide) (_ Wide, fits bool) {
	low, carry := bits.Add64(w.low, other.low, 0)
	high := w.high + other.high + int64(carry)
	return Wide{low, high, w.scale}, (high^w.high)&(high^other.high) >= 0
}

// at returns the number with at least as many decimal places, if that fits.
func (w Wide) at(scale uint8) (_ Wide, fits bool) {
	for fits = true; fits && w.scale < scale; {
		step := min(scale-w.scale, smallDigits)
		w, fits = w.times(uint64(powersOfTen[step]))
		w.scale += step
	}
	return w, fits
}

// times multiplies the units.
func (w Wide) times(factor uint64) (_ Wide, fits bool) {
	carry, low := bits.Mul64(w.low, factor)
	top, high := bits.Mul64(uint64(w.high), factor)
	high, carry = bits.Add64(high, carry, 0)
	top += carry - factor&uint64(w.high>>63) // which makes the product of unsigned numbers that of signed ones
	return Wide{low, int64(high), w.scale}, int64(top) == int64(high)>>63
}

func (w Wide) negated() Wide {
	low, borrow := bits.Sub64(0, w.low, 0)
	return Wide{low, -w.high - int64(borrow), w.scale}
}

// Put writes the small Sum of w alone.
func (w Wide) Put(sum *[SmallSize]byte) {
	sum[0] = w.scale
	binary.LittleEndian.PutUint64(sum[1:], w.low)
	binary.LittleEndian.PutUint64(sum[9:], uint64(w.high))
}

func wideIn(sum *[SmallSize]byte) Wide {
	return Wide{binary.LittleEndian.Uint64(sum[1:]), int64(binary.LittleEndian.Uint64(sum[9:])), sum[0]}
}

// AppendSum appends the Sum of w alone.
func (w Wide) AppendSum(dst []byte) []byte {
	var sum [SmallSize]byte
	w.Put(&sum)
	return append(dst, sum[:]...)
}

func (w Wide) units() *big.Int {
	units := big.NewInt(w.high)
	return units.Add(units.Lsh(units, 64), new(big.Int).SetUint64(w.low))
}
