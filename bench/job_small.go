package main

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

const (
	smallBatch      = 100
	smallPartitions = 64
)

// A batchSort sorts a few records and passes them to use, in order.
type batchSort func(ctx context.Context, pool *pagealloc.Pool, batch []partfile.Record, use func(partfile.Record)) error

// smallJobs measure what a sorter costs when it has next to nothing to do.
func (l lab) smallJobs() []job {
	in := l.input("tera", 1e6)
	small := func(name, title string, keySize, partitions int, heap, ours batchSort) job {
		sorting := func(name string, sort batchSort) side {
			return side{name: name, threads: 1, resident: true, prepare: func(ctx context.Context) (run, error) {
				return batchRun(ctx, smallRecords(in, keySize, partitions, smallBatch), smallBatch, sort)
			}}
		}
		return job{name: name, title: title, columns: timesAnd(allocations),
			sides: []side{sorting("heap", heap).asReference(), sorting("tungsort", ours).withTwin()}}
	}
	return []job{
		small("small/partition", "100 records by partition: New, Add, All and Close on a warm pool", 0, smallPartitions, heapByPartition, sorterByPartition),
		small("small/key", "100 records by key: NewKeySorter, Add, All and Close on a warm pool", 10, 1, heapByKey, sorterByKey(unsafesort.KeyOptions{})),
	}
}

// smallRecords returns whole batches, and at least one.
func smallRecords(in input, keySize, partitions, batchSize int) []partfile.Record {
	records, r := make([]partfile.Record, max(1, in.count/batchSize)*batchSize), splitMix(1)
	for i := range records {
		line := in.shape(nil, i, &r)
		records[i] = partfile.Record{Partition: int(r.next() % uint64(partitions)), Key: line[:keySize], Value: line[keySize:]}
	}
	return records
}

// batchRun gives the cost of one batch. Each is new, so that the processor cannot learn its branches.
func batchRun(ctx context.Context, records []partfile.Record, batchSize int, sort batchSort) (run, error) {
	pool, err := pagealloc.NewPool(budget)
	if err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(records, batchSize) {
		want := slices.SortedStableFunc(slices.Values(batch), func(a, b partfile.Record) int {
			return cmp.Or(cmp.Compare(a.Partition, b.Partition), bytes.Compare(a.Key, b.Key))
		})
		var got []partfile.Record
		if err := sort(ctx, pool, batch, func(r partfile.Record) { got = append(got, clone(r)) }); err != nil {
			return nil, err
		}
		if !slices.EqualFunc(got, want, func(a, b partfile.Record) bool {
			return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value)
		}) {
			return nil, errWrongRecords
		}
	}
	return func() (sample, error) {
		got, err := timed(func() error {
			for batch := range slices.Chunk(records, batchSize) {
				if err := sort(ctx, pool, batch, func(partfile.Record) {}); err != nil {
					return err
				}
			}
			return nil
		})
		perBatch := sample{}
		for _, m := range timesAnd(allocations) {
			perBatch[m] = got[m] / float64(len(records)/batchSize)
		}
		return perBatch, err
	}, nil
}

// clone makes one allocation.
func clone(r partfile.Record) partfile.Record {
	both := append(append(make([]byte, 0, len(r.Key)+len(r.Value)), r.Key...), r.Value...)
	return partfile.Record{Partition: r.Partition, Key: both[:len(r.Key)], Value: both[len(r.Key):]}
}

var (
	heapByPartition = heapSort(func(a, b *heapRecord) int { return cmp.Compare(a.Partition, b.Partition) })
	heapByKey       = heapSort(func(a, b *heapRecord) int { return bytes.Compare(a.Key, b.Key) })
)

type heapRecord struct {
	partfile.Record
	arrival int
}

// heapSort breaks ties by arrival, which is quicker than slices.SortStableFunc.
func heapSort(compare func(a, b *heapRecord) int) batchSort {
	return func(_ context.Context, _ *pagealloc.Pool, batch []partfile.Record, use func(partfile.Record)) error {
		copies, order := make([]heapRecord, len(batch)), make([]*heapRecord, len(batch))
		for i, r := range batch {
			copies[i], order[i] = heapRecord{clone(r), i}, &copies[i]
		}
		slices.SortFunc(order, func(a, b *heapRecord) int { return cmp.Or(compare(a, b), a.arrival-b.arrival) })
		for _, r := range order {
			use(r.Record)
		}
		return nil
	}
}

func sorterByPartition(ctx context.Context, pool *pagealloc.Pool, batch []partfile.Record, use func(partfile.Record)) error {
	s, err := unsafesort.New(ctx, unsafesort.Options{Partitions: smallPartitions, Pool: pool})
	if err != nil {
		return err
	}
	defer s.Close()
	for _, r := range batch {
		if err := s.Add(r.Partition, r.Value); err != nil {
			return err
		}
	}
	return drain(s.All(ctx), use)
}

func sorterByKey(opts unsafesort.KeyOptions) batchSort {
	return func(ctx context.Context, pool *pagealloc.Pool, batch []partfile.Record, use func(partfile.Record)) error {
		opts.Pool = pool
		s, err := unsafesort.NewKeySorter(ctx, opts)
		if err != nil {
			return err
		}
		defer s.Close()
		for _, r := range batch {
			if err := s.Add(0, r.Key, r.Value); err != nil {
				return err
			}
		}
		return drain(s.All(ctx), use)
	}
}

func drain(records iter.Seq2[partfile.Record, error], use func(partfile.Record)) error {
	for r, err := range records {
		if err != nil {
			return err
		}
		use(r)
	}
	return nil
}
