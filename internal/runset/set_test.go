package runset

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/spilldisk"
)

func TestSnapshotsNeverChange(t *testing.T) {
	f := newFixture(t.Context(), t, Config{Order: byKey, ReadOnce: true})
	var kept, copies []*snapshot
	keep := func() {
		n := f.view().snapshot
		kept = append(kept, n)
		copies = append(copies, &snapshot{runs: slices.Clone(n.runs), floors: slices.Clone(n.floors), sizes: slices.Clone(n.sizes), ranks: slices.Clone(n.ranks)})
	}
	for i, rank := range []int{2, 2, 4, 1, 4, 3, 5, 4} { // both appends and inserts, into slices with spare capacity
		f.add(rank)
		keep()
		if i == 4 {
			f.spillAll()
			keep()
		}
	}
	f.readAll() // raises the floors, and shrinks the pages
	for i, n := range kept {
		if c := copies[i]; !slices.Equal(n.runs, c.runs) || !slices.Equal(n.floors, c.floors) || !slices.Equal(n.sizes, c.sizes) || !slices.Equal(n.ranks, c.ranks) {
			t.Errorf("snapshot %d is %+v, and was %+v", i, n, c)
		}
	}
}

func TestNoJobMergesAcrossAnOpenRank(t *testing.T) {
	f := newFixture(t.Context(), t, Config{Order: byKey})
	f.add(4, 1, 2, 0, 4, 1)
	f.wantRuns("page page:1 page:1 page:2 page:4 page:4")
	f.CloseRank(1)
	f.spillAll()
	f.wantRuns("disk disk:1-2 disk:4")

	f.CloseRank(2)
	testkit.Must(t, f.mergeAll())
	f.wantRuns("disk disk:1-2 disk:4") // rank 3 has no run yet, but may get one

	f.add(3, 0)
	f.wantRuns("disk page disk:1-2 page:3 disk:4")
	f.CloseRank(3)
	f.spillAll()
	testkit.Must(t, f.mergeAll())
	f.wantRuns("disk disk:1-4")

	testkit.Must(t, f.finish(t.Context())) // only this closes rank 0
	testkit.Must(t, f.mergeAll())
	f.wantRuns("disk:0-4")
	f.readAll()
}

func TestRanks(t *testing.T) {
	for _, c := range []struct {
		added    []int
		from, to int
		lacks    bool
		stored   int // ranks that take memory
	}{
		{nil, 1, 1, false, 0},
		{nil, 1, 2, true, 0},
		{[]int{1, 2}, 0, 0, false, 0},
		{[]int{1, 2}, 0, 2, true, 0},
		{[]int{1, 2}, 1, 3, false, 0},
		{[]int{1, 2}, 1, 4, true, 0},
		{[]int{1, 3, 4}, 1, 5, true, 2},
		{[]int{1, 3, 4}, 3, 5, false, 2},
		{[]int{1, 3, 4}, 3, 6, true, 2},
		{[]int{4, 3, 6, 1, 2}, 1, 5, false, 1},
		{[]int{2, 1, 2, 1, 4, 4}, 2, 4, true, 1},
	} {
		var ranks Ranks
		for i, rank := range c.added {
			if got, want := ranks.Add(rank), !slices.Contains(c.added[:i], rank); got != want {
				t.Errorf("after %v, Add(%d) = %t", c.added[:i], rank, got)
			}
		}
		if lacks := ranks.lacksAny(c.from, c.to); lacks != c.lacks || len(ranks.later) != c.stored {
			t.Errorf("%+v: lacksAny = %t, with %d stored", c, lacks, len(ranks.later))
		}
	}
}

func TestReaderGoesOnAfterASpillAndAPass(t *testing.T) {
	concatenate := func(dst, _, older, newer []byte) ([]byte, error) { return append(append(dst, older...), newer...), nil }
	for name, order := range map[string]merge.Order{"by partition": {}, "by key": byKey, "combined": {ByKey: true, Combine: concatenate}} {
		for _, workers := range []int{1, 3} {
			t.Run(fmt.Sprintf("%s, %d workers", name, workers), func(t *testing.T) {
				f := newFixture(t.Context(), t, Config{Order: order, Workers: workers})
				f.add(0, 0)
				f.spillAll()
				f.add(0, 0, 0, 0)
				r, count := f.Read(t.Context()), len(f.sorted())
				defer r.Close()

				got := f.next(r, count*2/3) // into a later batch and, by partition, past the first page
				f.wantRuns("disk page page page page")
				f.spillAll()
				f.wantRuns("disk disk")
				got = append(got, f.next(r, count/6)...)
				testkit.Must(t, f.mergeAll())
				f.wantRuns("disk")
				f.wantAll(append(got, f.next(r, count)...))
			})
		}
	}
}

