package shuffle

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/tungsort/tungsort"
)

// A Reader is a reduce task's view of a range of partitions. It holds memory, files and goroutines
// only during a loop over All, so there is nothing to close. It is safe from any goroutine.
type Reader[K, C any] struct {
	read    func(context.Context, *Metrics, func(tungsort.Pair[K, C]) bool) error
	metrics atomic.Pointer[Metrics]
}

// Reader returns a reader of partitions from to to-1.
func (h *Handle[K, V, C]) Reader(from, to int) (*Reader[K, C], error) {
	if partitions := h.Tracker().partitions; from < 0 || from > to || to > partitions {
		return nil, fmt.Errorf("%w: [%d, %d) of %d partitions", ErrPartition, from, to, partitions)
	}
	if err := h.shuffle.check(); err != nil {
		return nil, err
	}
	return h.reader(from, to), nil
}

func (h *Handle[K, V, C]) reader(from, to int) *Reader[K, C] {
	return &Reader[K, C]{read: func(ctx context.Context, metrics *Metrics, emit func(tungsort.Pair[K, C]) bool) error {
		fetch := &fetcher{shuffle: h.shuffle, from: from, to: to, metrics: metrics}
		return h.reducer.run(ctx, fetch.all, metrics, emit)
	}}
}

// All yields the pairs of every map output, and stops after an error. They are the caller's to keep.
//
// They come in map order, and within one map output by partition and then as they were written. With
// an aggregator each key comes once, in no stated order. With an ordering the whole range is sorted.
// No pair comes before its bytes have been checked.
func (r *Reader[K, C]) All(ctx context.Context) iter.Seq2[tungsort.Pair[K, C], error] {
	return func(yield func(tungsort.Pair[K, C], error) bool) {
		var metrics Metrics
		more := true
		err := r.read(ctx, &metrics, func(pair tungsort.Pair[K, C]) bool {
			more = yield(pair, nil)
			return more
		})
		if r.metrics.Store(&metrics); err != nil && more {
			yield(tungsort.Pair[K, C]{}, err)
		}
	}
}

// Metrics describes the loop over All that ended last.
func (r *Reader[K, C]) Metrics() Metrics {
	if metrics := r.metrics.Load(); metrics != nil {
		return *metrics
	}
	return Metrics{}
}
