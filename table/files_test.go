package table

import "testing"

func TestNextStep(t *testing.T) {
	for name, c := range map[string]struct {
		storage           storage
		size, added, want int64
	}{
		"plain text":                          {verbatim, 2390, 0, 10},
		"an empty file":                       {reshaped, 0, 0, 600},
		"rows that grow by half":              {reshaped, 900, 900, 375},
		"a fixed cost that may not fit again": {reshaped, 1800, 500, 0},
		"compressed text":                     {compressed, 1600, 1600, 444},
		"nearly full":                         {compressed, 2101, 10, 0},
		"a first row that is too large":       {compressed, 3000, 3000, 0},
	} {
		if got := nextStep(c.storage, 2400, c.size, c.added); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}
