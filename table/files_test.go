package table

import "testing"

func TestNextStep(t *testing.T) {
	for name, c := range map[string]struct{ size, added, want int64 }{
		"an empty file":                        {0, 0, 800},
		"rows that compress":                   {300, 300, 700},
		"rows that do not":                     {810, 810, 530},
		"nearly full":                          {2101, 10, 0},
		"a fixed cost that may not fit again":  {1800, 400, 0},
		"a first row that is larger than that": {3000, 3000, 0},
	} {
		if got := nextStep(2400, c.size, c.added); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}
