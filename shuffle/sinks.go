package shuffle

import (
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/basesort"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// A sink holds a map task's records. It is all that differs between the four writers.
type sink interface {
	Output
	Stats() unsafesort.Stats
	Close() error
}

// An addFunc puts a pair in a sink. The key is serialized, and valid only during the call.
type addFunc[V any] func(partition int, key []byte, value V) error

func (h *Handle[K, V, C]) newSink(ctx context.Context) (sink, addFunc[V], error) {
	switch h.choice.Writer {
	case Tungsten:
		return h.newTungsten(ctx)
	case Bypass:
		return h.newBypass(ctx)
	case Base:
		return h.newBase(ctx)
	default:
		return h.newHash(ctx)
	}
}

// serializing feeds a sink of bytes.
func serializing[V any](values typed.Serializer[V], add addFunc[[]byte]) addFunc[V] {
	encoder := values.ValueEncoder()
	return func(partition int, key []byte, value V) error {
		serialized, buffer, err := encoder.Encode(value)
		if err != nil {
			return err
		}
		err = add(partition, key, serialized)
		buffer.Release()
		return err
	}
}

func (h *Handle[K, V, C]) newTungsten(ctx context.Context) (sink, addFunc[V], error) {
	p, opts := h.plan, unsafesort.KeyOptions{Options: h.shuffle.manager.sorterOptions(h.Tracker().partitions)}
	opts.ReadOnce = h.shuffle.manager.storesOnce()
	if !p.mapSide {
		opts.ArrivalOrder = true
		sorter, err := unsafesort.NewKeySorter(ctx, opts)
		return sorter, serializing(p.values, sorter.Add), err
	}
	opts.Compare, opts.Combine = p.compare, p.combiners().Value().Combiner(p.MergeCombiners)
	sorter, err := unsafesort.NewKeySorter(ctx, opts)
	addCombiner := serializing(p.combiners(), sorter.Add)
	return sorter, func(partition int, key []byte, value V) error {
		return addCombiner(partition, key, blaming(p.CreateCombiner, value))
	}, err
}

// blaming marks a panic in f as the caller's.
func blaming[A, R any](f func(A) R, argument A) R {
	defer errs.Blame()
	return f(argument)
}

func (h *Handle[K, V, C]) newBase(ctx context.Context) (sink, addFunc[V], error) {
	m, p := h.shuffle.manager, h.plan
	if p.mapSide {
		sorter, add, err := h.newCombiningBase(ctx)
		return baseSink[C]{sorter, m.opts.Sync}, add, err
	}
	opts := baseOptions(m, h.Tracker().partitions, p.values)
	opts.ReadOnce = m.storesOnce()
	sorter, err := basesort.New(ctx, opts)
	return baseSink[V]{sorter, m.opts.Sync}, func(partition int, key []byte, value V) error {
		return sorter.Add(partition, key, p.values.Keep(value))
	}, err
}

func (h *Handle[K, V, C]) newCombiningBase(ctx context.Context) (*basesort.Sorter[C], addFunc[V], error) {
	p := h.plan
	opts := baseOptions(h.shuffle.manager, h.Tracker().partitions, p.combiners())
	opts.Compare, opts.Merge = p.compare, p.MergeCombiners
	opts.ReadOnce = h.shuffle.manager.storesOnce()
	sorter, err := basesort.New(ctx, opts)
	return sorter, func(partition int, key []byte, value V) error {
		return sorter.Update(partition, key, func(current C, found bool) C { return p.foldValue(current, found, p.values.Keep(value)) })
	}, err
}

func baseOptions[T any](m *Manager, partitions int, values typed.Serializer[T]) basesort.Options[T] {
	return basesort.Options[T]{Config: m.config(partitions), Values: values, SpillAfter: m.opts.SpillAfter}
}

type baseSink[T any] struct {
	*basesort.Sorter[T]
	sync bool
}

func (s baseSink[T]) WriteOutput(ctx context.Context, w io.Writer) (partfile.Index, error) {
	index, err := s.WriteData(ctx, w)
	return opaque.Wrap[partfile.Index](index), err
}

func (s baseSink[T]) Commit(ctx context.Context, prefix string) (partfile.Index, error) {
	index, err := s.Sorter.Commit(ctx, store.Target{Prefix: prefix, Sync: s.sync})
	return opaque.Wrap[partfile.Index](index), err
}
