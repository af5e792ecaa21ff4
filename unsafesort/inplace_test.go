package unsafesort_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestOwnCombinesAgreeWithAModel(t *testing.T) {
	const keys = 50
	for name, c := range map[string]struct {
		combine func(dst, key, older, newer []byte) ([]byte, error)
		model   func(older, newer int64) int64
	}{
		"SumInt64":  {unsafesort.SumInt64, func(a, b int64) int64 { return a + b }},
		"MinInt64":  {unsafesort.MinInt64, func(a, b int64) int64 { return min(a, b) }},
		"MaxInt64":  {unsafesort.MaxInt64, func(a, b int64) int64 { return max(a, b) }},
		"KeepFirst": {unsafesort.KeepFirst, func(a, _ int64) int64 { return a }},
		"KeepLast":  {unsafesort.KeepLast, func(_, b int64) int64 { return b }},
	} {
		s, err := unsafesort.NewKeySorter(t.Context(), unsafesort.KeyOptions{Options: unsafesort.Options{Memory: 2 << 20}, Combine: c.combine})
		testkit.Must(t, err)
		random, want := testkit.Rand(1), make([]int64, keys)
		var records []partfile.Record
		for i := range 400 * keys {
			value := int64(random.Uint64())
			records = append(records, partfile.Record{Key: []byte{byte(i % keys)}, Value: binary.BigEndian.AppendUint64(nil, uint64(value))})
			if i >= keys {
				value = c.model(want[i%keys], value)
			}
			want[i%keys] = value
		}
		_, err = s.AddBatch(records)
		testkit.Must(t, err)
		var got []int64
		for r, err := range s.All(t.Context()) {
			testkit.Must(t, err)
			got = append(got, int64(binary.BigEndian.Uint64(r.Value)))
		}
		testkit.Must(t, s.Close())
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}

func TestCombineInPlaceNeedsCombine(t *testing.T) {
	if _, err := unsafesort.NewKeySorter(t.Context(), unsafesort.KeyOptions{CombineInPlace: func(_, _ []byte) bool { return true }}); err == nil {
		t.Error("it was accepted alone")
	}
}
