package sortkey

import (
	"fmt"
	"math"
)

// Every NaN is written as the quiet one with no payload.
const (
	nan64 uint64 = 0x7ff8 << 48
	nan32 uint32 = 0x7fc0 << 16
)

// AppendFloat64 appends v as 8 bytes. As in Spark SQL, -0 equals 0, and all NaNs are one value that
// is greater than +Inf. So the sign of a zero and the payload of a NaN are not kept.
func AppendFloat64(dst []byte, v float64, dir Direction) []byte {
	return AppendInt64(dst, flipNegative(int64(bits64(v)), math.MaxInt64), dir)
}

// Float64 decodes what [AppendFloat64] wrote.
func Float64(src []byte, dir Direction) (v float64, rest []byte, err error) {
	ordered, rest, err := Int64(src, dir)
	if err != nil {
		return 0, nil, err
	}
	bits := uint64(flipNegative(ordered, math.MaxInt64))
	if v = math.Float64frombits(bits); bits64(v) != bits {
		return 0, nil, errSpelling(v)
	}
	return v, rest, nil
}

// AppendFloat32 appends v as 4 bytes, in the order of [AppendFloat64].
func AppendFloat32(dst []byte, v float32, dir Direction) []byte {
	return AppendInt32(dst, flipNegative(int32(bits32(v)), math.MaxInt32), dir)
}

// Float32 decodes what [AppendFloat32] wrote.
func Float32(src []byte, dir Direction) (v float32, rest []byte, err error) {
	ordered, rest, err := Int32(src, dir)
	if err != nil {
		return 0, nil, err
	}
	bits := uint32(flipNegative(ordered, math.MaxInt32))
	if v = math.Float32frombits(bits); bits32(v) != bits {
		return 0, nil, errSpelling(float64(v))
	}
	return v, rest, nil
}

// flipNegative converts between sign-and-magnitude order and two's complement order, either way.
func flipNegative[T int32 | int64](bits, magnitude T) T {
	if bits < 0 {
		return bits ^ magnitude
	}
	return bits
}

func bits64(v float64) uint64 {
	switch {
	case math.IsNaN(v):
		return nan64
	case v == 0:
		return 0
	}
	return math.Float64bits(v)
}

func bits32(v float32) uint32 {
	switch {
	case math.IsNaN(float64(v)):
		return nan32
	case v == 0:
		return 0
	}
	return math.Float32bits(v)
}

func errSpelling(v float64) error {
	return fmt.Errorf("%w: a float is %v in a form that is never written", ErrMalformed, v)
}