func onWrite(ctx context.Context, before func() error) context.Context {
	return sys.WithHook(ctx, func(call sys.Call) error {
		if call.Op == sys.OpWrite {
			return before()
		}
		return nil
	})
}

func TestJobOutlivesItsCallersContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		proceed := make(chan struct{})
		f := newFixture(onWrite(t.Context(), func() error { <-proceed; return nil }), t, Config{Order: byKey})
		f.add(0, 0, 0)
		ctx, cancel := context.WithCancel(t.Context())
		var err error
		go func() { err = f.Spill(ctx, forCaller) }()
		synctest.Wait()
		cancel()
		synctest.Wait()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("while its write is held, the canceled Spill has returned %v", err)
		}
		close(proceed)
		synctest.Wait()
		f.wantRuns("disk")
		f.readAll()
	})
}

func TestFailedJobLeavesTheRuns(t *testing.T) {
	var writesLeft atomic.Int64 // the one that takes this to 0 fails
	fault := errors.New("fault")
	f := newFixture(onWrite(t.Context(), func() error {
		if writesLeft.Add(-1) == 0 {
			return fault
		}
		return nil
	}), t, Config{Order: byKey})
	failThenRetry := func(job func() error) {
		t.Helper()
		before, used := f.view(), f.Stats().DiskUsed
		writesLeft.Store(2)
		if err := job(); !errors.Is(err, fault) {
			t.Fatalf("the job returned %v, want the fault", err)
		}
		if after := f.view(); after.snapshot != before.snapshot || after.Used != before.Used || f.Stats().DiskUsed != used {
			t.Fatalf("the set went from %+v with %d bytes on disk to %+v with %d", before, used, after, f.Stats().DiskUsed)
		}
		testkit.Must(t, job())
	}
	for range 2 {
		f.add(0, 0)
		failThenRetry(func() error { return f.Spill(t.Context(), forCaller) })
	}
	failThenRetry(f.mergeAll)
	f.wantRuns("disk")
	f.readAll()
}

func TestStepForAnOldSnapshotDoesNothing(t *testing.T) {
	for name, spill := range map[string]func(*fixture, view){
		"awaited": func(f *fixture, v view) { testkit.Must(f.t, f.carryOut(f.Life, v, v.Spill(math.MaxInt64), forCaller)) },
		"ahead": func(f *fixture, v view) {
			f.spillAhead(v, v.Spill(math.MaxInt64))
			testkit.Must(f.t, f.awaitJob(f.Life))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t.Context(), t, Config{Order: byKey})
			f.add(0, 0)
			old := f.view()
			f.add(0)
			spill(f, old)
			f.wantRuns("page page page")
			spill(f, f.view())
			f.wantRuns("disk")
		})
	}
}

func newPool(t *testing.T, limit int64) *pagealloc.Pool {
	t.Helper()
	pool, err := pagealloc.NewPool(limit)
	testkit.Must(t, err)
	return pool
}

func TestPoolGetsOnlyWhatItNeeds(t *testing.T) {
	const pages, need = 24, 10
	for _, inRuns := range []int{pages - 2, need - 4} { // the builder has the other pages
		t.Run(fmt.Sprint(inRuns, " pages in runs"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := newPool(t, 4<<20)
				defer pool.Close()
				f := newFixture(t.Context(), t, Config{Order: byKey, Pool: pool})
				f.add(make([]int, inRuns)...)
				for range pages - inRuns {
					f.fake.pages = append(f.fake.pages, f.newPage(0))
				}
				other, err := pool.Open(t.Context(), pagealloc.AccountOptions{Min: f.State().Available + need*pageSize})
				testkit.Must(t, err)
				synctest.Wait()
				other.Close()
				f.wantRuns("disk" + strings.Repeat(" page", max(0, inRuns-need)))
				if got, want := len(f.fake.pages), pages-max(inRuns, need); got != want {
					t.Errorf("the builder has kept %d pages, want %d", got, want)
				}
				f.readAll()
			})
		})
	}
}

