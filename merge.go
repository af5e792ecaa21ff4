package tungsort

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"slices"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/typed"
)

// Merge yields the pairs of all inputs in order, and stops after an error. Among equal keys, those of an
// earlier input come first. Each input is read within its own budget, and is left open.
//
// The inputs must have the same serializer of keys, or two that were built alike. Otherwise the error is
// [ErrOtherOrder], before anything is read. Functions given to [OrderedBy] or [Convert] can only be told
// apart by their results, so with two such serializers every comparison asks both, and that error comes
// at the first on which they disagree. Sharing one serializer saves that work.
func Merge[K, V any](ctx context.Context, inputs ...Sorted[K, V]) iter.Seq2[Pair[K, V], error] {
	inputs = slices.Clone(inputs)
	return endingInError(func(emit func(Pair[K, V]) bool) error {
		defer runtime.KeepAlive(inputs)
		order, err := agreementOf(inputs)
		if err != nil {
			return err
		}
		readings, chunks := make([]*runset.Records, len(inputs)), make([]serde.Chunks, len(inputs))
		for i, input := range inputs {
			readings[i] = input.source().set.Read(ctx)
			chunks[i] = readings[i]
			defer readings[i].Close()
		}
		if err := merge.StartTogether(readings...); err != nil {
			return err
		}
		for record, err := range merge.Piped(ctx, chunks, order.Comparer(), nil) {
			if err != nil {
				return err
			}
			pair, err := inputs[record.Partition].source().decode(record.Key, record.Value)
			if err != nil || !emit(pair) {
				return err
			}
		}
		return nil
	})
}

// agreementOf checks that inputs can be merged.
func agreementOf[K, V any](inputs []Sorted[K, V]) (*typed.Agreement[K], error) {
	keys, sets := make([]typed.Serializer[K], len(inputs)), make([]*runset.Set, len(inputs))
	for i, input := range inputs {
		pairs, err := sourceOf(input)
		if err != nil {
			return nil, err
		}
		keys[i] = pairs.keys
		sets[i] = pairs.set
	}
	if err := checkUsedOnce(sets...); err != nil {
		return nil, err
	}
	return typed.Agree(keys...)
}

// checkUsedOnce refuses a sorter with ReadOnce that is more than one of the inputs.
func checkUsedOnce(sets ...*runset.Set) error {
	for i, set := range sets {
		if set.Config.ReadOnce && slices.Contains(sets[:i], set) {
			return fmt.Errorf("%w, so it cannot be two inputs", ErrReadOnce)
		}
	}
	return nil
}
