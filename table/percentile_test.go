package table

import (
	"math"
	"testing"
)

func TestNearestRank(t *testing.T) {
	for _, c := range []struct {
		percent     float64
		count, want uint64
	}{
		{0, 5, 1}, {100, 5, 5}, {50, 4, 2}, {50, 5, 3}, {75, 4, 3}, {99, 1, 1},
		{7, 100, 7}, {99.9, 1000, 999}, {99.9, 1001, 1000}, // Floats would make the first two 8 and 1000.
		{100, math.MaxInt64, math.MaxInt64}, {1e-16, 1e18 + 1, 2}, {0.1 / 3, 6000, 2},
	} {
		if percent, ok := Percentile(c.percent).percent(); !ok || nearestRank(percent, c.count) != c.want {
			t.Errorf("%+v: %d, %t", c, nearestRank(percent, c.count), ok)
		}
	}
	for _, f := range []Function{"p", "50", "p-1", "p100.1", anyPercentile, Percentile(math.NaN()), "p0.00000000000000001"} {
		if _, ok := f.percent(); ok {
			t.Errorf("%s is taken for a percentile", f)
		}
	}
}
