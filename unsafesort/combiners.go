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
	return appendWords(dst, older, newer, "sum", sumWords)
}

// MinInt64 is a Combine that keeps the least of values that are signed, of 8 bytes and big-endian.
func MinInt64(dst, _, older, newer []byte) ([]byte, error) {
	return appendWords(dst, older, newer, "compare", minWords)
}

// MaxInt64 is like [MinInt64], and keeps the greatest.
func MaxInt64(dst, _, older, newer []byte) ([]byte, error) {
	return appendWords(dst, older, newer, "compare", maxWords)
}

func sumWords(a, b uint64) uint64 { return a + b }
func minWords(a, b uint64) uint64 { return uint64(min(int64(a), int64(b))) }
func maxWords(a, b uint64) uint64 { return uint64(max(int64(a), int64(b))) }

func appendWords(dst, older, newer []byte, verb string, combine func(a, b uint64) uint64) ([]byte, error) {
	if len(older) != 8 || len(newer) != 8 {
		return nil, fmt.Errorf("cannot %s values of %d and %d bytes as int64", verb, len(older), len(newer))
	}
	return binary.BigEndian.AppendUint64(dst, combine(binary.BigEndian.Uint64(older), binary.BigEndian.Uint64(newer))), nil
}

// onWords returns what a Combine of this package does to two values, so that a sorter can do that in place. For
// any other it returns nil. A function that is no closure has one address.
func onWords(combine merge.CombineFunc) func(a, b uint64) uint64 {
	switch reflect.ValueOf(combine).Pointer() {
	case reflect.ValueOf(SumInt64).Pointer():
		return sumWords
	case reflect.ValueOf(MinInt64).Pointer():
		return minWords
	case reflect.ValueOf(MaxInt64).Pointer():
		return maxWords
	}
	return nil
}
