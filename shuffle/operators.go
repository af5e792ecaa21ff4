package shuffle

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/typed"
)

// Repartition moves each pair to the partition that p gives it. There, pairs keep the order that they
// had in the input. An input with an equal partitioner is not shuffled.
func Repartition[K, V any](ctx context.Context, m *Manager, in *Dataset[K, V], p Partitioner[K]) (*Dataset[K, V], error) {
	if err := checkOperands(m, in); err != nil {
		return nil, err
	}
	h, err := newHandle(m, Dependency[K, V, V]{Partitioner: p, Keys: in.Keys, Values: in.Values})
	if err != nil {
		return nil, err
	}
	return h.apply(ctx, in)
}

// CombineByKey folds the values of each key into one combiner, in the partition that p gives it.
// mapSide has map tasks combine too, which pays where keys repeat. An input with an equal partitioner
// is not shuffled: each partition is combined as it is read.
func CombineByKey[K, V, C any](ctx context.Context, m *Manager, in *Dataset[K, V], p Partitioner[K], aggregator Aggregator[V, C], mapSide bool) (*Dataset[K, C], error) {
	if err := checkOperands(m, in); err != nil {
		return nil, err
	}
	h, err := newHandle(m, Dependency[K, V, C]{Partitioner: p, Keys: in.Keys, Values: in.Values, Aggregator: &aggregator, MapSideCombine: mapSide})
	if err != nil {
		return nil, err
	}
	return h.apply(ctx, in)
}

// ReduceByKey is [CombineByKey] on both sides, with one associative function.
func ReduceByKey[K, V any](ctx context.Context, m *Manager, in *Dataset[K, V], p Partitioner[K], reduce func(older, newer V) V) (*Dataset[K, V], error) {
	if err := checkOperands(m, in); err != nil {
		return nil, err
	}
	if reduce == nil {
		return nil, errors.New("the reduce function is nil")
	}
	return CombineByKey(ctx, m, in, p, Aggregator[V, V]{identity[V], reduce, reduce, in.Values}, true)
}

// GroupByKey is [CombineByKey] into slices, with the values in the order that they had in the input.
// Those of one key must fit on the heap together.
func GroupByKey[K, V any](ctx context.Context, m *Manager, in *Dataset[K, V], p Partitioner[K]) (*Dataset[K, []V], error) {
	if err := checkOperands(m, in); err != nil {
		return nil, err
	}
	h, err := newHandle(m, Dependency[K, V, []V]{Partitioner: p, Keys: in.Keys, Values: in.Values, Aggregator: &Aggregator[V, []V]{
		CreateCombiner: func(first V) []V { return []V{first} },
		MergeValue:     func(values []V, next V) []V { return append(values, next) },
		MergeCombiners: func(older, newer []V) []V { return append(older, newer...) },
		Combiners:      typed.Wrap[tungsort.Serializer[[]V]](typed.Slice(typed.Unwrap(in.Values))),
	}})
	if err != nil {
		return nil, err
	}
	h.reducer.onHeap = m.opts.Writer == Base // grouping shrinks nothing, so the heap has no edge
	return h.apply(ctx, in)
}

// SortByKey sorts, stably, into partitions that are ranges of keys. It reads the input twice: first
// for a sample, from which it takes the bounds. The sample is in the pool, and spills. If the bounds
// would take more than 8 MiB, the keys are spread over fewer partitions, and the last stay empty.
func SortByKey[K, V any](ctx context.Context, m *Manager, in *Dataset[K, V], partitions int) (*Dataset[K, V], error) {
	if err := checkOperands(m, in); err != nil {
		return nil, err
	}
	p, err := newRanges(typed.Unwrap(in.Keys), partitions)
	if err != nil {
		return nil, err
	}
	h, err := newHandle(m, Dependency[K, V, V]{Partitioner: p, Keys: in.Keys, Values: in.Values, Ordered: true})
	if err != nil {
		return nil, err
	}
	counts, err := sampleBounds(ctx, m, in, p)
	if err != nil {
		return nil, err
	}
	out, err := h.shuffleAll(ctx, in)
	if err != nil {
		return nil, err
	}
	for i, count := range counts {
		if again := out.writes[i].RecordsWritten; again != count {
			err := fmt.Errorf("SortByKey reads its input twice, and partition %d gave %d pairs and then %d", i, count, again)
			return nil, errors.Join(err, out.Release(ctx))
		}
	}
	return out, nil
}

