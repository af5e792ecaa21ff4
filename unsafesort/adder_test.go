package unsafesort_test

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/unsafesort"
)

// anyAdder is an adder of either kind of sorter.
type anyAdder struct {
	io.Closer
	add func(record) error
}

func newAdder(s sorter) (anyAdder, error) {
	if keyed, ok := s.(byKey); ok {
		a, err := keyed.NewAdder()
		return anyAdder{a, func(r record) error { return a.Add(r.Partition, r.Key, r.Value) }}, err
	}
	a, err := s.(byPartition).NewAdder()
	return anyAdder{a, func(r record) error { return a.Add(r.Partition, r.Value) }}, err
}

// openAdder returns an adder that has taken the records, and is still open.
func openAdder(t *testing.T, s sorter, records []record) anyAdder {
	t.Helper()
	a, err := newAdder(s)
	testkit.Must(t, err)
	for _, r := range records {
		testkit.Must(t, a.add(r))
	}
	return a
}

// Each value is its adder's number and a count, so the output shows each adder's order among the others'.
func TestAddersThatShareKeysKeepTheirOrders(t *testing.T) {
	const adders, keys, tagSize = 8, 50, 8
	each := testkit.Size(20_000, 3000)
	joining := kind{name: "join", keyed: true, combine: func(dst, _, older, newer []byte) ([]byte, error) {
		return append(append(dst, older...), newer...), nil
	}}
	forSome(t, []kind{partitioning, sorting, joining}, func(t *testing.T, k kind) {
		s := k.fill(t, unsafesort.Options{Partitions: keys, Memory: 2 * mib, Workers: 4, TempDir: t.TempDir()}, nil)
		var group errgroup.Group
		for number := range uint64(adders) {
			a := openAdder(t, s, nil)
			group.Go(func() (err error) {
				for i := 0; i < each && err == nil; i++ {
					err = a.add(record{Partition: i % keys, Key: noise[:5], Value: binary.BigEndian.AppendUint64(nil, number<<32|uint64(i/keys))})
				}
				return errors.Join(err, a.Close())
			})
		}
		testkit.Must(t, group.Wait())
		var next [keys][adders]uint32
		for r, err := range s.All(t.Context()) {
			testkit.Must(t, err)
			for tag := range slices.Chunk(r.Value, tagSize) {
				number, count := binary.BigEndian.Uint32(tag), binary.BigEndian.Uint32(tag[4:])
				if count != next[r.Partition][number] {
					t.Fatalf("partition %d has record %d of adder %d, want %d", r.Partition, count, number, next[r.Partition][number])
				}
				next[r.Partition][number]++
			}
		}
		for partition, counts := range next {
			if want := uint32(each / keys); slices.Min(counts[:]) != want || slices.Max(counts[:]) != want {
				t.Errorf("partition %d has %v records of its adders, want %d each", partition, counts, want)
			}
		}
	})
}

func TestOpenAdderRefusesReadsAndLosesNothing(t *testing.T) {
	records := ordinary(2*mib, 1)
	forSome(t, mainKinds, func(t *testing.T, k kind) {
		for _, once := range []bool{false, true} {
			s, prefix := k.fill(t, unsafesort.Options{Memory: mib, ReadOnce: once, TempDir: t.TempDir()}, nil), newPrefix(t)
			first, unused := openAdder(t, s, records[:5000]), openAdder(t, s, nil)
			wantEveryReadRefused(t, s, prefix, unsafesort.ErrAdderOpen)
			testkit.Must(t, cmp.Or(first.add(records[5000]), first.Close(), first.Close()))
			wantError(t, "Add after Close", first.add(record{}), unsafesort.ErrClosed)
			wantEveryReadRefused(t, s, prefix, unsafesort.ErrAdderOpen)
			testkit.Must(t, cmp.Or(unused.Close(), openAdder(t, s, records[5001:6000]).Close(), addAll(s, records[6000:])))
			testkit.Must(t, checkCommit(s, prefix, k.model(records)))
			_, err := newAdder(s)
			wantError(t, "NewAdder after a read", err, unsafesort.ErrFinished)
			wantCounted(t, k, s, records)
		}
	})
}

