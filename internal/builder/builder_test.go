package builder

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
)

var (
	byKey        = merge.Order{ByKey: true}
	keepNewest   = merge.Order{ByKey: true, Combine: func(_, _, _, newer []byte) ([]byte, error) { return newer, nil }}
	concatenated = merge.Order{ByKey: true, Combine: func(dst, _, older, newer []byte) ([]byte, error) {
		return append(append(dst, older...), newer...), nil
	}}
)

// numbered returns a record whose frame has that size, and whose value starts with the serial number.
func numbered(key, serial, size int) record {
	const keySize = 4
	r := record{Key: binary.BigEndian.AppendUint32(nil, uint32(key)), Value: make([]byte, size-serde.HeaderSize-1-keySize)}
	binary.BigEndian.PutUint32(r.Value, uint32(serial))
	return r
}

// series returns records whose keys go round that many, and whose serial numbers count up from first.
func series(first, count, keys, size int) []record {
	records := make([]record, count)
	for i := range records {
		records[i] = numbered(i%keys, first+i, size)
	}
	return records
}

func TestConcurrentAddersKeepTheirOrder(t *testing.T) {
	for _, c := range []struct{ adders, memory int }{{4, 1 << 20}, {heapAdders + 8, 8 << 20}} {
		t.Run(fmt.Sprint(c.adders, " adders"), func(t *testing.T) {
			const size = 250
			s := newSorter(t.Context(), t, runset.Config{Memory: int64(c.memory), Workers: 3})
			each := c.memory / size / c.adders
			inputs, adders := make([][]record, c.adders), make([]*Adder, c.adders)
			for i := range adders { // all before any closes, so that the last have their buffers in pages
				a, err := s.NewAdder()
				testkit.Must(t, err)
				inputs[i], adders[i] = series(i*each, each, each, size), a
			}
			var group errgroup.Group
			for i, a := range adders {
				group.Go(func() error { return cmp.Or(add(a, inputs[i]...), a.Close()) })
			}
			testkit.Must(t, group.Wait())
			got := readAll(t, s)
			adderOf := func(r record) int { return int(binary.BigEndian.Uint32(r.Value)) / each }
			slices.SortStableFunc(got, func(a, b record) int { return adderOf(a) - adderOf(b) })
			wantRecords(t, got, slices.Concat(inputs...))
			if stats := s.Stats(); stats.Records != int64(len(got)) || stats.Spills == 0 {
				t.Errorf("counted %d of %d records, and %d spills", stats.Records, len(got), stats.Spills)
			}
		})
	}
}

func TestRankedAddersComeOutByRank(t *testing.T) {
	for name, config := range map[string]runset.Config{
		"spilled from one sort buffer":    {Memory: 1 << 20},
		"ties, from several sort buffers": {Memory: 16 << 20, Workers: 3, Order: byKey},
	} {
		t.Run(name, func(t *testing.T) {
			const ranks, each = 5, 2000
			s, random := newSorter(t.Context(), t, config), testkit.Rand(1)
			all := series(0, (1+ranks)*each, 10, 250)
			adders, left := []*Adder{s.Own}, slices.Collect(slices.Chunk(all, each))
			for rank := range ranks {
				a, err := s.NewRankedAdder(rank)
				testkit.Must(t, err)
				adders = append(adders, a)
			}
			for len(adders) > 0 {
				i := random.IntN(len(adders))
				count := min(random.IntN(each/4), len(left[i]))
				testkit.Must(t, add(adders[i], left[i][:count]...))
				if left[i] = left[i][count:]; len(left[i]) > 0 {
					continue
				}
				if adders[i] != s.Own {
					testkit.Must(t, adders[i].Close())
				}
				adders, left = slices.Delete(adders, i, i+1), slices.Delete(left, i, i+1)
			}
			flush(t, s)
			// Records of no rank may still come, so one place stays open to them.
			if open := slices.DeleteFunc(slices.Clone(s.Set.State().Runs), func(r plan.Run) bool { return !r.Open }); len(open) != 1 {
				t.Errorf("with every rank closed, %d runs are open, want 1", len(open))
			}
			wantRecords(t, readAll(t, s), stableSort(all, config.Order))
		})
	}
}

func TestTableCombinesBeforeTheMerge(t *testing.T) {
	const keys, rounds, size = 4000, 16, 100
	for _, workers := range []int{1, 3} {
		s := newSorter(t.Context(), t, runset.Config{Memory: 8 << 20, Workers: workers, Order: keepNewest})
		all := series(0, keys*rounds, keys, size)
		testkit.Must(t, add(s.Own, all...))
		wantRecords(t, readAll(t, s), all[len(all)-keys:])
		if inRuns, added := s.Set.State().Size(), int64(len(all)*size); inRuns > added/4 || s.Stats().Spills > 0 {
			t.Errorf("%d workers: the runs have %d of %d bytes, after %d spills", workers, inRuns, added, s.Stats().Spills)
		}
	}
}

func TestTablePausesOnlyWhenNoKeyRepeats(t *testing.T) {
	const budget, size = 1 << 20, 250
	for _, repeats := range []int{1, 2} {
		s := newSorter(t.Context(), t, runset.Config{Memory: budget, Order: keepNewest})
		tables, unhashed := 0, 0 // the bytes are those between the first two tables
		var last *hashTable
		for i := 0; tables < 2 && i*size < 2*pauseFor*budget; i++ {
			testkit.Must(t, add(s.Own, numbered(i/repeats, i, size)))
			if now := s.builder.table.current; now != nil && now != last {
				tables, last = tables+1, now
			} else if now == nil && tables == 1 {
				unhashed += size
			}
		}
		if paused := unhashed > budget; tables < 2 || paused != (repeats == 1) {
			t.Errorf("with each key %d times, there were %d tables, and %d bytes between them", repeats, tables, unhashed)
		}
	}
}

