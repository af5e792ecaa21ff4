package unsafesort_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// counting is a sort in byte order that counts its calls of Compare.
func counting(calls *atomic.Int64) kind {
	return kind{name: "counting", keyed: true, compare: func(a, b []byte) int {
		calls.Add(1)
		return bytes.Compare(a, b)
	}}
}

// inLockstep takes a record from each reading in turn.
func inLockstep(want []record, readings ...iter.Seq2[record, error]) error {
	var nexts []func() (record, error, bool)
	for _, reading := range readings {
		next, stop := iter.Pull2(reading)
		defer stop()
		nexts = append(nexts, next)
	}
	var repeated []record
	for _, r := range want {
		repeated = append(repeated, slices.Repeat([]record{r}, len(readings))...)
	}
	return check(func(yield func(record, error) bool) {
		for i := 0; ; i++ {
			if r, err, ok := nexts[i%len(nexts)](); !ok || !yield(r, err) {
				return
			}
		}
	}, repeated)
}

func TestThreeIteratorsDoNotStartAgain(t *testing.T) {
	records := ordinary(testkit.Size(6*mib, mib), 1)
	want := sorting.model(records)
	for name, memory := range map[string]int64{"on disk": mib, "in memory": 32 * mib} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			s := counting(&calls).fill(t, unsafesort.Options{Memory: memory, Workers: 1, TempDir: t.TempDir()}, records)
			testkit.Must(t, check(s.All(t.Context()), want))
			calls.Store(0)
			testkit.Must(t, check(s.All(t.Context()), want))
			alone := calls.Swap(0)
			testkit.Must(t, inLockstep(want, s.All(t.Context()), s.All(t.Context()), s.All(t.Context())))
			if calls.Load() > 4*alone {
				t.Errorf("%d comparisons for three readers, and %d for one", calls.Load(), alone)
			}
		})
	}
}

func TestEvictedReaderDoesNotStartAgain(t *testing.T) {
	const evictions = 20
	records := ordinary(8*mib, 1) // a reader of fewer runs fits the sorter's minimum
	want := sorting.model(records)
	var calls atomic.Int64
	opts := shared(t, 2*mib)
	opts.Workers = 1
	s := counting(&calls).fill(t, opts, nil)
	n := newNeighbour(t, opts.Pool, 0)
	testkit.Must(t, addAll(s, records))
	testkit.Must(t, cmp.Or(check(s.All(t.Context()), want), n.move(), n.move()))
	calls.Store(0)
	testkit.Must(t, check(s.All(t.Context()), want))
	alone, reading := calls.Swap(0), s.All(t.Context())
	for i := range evictions {
		reading = during(reading, 1+i*len(want)/evictions, func() {
			if stats := opts.Pool.Stats(); stats.Used+n.bytes <= stats.Limit {
				t.Errorf("the reader need not be evicted: %+v", stats)
			}
			testkit.Must(t, cmp.Or(n.move(), n.move()))
		})
	}
	testkit.Must(t, check(reading, want))
	if calls.Load() > 2*alone {
		t.Errorf("%d comparisons with evictions, and %d without", calls.Load(), alone)
	}
}

func TestHundredsOfReadersInTheSmallestBudget(t *testing.T) {
	readers, records := testkit.Size(300, 100), ordinary(testkit.Size(4*mib, 2*mib), 1)
	forSome(t, []kind{sorting, appending, allKinds[4]}, func(t *testing.T, k kind) {
		want := k.model(records)
		s := k.fillKeyed(t, unsafesort.KeyOptions{Options: shared(t, mib)}, records)
		var group errgroup.Group
		var started sync.WaitGroup // no reader takes its second record before all have their first
		started.Add(readers)
		for i := range readers {
			first := i * (len(want) / 2) / readers
			from, to := want[first].Key, want[first+min(300, len(want)/4)].Key
			group.Go(func() error {
				arrive := sync.OnceFunc(started.Done)
				defer arrive()
				return check(during(s.Range(t.Context(), 0, from, to), 1, func() {
					arrive()
					started.Wait()
				}), k.rangeOf(want, 0, from, to))
			})
		}
		testkit.Must(t, group.Wait())
		if stats := s.Stats(); stats.SpilledBytes > 5*stats.BytesIn {
			t.Errorf("making room took too many passes: %+v", stats)
		}
	})
}

func TestBoundsOfRanges(t *testing.T) {
	empty, a, b := []byte{}, []byte("a"), []byte("b")
	records := []record{{Key: empty, Value: a}, {Key: a, Value: b}, {Key: a, Value: a}, {Key: b}, {Partition: 1, Key: a}}
	s := sorting.fillKeyed(t, unsafesort.KeyOptions{Options: unsafesort.Options{Partitions: 3}}, records)
	for _, c := range []struct {
		from, to []byte
		want     []record
	}{
		{nil, nil, records[:4]}, {empty, nil, records[:4]}, {nil, empty, nil}, {empty, empty, nil},
		{empty, a, records[:1]}, {a, a, nil}, {a, b, records[1:3]}, {b, a, nil}, {b, nil, records[3:4]},
	} {
		if err := check(s.Range(t.Context(), 0, c.from, c.to), c.want); err != nil {
			t.Errorf("from %#v to %#v: %v", c.from, c.to, err)
		}
	}
	wantError(t, "Add after a Range", s.add(record{}), unsafesort.ErrFinished)
	testkit.Must(t, check(s.Range(t.Context(), 2, nil, nil), nil))
	for _, key := range [][]byte{nil, empty, a, b, []byte("c")} {
		testkit.Must(t, sorting.checkGet(s, 0, key, records))
	}
	wantEverySeekRefused(t, s, 3, unsafesort.ErrPartition)
	wantEverySeekRefused(t, s, -1, unsafesort.ErrPartition)
	if bounds, err := s.Split(t.Context(), 0, 0); err == nil {
		t.Errorf("a split into no ranges gave %q", bounds)
	}
	testkit.Must(t, s.Close())
	wantEverySeekRefused(t, s, 0, unsafesort.ErrClosed)
}

