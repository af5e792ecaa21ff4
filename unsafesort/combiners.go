package unsafesort

import (
	"encoding/binary"
	"fmt"
)

// KeepFirst is a Combine that keeps the oldest value of each key.
func KeepFirst(dst, _, older, _ []byte) ([]byte, error) { return append(dst, older...), nil }

// KeepLast is a Combine that keeps the newest value of each key.
func KeepLast(dst, _, _, newer []byte) ([]byte, error) { return append(dst, newer...), nil }

// SumInt64 is a Combine that adds up values of 8 bytes, big-endian. Sums wrap around as Go's do, so
// a total that fits is right however the terms were grouped.
func SumInt64(dst, _, older, newer []byte) ([]byte, error) {
	if len(older) != 8 || len(newer) != 8 {
		return nil, fmt.Errorf("cannot sum values of %d and %d bytes as int64", len(older), len(newer))
	}
	return binary.BigEndian.AppendUint64(dst, binary.BigEndian.Uint64(older)+binary.BigEndian.Uint64(newer)), nil
}
