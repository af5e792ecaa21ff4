package typed

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/tungsort/tungsort/internal/murmur"
	"github.com/tungsort/tungsort/sortkey"
)

// fromSortkey makes a serializer of one of package sortkey's encoders and its decoder.
func fromSortkey[T any](
	kind nodeKind,
	appendField func([]byte, T, sortkey.Direction) []byte,
	decodeField func([]byte, sortkey.Direction) (T, []byte, error),
) Serializer[T] {
	s := field[T]{
		append: func(dst []byte, v T, dir sortkey.Direction) ([]byte, error) { return appendField(dst, v, dir), nil },
		decode: decodeField,
	}.serializer(keyLimits{})
	s.forms.describe = describeAs(kind)
	// One indirect call fewer than whole makes, for every record.
	s.forms.key.Append = func(dst []byte, v T) ([]byte, error) { return appendField(dst, v, sortkey.Ascending), nil }
	s.forms.value = s.forms.key
	return s
}

// Bool takes one byte.
func Bool() Serializer[bool] { return fromSortkey("Bool", sortkey.AppendBool, sortkey.Bool) }

// Uint32 takes 4 bytes.
func Uint32() Serializer[uint32] { return fromSortkey("Uint32", sortkey.AppendUint32, sortkey.Uint32) }

// Uint64 takes 8 bytes.
func Uint64() Serializer[uint64] {
	return combiningInPlace(fromSortkey("Uint64", sortkey.AppendUint64, sortkey.Uint64), 0)
}

// Int32 hashes as Spark SQL's int.
func Int32() Serializer[int32] {
	s := fromSortkey("Int32", sortkey.AppendInt32, sortkey.Int32)
	s.forms.hash = hashInteger
	return s
}

// Int64 hashes as Spark SQL's long.
func Int64() Serializer[int64] {
	s := fromSortkey("Int64", sortkey.AppendInt64, sortkey.Int64)
	s.forms.hash = hashInteger
	return combiningInPlace(s, 1<<63)
}

// combiningInPlace lets integers be combined in place. They are written with the bits of sign flipped.
func combiningInPlace[N int | uint | int64 | uint64](s Serializer[N], sign uint64) Serializer[N] {
	if reflect.TypeFor[N]().Size() == 8 {
		s.forms.value.inPlace = func(combine func(older, newer N) N) func(older, newer []byte) bool {
			return func(older, newer []byte) bool {
				combined := combine(N(binary.BigEndian.Uint64(older)^sign), N(binary.BigEndian.Uint64(newer)^sign))
				binary.BigEndian.PutUint64(older, uint64(combined)^sign)
				return true
			}
		}
	}
	return s
}

// hashInteger hashes the little-endian bytes of the signed integer that sortkey wrote as key.
func hashInteger(key []byte) int32 {
	var little [8]byte
	last := len(key) - 1
	for i, b := range key {
		little[last-i] = b
	}
	little[last] ^= 0x80
	return murmur.Hash(little[:len(key)], murmur.Seed)
}

// Int has 8 bytes on every platform.
func Int() Serializer[int] {
	return combiningInPlace(convert(Int64(), func(v int) int64 { return int64(v) }, narrow[int, int64]), 1<<63)
}

// Uint has 8 bytes on every platform.
func Uint() Serializer[uint] {
	return combiningInPlace(convert(Uint64(), func(v uint) uint64 { return uint64(v) }, narrow[uint, uint64]), 0)
}

func narrow[N int | uint, W int64 | uint64](v W) (N, error) {
	if W(N(v)) != v {
		return 0, fmt.Errorf("%d overflows this platform's %T", v, N(0))
	}
	return N(v), nil
}

// Float32 keeps every bit of a value.
func Float32() Serializer[float32] {
	s := fromSortkey("Float32", sortkey.AppendFloat32, sortkey.Float32)
	s.forms.value = Convert(Uint32(), math.Float32bits, math.Float32frombits).Value()
	s.forms.fieldDrops = floatKeyDrops[float32]
	return s
}

// Float64 keeps every bit of a value.
func Float64() Serializer[float64] {
	s := fromSortkey("Float64", sortkey.AppendFloat64, sortkey.Float64)
	s.forms.value = Convert(Uint64(), math.Float64bits, math.Float64frombits).Value()
	s.forms.value.inPlace = func(combine func(older, newer float64) float64) func(older, newer []byte) bool {
		return Uint64().Value().inPlace(func(older, newer uint64) uint64 {
			return math.Float64bits(combine(math.Float64frombits(older), math.Float64frombits(newer)))
		})
	}
	s.forms.fieldDrops = floatKeyDrops[float64]
	return s
}

// floatKeyDrops reports whether f is -0 or a NaN, whose bits a key does not keep.
func floatKeyDrops[F float32 | float64](f F) bool {
	return math.IsNaN(float64(f)) || f == 0 && math.Signbit(float64(f))
}

func timeKeyDrops(t time.Time) bool {
	_, offset := t.Zone()
	return offset != 0
}

// Time follows a value's instant with its zone's offset, unless that is zero.
func Time() Serializer[time.Time] {
	s := fromSortkey("Time", sortkey.AppendTime, sortkey.Time)
	s.forms.fieldDrops = timeKeyDrops
	s.forms.value = Encoding[time.Time]{
		Append: func(dst []byte, t time.Time) ([]byte, error) {
			dst = sortkey.AppendTime(dst, t, sortkey.Ascending)
			if _, offset := t.Zone(); offset != 0 {
				dst = binary.BigEndian.AppendUint32(dst, uint32(offset))
			}
			return dst, nil
		},
		Decode: func(src []byte) (time.Time, error) {
			t, offset, err := sortkey.Time(src, sortkey.Ascending)
			if err != nil || len(offset) == 0 {
				return t, err
			}
			if len(offset) != 4 {
				return t, fmt.Errorf("%w: a time's offset has %d bytes", sortkey.ErrMalformed, len(offset))
			}
			return t.In(time.FixedZone("", int(int32(binary.BigEndian.Uint32(offset))))), nil
		},
	}
	return s
}

// String needs no escapes and no end mark when it stands alone.
func String() Serializer[string] {
	s := fromSortkey("String", sortkey.AppendString, sortkey.String)
	s.forms.key = Encoding[string]{
		Append: func(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil },
		Decode: func(src []byte) (string, error) { return string(src), nil },
		prefix: plainTextPrefix[string],
	}
	s.forms.field.prefix = escapedTextPrefix[string]
	s.forms.value = s.forms.key
	return s
}

// Bytes is spelled as String is.
func Bytes() Serializer[[]byte] {
	s := fromSortkey("Bytes", sortkey.AppendBytes, sortkey.Bytes)
	s.forms.key = Encoding[[]byte]{
		Append: func(dst, v []byte) ([]byte, error) { return append(dst, v...), nil },
		Decode: func(src []byte) ([]byte, error) { return append([]byte{}, src...), nil },
		prefix: plainTextPrefix[[]byte],
	}
	s.forms.field.prefix = escapedTextPrefix[[]byte]
	s.forms.value, s.forms.clone = s.forms.key, bytes.Clone
	return s
}

// Empty takes no bytes.
func Empty() Serializer[struct{}] {
	return fromSortkey("Empty",
		func(dst []byte, _ struct{}, _ sortkey.Direction) []byte { return dst },
		func(src []byte, _ sortkey.Direction) (struct{}, []byte, error) { return struct{}{}, src, nil },
	)
}
