package tungsort

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"runtime"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/partfile"
)

// Sorted is pairs in the order of their keys: a *[Sorter] or a *[File]. [Sorter] documents the methods.
// No other type can implement it, so that it can grow.
type Sorted[K, V any] interface {
	All(ctx context.Context) iter.Seq2[Pair[K, V], error]
	Groups(ctx context.Context) iter.Seq2[Group[K, V], error]
	Range(ctx context.Context, from, to *K) iter.Seq2[Pair[K, V], error]
	Prefix(ctx context.Context, key K, n int) iter.Seq2[Pair[K, V], error]
	Get(ctx context.Context, key K) (value V, found bool, err error)
	Cursor(ctx context.Context) (*Cursor[K, V], error)
	Split(ctx context.Context, n int) (bounds []K, err error)

	source() *source[K, V] // nil for a nil pointer
}

var errNilInput = errors.New("an input is nil")

// A source reads the pairs of a run set, from any number of goroutines. It lies inside its Sorter or File,
// which closes the set if it is collected, so a read keeps the source alive until it ends.
type source[K, V any] struct {
	set    *runset.Set
	keys   typed.Serializer[K]
	values typed.Serializer[V]
	adding *errs.Guard // of a sorter's own Add; nil for a file
	file   *storedFile // nil for a sorter

	// These only decode, which changes nothing in them.
	keyDecoder   *typed.Coder[K]
	valueDecoder *typed.Coder[V]
}

func newSource[K, V any](set *runset.Set, keys typed.Serializer[K], values typed.Serializer[V]) source[K, V] {
	return source[K, V]{set: set, keys: keys, values: values, keyDecoder: keys.KeyCoder(), valueDecoder: values.ValueCoder()}
}

// comparerOf checks that pairs can be sorted with two serializers. The result is nil for byte order.
func comparerOf[K, V any](keys typed.Serializer[K], values typed.Serializer[V]) (run.Compare, error) {
	if err := cmp.Or(keys.Err(), values.Err()); err != nil {
		return nil, err
	}
	order, err := keys.Order()
	return keys.Key().Comparer(order), err
}

// sourceOf returns the source of an input that can be read.
func sourceOf[K, V any](input Sorted[K, V]) (*source[K, V], error) {
	if input == nil || input.source() == nil {
		return nil, errNilInput
	}
	return input.source(), input.source().check()
}

// check fails if a file is closed, or if an Add is running or was cut short, since its pair would be missed.
func (s *source[K, V]) check() error {
	if s.file != nil {
		return s.file.output.Check(0, 0)
	}
	return s.adding.Check()
}

// compare is the order of the serialized keys.
func (s *source[K, V]) compare() run.Compare { return s.set.Order().Compare }

func (s *source[K, V]) decode(key, value []byte) (pair Pair[K, V], err error) {
	pair.Key, err = s.keyDecoder.Decode(key)
	if err == nil {
		pair.Value, err = s.valueDecoder.Decode(value)
	}
	return pair, err
}

// serializedKey gives nil only for a nil key, which is an open end.
func (s *source[K, V]) serializedKey(key *K) ([]byte, error) {
	if key == nil {
		return nil, nil
	}
	serialized, err := s.keys.KeyCoder().Encode(*key)
	if serialized == nil {
		serialized = []byte{}
	}
	return serialized, err
}

// read yields the pairs whose serialized keys have a prefix, of a reading that start begins anew for each loop.
func (s *source[K, V]) read(prefix []byte, start func() *runset.Records) iter.Seq2[Pair[K, V], error] {
	return func(yield func(Pair[K, V], error) bool) {
		if err := s.check(); err != nil {
			yield(Pair[K, V]{}, err)
			return
		}
		defer runtime.KeepAlive(s)
		runset.Each(start(), func(record partfile.Record, err error) bool {
			var pair Pair[K, V]
			if err == nil {
				if len(prefix) > 0 && !bytes.HasPrefix(record.Key, prefix) {
					return true
				}
				pair, err = s.decode(record.Key, record.Value)
			}
			return yield(pair, err) && err == nil
		})
	}
}

func (s *source[K, V]) all(ctx context.Context) iter.Seq2[Pair[K, V], error] {
	return s.read(nil, func() *runset.Records { return s.set.Read(ctx) })
}

// between serializes the bounds at once, so that the caller may change them before it starts its loop.
func (s *source[K, V]) between(ctx context.Context, from, to *K) iter.Seq2[Pair[K, V], error] {
	start, errFrom := s.serializedKey(from)
	end, errTo := s.serializedKey(to)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return failed[Pair[K, V]](err)
	}
	return s.read(nil, func() *runset.Records { return s.set.ReadRange(ctx, 0, start, end) })
}

func (s *source[K, V]) prefix(ctx context.Context, key K, n int) iter.Seq2[Pair[K, V], error] {
	prefix, err := s.keys.KeyPrefix(key, n)
	if err != nil {
		return failed[Pair[K, V]](err)
	}
	if s.compare() != nil { // such keys may lie anywhere
		return s.read(prefix, func() *runset.Records { return s.set.ReadRange(ctx, 0, nil, nil) })
	}
	return s.read(nil, func() *runset.Records { return s.set.ReadRange(ctx, 0, prefix, prefixEnd(prefix)) })
}

// prefixEnd returns the least key that is after all that start with prefix, or nil if there is none.
func prefixEnd(prefix []byte) []byte {
	for i, b := range slices.Backward(prefix) {
		if b < math.MaxUint8 {
			return append(prefix[:i:i], b+1)
		}
	}
	return nil
}

func (s *source[K, V]) get(ctx context.Context, key K) (V, bool, error) {
	defer runtime.KeepAlive(s)
	var none V
	wanted, err := s.serializedKey(&key)
	if err := cmp.Or(err, s.check()); err != nil {
		return none, false, err
	}
	serialized, found, err := s.set.Get(ctx, 0, wanted)
	if !found {
		return none, false, err
	}
	value, err := s.valueDecoder.Decode(serialized)
	if err != nil {
		return none, false, err
	}
	return value, true, nil
}

func (s *source[K, V]) split(ctx context.Context, n int) ([]K, error) {
	defer runtime.KeepAlive(s)
	if err := s.check(); err != nil {
		return nil, err
	}
	serialized, err := s.set.Split(ctx, 0, n)
	if err != nil {
		return nil, err
	}
	bounds := make([]K, len(serialized))
	for i, key := range serialized {
		bounds[i], err = s.keyDecoder.Decode(key)
		if err != nil {
			return nil, err
		}
	}
	return bounds, nil
}

// failed is the sequence that has only an error.
func failed[T any](err error) iter.Seq2[T, error] {
	return endingInError(func(func(T) bool) error { return err })
}

// endingInError makes a sequence of a function that emits items until emit returns false or it fails. So
// the function has closed all that it opened by the time that its error is yielded.
func endingInError[T any](produce func(emit func(T) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := produce(func(item T) bool { return yield(item, nil) }); err != nil {
			var none T
			yield(none, err)
		}
	}
}

// errStopped says that the caller has left its loop.
var errStopped = errors.New("stopped")

func unlessStopped(err error) error {
	if err == errStopped {
		return nil
	}
	return err
}
