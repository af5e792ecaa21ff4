package unsafesort_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/unsafesort"
)

func countCallsOf(op sys.Op, calls *atomic.Int64) sys.Hook {
	return func(call sys.Call) error {
		if call.Op == op {
			calls.Add(1)
		}
		return nil
	}
}

// sortWork is what it took to add some records and read them once.
type sortWork struct {
	ReadCalls, SpilledBytes     int64
	Allocations, AllocatedBytes int64
	ComparisonsInRead           int64 // 0 in byte order
}

// measureSort sorts the records on one worker, and checks the result.
func measureSort(t *testing.T, opts unsafesort.KeyOptions, withCompare bool, records []record) sortWork {
	t.Helper()
	want := firstOfEach(sorting.model(records), opts.Limit)
	var reads, comparisons atomic.Int64
	opts.Workers, opts.TempDir = 1, t.TempDir()
	if withCompare {
		opts.Compare = counting(&comparisons).compare
	}
	s, err := unsafesort.NewKeySorter(sys.WithHook(t.Context(), countCallsOf(sys.OpRead, &reads)), opts)
	testkit.Must(t, err)
	defer s.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	testkit.Must(t, addAll(byKey{s}, records))
	comparisons.Store(0)
	testkit.Must(t, check(s.All(t.Context()), want))
	runtime.ReadMemStats(&after)
	return sortWork{
		ReadCalls: reads.Load(), SpilledBytes: s.Stats().SpilledBytes, ComparisonsInRead: comparisons.Load(),
		Allocations: int64(after.Mallocs - before.Mallocs), AllocatedBytes: int64(after.TotalAlloc - before.TotalAlloc),
	}
}

func TestRecordsOf17KiBCostAboutAsMuchAsThoseOf15(t *testing.T) {
	count := testkit.Size(3000, 1000)
	for name, shortEvery := range map[string]int{"alone": 0, "between short ones": 1, "with rare short ones": 500} {
		t.Run(name, func(t *testing.T) {
			measure := func(size int) sortWork {
				var records []record
				random := testkit.Rand(4)
				for i := range count {
					records = append(records, record{Key: cut(random, 10), Value: cut(random, size)})
					if shortEvery > 0 && i%shortEvery == 0 {
						records = append(records, record{Key: cut(random, 10), Value: cut(random, 100)})
					}
				}
				// The larger records take about two thirds of the budget.
				return measureSort(t, unsafesort.KeyOptions{Options: unsafesort.Options{Memory: int64(count) * 26 << 10}}, true, records)
			}
			base, got := measure(15<<10), measure(17<<10)
			allocates := got.Allocations > 2*base.Allocations+100 && !testkit.Race // there, sync.Pool drops buffers at random
			if got.SpilledBytes > 0 || got.ComparisonsInRead > base.ComparisonsInRead*3/2 || allocates {
				t.Errorf("17 KiB take %+v, and 15 KiB take %+v", got, base)
			}
		})
	}
}

func TestLimitOverManyPartitionsCostsAboutAsMuchAsNone(t *testing.T) {
	partitions, random := testkit.Size(60_000, 30_000), testkit.Rand(5)
	records := make([]record, 3*partitions)
	for i := range records {
		records[i] = record{Partition: random.IntN(partitions), Key: cut(random, 8), Value: cut(random, 20)}
	}
	for name, memory := range map[string]int64{"in memory": 64 * mib, "spilled": testkit.Size[int64](2*mib, mib)} {
		t.Run(name, func(t *testing.T) {
			opts := unsafesort.KeyOptions{Options: unsafesort.Options{Partitions: partitions, Memory: memory}}
			base := measureSort(t, opts, false, records)
			opts.Limit = 1
			got := measureSort(t, opts, false, records)
			if got.ReadCalls > 4*base.ReadCalls || got.SpilledBytes > 3*base.SpilledBytes ||
				got.Allocations > 4*base.Allocations+1000 || got.AllocatedBytes > 4*base.AllocatedBytes+mib {
				t.Errorf("Limit 1 takes %+v, and no limit takes %+v", got, base)
			}
		})
	}
}

func TestBurstOfRangesRewritesTheDataAtMostOnce(t *testing.T) {
	const ranges = 400
	records := ordinary(testkit.Size(40*mib, 20*mib), 1)
	want := sorting.model(records)
	s := sorting.fillKeyed(t, unsafesort.KeyOptions{Options: unsafesort.Options{Memory: 8 * mib, Workers: 2, TempDir: t.TempDir()}}, records)
	edges := make([][]byte, ranges+1)
	for i := 1; i < ranges; i++ {
		edges[i] = want[i*len(want)/ranges].Key
	}
	var group errgroup.Group
	var started sync.WaitGroup // no range takes its second record before all have their first
	started.Add(ranges)
	for i := range ranges {
		group.Go(func() error {
			arrive := sync.OnceFunc(started.Done)
			defer arrive()
			return check(during(s.Range(t.Context(), 0, edges[i], edges[i+1]), 1, func() {
				arrive()
				started.Wait()
			}), sorting.rangeOf(want, 0, edges[i], edges[i+1]))
		})
	}
	testkit.Must(t, group.Wait())
	// The first spill of the records that were still in memory is no rewrite.
	stats := s.Stats()
	if rewrites := float64(stats.SpilledBytes)/float64(stats.BytesIn) - 1; rewrites > 1.2 {
		t.Errorf("the data was rewritten %.2f times", rewrites)
	}
}

// A key comes again only after all the others, so sorting and combining single pages would save nothing.
func TestRepeatedKeysNeedNoSpillHoweverManyRecords(t *testing.T) {
	const keys, budget = 20_000, 16 * mib
	rounds, want := testkit.Size(30, 10), make([]record, keys)
	for i := range want {
		want[i] = record{Key: binary.BigEndian.AppendUint64(nil, uint64(i)*0x9e3779b97f4a7c15), Value: noise[i:][:200]}
	}
	for _, adders := range testkit.Sample([]int{1, 4}, 2) {
		t.Run(fmt.Sprint("adders=", adders), func(t *testing.T) {
			s := keepingFirst.fill(t, unsafesort.Options{Memory: budget, Workers: adders, TempDir: t.TempDir()}, nil)
			testkit.Must(t, sideBySide(adders, func(first int) error {
				a, err := newAdder(s)
				if err != nil {
					return err
				}
				for i := first; i < keys*rounds && err == nil; i += adders {
					err = a.add(want[i%keys])
				}
				return cmp.Or(err, a.Close())
			}))
			testkit.Must(t, check(s.All(t.Context()), keepingFirst.model(want)))
			if stats := s.Stats(); stats.Spills > 0 {
				t.Errorf("%d spills of %d bytes, for %d bytes of distinct keys", stats.Spills, stats.SpilledBytes, stats.BytesIn/int64(rounds))
			}
		})
	}
}
