package tungsort

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
)

// WriteOptions are the terms and the resources of [Write] and [Compact]. The zero value works.
type WriteOptions struct {
	// Replace and Sync are as in [CommitOptions].
	Replace, Sync bool
	// DropFields lets Compact leave out stored fields that the type of values lacks.
	DropFields bool
	// Codec compresses the file. The default is LZ4.
	Codec partfile.Codec
	// Memory is the budget, from 1 MiB, which also covers the reading of Compact's files. 0 means 256 MiB or,
	// with Pool, all that the pool grants.
	Memory int64
	// Pool is a budget shared with sorters and files.
	Pool *pagealloc.Pool
}

// Write commits pairs that are in order already, with no sort and no spill, as [Sorter.Commit] would. Keys may
// repeat. A pair that is out of order is [ErrOutOfOrder]. After that or any other error, such as one from
// pairs, nothing is committed. A name that is in use is found before pairs is read.
func Write[K, V any](ctx context.Context, prefix string, keys Serializer[K], values Serializer[V], pairs iter.Seq2[Pair[K, V], error], opts WriteOptions) error {
	if pairs == nil {
		return errors.New("the sequence of pairs is nil")
	}
	compare, err := comparerOf(keys.inner(), values.inner())
	if err != nil {
		return err
	}
	return write(ctx, prefix, keys.inner(), values.inner(), opts, func(w *runset.Writer) error {
		to := orderedWriter[K, V]{writer: w, compare: compare, keys: keys.inner().KeyCoder(), values: values.inner().ValueCoder()}
		for pair, err := range pairs {
			if err != nil {
				return errs.Foreign(err)
			}
			if err := to.add(pair); err != nil {
				return err
			}
		}
		return nil
	})
}

// write commits what fill adds, as a file of two serializers.
func write[K, V any](ctx context.Context, prefix string, keys typed.Serializer[K], values typed.Serializer[V], opts WriteOptions, fill func(*runset.Writer) error) error {
	compare, err := comparerOf(keys, values)
	if err != nil {
		return err
	}
	description, err := typed.Describe(keys, values)
	if err != nil {
		return err
	}
	config := pairsConfig(compare)
	config.Codec = serde.Codec(opts.Codec)
	config.Memory = opts.Memory
	config.Pool = opts.Pool
	return runset.Write(ctx, config, store.Target{Prefix: prefix, Meta: description, Replace: opts.Replace, Sync: opts.Sync, Seekable: true}, fill)
}

// An orderedWriter serializes pairs, and refuses one whose key is before the last.
type orderedWriter[K, V any] struct {
	writer   *runset.Writer
	compare  run.Compare
	keys     *typed.Coder[K]
	values   *typed.Coder[V]
	previous []byte
	count    int64
}

func (w *orderedWriter[K, V]) add(pair Pair[K, V]) error {
	w.count++
	key, value, err := w.serialize(pair)
	if err != nil {
		return fmt.Errorf("pair %d: %w", w.count, err)
	}
	return w.writer.Add(key, value)
}

func (w *orderedWriter[K, V]) serialize(pair Pair[K, V]) (key, value []byte, err error) {
	key, err = w.keys.Encode(pair.Key)
	if err != nil {
		return nil, nil, err
	}
	if w.count > 1 {
		if order, err := compareKeys(w.compare, w.previous, key); err != nil || order > 0 {
			return nil, nil, cmp.Or(err, ErrOutOfOrder)
		}
	}
	w.previous = append(w.previous[:0], key...)
	value, err = w.values.Encode(pair.Value)
	return key, value, err
}

// compareKeys returns a panic of a custom order as an error.
func compareKeys(compare run.Compare, a, b []byte) (_ int, err error) {
	if compare == nil {
		return bytes.Compare(a, b), nil
	}
	defer errs.Contain(&err)
	return compare.Keys(a, b), nil
}