func wantEveryReadRefused(t *testing.T, s sorter, prefix string, want error) {
	t.Helper()
	wantError(t, "All", check(s.All(t.Context()), nil), want)
	_, err := s.Commit(t.Context(), prefix)
	wantError(t, "Commit", err, want)
	_, err = s.WriteOutput(t.Context(), io.Discard)
	wantError(t, "WriteOutput", err, want)
	if keyed, ok := s.(byKey); ok {
		wantEverySeekRefused(t, keyed, 0, want)
	}
}

func wantEverySeekRefused(t *testing.T, s byKey, partition int, want error) {
	t.Helper()
	wantError(t, "Range", check(s.Range(t.Context(), partition, nil, nil), nil), want)
	_, _, err := s.Get(t.Context(), partition, nil)
	wantError(t, "Get", err, want)
	_, err = s.Split(t.Context(), partition, 2)
	wantError(t, "Split", err, want)
}

// Every adder that NewAdder grants must work, even in a sorter that is full, and idle ones stop nobody.
func TestAddersFillTheBudget(t *testing.T) {
	records := ordinary(4*mib, 3)
	forSome(t, mainKinds, func(t *testing.T, k kind) {
		s := k.fill(t, unsafesort.Options{Partitions: 3, Memory: mib, TempDir: t.TempDir()}, nil)
		testkit.Must(t, openAdder(t, s, records[:4000]).Close())
		var idle []anyAdder
		for {
			a, err := newAdder(s)
			if err != nil {
				wantError(t, "one adder too many", err, unsafesort.ErrBudget)
				break
			}
			idle = append(idle, a)
		}
		if len(idle) < 16 || len(idle) > mib/adderMemory {
			t.Fatalf("%d adders fit", len(idle))
		}
		testkit.Must(t, idle[0].Close())
		idle = idle[1:]
		last := records[len(records)-len(idle):]
		for i, a := range idle {
			testkit.Must(t, a.add(last[i]))
		}
		busy := openAdder(t, s, records[4000:len(records)-len(last)])
		wantCounted(t, k, s, records)
		testkit.Must(t, busy.Close())
		for _, a := range idle {
			testkit.Must(t, a.Close())
		}
		testkit.Must(t, check(s.All(t.Context()), k.model(records)))
	})
}

func TestOneAdderForEachRequest(t *testing.T) {
	const clients = 12
	records := ordinary(testkit.Size(4*mib, mib), clients)
	forSome(t, mainKinds, func(t *testing.T, k kind) {
		opts := shared(t, mib)
		opts.Partitions = clients
		s := k.fill(t, opts, nil)
		minimum := opts.Pool.Stats().Used
		var group errgroup.Group
		for client := range clients {
			own := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.Partition != client })
			group.Go(func() error {
				for request := range slices.Chunk(own, 2) {
					a, err := newAdder(s)
					if err != nil {
						return err
					}
					for _, r := range request {
						err = cmp.Or(err, a.add(r))
					}
					if err := errors.Join(err, a.Close()); err != nil {
						return err
					}
				}
				return nil
			})
		}
		testkit.Must(t, group.Wait())
		wantCounted(t, k, s, records)
		if stats := s.Stats(); stats.Spills > stats.BytesIn/(200<<10) {
			t.Errorf("the runs are small: %+v", stats)
		}
		// The closed adders have left nothing set aside, or this would not fit.
		rest := &neighbour{pool: opts.Pool, bytes: mib - minimum}
		testkit.Must(t, cmp.Or(rest.move(), rest.move()))
		testkit.Must(t, check(s.All(t.Context()), k.model(records)))
	})
}

func TestAdderOutlivesItsSorter(t *testing.T) {
	forSome(t, mainKinds, func(t *testing.T, k kind) {
		s := k.fill(t, shared(t, mib), nil)
		used, unused := openAdder(t, s, ordinary(2*mib, 5)), openAdder(t, s, nil)
		wantError(t, "a bad partition", used.add(record{Partition: 5}), unsafesort.ErrPartition)
		testkit.Must(t, cmp.Or(used.add(record{}), s.Close()))
		for _, a := range []anyAdder{used, unused} {
			wantError(t, "Add", a.add(record{}), unsafesort.ErrClosed)
			wantError(t, "Close", a.Close(), unsafesort.ErrClosed)
		}
		_, err := newAdder(s)
		wantError(t, "NewAdder", err, unsafesort.ErrClosed)
	})
}
