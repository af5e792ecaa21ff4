//go:build !baseline

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/tungsort/tungsort/unsafesort"
)

// adderJobs sort and count from memory to memory, with as many adders, workers and readers of ranges
// as the machine has cores, and always with 2 and 16, whose CPU times show what sharing costs.
func (l lab) adderJobs() []job {
	sideName := func(n int) string { return "tungsort, " + plural(n, "adder") + " and " + plural(n, "worker") }
	scaling := func(name, title string, in input, counts bool) job {
		j := job{name: name, title: title + " through adders and ranges, 256 MiB", inputs: []input{in}, columns: timesAnd(cpuTime, serialShare)}
		j.cost = cost{cpuTime, sideName(2)}
		for n := 1; n <= 16; n *= 2 {
			if n <= max(2, runtime.NumCPU()) || n == 16 {
				j.sides = append(j.sides, side{
					name: sideName(n), threads: n, reference: n == 1, resident: true,
					profiled: n > 1, // one worker does every step itself
					prepare:  func(ctx context.Context) (run, error) { return l.inParallel(ctx, in, n, counts) },
				})
			}
		}
		return j
	}
	return []job{
		scaling("adders/S1", "sort 10 million tera lines", l.input("tera", 10e6), false),
		scaling("adders/C1", "count 50 million words", l.input("words", 50e6), true),
	}
}

func (l lab) inParallel(ctx context.Context, in input, n int, counts bool) (run, error) {
	keys, err := in.load()
	opts := unsafesort.KeyOptions{Options: unsafesort.Options{Memory: budget, TempDir: l.tempDir(), Workers: n}}
	var value []byte
	if counts {
		opts.Combine = unsafesort.SumInt64
		value = binary.BigEndian.AppendUint64(nil, 1)
	}
	return timing(func() error {
		s, err := unsafesort.NewKeySorter(ctx, opts)
		if err != nil {
			return err
		}
		defer s.Close()
		err = sideBySide(n, func(i int) error { return addLines(s, &keys, i*keys.len()/n, (i+1)*keys.len()/n, value) })
		if err != nil {
			return err
		}
		total, err := readRanges(ctx, s, n)
		if err == nil && total != keys.len() {
			err = fmt.Errorf("%w: %d of %d", errWrongRecords, total, keys.len())
		}
		return err
	}), err
}

func sideBySide(n int, work func(i int) error) error {
	failures := make([]error, n)
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { failures[i] = work(i) })
	}
	running.Wait()
	return errors.Join(failures...)
}

func addLines(s *unsafesort.KeySorter, keys *table, from, to int, value []byte) error {
	adder, err := s.NewAdder()
	if err != nil {
		return err
	}
	for i := from; i < to && err == nil; i++ {
		err = adder.Add(0, keys.line(i), value)
	}
	return errors.Join(err, adder.Close())
}

// rangeEnds returns both ends of each of at most n ranges, one after another.
func rangeEnds(ctx context.Context, s *unsafesort.KeySorter, n int) ([][]byte, error) {
	bounds, err := s.Split(ctx, 0, n)
	return slices.Concat([][]byte{nil}, bounds, [][]byte{nil}), err
}

// readRanges checks the order, and returns how many lines the records stand for.
func readRanges(ctx context.Context, s *unsafesort.KeySorter, n int) (total int, _ error) {
	ends, err := rangeEnds(ctx, s, n)
	if err != nil {
		return 0, err
	}
	counts := make([]int, len(ends)-1)
	err = sideBySide(len(counts), func(i int) error {
		previous, count := bytes.Clone(ends[i]), 0
		for record, err := range s.Range(ctx, 0, ends[i], ends[i+1]) {
			if err != nil {
				return err
			}
			if bytes.Compare(previous, record.Key) > 0 {
				return errWrongRecords
			}
			previous = append(previous[:0], record.Key...)
			if len(record.Value) == 0 {
				count++
			} else {
				count += int(binary.BigEndian.Uint64(record.Value))
			}
		}
		counts[i] = count
		return nil
	})
	for _, count := range counts {
		total += count
	}
	return total, err
}
