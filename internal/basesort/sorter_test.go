package basesort

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/pagealloc"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func open[V any](t testkit.TB, limit int64, opts Options[V]) (_ *Sorter[V], done func()) {
	leaks := testkit.Leaks(t)
	pool, err := pagealloc.NewPool(limit)
	testkit.Must(t, err)
	opts.Pool, opts.Partitions = pool, 3
	s, err := New(context.Background(), opts)
	testkit.Must(t, err)
	return s, func() {
		testkit.Must(t, errors.Join(s.Close(), s.Close(), pool.Close()))
		if leaks(); pool.Stats().Used > 0 {
			t.Fatalf("the pool ends as %+v", pool.Stats())
		}
	}
}

// squeeze opens and closes an account that needs all of the pool but the sorter's minimum.
func squeeze[V any](ctx context.Context, s *Sorter[V]) error {
	config := s.set.Config
	account, err := config.Pool.Open(ctx, pagealloc.AccountOptions{Min: s.builder.poolLimit - config.MinMemory() - minGrant})
	if err == nil {
		account.Close()
	}
	return err
}

type record struct{ key, value string }

func (r record) partition() int { return len(r.key) % 3 }

func concatenate(older, newer string) string { return older + newer }

// The pool asks for memory at any moment, sometimes for one who has given up already.
func TestAgreesWithModel(t *testing.T) {
	dir := t.TempDir()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	rapid.Check(t, func(t *rapid.T) {
		opts := Options[string]{Values: typed.String(), SpillAfter: rapid.SampledFrom([]int{0, 7, 200}).Draw(t, "spill after")}
		opts.TempDir, opts.Workers, opts.ByKey = dir, rapid.IntRange(1, 2).Draw(t, "workers"), rapid.Bool().Draw(t, "by key")
		combines, sign := rapid.Bool().Draw(t, "combines"), rapid.SampledFrom([]int{1, -1}).Draw(t, "sign")
		opts.ReadOnce = rapid.Bool().Draw(t, "read once")
		if combines {
			opts.Merge = concatenate
		}
		if sign < 0 {
			opts.Compare = func(a, b []byte) int { return bytes.Compare(b, a) }
		}
		s, done := open(t, rapid.SampledFrom([]int64{576 << 10, 64 << 20}).Draw(t, "limit"), opts)
		defer done()
		random, calm := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), rapid.SampledFrom([]int{100, 1000, 1 << 30}).Draw(t, "calm")
		disturb := func() {
			if n := random.IntN(calm); n < 2 {
				_ = squeeze([]context.Context{t.Context(), cancelled}[n], s) // the reading must be right either way
			}
		}

		var want []record
		for i := range random.IntN(1500) {
			r := record{strconv.Itoa(random.IntN(1 << random.IntN(12))), fmt.Sprintf("%200d", i)}
			if at := slices.IndexFunc(want, func(w record) bool { return combines && w.key == r.key }); at >= 0 {
				want[at].value += r.value
			} else {
				want = append(want, r)
			}
			if disturb(); combines {
				testkit.Must(t, s.Update(r.partition(), []byte(r.key), func(current string, _ bool) string { return current + r.value }))
			} else {
				testkit.Must(t, s.Add(r.partition(), []byte(r.key), r.value))
			}
		}
		if !opts.ByKey && !combines {
			sign = 0
		}
		slices.SortStableFunc(want, func(a, b record) int { return cmp.Or(a.partition()-b.partition(), sign*cmp.Compare(a.key, b.key)) })

		var serialized, drained []record
		if !opts.ReadOnce && rapid.Bool().Draw(t, "records first") {
			for r, err := range s.Records(t.Context()) {
				testkit.Must(t, err)
				serialized = append(serialized, record{string(r.Key), string(r.Value)})
				disturb()
			}
			if !slices.Equal(serialized, want) {
				t.Fatalf("%d records differ from the model's %d", len(serialized), len(want))
			}
		}
		for pair, err := range s.Drain(t.Context()) {
			testkit.Must(t, err)
			drained = append(drained, record{string(pair.Key), pair.Value})
			disturb()
		}
		if !slices.Equal(drained, want) {
			t.Fatalf("%d pairs differ from the model's %d", len(drained), len(want))
		}
		if err := s.Add(0, nil, ""); !errors.Is(err, errs.ErrFinished) {
			t.Fatalf("adding after reading: %v", err)
		}
	})
}

