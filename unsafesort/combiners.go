package unsafesort

import (
	"encoding/binary"
	"fmt"
	"reflect"

	"github.com/tungsort/tungsort/internal/merge"
)

// KeepFirst is a Combine that keeps the oldest value of each key.
func KeepFirst(dst, _, older, _ []byte) ([]byte, error) { return append(dst, older...), nil }

// KeepLast is a Combine that keeps the newest value of each key.
func KeepLast(dst, _, _, newer []byte) ([]byte, error) { return append(dst, newer...), nil }

// SumInt64 is a Combine that adds up values of 8 bytes, big-endian. Sums wrap around as Go's do, so
// a total that fits is right however the terms were grouped.
func SumInt64(dst, _, older, newer []byte) ([]byte, error) {
	return appendInt64(dst, older, newer, "sum", sumInPlace)
}

// MinInt64 is a Combine that keeps the least of values that are signed, of 8 bytes and big-endian.
func MinInt64(dst, _, older, newer []byte) ([]byte, error) {
	return appendInt64(dst, older, newer, "compare", minInPlace)
}

// MaxInt64 is like [MinInt64], and keeps the greatest.
func MaxInt64(dst, _, older, newer []byte) ([]byte, error) {
	return appendInt64(dst, older, newer, "compare", maxInPlace)
}

func sumInPlace(older, newer []byte) bool {
	return onInt64s(older, newer, func(a, b int64) int64 { return a + b })
}
func minInPlace(older, newer []byte) bool {
	return onInt64s(older, newer, func(a, b int64) int64 { return min(a, b) })
}
func maxInPlace(older, newer []byte) bool {
	return onInt64s(older, newer, func(a, b int64) int64 { return max(a, b) })
}

// onInt64s is small enough to be inlined, and its function with it.
func onInt64s(older, newer []byte, combine func(a, b int64) int64) bool {
	if len(older) != 8 || len(newer) != 8 {
		return false
	}
	binary.BigEndian.PutUint64(older, uint64(combine(int64(binary.BigEndian.Uint64(older)), int64(binary.BigEndian.Uint64(newer)))))
	return true
}

func appendInt64(dst, older, newer []byte, verb string, inPlace merge.InPlaceFunc) ([]byte, error) {
	start := len(dst)
	if dst = append(dst, older...); inPlace(dst[start:], newer) {
		return dst, nil
	}
	return nil, fmt.Errorf("cannot %s values of %d and %d bytes as int64", verb, len(older), len(newer))
}

// inPlace knows this package's Combines by their addresses, of which a function that is no closure has one.
func (o KeyOptions) inPlace() merge.InPlaceFunc {
	switch reflect.ValueOf(o.Combine).Pointer() {
	case reflect.ValueOf(KeepFirst).Pointer():
		return func(_, _ []byte) bool { return true }
	case reflect.ValueOf(KeepLast).Pointer():
		return func(older, newer []byte) bool { return copy(older, newer) == len(newer) }
	case reflect.ValueOf(SumInt64).Pointer():
		return sumInPlace
	case reflect.ValueOf(MinInt64).Pointer():
		return minInPlace
	case reflect.ValueOf(MaxInt64).Pointer():
		return maxInPlace
	}
	return o.CombineInPlace
}
