//go:build !baseline

package main

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

const fewKeys = 1000

// A keyedSum is one key with its total.
type keyedSum struct {
	key uint64
	sum int64
}

// A summer adds up the first count terms by key, and returns the sums in the keys' order.
type summer func(ctx context.Context, count int) ([]keyedSum, error)

// term makes the record with this number. It costs every side the same few nanoseconds.
func term(i int) (key uint64, value int64) {
	r := splitMix(i)
	bits := r.next()
	return (1 + bits>>32*fewKeys>>32) * golden, int64(int16(bits))
}

// fewKeysJob shows what combining costs for each record, where all the keys fit in the processor's cache.
func (l lab) fewKeysJob() job {
	summing := func(name string, threads int, sum summer) side {
		return side{name: name, threads: threads, resident: true, prepare: func(ctx context.Context) (run, error) {
			return summingRun(ctx, l.scaled(20e6), sum), nil
		}}
	}
	return job{
		name: "few-keys", title: "sum 20 million records by 1,000 keys of 8 bytes, added by one goroutine",
		columns: timesAnd(allocations), cost: cost{wallTime, "Go map"},
		sides: []side{
			summing("Go map", 1, sumInMapOfStrings),
			summing("Go map of integers", 1, sumInMap),
			summing("tungsort Add", processThreads, l.sumInKeySorter(addEach)),
			summing("tungsort AddBatch", processThreads, l.sumInKeySorter(addBatches)),
			summing("tungsort NewCombining", processThreads, l.sumInTypedSorter),
		},
	}
}

// summingRun checks each result against sums that are kept in a sorted slice.
func summingRun(ctx context.Context, count int, sum summer) run {
	var keys []uint64
	var want []keyedSum
	for i := range count {
		key, value := term(i)
		at, found := slices.BinarySearch(keys, key)
		if !found {
			keys, want = slices.Insert(keys, at, key), slices.Insert(want, at, keyedSum{key: key})
		}
		want[at].sum += value
	}
	return timing(func() error {
		got, err := sum(ctx, count)
		if err == nil && !slices.Equal(got, want) {
			return errWrongRecords
		}
		return err
	})
}

func sumInMap(_ context.Context, count int) (sums []keyedSum, _ error) {
	totals := make(map[uint64]int64, fewKeys)
	for i := range count {
		key, value := term(i)
		totals[key] += value
	}
	for _, key := range slices.Sorted(maps.Keys(totals)) {
		sums = append(sums, keyedSum{key, totals[key]})
	}
	return sums, nil
}

// sumInMapOfStrings takes keys of any bytes, as a sorter does. Through a pointer, a known key costs no allocation.
func sumInMapOfStrings(_ context.Context, count int) (sums []keyedSum, _ error) {
	totals := make(map[string]*int64, fewKeys)
	var encoded [16]byte
	for i := range count {
		key := encodeTerm(&encoded, i)
		total := totals[string(key)]
		if total == nil {
			total = new(int64)
			totals[string(key)] = total
		}
		*total += int64(binary.BigEndian.Uint64(encoded[8:]))
	}
	for _, key := range slices.Sorted(maps.Keys(totals)) {
		sums = append(sums, keyedSum{binary.BigEndian.Uint64([]byte(key)), *totals[key]})
	}
	return sums, nil
}

func (l lab) sumInKeySorter(add func(s *unsafesort.KeySorter, count int) error) summer {
	return func(ctx context.Context, count int) (sums []keyedSum, _ error) {
		opts := unsafesort.Options{Memory: budget, TempDir: l.tempDir(), Workers: processThreads}
		s, err := unsafesort.NewKeySorter(ctx, unsafesort.KeyOptions{Options: opts, Combine: unsafesort.SumInt64})
		if err != nil {
			return nil, err
		}
		defer s.Close()
		if err := add(s, count); err != nil {
			return nil, err
		}
		for r, err := range s.All(ctx) {
			if err != nil {
				return nil, err
			}
			sums = append(sums, keyedSum{binary.BigEndian.Uint64(r.Key), int64(binary.BigEndian.Uint64(r.Value))})
		}
		return sums, nil
	}
}

func addEach(s *unsafesort.KeySorter, count int) error {
	var encoded [16]byte
	for i := range count {
		if err := s.Add(0, encodeTerm(&encoded, i), encoded[8:]); err != nil {
			return err
		}
	}
	return nil
}

func addBatches(s *unsafesort.KeySorter, count int) error {
	var encoded [256][16]byte
	var records [len(encoded)]partfile.Record
	for i := range records {
		records[i] = partfile.Record{Key: encoded[i][:8], Value: encoded[i][8:]}
	}
	for first := 0; first < count; first += len(records) {
		size := min(len(records), count-first)
		for i := range size {
			encodeTerm(&encoded[i], first+i)
		}
		if _, err := s.AddBatch(records[:size]); err != nil {
			return err
		}
	}
	return nil
}

// encodeTerm writes a term's key and value, and returns the key.
func encodeTerm(encoded *[16]byte, i int) []byte {
	key, value := term(i)
	binary.BigEndian.PutUint64(encoded[:8], key)
	binary.BigEndian.PutUint64(encoded[8:], uint64(value))
	return encoded[:8]
}

func (l lab) sumInTypedSorter(ctx context.Context, count int) (sums []keyedSum, _ error) {
	opts := tungsort.Options{Memory: budget, TempDir: l.tempDir(), Workers: processThreads}
	s, err := tungsort.NewCombining(ctx, tungsort.Uint64, tungsort.Int64, func(a, b int64) int64 { return a + b }, opts)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	for i := range count {
		if err := s.Add(term(i)); err != nil {
			return nil, err
		}
	}
	for pair, err := range s.All(ctx) {
		if err != nil {
			return nil, err
		}
		sums = append(sums, keyedSum{pair.Key, pair.Value})
	}
	return sums, nil
}
