package unsafesort_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/unsafesort"
)

func newRankedAdder(s sorter, rank int) (anyAdder, error) {
	if keyed, ok := s.(byKey); ok {
		a, err := keyed.NewRankedAdder(rank)
		return anyAdder{a, func(r record) error { return a.Add(r.Partition, r.Key, r.Value) }}, err
	}
	a, err := s.(byPartition).NewRankedAdder(rank)
	return anyAdder{a, func(r record) error { return a.Add(r.Partition, r.Value) }}, err
}

// addRanked adds each piece with its index as its rank. The goroutines take the pieces in that order.
func addRanked(s sorter, pieces [][]record, order []int, goroutines int) error {
	var group errgroup.Group
	var taken atomic.Int64
	for range goroutines {
		group.Go(func() error {
			for i := int(taken.Add(1)) - 1; i < len(order); i = int(taken.Add(1)) - 1 {
				a, err := newRankedAdder(s, order[i])
				if err != nil {
					return err
				}
				for _, r := range pieces[order[i]] {
					err = cmp.Or(err, a.add(r))
				}
				if err := errors.Join(err, a.Close()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func TestRankedAddersKeepTheInputsOrder(t *testing.T) {
	for i := range uint64(testkit.Size(24, 4)) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			random := testkit.Rand(2000 + i)
			c := smallScenario(random)
			c.keys = pick(random, c.keys, "short", "zipf")
			c.opts.Memory = pick(random, c.opts.Memory, 16*mib)
			records := c.records(random)
			opts, goroutines := shared(t, c.opts.Memory), pick(random, 1, 3, 8)
			c.opts.Pool, c.opts.TempDir = opts.Pool, opts.TempDir
			t.Log(c)
			var s sorter
			if c.kind.keyed {
				s = c.kind.fillKeyed(t, c.opts, nil)
			} else {
				s = c.kind.fill(t, c.opts.Options, nil)
			}
			// The first records have no rank, and come first though some are added last.
			unranked := records[:random.IntN(len(records)/2+1)]
			pieces := slices.Collect(slices.Chunk(records[len(unranked):], 1+len(records)/pick(random, 2, 10, 60)))
			order := random.Perm(len(pieces))
			if random.IntN(2) == 0 {
				slices.Sort(order)
			}
			if c.squeezed {
				c.neighbour = newNeighbour(t, opts.Pool, goroutines)
			}
			testkit.Must(t, addAll(s, unranked[:len(unranked)/2]))
			testkit.Must(t, sideBySide(2, func(side int) (err error) {
				if side == 0 {
					return addRanked(s, pieces, order, goroutines)
				}
				for range 20 {
					err = cmp.Or(err, c.neighbour.moveOnceIn(0, random))
					runtime.Gosched()
				}
				return err
			}))
			testkit.Must(t, addAll(s, unranked[len(unranked)/2:]))
			testkit.Must(t, check(s.All(t.Context()), firstOfEach(c.kind.model(records), c.opts.Limit)))
		})
	}
}

func TestRanksThatFollowEachOtherShareSpills(t *testing.T) {
	const budget = 16 * mib
	records := ordinary(testkit.Size(64*mib, 24*mib), 1)
	pieces := slices.Collect(slices.Chunk(records, 3000))
	order := make([]int, len(pieces))
	for i := range order {
		order[i] = i
	}
	s := sorting.fill(t, unsafesort.Options{Memory: budget, Workers: 2, TempDir: t.TempDir()}, nil)
	testkit.Must(t, addRanked(s, pieces, order, 2))
	if stats := s.Stats(); stats.Spills == 0 || stats.Spills > stats.BytesIn/(budget/8) {
		t.Errorf("for %d ranks: %+v", len(pieces), stats)
	}
	testkit.Must(t, check(s.All(t.Context()), sorting.model(records)))
}

func TestALargeRankedRecordEndsHashingAndLosesNothing(t *testing.T) {
	records := make([]record, 100_000)
	for i := range records {
		records[i] = record{Key: noise[i%5000:][:8], Value: noise[i%99:][:8]}
	}
	large := []record{{Key: noise[:8], Value: make([]byte, mib)}}
	s := appending.fill(t, unsafesort.Options{Memory: 16 * mib, TempDir: t.TempDir()}, records)
	testkit.Must(t, addRanked(s, [][]record{large}, []int{0}, 1))
	testkit.Must(t, check(s.All(t.Context()), appending.model(slices.Concat(records, large))))
}

func TestEveryOpenRankIsTrimmedToTheLimit(t *testing.T) {
	const ranks, limit = 16, 500
	opts := unsafesort.KeyOptions{Options: unsafesort.Options{Memory: 16 * mib, Workers: 2, TempDir: t.TempDir()}, Limit: limit}
	s, records := sorting.fillKeyed(t, opts, nil), ordinary(testkit.Size(48*mib, 24*mib), 1)
	adders := make([]anyAdder, ranks)
	for rank := range adders {
		var err error
		adders[rank], err = newRankedAdder(s, rank)
		testkit.Must(t, err)
	}
	each := len(records) / ranks
	for i := range each {
		for rank, a := range adders {
			testkit.Must(t, a.add(records[rank*each+i]))
		}
	}
	for _, a := range adders {
		testkit.Must(t, a.Close())
	}
	testkit.Must(t, check(s.All(t.Context()), firstOfEach(sorting.model(records[:ranks*each]), limit)))
	if stats := s.Stats(); stats.Spills > 0 {
		t.Errorf("%+v", stats)
	}
}

func TestThousandsOfSmallRanksStayInMemory(t *testing.T) {
	records := ordinary(4*mib, 3)[:testkit.Size(16_000, 8000)]
	pieces := slices.Collect(slices.Chunk(records, 4))
	order := make([]int, len(pieces))
	for i := range order {
		order[i] = i ^ 1 // so that some pages go before the last
	}
	forSome(t, mainKinds, func(t *testing.T, k kind) {
		s := k.fill(t, unsafesort.Options{Memory: 16 * mib, Partitions: 3, TempDir: t.TempDir()}, nil)
		testkit.Must(t, addRanked(s, pieces, order, 1))
		testkit.Must(t, check(s.All(t.Context()), k.model(records)))
		if stats := s.Stats(); stats.Spills > 0 {
			t.Errorf("for %d ranks: %+v", len(pieces), stats)
		}
	})
}

func TestARankIsUsedOnce(t *testing.T) {
	s := partitioning.fill(t, unsafesort.Options{}, nil)
	testkit.Must(t, addRanked(s, make([][]record, 3), []int{2, 0}, 1))
	for _, rank := range []int{0, 2, -1} {
		if _, err := newRankedAdder(s, rank); err == nil {
			t.Errorf("rank %d was accepted", rank)
		}
	}
	testkit.Must(t, check(s.All(t.Context()), nil))
}

func concatenated(ranges []iter.Seq2[record, error]) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for _, records := range ranges {
			for r, err := range records {
				if !yield(r, err) {
					return
				}
			}
		}
	}
}

// readSideBySide reads each range on a goroutine of its own, and returns them as one.
func readSideBySide(ranges []iter.Seq2[record, error], disturb func(iter.Seq2[record, error], uint64) iter.Seq2[record, error]) iter.Seq2[record, error] {
	got := make([][]record, len(ranges))
	err := sideBySide(len(ranges), func(i int) error {
		for r, err := range disturb(ranges[i], uint64(i)) {
			if err != nil {
				return err
			}
			got[i] = append(got[i], record{Partition: r.Partition, Key: slices.Clone(r.Key), Value: slices.Clone(r.Value)})
		}
		return nil
	})
	return func(yield func(record, error) bool) {
		if err != nil {
			yield(record{}, err)
			return
		}
		for _, r := range slices.Concat(got...) {
			if !yield(r, nil) {
				return
			}
		}
	}
}

func TestRangesYieldWhatAllDoes(t *testing.T) {
	for i := range uint64(testkit.Size(24, 4)) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			random := testkit.Rand(3000 + i)
			c := smallScenario(random)
			if !c.kind.seeks() {
				c.kind = sorting
			}
			c.opts.ReadOnce = i%4 > 0
			records, opts, n := c.records(random), shared(t, c.opts.Memory), pick(random, 1, 2, 7, 40)
			c.opts.Pool, c.opts.TempDir = opts.Pool, opts.TempDir
			t.Log(c, n)
			s := c.kind.fillKeyed(t, c.opts, nil)
			if c.squeezed {
				c.neighbour = newNeighbour(t, opts.Pool, 0)
			}
			testkit.Must(t, addAll(s, records))
			ranges, err := s.Ranges(t.Context(), n)
			if err != nil || len(ranges) == 0 || len(ranges) > n {
				t.Fatalf("%d ranges: %v", len(ranges), err)
			}
			testkit.Must(t, check(readSideBySide(ranges, func(records iter.Seq2[record, error], i uint64) iter.Seq2[record, error] {
				return c.neighbour.disturb(records, c.bytes/200, testkit.Rand(i))
			}), firstOfEach(c.kind.model(records), c.opts.Limit)))
		})
	}
}

