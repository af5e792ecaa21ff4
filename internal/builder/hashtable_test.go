package builder

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
)

// composed treats a value as the function x -> a*x + b. Composing those is associative, and shows any change of order.
func composed(older, newer []byte) uint64 {
	f, g := binary.BigEndian.Uint64(older), binary.BigEndian.Uint64(newer)
	return uint64(uint32(g>>32)*uint32(f>>32))<<32 | uint64(uint32(g>>32)*uint32(f)+uint32(g))
}

// composing leaves one pair in sixteen to Combine, and counts the others.
func composing(inPlace *atomic.Int64) merge.Order {
	return merge.Order{
		ByKey: true,
		Combine: func(dst, _, older, newer []byte) ([]byte, error) {
			return binary.BigEndian.AppendUint64(dst, composed(older, newer)), nil
		},
		InPlace: func(older, newer []byte) bool {
			if newer[7]%16 == 0 {
				return false
			}
			inPlace.Add(1)
			binary.BigEndian.PutUint64(older, composed(older, newer))
			return true
		},
	}
}

func TestCombiningInPlaceKeepsTheOrderOfValues(t *testing.T) {
	const keys, count = 40_000, 150_000
	for _, config := range []runset.Config{
		{Memory: 1 << 20, Partitions: 1}, {Memory: 4 << 20, Workers: 3, Partitions: 3}, {Memory: 16 << 20, Workers: 4, Partitions: 1},
	} {
		var inPlace atomic.Int64
		config.Order = composing(&inPlace)
		s, random := newSorter(t.Context(), t, config), testkit.Rand(3)
		model, batch := map[[2]string][]byte{}, []partfile.Record(nil)
		for range count {
			// Keys are of every kind of length, and differ only at their ends.
			number := random.IntN(keys >> random.IntN(12))
			key := binary.BigEndian.AppendUint16(make([]byte, []int{0, 6, 13, 14, 40, 125, 126}[number%7]), uint16(number))
			r := partfile.Record{Partition: random.IntN(config.Partitions), Key: key, Value: binary.BigEndian.AppendUint64(nil, random.Uint64()|1<<32)}
			name, value := [2]string{string(rune(r.Partition)), string(key)}, r.Value
			if older := model[name]; older != nil {
				value = binary.BigEndian.AppendUint64(nil, composed(older, value))
			}
			model[name], batch = value, append(batch, r)
		}
		_, err := s.Own.AddBatch(batch)
		testkit.Must(t, err)
		var want []record
		for name := range maps.Keys(model) {
			want = append(want, record{Partition: int(name[0][0]), Key: []byte(name[1]), Value: model[name]})
		}
		wantRecords(t, readAll(t, s), stableSort(want, config.Order))
		if inPlace.Load() < count/4 || s.Stats().Records != count {
			t.Errorf("in %d bytes, %d of %d records were combined in place", config.Memory, inPlace.Load(), s.Stats().Records)
		}
	}
}

// The sort buffers behind one that has failed must still get their turns in each shard.
func TestPanicInTheTableEndsTheSorter(t *testing.T) {
	var calls atomic.Int64
	order := composing(new(atomic.Int64))
	order.InPlace = func(_, _ []byte) bool {
		if calls.Add(1) == 50_000 {
			panic("in place")
		}
		return true
	}
	s := newSorter(t.Context(), t, runset.Config{Memory: 32 << 20, Workers: 4, Order: order})
	var err error
	for i := 0; err == nil && i < 1e6; i++ {
		err = s.Own.AddKeyed(0, []byte{byte(i)}, make([]byte, 8))
	}
	if err == nil || !strings.Contains(err.Error(), "in place") {
		t.Errorf("got %v", err)
	}
}

func TestBatchStopsAtItsFirstBadRecord(t *testing.T) {
	s, random := newSorter(t.Context(), t, runset.Config{Memory: 4 << 20, Partitions: 2, Order: byKey}), testkit.Rand(4)
	text := make([]byte, 2*bufferBytes)
	for i := range text {
		text[i] = byte(random.Uint32())
	}
	some := func() []byte { return text[random.IntN(100):][:random.IntN(bufferBytes+100)>>random.IntN(15)] }
	var batch []partfile.Record
	var want []record
	size := 0
	for range 1000 {
		r := record{Partition: random.IntN(2), Key: some(), Value: some()}
		batch, want, size = append(batch, r), append(want, r), size+len(r.Key)+len(r.Value)
	}
	added, err := s.Own.AddBatch(slices.Concat(batch, []partfile.Record{{Partition: 2}, {}}))
	if stats := s.Stats(); added != len(batch) || !errors.Is(err, errs.ErrPartition) || stats.Records != int64(added) || stats.BytesIn != int64(size) {
		t.Errorf("added %d, with %v and %+v", added, err, stats)
	}
	wantRecords(t, readAll(t, s), stableSort(want, byKey))
}

func TestRecordsPastTheCutoffNeverLeaveTheirAdder(t *testing.T) {
	const count, limit, size = 100_000, 10, 100
	order := merge.Order{ByKey: true, Limit: limit}
	s, random := newSorter(t.Context(), t, runset.Config{Memory: 4 << 20, Order: order}), testkit.Rand(5)
	var all []record
	for i := range count {
		all = append(all, numbered(random.IntN(count/4), i, size))
	}
	testkit.Must(t, add(s.Own, all...))
	if passed := s.builder.seen.Load(); passed > count*size/10 || s.Stats().Records != count {
		t.Errorf("%d bytes of %d records were passed on", passed, s.Stats().Records)
	}
	wantRecords(t, readAll(t, s), stableSort(all, order)[:limit])
}

// A record with the cutoff's own key may belong before the one that set it.
func TestCutoffKeepsTiesOfEarlierRanks(t *testing.T) {
	s := newSorter(t.Context(), t, runset.Config{Memory: 4 << 20, Order: merge.Order{ByKey: true, Limit: 1}})
	for rank := 1; rank >= 0; rank-- {
		a, err := s.NewRankedAdder(rank)
		testkit.Must(t, err)
		for range 1 + rank*10_000 {
			testkit.Must(t, a.AddKeyed(0, []byte("k"), bytes.Repeat([]byte{byte(rank)}, 100)))
		}
		testkit.Must(t, a.Close())
		if s.Set.Cutoff() == nil {
			t.Fatal("there is no cutoff")
		}
	}
	wantRecords(t, readAll(t, s), []record{{Key: []byte("k"), Value: make([]byte, 100)}})
}

// With system pages of 64 KiB, a pool returns that much for a slab of 32.
func TestSlabKeepsToItsSizeInALargerPage(t *testing.T) {
	s := newSlab(run.NewHeapPage(nil, 2*plan.MinPage), 1)
	for s.fits(plan.MinPage, entryRoom) {
		s.add(0, make([]byte, shortFrame), entryRoom, entryRoom)
	}
	if s.used > run.PageRoom(plan.MinPage) || s.used < run.PageRoom(plan.MinPage)-2*entryRoom {
		t.Errorf("it has taken %d bytes", s.used)
	}
}
