package table

import "testing"

func TestNextStep(t *testing.T) {
	for name, c := range map[string]struct {
		storage           storage
		size, added, want int64
	}{
		"plain text":                          {verbatim, 23990, 0, 10},
		"an empty file":                       {reshaped, 0, 0, 6000},
		"rows that grow by half":              {reshaped, 9000, 9000, 3750},
		"a fixed cost that may not fit again": {reshaped, 18000, 5000, 0},
		"compressed text":                     {compressed, 8000, 8000, 14000},
		"with little room":                    {compressed, 20000, 100, 1000},
		"nearly full":                         {compressed, 21001, 10, 0},
		"a first row that is too large":       {compressed, 30000, 30000, 0},
	} {
		if got := nextStep(c.storage, 24000, c.size, c.added); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}