func checkOperands[K, V any](m *Manager, in *Dataset[K, V]) error {
	if m == nil {
		return errors.New("the manager is nil")
	}
	return in.check()
}

func (h *Handle[K, V, C]) apply(ctx context.Context, in *Dataset[K, V]) (*Dataset[K, C], error) {
	if !in.placedBy(h.plan.partitioner) {
		return h.shuffleAll(ctx, in)
	}
	h.plan.mapSide = false
	out := h.result()
	for _, partition := range in.Partitions {
		out.addPartition(&Reader[K, C]{read: func(ctx context.Context, metrics *Metrics, yield func(tungsort.Pair[K, C]) bool) error {
			return h.reducer.run(ctx, h.plan.feedOf(partition, metrics), metrics, yield)
		}})
	}
	return out, nil
}

func (p *plan[K, V, C]) feedOf(partition Partition[K, V], metrics *Metrics) feed {
	return func(ctx context.Context, use func(key, value []byte) error) error {
		keys := p.keys.KeyCoder()
		add := serializing(p.values, func(_ int, key, value []byte) error { return use(key, value) })
		return eachPair(untilDone(ctx, partition(ctx)), func(k K, value V) error {
			key, err := keys.Encode(k)
			if err != nil {
				return err
			}
			metrics.RecordsRead++
			return add(0, key, value)
		})
	}
}

func eachPair[K, V any](pairs iter.Seq2[tungsort.Pair[K, V], error], use func(K, V) error) error {
	for pair, err := range pairs {
		if err == nil {
			err = use(pair.Key, pair.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// shuffleAll registers the shuffle, and runs a map task for each partition of in.
func (h *Handle[K, V, C]) shuffleAll(ctx context.Context, in *Dataset[K, V]) (_ *Dataset[K, C], err error) {
	// A random number keeps clear of the caller's shuffles, and of other processes' in the same directory.
	const firstID = 1 << 30
	m, partitions := h.reducer.manager, h.plan.partitioner.Partitions()
	for err = errRegistered; err == errRegistered; {
		h.shuffle, err = m.register(ctx, firstID+rand.IntN(firstID), len(in.Partitions), partitions, true)
	}
	if err != nil {
		return nil, err
	}
	out := h.result()
	out.writes, out.unregister = make([]Metrics, len(in.Partitions)), func(ctx context.Context) error { return m.Unregister(ctx, h.ID()) }
	err = in.ForEach(ctx, m, func(ctx context.Context, mapID int, pairs iter.Seq2[tungsort.Pair[K, V], error]) error {
		w, err := h.Writer(ctx, mapID)
		if err != nil {
			return err
		}
		defer w.Abort()
		if err := eachPair(pairs, w.Write); err != nil {
			return fmt.Errorf("map task %d: %w", mapID, err)
		}
		_, err = w.Commit(ctx)
		out.writes[mapID] = w.Metrics()
		return err
	})
	if err != nil {
		return nil, errors.Join(err, out.Release(context.WithoutCancel(ctx)))
	}
	for partition := range partitions {
		out.addPartition(h.reader(partition, partition+1))
	}
	return out, nil
}

func (h *Handle[K, V, C]) result() *Dataset[K, C] {
	return &Dataset[K, C]{Keys: typed.Wrap[tungsort.Serializer[K]](h.plan.keys), Values: h.plan.Combiners, Partitioner: h.plan.partitioner}
}

func (d *Dataset[K, V]) addPartition(reader *Reader[K, V]) {
	d.readers, d.Partitions = append(d.readers, reader), append(d.Partitions, reader.All)
}
