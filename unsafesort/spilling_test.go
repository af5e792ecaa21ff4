package unsafesort_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestRecordLargerThanTheBudgetIsSpilledOnce(t *testing.T) {
	const budget = 2 * mib
	small, huge := ordinary(testkit.Size(12*mib, 4*mib), 1), record{Key: []byte("g"), Value: noise[:3*mib]}
	forSome(t, []kind{partitioning, sorting}, func(t *testing.T, k kind) {
		for _, at := range testkit.Sample([]int{0, len(small) / 2, len(small)}, 3) {
			records := slices.Concat(small[:at], []record{huge}, small[at:])
			s := k.fill(t, unsafesort.Options{Memory: budget, Codec: partfile.None, Workers: 1, TempDir: t.TempDir()}, records)
			testkit.Must(t, check(s.All(t.Context()), k.model(records)))
			if stats := s.Stats(); stats.SpilledBytes > stats.BytesIn*11/10 {
				t.Errorf("after %d records: %+v", at, stats)
			}
		}
	})
}

// KeepFirst copies its older value, so the bytes of those are the work that it is made to do.
func TestLongKeptValueIsNotCopiedForEachRecord(t *testing.T) {
	later := testkit.Size(50_000, 10_000)
	for name, compare := range map[string]func(a, b []byte) int{"hashed": nil, "merged": bytes.Compare} {
		t.Run(name, func(t *testing.T) {
			for _, long := range []int{4 << 10, 200 << 10} {
				var copied atomic.Int64
				k := kind{keyed: true, compare: compare, combine: func(dst, key, older, newer []byte) ([]byte, error) {
					copied.Add(int64(len(older)))
					return unsafesort.KeepFirst(dst, key, older, newer)
				}}
				short := slices.Repeat([]record{{Key: []byte("a"), Value: noise[:8]}}, later)
				kept := record{Key: []byte("b"), Value: noise[:long]}
				s := k.fill(t, unsafesort.Options{Memory: 8 * mib}, short) // by now the table is in use
				testkit.Must(t, cmp.Or(s.add(kept), addAll(s, slices.Repeat([]record{{Key: kept.Key, Value: noise[:8]}}, later))))
				testkit.Must(t, check(s.All(t.Context()), []record{short[0], kept}))
				if limit := 2*8*later + 20*long; copied.Load() > int64(2*limit) {
					t.Errorf("%d bytes were copied, with a value of %d", copied.Load(), long)
				}
			}
		})
	}
}

func TestFailedSpillForANeighbourLosesNothing(t *testing.T) {
	records := ordinary(4*mib, 5)
	forSome(t, steadyKinds, func(t *testing.T, k kind) {
		want := k.model(records)
		for _, reading := range testkit.Sample([]bool{false, true}, 2) {
			opts := shared(t, 8*mib)
			capped := opts
			capped.MaxDisk = 100 << 10
			s := k.fill(t, capped, nil)
			greedy := newNeighbour(t, opts.Pool, 0)
			testkit.Must(t, addAll(s, records))
			press := func() {
				// One that can spill does so, and one that cannot do without the memory is told why not.
				other := k.fill(t, opts, records)
				testkit.Must(t, cmp.Or(check(other.All(t.Context()), want), other.Close()))
				err := greedy.move()
				if !errors.Is(err, unsafesort.ErrBudget) || errors.Is(err, unsafesort.ErrMaxDisk) ||
					!strings.Contains(err.Error(), unsafesort.ErrMaxDisk.Error()) {
					t.Errorf("the neighbour's error is %v", err)
				}
			}
			if reading {
				testkit.Must(t, check(during(s.All(t.Context()), len(want)/2, press), want))
			} else {
				press()
			}
			testkit.Must(t, check(s.All(t.Context()), want))
			if stats := s.Stats(); stats.Spills > 0 {
				t.Errorf("%+v", stats)
			}
		}
	})
}

