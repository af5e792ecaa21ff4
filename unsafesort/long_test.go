//go:build long && !386 && !arm

package unsafesort_test

import (
	"bytes"
	"encoding/binary"
	"iter"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// These need about 6 GiB of memory and 12 GiB of disk.

func checkCommitted(t *testing.T, s sorter, test func(iter.Seq2[record, error])) partfile.Index {
	test(s.All(t.Context()))
	prefix := newPrefix(t)
	index, err := s.Commit(t.Context(), prefix)
	testkit.Must(t, err)
	f, err := partfile.Open(prefix)
	testkit.Must(t, err)
	defer f.Close()
	test(f.Records(t.Context(), 0, index.Partitions()))
	return index
}

func TestLongPast32Bits(t *testing.T) {
	const count, size = 5 << 20, 1 << 10
	forEach(t, steadyKinds, func(t *testing.T, k kind) {
		// One worker, so that the first spill is one run of the whole budget.
		s := k.fill(t, unsafesort.Options{Partitions: 3, Memory: 4700 * mib, Codec: partfile.None, Workers: 1, TempDir: t.TempDir()}, nil)
		value, key := make([]byte, size), make([]byte, 8)
		for i := range uint64(count) {
			if k.keyed {
				i = i * 1000003 % count
			}
			binary.BigEndian.PutUint64(key, i)
			copy(value[size-8:], key)
			testkit.Must(t, s.add(record{Partition: 1, Key: key, Value: value}))
		}
		testkit.Must(t, s.add(record{Partition: 2, Value: binary.BigEndian.AppendUint64(nil, count)}))
		if stats := s.Stats(); stats.Spills != 1 || stats.SpilledBytes < 1<<32 {
			t.Errorf("no run is past 4 GiB: %+v", stats)
		}
		index := checkCommitted(t, s, func(records iter.Seq2[record, error]) {
			next := uint64(0)
			for r, err := range records {
				if err != nil || binary.BigEndian.Uint64(r.Value[len(r.Value)-8:]) != next {
					t.Fatalf("record %d: %v", next, err)
				}
				next++
			}
			if next != count+1 {
				t.Fatalf("%d records", next)
			}
		})
		if index.Size(1) < 1<<32 {
			t.Errorf("the partition has %d bytes", index.Size(1))
		}
	})
}

func TestLongLargestRecord(t *testing.T) {
	largest := bytes.Repeat(noise, partfile.MaxRecord/len(noise))
	forEach(t, steadyKinds, func(t *testing.T, k kind) {
		records := append(ordinary(2*mib, 1), record{Value: largest})
		if k.keyed {
			records[len(records)-1] = record{Key: largest[:100], Value: largest[101:]}
		}
		records = append(records, ordinary(mib, 1)...)
		s := k.fill(t, unsafesort.Options{Memory: mib, TempDir: t.TempDir()}, records)
		checkCommitted(t, s, func(got iter.Seq2[record, error]) { testkit.Must(t, check(got, k.model(records))) })
	})
}

// Every record is a run, and there are more than a sorter keeps a list of.
func TestLongManyRuns(t *testing.T) {
	records := make([]record, 17000)
	for i := range records {
		records[i].Partition = i % 3
	}
	s := partitioning.fill(t, unsafesort.Options{Partitions: 3, Memory: mib, TempDir: t.TempDir()}, nil)
	zeros := make([]byte, mib/2)
	for i := range records { // they compress to little
		records[i].Value = binary.BigEndian.AppendUint64(zeros[:len(zeros):len(zeros)], uint64(i))
		testkit.Must(t, s.add(records[i]))
		records[i].Value = bytes.Clone(records[i].Value[len(zeros):])
	}
	if stats := s.Stats(); stats.MergePasses == 0 {
		t.Errorf("no runs were merged while adding: %+v", stats)
	}
	testkit.Must(t, check(func(yield func(record, error) bool) {
		for r, err := range s.All(t.Context()) {
			if r.Value = r.Value[max(0, len(r.Value)-8):]; !yield(r, err) {
				return
			}
		}
	}, partitioning.model(records)))
}
