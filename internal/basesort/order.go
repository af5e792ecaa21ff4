package basesort

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/run"
)

// sort orders by partition, then by key if by says so, then by arrival.
func (b *buffer[V]) sort(ctx context.Context, by merge.Order) (err error) {
	if b.order != nil {
		return nil
	}
	if err := errs.Cause(ctx); err != nil {
		return err
	}
	defer errs.Contain(&err)
	order := b.byPartition()
	if by.ByKey {
		if err := b.sortKeys(ctx, order, onStrings(by.Compare)); err != nil {
			return err
		}
	}
	b.order = order
	return nil
}

// byPartition returns the places in their own order. It counts the entries of each partition, unless
// the counts would take much memory beside the entries.
func (b *buffer[V]) byPartition() []place {
	order := make([]place, b.count)
	if b.partitions > max(b.count/4, chunkSize) {
		for i := range order {
			order[i] = place(b.at(i).partition)<<32 | place(i)
		}
		slices.Sort(order)
		return order
	}
	next := make([]uint32, b.partitions+1)
	for i := range order {
		next[b.at(i).partition+1]++
	}
	for partition := range b.partitions {
		next[partition+1] += next[partition]
	}
	for i := range order {
		partition := b.at(i).partition
		order[next[partition]] = place(partition)<<32 | place(i)
		next[partition]++
	}
	return order
}

// sortKeys sorts the places of each partition.
func (b *buffer[V]) sortKeys(ctx context.Context, order []place, compareKeys func(a, b string) int) (err error) {
	const checkEvery = 1 << 16
	comparisons := 0
	compare := func(x, y place) int {
		comparisons++
		if comparisons%checkEvery == 0 {
			err = errs.Cause(ctx)
		}
		if err != nil {
			return 0 // which ends the sort in linear time
		}
		if c := compareKeys(b.at(x.position()).key, b.at(y.position()).key); c != 0 {
			return c
		}
		return cmp.Compare(x, y)
	}
	for len(order) > 0 && err == nil {
		count := firstPartition(order)
		slices.SortFunc(order[:count], compare)
		order = order[count:]
	}
	return err
}

// firstPartition is how many places have the partition of the first.
func firstPartition(order []place) int {
	count := 1
	for count < len(order) && order[count].partition() == order[0].partition() {
		count++
	}
	return count
}

func onStrings(compare run.Compare) func(a, b string) int {
	if compare == nil {
		return strings.Compare
	}
	var x, y []byte
	return func(a, b string) int {
		x = append(x[:0], a...)
		y = append(y[:0], b...)
		return compare.Keys(x, y)
	}
}