func TestReadOnceFreesBehindTheFirstUnfinishedRange(t *testing.T) {
	f := newFixture(t.Context(), t, Config{Order: byKey, ReadOnce: true})
	f.add(make([]int, 8)...)
	ranges, err := f.Ranges(t.Context(), 4)
	if err != nil || len(ranges) != 4 {
		t.Fatalf("got %d ranges and %v", len(ranges), err)
	}
	all, got := f.State().Resident(), make([][]record, len(ranges))
	for _, c := range []struct {
		index       int
		least, most int64 // the percentage of the pages that has been freed after it
	}{{1, 0, 0}, {0, 1, 35}, {3, 1, 35}, {2, 100, 100}} {
		got[c.index] = f.rest(ranges[c.index]())
		if freed := 100 * (all - f.State().Resident()) / all; freed < c.least || freed > c.most {
			t.Fatalf("after range %d, %d%% has been freed, want %d to %d", c.index, freed, c.least, c.most)
		}
	}
	f.wantAll(slices.Concat(got...))
}

func TestConfigCheck(t *testing.T) {
	pool := newPool(t, SmallestBudget)
	defer pool.Close()
	disk, err := spilldisk.New(spilldisk.Options{Dirs: []string{t.TempDir()}})
	testkit.Must(t, err)
	for _, c := range []struct {
		config Config
		want   string // in the error, or empty for none
	}{
		{Config{}, ""},
		{Config{Codec: serde.Snappy, Checksum: serde.Adler32, Pool: pool, Disk: disk, MaxDisk: 1, Workers: 1}, ""},
		{Config{Codec: 99}, "unknown codec 99"},
		{Config{Checksum: 99}, "unknown checksum 99"},
		{Config{MaxDisk: -1}, "MaxDisk is negative"},
		{Config{Workers: -1}, "Workers is negative"},
		{Config{Order: merge.Order{Limit: -1}}, "Limit is negative"},
		{Config{Disk: disk, TempDir: "spills"}, "Disk and TempDir"},
		{Config{Disk: new(spilldisk.Disk)}, "spilldisk.New"},
		{Config{Pool: new(pagealloc.Pool)}, "pagealloc.NewPool"},
	} {
		if err := c.config.Check(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.config, err, c.want)
		}
	}
}

func TestCloseFreesEverything(t *testing.T) {
	checkLeaks, pool := testkit.Leaks(t), newPool(t, 8<<20)
	f := newFixture(t.Context(), t, Config{Order: byKey, Pool: pool, Workers: 3})
	f.add(0, 0)
	f.spillAll()
	f.add(0, 0)
	r := f.Read(t.Context())
	defer r.Close()
	testkit.Must(t, r.Start())
	f.wantRuns("disk page page")
	f.fake.pages = append(f.fake.pages, f.newPage(0))

	testkit.Must(t, f.Close())
	if stats := pool.Stats(); stats.Used != 0 || stats.Accounts != 0 || f.Stats().DiskUsed != 0 {
		t.Errorf("the pool is left with %+v, and the disk with %d bytes", stats, f.Stats().DiskUsed)
	}
	testkit.Must(t, pool.Close())
	checkLeaks()
	if _, err := r.Next(); !errors.Is(err, errs.ErrClosed) {
		t.Errorf("the open reader got %v, want ErrClosed", err)
	}
}

// The workspace may take most of the minimum, which is all that a reader has on a full pool.
func TestTheLastPageTakesTheSpillWorkspaceWithIt(t *testing.T) {
	for name, action := range map[string]plan.Action{"spill": plan.Spill, "pass": plan.Pass} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t.Context(), t, Config{Order: byKey})
			f.add(0, 0)
			testkit.Must(t, f.Prepare(t.Context(), 0))
			testkit.Must(t, f.finish(t.Context()))
			testkit.Must(t, f.carryOut(t.Context(), f.view(), plan.Step{Action: action, To: 2}, ForReading))
			f.wantRuns("disk")
			if used := f.State().Used; used > 0 {
				t.Errorf("with every record on disk, the set holds %d bytes", used)
			}
			f.readAll()
		})
	}
}
