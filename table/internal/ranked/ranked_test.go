package ranked

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/scratch"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func listOn(t *testing.T, opts unsafesort.Options) *List {
	opts.TempDir = t.TempDir()
	l := &List{NewFile: func() *scratch.File { return scratch.New(t.Context(), opts) }}
	t.Cleanup(l.Reset)
	return l
}

func TestEveryRankHasItsItem(t *testing.T) {
	random, l := testkit.Rand(1), listOn(t, unsafesort.Options{})
	for _, items := range []int{1, 600, 5} { // The second list reaches the disk.
		l.Reset()
		var want []string
		for i := range items {
			item, count := fmt.Sprintf("%*d", random.IntN(2<<random.IntN(16)), i), 1+random.IntN(3)
			testkit.Must(t, l.Append([]byte(item), uint64(count)))
			for range count {
				want = append(want, item)
			}
		}
		if l.Count() != uint64(len(want)) {
			t.Fatalf("%d ranks, want %d", l.Count(), len(want))
		}
		for i := range want {
			if got, err := l.At(uint64(i + 1)); string(got) != want[i] || err != nil {
				t.Fatalf("rank %d of %d: %d bytes, %v", i+1, len(want), len(got), err)
			}
		}
	}
}

func TestTheFileKeepsTheLimitOfSpills(t *testing.T) {
	l := listOn(t, unsafesort.Options{MaxDisk: 1 << 20})
	var err error
	for i := 0; i < 4000 && err == nil; i++ {
		err = l.Append(make([]byte, 1000), 1)
	}
	if !errors.Is(err, unsafesort.ErrMaxDisk) {
		t.Error(err)
	}
}