func TestRangesAreTheOneReadOfReadOnce(t *testing.T) {
	opts, records := shared(t, 48*mib), ordinary(testkit.Size(24*mib, 12*mib), 5)
	opts.ReadOnce = true
	s, want := sorting.fillKeyed(t, unsafesort.KeyOptions{Options: opts}, records), sorting.model(records)
	ended, cancel := context.WithCancel(t.Context())
	unread, err := s.Ranges(ended, 4)
	testkit.Must(t, err)
	cancel()
	wantError(t, "a range whose context has ended", lastError(unread[0]), context.Canceled)
	_, err = s.Ranges(ended, 4)
	wantError(t, "Ranges under an ended context", err, context.Canceled)
	ranges, err := s.Ranges(t.Context(), 4)
	if err != nil || len(ranges) != 4 {
		t.Fatalf("%d ranges: %v", len(ranges), err)
	}
	wantEveryReadRefused(t, s, newPrefix(t), unsafesort.ErrReadOnce)
	_, err = s.Ranges(t.Context(), 4)
	wantError(t, "a second Ranges", err, unsafesort.ErrReadOnce)

	before, late := opts.Pool.Stats().Used, int64(0)
	testkit.Must(t, check(during(concatenated(ranges), len(want)*9/10, func() {
		late = opts.Pool.Stats().Used
		wantError(t, "the first range again", lastError(ranges[0]), unsafesort.ErrReadOnce)
	}), want))
	if after := opts.Pool.Stats().Used; late > before/2 || after > 0 {
		t.Errorf("it held %d bytes at first, %d with a tenth left, and %d at the end", before, late, after)
	}
}