func TestTableKeepsTheOrderOfValues(t *testing.T) {
	const keys, count = 4096, 40_000
	for _, config := range []runset.Config{{Memory: 1 << 20}, {Memory: 8 << 20, Workers: 3}} {
		config.Order, config.Partitions = concatenated, 2
		s, random := newSorter(t.Context(), t, config), testkit.Rand(2)
		values, hashed := [2][keys][]byte{}, 0
		for i := range count {
			// Some keys are hot and others rare. Values grow, so entries use up their padding and move.
			key := random.IntN(keys >> random.IntN(8))
			r := numbered(key, i, 16+random.IntN(100))
			r.Partition = random.IntN(2)
			values[r.Partition][key] = append(values[r.Partition][key], r.Value...)
			testkit.Must(t, add(s.Own, r))
			if s.builder.table.active() {
				hashed++
			}
		}
		var want []record
		for partition := range values {
			for key, value := range &values[partition] {
				if value != nil {
					want = append(want, record{Partition: partition, Key: binary.BigEndian.AppendUint32(nil, uint32(key)), Value: value})
				}
			}
		}
		wantRecords(t, readAll(t, s), want)
		if hashed < count/2 {
			t.Errorf("in %d bytes, only %d of %d records were hashed", config.Memory, hashed, count)
		}
	}
}

func TestLargeRecords(t *testing.T) {
	const budget = 4 << 20 // its pages grow to 128 KiB
	for _, c := range []struct {
		name                       string
		count, size, pages, onDisk int
	}{
		{"share pages", 18, bufferBytes + 4<<10, 3, 0},
		{"have a page each", 5, 40 << 10, 5, 0},
		{"go straight to disk", 2, budget/2 + 1, 0, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, all := newSorter(t.Context(), t, runset.Config{Memory: budget, Order: byKey}), series(0, c.count, 2, c.size)
			testkit.Must(t, add(s.Own, all...))
			flush(t, s)
			state := s.Set.State()
			if onDisk := state.OnDisk(); len(state.Runs)-onDisk != c.pages || onDisk != c.onDisk {
				t.Errorf("got %d pages and %d runs on disk, want %d and %d", len(state.Runs)-onDisk, onDisk, c.pages, c.onDisk)
			}
			if added := int64(c.count * c.size); state.Resident() > 2*added {
				t.Errorf("%d bytes of records take %d of pages", added, state.Resident())
			}
			// A large record follows the small ones that its adder still holds, and precedes later ones.
			more := []record{numbered(0, c.count, 20), numbered(0, c.count+1, c.size), numbered(0, c.count+2, 20)}
			testkit.Must(t, add(s.Own, more...))
			wantRecords(t, readAll(t, s), stableSort(append(all, more...), byKey))
		})
	}
}

func TestFlushTakesNoNewMemory(t *testing.T) {
	for name, order := range map[string]merge.Order{"sort buffers": byKey, "table": keepNewest} {
		t.Run(name, func(t *testing.T) {
			const count, size = 12_000, 250
			s, all := newSorter(t.Context(), t, runset.Config{Memory: 8 << 20, Workers: 3, Order: order}), series(0, count, count, size)
			testkit.Must(t, add(s.Own, all...))
			testkit.Must(t, s.Own.flush())
			if table := &s.builder.table; order.Combine != nil && table.taken == 0 || len(s.builder.sortBuffers.filling) == 0 {
				t.Fatal("the sort buffers or the table have nothing to flush")
			}
			account := s.Set.Account
			before := account.Usage()
			testkit.Must(t, account.Reserve(t.Context(), before.Peak-before.Used)) // so that any more is a new peak
			flush(t, s)
			if peak := account.Usage().Peak; peak != before.Peak || s.Stats().Spills > 0 {
				t.Errorf("Flush took %d bytes, and made %d spills", peak-before.Peak, s.Stats().Spills)
			}
			if got := s.Set.State().Size(); got != count*size {
				t.Errorf("the runs have %d of %d bytes", got, count*size)
			}
			wantRecords(t, readAll(t, s), all)
		})
	}
}

func TestAddingGoesOnDuringASpill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const budget, size, step = 16 << 20, 4 << 10, 128 << 10
		var hold, held atomic.Bool
		proceed := make(chan struct{})
		ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
			if call.Op == sys.OpWrite && hold.Load() {
				held.Store(true)
				<-proceed
			}
			return nil
		})
		// In a sort by key the writes are tasks, and the adder could pick up the held one while it waits.
		s := newSorter(ctx, t, runset.Config{Memory: budget, Workers: 2})
		records, results := series(0, step/size, 1, size), make(chan error, 1)
		added := 0
		for meanwhile := 0; meanwhile < budget/8; added++ {
			go func() { results <- add(s.Own, records...) }()
			synctest.Wait()
			if len(results) == 0 {
				close(proceed)
				t.Fatalf("Add waited for the spill after %d bytes, and then returned %v", meanwhile, <-results)
			}
			testkit.Must(t, <-results)
			hold.Store(s.Stats().Spills > 0) // Add waits for the first, since until then the input may fit
			if held.Load() {
				meanwhile += step
			}
		}
		close(proceed)
		wantRecords(t, readAll(t, s), slices.Repeat(records, added))
	})
}
