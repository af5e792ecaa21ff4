package tungsort_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"
	"testing"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/shuffle"
	"github.com/tungsort/tungsort/unsafesort"
)

func onAnotherGoroutine(f func()) {
	var running sync.WaitGroup
	running.Go(f)
	running.Wait()
}

func exit() error {
	runtime.Goexit()
	return nil
}

func TestACallbackThatEndsItsGoroutineLosesNothing(t *testing.T) {
	forEachJob(t, func(t *testing.T, job job, workers int) {
		for _, site := range job.sites {
			for _, at := range []int64{1, 5, 150} {
				f := &fault{site: site, at: at, act: exit}
				onAnotherGoroutine(func() {
					if err := job.run(t.Context(), t, f, workers); err == nil && f.calls.Load() >= at {
						t.Errorf("call %d of %s ended its goroutine, and there is no error", at, site)
					}
				})
			}
		}
	})
}

func TestAPanicInAnyCallbackIsAPanicError(t *testing.T) {
	forEachJob(t, func(t *testing.T, job job, workers int) {
		for _, site := range job.sites {
			for _, at := range testkit.Sample([]int64{1, 150}, 2) {
				f := &fault{site: site, at: at, act: func() error { panic(site) }}
				err := job.run(t.Context(), t, f, workers)
				panicked, ok := errors.AsType[*unsafesort.PanicError](err)
				if f.calls.Load() >= at && (!ok || panicked.Value != site) {
					t.Errorf("call %d of %s panicked, and the error is %v", at, site, err)
				}
			}
		}
	})
}

// Another worker is preparing the next batches when the writer ends.
func TestAWriterThatEndsItsGoroutineLosesNothing(t *testing.T) {
	s, err := unsafesort.NewKeySorter(t.Context(), unsafesort.KeyOptions{Options: unsafesort.Options{Workers: 2, Codec: partfile.None}})
	testkit.Must(t, err)
	defer s.Close()
	testkit.Must(t, addPairs(s))
	for try := range int64(40) {
		f := &fault{site: "write", at: 1 + try%6, act: exit}
		onAnotherGoroutine(func() {
			if _, err := s.WriteOutput(t.Context(), faultyWriter{f, new(bytes.Buffer)}); err == nil {
				t.Errorf("write %d ended its goroutine, and there is no error", f.at)
			}
		})
	}
	testkit.Must(t, checkTotal(t, s.All(t.Context()), recordCount, pairCount))
}

func TestATaskThatEndsItsGoroutineFailsForEach(t *testing.T) {
	type pairs = iter.Seq2[tungsort.Pair[int, int], error]
	none := func(context.Context) pairs { return func(func(tungsort.Pair[int, int], error) bool) {} }
	d := shuffle.Dataset[int, int]{Partitions: []shuffle.Partition[int, int]{none}}
	if d.ForEach(t.Context(), newManager(t), func(context.Context, int, pairs) error { return exit() }) == nil {
		t.Fatal("no error")
	}
}

func newManager(t *testing.T) *shuffle.Manager {
	storage, err := shuffle.NewStorage("", t.TempDir())
	testkit.Must(t, err)
	m, err := shuffle.NewManager(storage, shuffle.Options{})
	testkit.Must(t, err)
	t.Cleanup(func() { m.Close() })
	return m
}

// An adder is anything that takes records from one goroutine at a time. Some calls of add reach site.
type adder struct {
	site        string
	add, finish func() error
}

func forEachAdder(t *testing.T, test func(t *testing.T, f *fault, a adder)) {
	t.Run("key sorter", func(t *testing.T) {
		f := new(fault)
		opts := unsafesort.Options{Memory: 1 << 20, Workers: 1} // so that Add itself combines, and soon
		s, err := unsafesort.NewKeySorter(t.Context(), unsafesort.KeyOptions{Options: opts, Combine: f.combine})
		testkit.Must(t, err)
		defer s.Close()
		value := appendCount(nil, 1)
		test(t, f, adder{"combine", func() error { return s.Add(0, nil, value) }, func() error { return firstError(s.All(t.Context())) }})
	})
	t.Run("typed sorter", func(t *testing.T) {
		f := new(fault)
		s, err := tungsort.New(t.Context(), tungsort.Int, f.values(), tungsort.Options{})
		testkit.Must(t, err)
		defer s.Close()
		test(t, f, adder{"encode", func() error { return s.Add(1, 1) }, func() error {
			if firstError(s.Groups(t.Context())) == nil {
				return nil
			}
			return firstError(s.All(t.Context()))
		}})
	})
	for _, kind := range []shuffle.WriterKind{shuffle.Tungsten, shuffle.Bypass, shuffle.Base, shuffle.Hash} {
		t.Run(kind.String(), func(t *testing.T) {
			f := new(fault)
			h, err := shuffle.Register(t.Context(), newManager(t), 0, 1, shuffle.Dependency[int, int, int]{
				Partitioner: faultyPartitioner{shuffle.NewHashPartitioner(tungsort.Int, 2), f}, Keys: tungsort.Int, Values: tungsort.Int, Writer: kind,
			})
			testkit.Must(t, err)
			w, err := h.Writer(t.Context(), 0)
			testkit.Must(t, err)
			defer w.Abort()
			test(t, f, adder{"partition", func() error { return w.Write(1, 1) }, func() error {
				_, err := w.Commit(t.Context())
				return err
			}})
		})
	}
}

