//go:build !invariants

package tungsort

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
)

const manyAdders, largeValue, addersBudget = 100, 1_000_000, 16 << 20

// pagesOnHeap is how much of the budget may be heap, in builds that map no memory.
func pagesOnHeap() int {
	if testkit.Race {
		return addersBudget
	}
	return 0
}

// heapOutsidePools is the live heap, once every sync.Pool has been emptied.
func heapOutsidePools() int {
	runtime.GC()
	return int(liveHeap())
}

func openAdders[V any](t *testing.T, s *Sorter[int, V]) (adders []*Adder[int, V]) {
	for range manyAdders {
		a, err := s.NewAdder()
		testkit.Must(t, err)
		adders = append(adders, a)
	}
	return adders
}

func addersOfBytes(t *testing.T) []*Adder[int, []byte] {
	s, err := New(t.Context(), Int, Bytes, Options{Memory: addersBudget, Workers: 1})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return openAdders(t, s)
}

func TestIdleAddersKeepNoLargeBuffers(t *testing.T) {
	adders := addersOfBytes(t)
	value := make([]byte, largeValue)
	for _, a := range adders {
		testkit.Must(t, a.Add(0, nil)) // which takes the adder's part of the budget
	}
	before := heapOutsidePools()
	for i, a := range adders {
		testkit.Must(t, a.Add(i, value))
	}
	grown := heapOutsidePools() - before
	t.Logf("the heap has grown by %d bytes", grown)
	if grown > manyAdders*4<<10+pagesOnHeap() {
		t.Error("that is too much")
	}
	runtime.KeepAlive(adders)
	runtime.KeepAlive(value)
}

func TestLargeValuesMakeNoSteadyGarbage(t *testing.T) {
	if pagesOnHeap() > 0 {
		t.Skip("the sorter's own pages are garbage in this build")
	}
	adders := addersOfBytes(t)
	value := make([]byte, largeValue)
	allocated := testkit.Allocated(func() {
		for i, a := range adders {
			testkit.Must(t, errors.Join(a.Add(i, value), a.Add(i, nil)))
		}
	})
	t.Logf("allocated %d bytes", allocated)
	if allocated > manyAdders*largeValue/5 {
		t.Error("that is too much")
	}
}

func TestFewLargePairsWaitAtOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for _, cancels := range []bool{false, true} {
		var started, finished sync.WaitGroup
		var serializing atomic.Int64
		started.Add(manyAdders)
		values := Custom(func(dst []byte, i int) ([]byte, error) {
			defer serializing.Add(-1)
			if count := serializing.Add(1); count > 3 {
				t.Errorf("%d pairs are serialized at once", count)
			}
			runtime.Gosched() // as the collector makes a goroutine do that allocates much
			return append(append(dst, make([]byte, largeValue)...), byte(i)), nil
		}, func(src []byte) (int, error) { return int(src[largeValue]), nil })
		heldUp, resume := make(chan struct{}), make(chan struct{})
		holdUp := sync.OnceFunc(func() { close(heldUp) })
		ctx, cancel := context.WithCancel(sys.WithHook(t.Context(), func(call sys.Call) error {
			if call.Op == sys.OpWrite { // the first spill holds up every adder
				holdUp()
				<-resume
			}
			return nil
		}))
		defer cancel()
		s, err := New(ctx, Int, values, Options{Memory: addersBudget, Workers: 1})
		testkit.Must(t, err)
		defer s.Close()
		adders := openAdders(t, s)

		before := heapOutsidePools()
		results := make([]error, manyAdders)
		for i, a := range adders {
			finished.Go(func() {
				started.Done()
				results[i] = errors.Join(a.Add(i, i), a.Close())
			})
		}
		started.Wait()
		<-heldUp
		grown := heapOutsidePools() - before
		t.Logf("the heap has grown by %d bytes", grown)
		if grown > manyAdders*largeValue/5+pagesOnHeap() {
			t.Error("that is too much")
		}
		if cancels {
			cancel()
		}
		close(resume)
		finished.Wait()
		if cancels {
			if err := errors.Join(results...); !errors.Is(err, context.Canceled) {
				t.Errorf("error %v", err)
			}
			continue
		}
		pairs, err := collect(s.All(ctx))
		testkit.Must(t, errors.Join(err, errors.Join(results...)))
		if len(pairs) != manyAdders || slices.ContainsFunc(pairs, func(p Pair[int, int]) bool { return p.Key != p.Value }) {
			t.Errorf("the pairs are %v", pairs)
		}
	}
}

func TestASliceThatASerializerReturnsIsNeverWritten(t *testing.T) {
	itself := Custom(func(_, v []byte) ([]byte, error) { return v, nil }, func(src []byte) ([]byte, error) { return src, nil })
	mine := make([]byte, 2*largeValue)
	for _, c := range []struct {
		values Serializer[[]byte]
		value  []byte
	}{{itself, mine}, {Bytes, bytes.Repeat([]byte{1}, largeValue)}} {
		s, err := New(t.Context(), Int, c.values, Options{})
		testkit.Must(t, err)
		testkit.Must(t, errors.Join(s.Add(1, c.value), s.Add(2, c.value), s.Close()))
	}
	if slices.Contains(mine, 1) {
		t.Error("another sorter has used the slice as its buffer")
	}
}

func BenchmarkAddOfSmallPairs(b *testing.B) {
	s, err := NewCombining(b.Context(), String, Int64, func(a, b int64) int64 { return a + b }, Options{Workers: 1})
	testkit.Must(b, err)
	defer s.Close()
	for b.Loop() {
		_ = s.Add("word", 1)
	}
}
