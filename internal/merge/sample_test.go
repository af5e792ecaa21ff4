package merge

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestSplitsAreEvenAndKeepEachKeyWhole(t *testing.T) {
	const n = 4
	f := newFixture(t.Context(), t)
	inputs := shape{runs: 3, records: 1500, partitions: 2, keys: 1000}.generate(testkit.Rand(1))
	for _, compare := range []run.Compare{nil, descendingTens} {
		job, want := f.job(Order{ByKey: true, Compare: compare}, inputs)
		if _, ok, err := SplitAtFences(f.ctx, job, -1, 100); ok || err != nil {
			t.Errorf("with too few fences: ok %t, error %v", ok, err)
		}
		atFences, _, err := SplitAtFences(f.ctx, job, -1, n)
		testkit.Must(t, err)
		atRecords, err := SplitAtRecords(compare, func(yield func(Record, error) bool) {
			for i := 0; i < len(want) && yield(want[i], nil); {
				i++
			}
		}, n)
		testkit.Must(t, err)

		for name, bounds := range map[string][]run.Bound{"fences": atFences, "records": atRecords} {
			var all []Record
			job.From = run.Bound{}
			for _, job.To = range append(bounds, End) {
				got := f.mustRead(job, 1)
				if size, share := sizeOf(got), sizeOf(want)/n; size < share*85/100 || size > share*115/100 {
					t.Fatalf("at %s: a range has %d bytes, want about %d", name, size, share)
				}
				if last := len(all) - 1; last >= 0 && all[last].Partition == got[0].Partition && compare.Keys(all[last].Key, got[0].Key) == 0 {
					t.Errorf("at %s: key %q is in two ranges", name, got[0].Key)
				}
				all = append(all, got...)
				job.From = job.To
			}
			checkRecords(t, all, want)
		}
	}
}

func TestCutter(t *testing.T) {
	// A sample is a partition and a key, and stands for one byte. A bar precedes one that starts a range.
	for _, c := range []struct {
		size    int64
		compare run.Compare
		want    string
	}{
		{2, nil, "0a 0b |0c 0d |0e"},
		{2, nil, "0a 0b 0b 0b |0c 0d |0e"},
		{2, nil, "0a 0a 0a |1a 1a"},
		{0, nil, "0a |0b 0b |0c"},
		{1, descendingTens, "0b1 0b2 |0a1 0a2"},
	} {
		cutter := cutter{compare: c.compare}
		for i, field := range bytes.Fields([]byte(c.want)) {
			sample, want := bytes.CutPrefix(field, []byte("|"))
			if got := cutter.cuts(int(sample[0]-'0'), sample[1:], 1, c.size); got != want {
				t.Errorf("%q in ranges of %d: cuts is %t at sample %d", c.want, c.size, got, i)
			}
		}
	}
}

func TestFramesBefore(t *testing.T) {
	// There are 100 frames, so several groups of those that it searches at once. Each key is in two.
	var frames []byte
	for i := range 100 {
		frames = appendFrame(frames, Record{Key: fmt.Appendf(nil, "%02d", i/2)})
	}
	size := len(frames) / 100
	for _, c := range []struct {
		frames, key []byte
		want        int
	}{
		{nil, []byte("10"), 0},
		{frames, nil, 100},
		{frames, []byte{}, 0},
		{frames, []byte("15"), 30},
		{frames, []byte("155"), 32},
		{frames[size:], []byte("16"), 31},
		{frames, []byte("49"), 98},
		{frames, []byte("50"), 100},
		{slices.Clip(frames[:len(frames)-1]), nil, 99},
	} {
		if got := FramesBefore(c.frames, c.key, nil); got != c.want*size {
			t.Errorf("of %d bytes, %d are before %q, want %d", len(c.frames), got, c.key, c.want*size)
		}
	}
}
