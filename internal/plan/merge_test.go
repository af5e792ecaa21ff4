package plan_test

import (
	"math"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
	tib = 1 << 40

	recordSize = 100
	anyRecord  = math.MaxInt
)

var (
	workerCounts = []int{1, 2, 3, 4, 8, 16, 32, 64}
	runCounts    = []int{1, 2, 8, 24, 25, 100, 1000, 10_000}
)

func byKey(workers int) plan.Sort { return plan.Sort{ByKey: true, Partitions: 1, Workers: workers} }

func page(size int64) plan.Run {
	return plan.Run{Info: run.Info{Size: size, Memory: size, Largest: recordSize, Grain: 1 << run.PageGrainBits}, Fenced: true}
}

func extent(size int64) plan.Run {
	summary := run.Summary{Size: size, Grain: run.SeekableBlock(serde.None), Largest: recordSize}
	blocks := run.Blocks{Summary: summary, Format: store.Format{Codec: serde.None}, ByKey: true, Trusted: true}
	return plan.Run{Info: blocks.Info(), Fenced: true}
}

func repeat(r plan.Run, count int) []plan.Run { return slices.Repeat([]plan.Run{r}, count) }

// rangesAtOnce is how many workers a merge keeps busy. One of several batches is with the reader.
func rangesAtOnce(s plan.Sort, m plan.Merge, runs []plan.Run) int {
	if s.RangeSize(m, runs) == 0 {
		return 1
	}
	return m.Batches - 1
}

// documentedBudget is what docs/memory.md says that a merge needs for all its workers.
func documentedBudget(workers, runs int) int64 {
	return int64(runs)*24*kib + int64(workers+2)*(512*kib+int64(runs)*4*kib)
}

func TestEveryWorkerHasARangeOfItsOwn(t *testing.T) {
	for _, workers := range workerCounts {
		for _, count := range runCounts {
			for _, r := range []plan.Run{extent(128 * mib), page(128 * mib)} {
				s, runs, budget := byKey(workers), repeat(r, count), documentedBudget(workers, count)
				for _, memory := range []int64{budget, 4 * budget, tib} {
					m := s.Read(runs, serde.Default, anyRecord, memory)
					if got := rangesAtOnce(s, m, runs); got < workers || m.Memory() > memory {
						t.Errorf("%d workers, %d runs, %d bytes: %d ranges at once in %d bytes", workers, count, memory, got, m.Memory())
					}
				}
			}
		}
	}
}

func TestRangesInTheDefaultBudget(t *testing.T) {
	for _, c := range []struct{ workers, runs, want int }{
		{2, 8, 2}, {2, 24, 2}, {2, 1000, 2},
		{8, 8, 8}, {8, 1000, 8},
		{64, 8, 64}, {64, 100, 64}, {64, 1000, 64},
		{64, 2000, 24}, {64, 5000, 6}, // fewer fit, and those still work side by side
	} {
		s, runs := byKey(c.workers), repeat(extent(128*mib), c.runs)
		if got := rangesAtOnce(s, s.Read(runs, serde.Default, anyRecord, 256*mib), runs); got < c.want {
			t.Errorf("%d workers and %d runs: %d ranges at once, want %d", c.workers, c.runs, got, c.want)
		}
	}
}

func TestMoreMemoryNeverMeansFewerRanges(t *testing.T) {
	for _, codec := range []serde.Codec{serde.Default, serde.None, serde.LZ4, serde.Zstd} {
		for _, count := range runCounts[:6] {
			s, runs, most := byKey(16), repeat(extent(128*mib), count), 0
			least := s.Least(runs, codec, anyRecord)
			for memory := int64(0); memory < gib; memory += memory/4 + 16*kib {
				m := s.Read(runs, codec, anyRecord, memory)
				got := rangesAtOnce(s, m, runs)
				if got < most || m.Memory() > max(memory, least) {
					t.Fatalf("%v, %d runs, %d bytes: %d ranges after %d, in %d bytes", codec, count, memory, got, most, m.Memory())
				}
				most = got
			}
		}
	}
}

