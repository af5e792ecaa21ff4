package table

import "testing"

func TestNextStep(t *testing.T) {
	for name, c := range map[string]struct{ size, added, want int64 }{
		"an empty file":                       {0, 0, 600},
		"rows that compress":                  {200, 200, 550},
		"rows that grow by half":              {900, 900, 375},
		"nearly full":                         {2101, 10, 0},
		"a fixed cost that may not fit again": {1800, 500, 0},
		"a first row that is too large":       {3000, 3000, 0},
	} {
		if got := nextStep(2400, c.size, c.added); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}