func TestOneKeyOverManyBlocksAndRuns(t *testing.T) {
	records := ordinary(testkit.Size(6*mib, 2*mib), 1)
	for _, hot := range [][]byte{[]byte("g"), bytes.Repeat([]byte("g"), 700)} { // one is too long for a fence
		for i := 0; i < len(records); i += 2 {
			records[i].Key = hot
		}
		forSome(t, []kind{sorting, appending}, func(t *testing.T, k kind) {
			want, after := k.model(records), slices.Concat(hot, []byte{0})
			s := k.fillKeyed(t, unsafesort.KeyOptions{Options: unsafesort.Options{Memory: mib, TempDir: t.TempDir()}}, records)
			testkit.Must(t, k.checkGet(s, 0, hot, want))
			for _, ends := range [][2][]byte{{nil, hot}, {hot, after}, {after, nil}} {
				testkit.Must(t, check(s.Range(t.Context(), 0, ends[0], ends[1]), k.rangeOf(want, 0, ends[0], ends[1])))
			}
			bounds, err := s.Split(t.Context(), 0, 8)
			testkit.Must(t, cmp.Or(err, k.checkBounds(bounds, 8, want)))
		})
	}
}

func TestGetReadsLittle(t *testing.T) {
	const gets = 100
	records := ordinary(testkit.Size(8*mib, 5*mib), 1)
	want := sorting.model(records)
	var reads atomic.Int64
	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op == sys.OpRead {
			reads.Add(1)
		}
		return nil
	})
	s, err := sorting.open(ctx, unsafesort.Options{Memory: 4 * mib, Workers: 1, TempDir: t.TempDir()})
	testkit.Must(t, err)
	defer s.Close()
	testkit.Must(t, cmp.Or(addAll(s, records), sorting.checkGet(s.(byKey), 0, nil, want)))
	reads.Store(0)
	for _, r := range records[:gets] {
		testkit.Must(t, sorting.checkGet(s.(byKey), 0, r.Key, want))
	}
	if runs := s.Stats().Spills; reads.Load() == 0 || reads.Load() > 5*gets*runs {
		t.Errorf("%d reads for %d lookups in %d runs", reads.Load(), gets, runs)
	}
}

// A reader whose sorter is closed, or whose own context ends, must say so and not just stop.
func TestReadersEndWithAnError(t *testing.T) {
	records := ordinary(3*mib, 1)
	for _, memory := range []int64{mib, 32 * mib} {
		s := sorting.fillKeyed(t, unsafesort.KeyOptions{Options: shared(t, memory)}, records)
		ctx, cancel := context.WithCancel(t.Context())
		wantError(t, "cancelled", lastError(during(s.Range(ctx, 0, nil, nil), 100, cancel)), context.Canceled)
		testkit.Must(t, check(s.All(t.Context()), sorting.model(records)))
		var inner error
		outer := lastError(during(s.All(t.Context()), 100, func() {
			inner = lastError(during(s.Range(t.Context(), 0, nil, nil), 100, func() { s.Close() }))
		}))
		if !errors.Is(outer, unsafesort.ErrClosed) || !errors.Is(inner, unsafesort.ErrClosed) {
			t.Errorf("after Close: %v, and %v", outer, inner)
		}
	}
}

func TestNewDoesNotWaitForAStalledClient(t *testing.T) {
	forSome(t, steadyKinds, func(t *testing.T, k kind) {
		opts, records := shared(t, 8*mib), ordinary(5*mib, 5)
		s := k.fill(t, opts, records)
		stalled, resumed := make(chan struct{}), make(chan struct{})
		stall := sync.OnceFunc(func() {
			close(stalled)
			<-resumed
		})
		var group errgroup.Group
		group.Go(func() error {
			var stream bytes.Buffer
			index, err := s.WriteOutput(t.Context(), writeFunc(func(p []byte) (int, error) {
				stall()
				return stream.Write(p)
			}))
			return cmp.Or(err, check(partfile.Decode(t.Context(), &stream, index, 0, opts.Partitions), k.model(records)))
		})
		<-stalled
		before := s.Stats().Spills
		for range 10 { // their minimums need what the stalled sorter holds
			k.fill(t, opts, nil)
		}
		after := s.Stats().Spills
		close(resumed)
		testkit.Must(t, group.Wait())
		if before != 0 || after == 0 {
			t.Errorf("it had spilled %d times before the others came, and %d after", before, after)
		}
	})
}