func TestWhatIsNotSplit(t *testing.T) {
	large, unfenced, longKeys := extent(gib), extent(gib), extent(gib)
	unfenced.Fenced = false
	longKeys.LongKeys = true
	for _, c := range []struct {
		name  string
		sort  plan.Sort
		runs  []plan.Run
		split bool
	}{
		{"by key", byKey(4), []plan.Run{large, large}, true},
		{"by partition", plan.Sort{Partitions: 8, Workers: 4}, []plan.Run{large, large}, false},
		{"with a limit", plan.Sort{ByKey: true, Limited: true, Workers: 4}, []plan.Run{large, large}, false},
		{"with a limit for each prefix", plan.Sort{ByKey: true, Limited: true, ByPrefix: true, Workers: 4}, []plan.Run{large, large}, true},
		{"whose keys are cut", plan.Sort{ByKey: true, Limited: true, ByPrefix: true, Workers: 4}, []plan.Run{large, longKeys}, false},
		{"many partitions", plan.Sort{ByKey: true, Partitions: mib, Workers: 4}, []plan.Run{large, large}, true},
		{"hardly a record in each", plan.Sort{ByKey: true, Partitions: 16 * mib, Workers: 4}, []plan.Run{large, large}, false},
		{"one worker", byKey(1), []plan.Run{large, large}, false},
		{"few records", byKey(4), repeat(page(32*kib), 2), false},
		{"a run without fences", byKey(4), []plan.Run{large, unfenced}, false},
		{"cut keys in byte order", byKey(4), []plan.Run{large, longKeys}, true},
		{"whole keys in a custom order", plan.Sort{ByKey: true, CustomOrder: true, Workers: 4}, []plan.Run{large, large}, true},
		{"cut keys in a custom order", plan.Sort{ByKey: true, CustomOrder: true, Workers: 4}, []plan.Run{large, longKeys}, false},
	} {
		m := c.sort.Read(c.runs, serde.Default, anyRecord, 256*mib)
		size := c.sort.RangeSize(m, c.runs)
		if size > 0 != c.split || size >= int64(m.Batch.Frames) {
			t.Errorf("%s: ranges of %d bytes in batches of %d, want split = %t", c.name, size, m.Batch.Frames, c.split)
		}
	}
}

func TestEveryWorkerSortsAndSpills(t *testing.T) {
	for _, workers := range workerCounts {
		for _, budget := range []int64{int64(workers) * 16 * mib, gib, 64 * gib} {
			s := byKey(workers)
			size, count := s.SortBuffers(budget, tib, 0)
			if count < workers || int64(count*2*size) > budget/8 {
				t.Errorf("%d workers in %d bytes: %d sort buffers for pages of %d", workers, budget, count, size)
			}
			m, pages := s.Spill(serde.None, budget), repeat(page(int64(size)), int(budget/2)/size)
			if got := rangesAtOnce(s, m, pages); got < workers || m.Memory() > budget/8 {
				t.Errorf("%d workers in %d bytes: a spill has %d ranges at once, in %d bytes", workers, budget, got, m.Memory())
			}
		}
	}
}

func TestSortBuffers(t *testing.T) {
	for _, c := range []struct {
		workers     int
		scale, seen int64
		size, count int
	}{
		{8, 256 * mib, 0, plan.MinPage, 1},
		{8, 256 * mib, 2 * mib, 512 * kib, 2},
		{1, 256 * mib, tib, 2 * mib, 1},
		{2, 256 * mib, tib, 2 * mib, 3},
		{16, 256 * mib, tib, mib, 16},
		{64, mib, tib, plan.MinPage, 1},
		{2, tib, tib, plan.MaxPage, 3},
	} {
		if size, count := byKey(c.workers).SortBuffers(c.scale, c.seen, 0); size != c.size || count != c.count {
			t.Errorf("%+v: %d sort buffers for pages of %d", c, count, size)
		}
	}
}

func TestAHashTableKeepsHugePagesWithManyWorkers(t *testing.T) {
	combining := byKey(64)
	combining.Combines = true
	for scale, want := range map[int64]int{64 * mib: 512 * kib, 224 * mib: 2 * mib, 256 * mib: 2 * mib, 1024 * mib: 4 * mib} {
		if size, count := combining.SortBuffers(scale, tib, 0); size != want || count < 7 {
			t.Errorf("in %d bytes: %d sort buffers for pages of %d", scale, count, size)
		}
	}
}

func TestEveryOpenRankHasASortBuffer(t *testing.T) {
	for _, ranks := range workerCounts {
		for _, budget := range []int64{int64(ranks) * mib, 48 * mib, 256 * mib} {
			for _, seen := range []int64{0, 5 * mib, tib} {
				if size, count := byKey(ranks).SortBuffers(budget, seen, ranks); count < ranks || int64(count*2*size) > budget/8 {
					t.Errorf("%d ranks in %d bytes, after %d: %d sort buffers for pages of %d", ranks, budget, seen, count, size)
				}
			}
		}
	}
}

func TestStripes(t *testing.T) {
	for _, c := range []struct {
		sort  plan.Sort
		scale int64
		want  int
	}{
		{byKey(1), gib, 1}, {byKey(2), gib, 2}, {byKey(64), gib, 4}, {byKey(64), 8 * mib, 1}, {plan.Sort{Workers: 64}, gib, 1},
	} {
		if got := c.sort.Stripes(c.scale); got != c.want {
			t.Errorf("%+v: %d", c, got)
		}
	}
}

func TestOnlyTheTwoLargestRecordsAreLeftToTheHeap(t *testing.T) {
	for _, c := range []struct {
		largest []int
		budget  int64
		want    int
	}{
		{[]int{mib, mib, mib, mib}, 32 * mib, anyRecord},
		{[]int{100, 20 * mib, mib, 9 * mib}, 32 * mib, mib},
		{[]int{20 * mib}, 32 * mib, 0},
	} {
		runs := repeat(extent(gib), len(c.largest))
		for i := range runs {
			runs[i].Largest = c.largest[i]
		}
		if got := byKey(2).Record(runs, serde.Default, c.budget); got != c.want {
			t.Errorf("%+v: records of up to %d bytes are in the budget", c, got)
		}
	}
}
