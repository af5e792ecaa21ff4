package tungsort

import (
	"context"
	"errors"
	"iter"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/partfile"
)

// SortBy yields values in the order of their keys, stably. [For] serializes both, with the overrides from
// [Use], and says how keys are ordered and what does not come back the same. To order by several fields, return a
// struct as the key.
//
// Each loop over the result reads values to their end, and has a sorter of its own, which gives its
// memory and disk back as it goes and is closed when the loop ends. The sequence stops after an error,
// which may be one from values.
func SortBy[T, K any](ctx context.Context, values iter.Seq2[T, error], key func(T) K, opts Options, with ...Override) iter.Seq2[T, error] {
	opts.ReadOnce = true
	return func(yield func(T, error) bool) {
		var none T
		s, err := New(ctx, For[K](with...), For[T](with...), opts)
		if err != nil {
			yield(none, err)
			return
		}
		defer s.Close()
		if err := addByKey(s, values, key); err != nil {
			yield(none, err)
			return
		}
		runset.Each(s.engine.Set.Read(ctx), func(record partfile.Record, err error) bool {
			var value T
			if err == nil {
				value, err = s.pairs.valueDecoder.Decode(record.Value)
			}
			return yield(value, err) && err == nil
		})
	}
}

func addByKey[T, K any](s *Sorter[K, T], values iter.Seq2[T, error], key func(T) K) error {
	if values == nil || key == nil {
		return errors.New("the sequence of values or the key function is nil")
	}
	for value, err := range values {
		if err != nil {
			return err
		}
		k, err := call(key, value)
		if err != nil {
			return err
		}
		if err := s.own.add(k, value); err != nil {
			return err
		}
	}
	return nil
}

// call turns a panic in a function of the caller's into an error.
func call[In, Out any](f func(In) Out, in In) (_ Out, err error) {
	defer errs.Recover(&err)
	return f(in), nil
}
