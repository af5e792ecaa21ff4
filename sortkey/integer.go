package sortkey

import (
	"encoding/binary"
	"fmt"
	"math"
)

// AppendUint64 appends v as 8 bytes.
func AppendUint64(dst []byte, v uint64, dir Direction) []byte {
	return binary.BigEndian.AppendUint64(dst, v^dir.mask())
}

// Uint64 decodes what [AppendUint64] wrote.
func Uint64(src []byte, dir Direction) (v uint64, rest []byte, err error) {
	if len(src) < 8 {
		return 0, nil, errCut(8, src)
	}
	return binary.BigEndian.Uint64(src) ^ dir.mask(), src[8:], nil
}

// AppendUint32 appends v as 4 bytes.
func AppendUint32(dst []byte, v uint32, dir Direction) []byte {
	return binary.BigEndian.AppendUint32(dst, v^uint32(dir.mask()))
}

// Uint32 decodes what [AppendUint32] wrote.
func Uint32(src []byte, dir Direction) (v uint32, rest []byte, err error) {
	if len(src) < 4 {
		return 0, nil, errCut(4, src)
	}
	return binary.BigEndian.Uint32(src) ^ uint32(dir.mask()), src[4:], nil
}

// AppendInt64 appends v as 8 bytes.
func AppendInt64(dst []byte, v int64, dir Direction) []byte {
	return AppendUint64(dst, uint64(v^math.MinInt64), dir)
}

// Int64 decodes what [AppendInt64] wrote.
func Int64(src []byte, dir Direction) (v int64, rest []byte, err error) {
	bits, rest, err := Uint64(src, dir)
	if err != nil {
		return 0, nil, err
	}
	return int64(bits) ^ math.MinInt64, rest, nil
}

// AppendInt32 appends v as 4 bytes.
func AppendInt32(dst []byte, v int32, dir Direction) []byte {
	return AppendUint32(dst, uint32(v^math.MinInt32), dir)
}

// Int32 decodes what [AppendInt32] wrote.
func Int32(src []byte, dir Direction) (v int32, rest []byte, err error) {
	bits, rest, err := Uint32(src, dir)
	if err != nil {
		return 0, nil, err
	}
	return int32(bits) ^ math.MinInt32, rest, nil
}

// AppendBool appends v as one byte. Ascending, false comes first.
func AppendBool(dst []byte, v bool, dir Direction) []byte {
	var bit byte
	if v {
		bit = 1
	}
	return append(dst, bit^byte(dir.mask()))
}

// Bool decodes what [AppendBool] wrote.
func Bool(src []byte, dir Direction) (v bool, rest []byte, err error) {
	if len(src) == 0 {
		return false, nil, errCut(1, src)
	}
	bit := src[0] ^ byte(dir.mask())
	if bit > 1 {
		return false, nil, fmt.Errorf("%w: %#02x is not a bool", ErrMalformed, src[0])
	}
	return bit == 1, src[1:], nil
}
