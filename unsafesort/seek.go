package unsafesort

import (
	"context"
	"iter"
	"runtime"

	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/partfile"
)

// Range is like All, but yields only the records of a partition that are from one key on and before
// another, in the sort's order. Nil leaves that end open, and an empty slice is a key. Each range is
// merged on the goroutine that reads it, so read several at once to use several cores.
func (s *KeySorter) Range(ctx context.Context, partition int, from, to []byte) iter.Seq2[partfile.Record, error] {
	return func(yield func(partfile.Record, error) bool) {
		defer runtime.KeepAlive(s)
		runset.Each(s.engine.Set.ReadRange(ctx, partition, from, to), yield)
	}
}

// Get returns the first value of a key, which is the caller's to keep. Like any read, it ends adding.
func (s *KeySorter) Get(ctx context.Context, partition int, key []byte) (value []byte, found bool, err error) {
	defer runtime.KeepAlive(s)
	return s.engine.Set.Get(ctx, partition, key)
}

// Split returns at most n-1 keys of a partition, in order, that cut its records into ranges of about
// equal bytes. One key's records are never cut. With a Combine, records that have not been combined yet
// may count too. Like any read, it ends adding.
func (s *KeySorter) Split(ctx context.Context, partition, n int) (bounds [][]byte, err error) {
	defer runtime.KeepAlive(s)
	return s.engine.Set.Split(ctx, partition, n)
}

// Ranges cuts all records, of all partitions, into at most n ranges of about equal bytes. In their order they
// yield what All does, and each may be read on a goroutine of its own, under ctx. Like any read, it ends adding.
// Like Range, it needs an order of keys.
//
// With [Options].ReadOnce they are together the one read, and each can be read once. Memory and disk go back
// behind the first range that has not been read to its end, and the sorter has ended when the last has.
func (s *KeySorter) Ranges(ctx context.Context, n int) ([]iter.Seq2[partfile.Record, error], error) {
	defer runtime.KeepAlive(s)
	starts, err := s.engine.Set.Ranges(ctx, n)
	if err != nil {
		return nil, err
	}
	ranges := make([]iter.Seq2[partfile.Record, error], len(starts))
	for i, start := range starts {
		ranges[i] = func(yield func(partfile.Record, error) bool) {
			defer runtime.KeepAlive(s)
			runset.Each(start(), yield)
		}
	}
	return ranges, nil
}