func TestSerializesOnlyWhatLeavesMemory(t *testing.T) {
	errSerialized := errors.New("serialized")
	values := typed.Custom(func([]byte, int) ([]byte, error) { return nil, errSerialized }, typed.Int().Value().Decode)
	s, done := open(t, 1<<20, Options[int]{Values: values})
	defer done()
	testkit.Must(t, s.Add(0, []byte("key"), 42))
	for pair, err := range s.Drain(t.Context()) {
		if err != nil || pair.Value != 42 {
			t.Errorf("drained %v, %v", pair, err)
		}
	}

	s, done = open(t, 1<<20, Options[int]{Values: values, SpillAfter: 2, Config: runset.Config{TempDir: t.TempDir()}})
	defer done()
	if first, second, third := s.Add(0, nil, 1), s.Add(0, nil, 2), s.Add(0, nil, 3); first != nil || !errors.Is(second, errSerialized) || !errors.Is(third, errSerialized) {
		t.Errorf("a spill after two records gave %v, %v and %v", first, second, third)
	}
}

func TestGrantDoublesUntilItIsRefused(t *testing.T) {
	const limit = 16 << 20
	s, done := open(t, limit, Options[string]{Values: typed.String(), Config: runset.Config{TempDir: t.TempDir()}})
	defer done()
	var grants []int64
	for i := 1; s.Stats().Spills == 0; i++ {
		before := s.builder.grant
		testkit.Must(t, s.Add(0, nil, strings.Repeat("x", 100)))
		if s.builder.grant > before {
			grants = append(grants, s.builder.grant)
		}
		if size := s.builder.buffer.size(); size > max(s.builder.grant, minGrant) {
			t.Fatalf("record %d leaves %d bytes under a grant of %d", i, size, s.builder.grant)
		}
	}
	for i := 1; i < len(grants)-1; i++ {
		if grants[i] < 2*grants[i-1] {
			t.Errorf("the grants are %v", grants)
		}
	}
	if stats := s.Stats(); stats.SpilledMemory < limit*3/4 || stats.PeakMemory > limit || s.builder.grant != 0 {
		t.Errorf("after a spill the grant is %d, with %+v", s.builder.grant, stats)
	}
}

func TestSortStopsWhenCancelled(t *testing.T) {
	var b buffer[struct{}]
	const count = 200_000
	for i := range count {
		b.add(0, strconv.Itoa(i*7919%count), struct{}{})
	}
	ctx, cancel := context.WithCancel(t.Context())
	comparisons := 0
	err := b.sort(ctx, merge.Order{ByKey: true, Compare: func(a, b []byte) int {
		cancel()
		comparisons++
		return bytes.Compare(a, b)
	}})
	if !errors.Is(err, context.Canceled) || comparisons > count {
		t.Errorf("%v after %d comparisons", err, comparisons)
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// checkEstimate compares with the measured heap at several points between walks.
func checkEstimate[V any](insert func(b *buffer[V], i int)) func(*testing.T) {
	return func(t *testing.T) {
		var b buffer[V]
		before := liveHeap()
		for i := 1; i <= 96_000; i++ {
			if insert(&b, i); b.sizing.walked {
				b.walkIfDue(256 << 20)
			}
			if i%32_000 == 0 {
				measured, estimated := liveHeap()-before, b.size()
				if t.Logf("%.2f times the heap", float64(estimated)/float64(measured)); estimated > 2*measured || measured > 2*estimated {
					t.Errorf("after %d updates the estimate is %d, and the heap %d", i, estimated, measured)
				}
			}
		}
	}
}

func TestEstimateIsWithinTwiceTheHeap(t *testing.T) {
	type order struct {
		Customer *string
		Items    []string
		Extra    map[string]int
	}
	text := func(size int) string { return string(make([]byte, size)) }
	growing := func(keyOf func(i int) int) func(*testing.T) {
		return checkEstimate(func(b *buffer[[]string], i int) {
			b.update(0, strconv.AppendInt(nil, int64(keyOf(i)), 10), func(list []string, _ bool) []string { return append(list, text(200)) })
		})
	}
	shared, zipf := new(text(1<<16)), rand.NewZipf(testkit.Rand(1), 1.2, 1, 1<<20)

	t.Run("numbers", checkEstimate(func(b *buffer[int], i int) { b.add(0, strconv.Itoa(i), i) }))
	t.Run("lengthening strings", checkEstimate(func(b *buffer[string], i int) { b.add(0, "", text(i/200)) }))
	t.Run("periodic strings", checkEstimate(func(b *buffer[string], i int) { b.add(0, "", text(i%2*400)) }))
	t.Run("structs that share", checkEstimate(func(b *buffer[*order], i int) {
		b.add(0, "", &order{shared, []string{text(20), text(i % 50)}, map[string]int{"a": i}})
	}))
	t.Run("counts", checkEstimate(func(b *buffer[int], i int) {
		b.update(0, strconv.AppendInt(nil, int64(i%70_000), 10), func(n int, _ bool) int { return n + 1 })
	}))
	t.Run("lists that grow evenly", growing(func(i int) int { return i % 1000 }))
	t.Run("lists that grow in turn", growing(func(i int) int { return i / 10_000 }))
	t.Run("skewed lists", growing(func(int) int { return int(zipf.Uint64()) }))
	t.Run("one hot list", growing(func(i int) int { return i * max(0, i%10-8) }))
}
