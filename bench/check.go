package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"strconv"
	"sync"

	"github.com/tungsort/tungsort/partfile"
)

var seed = maphash.MakeSeed()

var errWrongRecords = errors.New("the output does not hold the input's records")

// A bag digests records without regard to their order.
type bag struct{ count, sum uint64 }

func (b *bag) add(record []byte, times uint64) {
	b.count += times
	b.sum += times * maphash.Bytes(seed, record)
}

func (b bag) mustBe(want bag) error {
	if b != want {
		return fmt.Errorf("%w: it has %d, of %d", errWrongRecords, b.count, want.count)
	}
	return nil
}

// A rule judges each line of one output, in order, and says which input line it stands for and
// how many times.
type rule func(line []byte) (record []byte, times uint64, err error)

// lineCheck returns a check that an output keeps a rule and accounts for exactly the input's lines.
func lineCheck(in input, output func(context.Context) lines, newRule func() rule) func(context.Context) error {
	expected := sync.OnceValues(func() (bag, error) { return bagOf(readLines(in.path), asItIs) })
	return func(ctx context.Context) error { return checkBag(expected, output(ctx), newRule()) }
}

func asItIs(line []byte) (record []byte, times uint64, err error) { return line, 1, nil }

func checkBag(expected func() (bag, error), output lines, judge rule) error {
	want, err := expected()
	if err != nil {
		return err
	}
	got, err := bagOf(output, judge)
	if err != nil {
		return err
	}
	return got.mustBe(want)
}

func bagOf(all lines, judge rule) (b bag, err error) {
	for line, err := range all {
		if err != nil {
			return b, err
		}
		record, times, err := judge(line)
		if err != nil {
			return b, fmt.Errorf("line %q: %w", line, err)
		}
		b.add(record, times)
	}
	return b, nil
}

var errOrder = errors.New("out of order")

func inByteOrder() rule {
	var last []byte
	return func(line []byte) ([]byte, uint64, error) {
		if bytes.Compare(last, line) > 0 {
			return nil, 0, errOrder
		}
		last = append(last[:0], line...)
		return line, 1, nil
	}
}

// countedOnce takes "key<TAB>count", and the "count key" of uniq.
func countedOnce() rule {
	var last []byte
	return func(line []byte) ([]byte, uint64, error) {
		key, count, tabbed := bytes.Cut(line, []byte("\t"))
		if !tabbed {
			count, key, _ = bytes.Cut(bytes.TrimLeft(line, " "), []byte(" "))
		}
		if bytes.Compare(last, key) >= 0 {
			return nil, 0, errOrder
		}
		last = append(last[:0], key...)
		times, err := strconv.ParseUint(string(count), 10, 64)
		return key, times, err
	}
}

// field returns one of a line's fields, counted from 0. None before it may have a comma in quotes.
func field(line []byte, index int) (found []byte) {
	for range index + 1 {
		found, line, _ = bytes.Cut(line, []byte(","))
	}
	return found
}

// chains digests the records of each partition, in their order.
type chains []uint64

func (c chains) add(partition int, record []byte) {
	c[partition] = c[partition]*golden + maphash.Bytes(seed, record)
}

// check reads a committed output, whose records must be the ones that c has seen.
func (c chains) check(ctx context.Context, prefix string) error {
	got := make(chains, len(c))
	for record, err := range readOutput(ctx, prefix) {
		if err != nil {
			return err
		}
		if record.Partition >= len(c) {
			return errWrongRecords
		}
		got.add(record.Partition, record.Value)
	}
	if !slices.Equal(got, c) {
		return errWrongRecords
	}
	return nil
}

func readOutput(ctx context.Context, prefix string) iter.Seq2[partfile.Record, error] {
	return func(yield func(partfile.Record, error) bool) {
		f, err := partfile.Open(prefix)
		if err != nil {
			yield(partfile.Record{}, err)
			return
		}
		defer f.Close()
		f.Records(ctx, 0, f.Index().Partitions())(yield)
	}
}

func keysOf(records iter.Seq2[partfile.Record, error]) lines {
	return func(yield func([]byte, error) bool) {
		records(func(r partfile.Record, err error) bool { return yield(r.Key, err) })
	}
}
