package table

import "testing"

func TestWhatASorterKeepsBesideAFormat(t *testing.T) {
	for _, c := range []struct{ sorter, buffers, want int64 }{
		{256, 0, 256}, {256, 64, 192}, {256, 200, 56}, {256, 1000, 16}, {16, 15, 4}, {1, 2, 1},
	} {
		if got := sorterMemory(c.sorter<<20, c.buffers<<20); got != c.want<<20 {
			t.Errorf("%+v: %d MiB", c, got>>20)
		}
	}
}