// A sorter that could not be spilled goes on taking records for as long as they fit.
func TestAddingGoesOnAfterAFailedSpillForANeighbour(t *testing.T) {
	records := ordinary(4*mib, 5)
	forSome(t, mainKinds, func(t *testing.T, k kind) {
		opts := shared(t, 16*mib)
		opts.TempDir += "/missing"
		s := k.fill(t, opts, nil)
		greedy := newNeighbour(t, opts.Pool, 1)
		for part := range slices.Chunk(records, len(records)/4) {
			testkit.Must(t, openAdder(t, s, part).Close())
			wantError(t, "the neighbour", greedy.move(), unsafesort.ErrBudget)
		}
		testkit.Must(t, check(s.All(t.Context()), k.model(records)))
	})
}

func TestLimitSpillsOnlyWhatDoesNotFit(t *testing.T) {
	random, count := testkit.Rand(3), testkit.Size(24_000, 12_000)
	orders := map[string]func(i int) uint32{
		"random":  func(int) uint32 { return random.Uint32N(uint32(count)) },
		"falling": func(i int) uint32 { return uint32(count - i/2) }, // each record displaces an earlier one
	}
	for name, keyAt := range orders {
		records := make([]record, count)
		for i := range records {
			records[i] = record{Key: binary.BigEndian.AppendUint32(nil, keyAt(i)), Value: cut(random, 100)}
		}
		t.Run(name, func(t *testing.T) {
			forSome(t, []kind{sorting, allKinds[3], allKinds[4], keepingFirst}, func(t *testing.T, k kind) {
				checkLimit(t, k, records, 1, 100, true)
				checkLimit(t, k, records, 750, 3, true) // nearly a quarter of the budget
				checkLimit(t, k, records, 2, int64(count/2-10), false)
			})
		})
	}
}

func checkLimit(t *testing.T, k kind, records []record, partitions int, limit int64, fits bool) {
	t.Helper()
	for i := range records {
		records[i].Partition = i / 2 % partitions
	}
	opts := unsafesort.Options{Partitions: partitions, Memory: mib, TempDir: t.TempDir()}
	s := k.fillKeyed(t, unsafesort.KeyOptions{Options: opts, Limit: limit}, records)
	testkit.Must(t, check(s.All(t.Context()), firstOfEach(k.model(records), limit)))
	if stats := s.Stats(); fits != (stats.Spills == 0) {
		t.Errorf("%d of each of %d partitions: %+v", limit, partitions, stats)
	}
}

// Large records take pages of their own, so the short last one is the first to need a sort buffer.
func TestShortRecordAfterLargeOnesHaveFilledTheBudget(t *testing.T) {
	for count := 10; count < 40; count++ {
		records := append(slices.Repeat([]record{{Key: []byte("b"), Value: noise[:30<<10]}}, count), record{Key: []byte("a")})
		s := sorting.fill(t, unsafesort.Options{Memory: mib, TempDir: t.TempDir()}, records)
		if err := cmp.Or(check(s.All(t.Context()), sorting.model(records)), s.Close()); err != nil {
			t.Errorf("after %d: %v", count, err)
		}
	}
}

func TestMergePassesCombine(t *testing.T) {
	// Every spill has all the keys, so a pass that combines writes no more than a spill does.
	distinct := ordinary(mib/4, 1)
	records := slices.Repeat(distinct, testkit.Size(200, 170))
	k := kind{keyed: true, compare: bytes.Compare, combine: unsafesort.KeepFirst}
	s := k.fill(t, unsafesort.Options{Memory: mib, Workers: 1, TempDir: t.TempDir()}, records)
	spilled := s.Stats().SpilledBytes
	testkit.Must(t, check(s.All(t.Context()), k.model(distinct)))
	if stats := s.Stats(); stats.MergePasses == 0 || stats.SpilledBytes-spilled > spilled/10 {
		t.Errorf("%d bytes were spilled before the passes: %+v", spilled, stats)
	}
}