func (a adder) addUntilError() (err error) {
	for i := 0; i < 1000 && err == nil; i++ {
		err = a.add()
	}
	return err
}

// The second call is made while the first waits in a callback, so the race detector sees no race.
func TestOverlappingAddsFailForGood(t *testing.T) {
	forEachAdder(t, func(t *testing.T, f *fault, a adder) {
		var second error
		f.site, f.at = a.site, 2
		f.act = func() error {
			onAnotherGoroutine(func() { second = a.add() })
			return nil
		}
		first := a.addUntilError()
		if later, finish := a.add(), a.finish(); first == nil || second == nil || later == nil || finish == nil {
			t.Fatalf("first: %v; second: %v; later: %v; finish: %v", first, second, later, finish)
		}
	})
}

func TestAnAddThatNeverReturnedFailsForGood(t *testing.T) {
	forEachAdder(t, func(t *testing.T, f *fault, a adder) {
		f.site, f.at, f.act = a.site, 2, exit
		onAnotherGoroutine(func() { _ = a.addUntilError() })
		if a.finish() == nil {
			t.Fatal("no error")
		}
	})
}

// A sorter without keys has no callback, so its first Add waits in one of the pool.
func TestOverlappingAddsFailASorterWithoutKeys(t *testing.T) {
	f := new(fault)
	s, err := unsafesort.New(t.Context(), unsafesort.Options{Pool: crowdedPool(t, f), Workers: 1, TempDir: t.TempDir(), Codec: partfile.None})
	testkit.Must(t, err)
	defer s.Close()
	var second error
	f.site, f.at = "give back", 1
	f.act = func() error {
		onAnotherGoroutine(func() { second = s.Add(0, nil) })
		return nil
	}
	first := adder{add: func() error { return s.Add(0, make([]byte, 16<<10)) }}.addUntilError()
	if finish := firstError(s.All(t.Context())); first == nil || second == nil || finish == nil {
		t.Fatalf("first: %v; second: %v; finish: %v", first, second, finish)
	}
}

// crowdedPool has room for one sorter's minimum. Its other user reaches "give back" when asked for more.
func crowdedPool(t *testing.T, f *fault) *pagealloc.Pool {
	const limit = 16 << 20
	pool, err := pagealloc.NewPool(limit)
	testkit.Must(t, err)
	var other *pagepool.Account
	other, err = opaque.Get(pool).Open(t.Context(), pagepool.AccountOptions{Spill: func() {
		_ = f.reach("give back")
		other.Release(limit)
	}})
	testkit.Must(t, err)
	testkit.Must(t, other.Reserve(t.Context(), limit-1<<20))
	t.Cleanup(func() {
		other.Close()
		pool.Close()
	})
	return pool
}

func TestAGroupsLoopMayLockItsThread(t *testing.T) {
	s, err := tungsort.New(t.Context(), tungsort.Int, tungsort.Int, tungsort.Options{})
	testkit.Must(t, err)
	defer s.Close()
	for i := range pairCount {
		testkit.Must(t, s.Add(keyOf(i), 1))
	}
	onAnotherGoroutine(func() { // which takes its locked thread with it
		err = checkTotal(t, s.Groups(t.Context()), func(g tungsort.Group[int, int]) (total int) {
			runtime.LockOSThread()
			for count, err := range g.Values {
				if err == nil { // Groups yields any error again
					total += count
				}
			}
			return total
		}, pairCount)
	})
	testkit.Must(t, err)
}
