package shuffle

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tungsort/tungsort"
)

func checkPlaces[K comparable](t *testing.T, p Partitioner[K], want map[K]int) {
	t.Helper()
	for key, partition := range want {
		if got := p.Partition(key); got != partition {
			t.Errorf("%T %v is in partition %d, want %d", key, key, got, partition)
		}
	}
}

// The partitions are Spark 4.1.2's.
func TestHashPlacesKeysAsSparkDoes(t *testing.T) {
	checkPlaces(t, NewHashPartitioner(tungsort.String, 200), map[string]int{"": 172, "a": 170, "abc": 156, "abcd": 100, "hello": 48, "Zürich": 182})
	checkPlaces(t, NewHashPartitioner(tungsort.Int32, 200), map[int32]int{0: 191, 1: 43, -1: 13, 42: 173, -2147483648: 142, 2147483647: 47})
	checkPlaces(t, NewHashPartitioner(tungsort.Int64, 200), map[int64]int{0: 5, 1: 69, -1: 193, 42: 168, -9223372036854775808: 115, 1099511627776: 113})
}

func ranges(t rapid.TB, keys tungsort.Serializer[int], partitions int, sample ...int) Partitioner[int] {
	p, err := NewRangePartitioner(keys, partitions, sample)
	must(t, err)
	return p
}

func TestRangeBounds(t *testing.T) {
	checkPlaces(t, ranges(t, tungsort.Int, 3, 60, 50, 40, 30, 20, 10), map[int]int{-5: 0, 20: 0, 21: 1, 40: 1, 41: 2, 99: 2})
	checkPlaces(t, ranges(t, tungsort.Descending(tungsort.Int), 2, 1, 2, 3, 4), map[int]int{9: 0, 3: 0, 2: 1})
	checkPlaces(t, ranges(t, tungsort.Int, 3, 1, 1, 1, 1, 1, 1, 1, 2, 3), map[int]int{1: 0, 2: 1, 3: 2})
	checkPlaces(t, ranges(t, tungsort.Int, 3), map[int]int{-1: 0, 1: 0})
	if _, err := NewRangePartitioner(tungsort.JSON[int](), 2, nil); !errors.Is(err, tungsort.ErrUnordered) {
		t.Errorf("JSON keys: %v", err)
	}
}

func TestRangesKeepOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys, partitions := rapid.SliceOf(rapid.IntRange(-9, 9)), rapid.IntRange(1, 9).Draw(t, "partitions")
		p, places := ranges(t, tungsort.Int, partitions, keys.Draw(t, "sample")...), []int{0}
		for key := -10; key <= 10; key++ {
			places = append(places, p.Partition(key))
		}
		if !slices.IsSorted(append(places, partitions-1)) {
			t.Fatalf("keys in order go to %v", places)
		}
	})
}

func TestPartitionersKnowTheirEquals(t *testing.T) {
	descending := tungsort.Descending(tungsort.Int)
	distinct := func() []Partitioner[int] {
		return []Partitioner[int]{
			NewHashPartitioner(tungsort.Int, 2), NewHashPartitioner(tungsort.Int, 3), NewHashPartitioner(descending, 2),
			ranges(t, tungsort.Int, 2), ranges(t, tungsort.Int, 2, 1, 2), ranges(t, tungsort.Int, 2, 2, 3),
		}
	}
	for i, a := range distinct() {
		for j, b := range distinct() {
			if a.Equal(b) != (i == j) || a.Equal(nil) {
				t.Errorf("partitioners %d and %d: equal is %v", i, j, a.Equal(b))
			}
		}
	}
}
