package unsafesort

import (
	"context"
	"io"
	"iter"
	"runtime"

	"github.com/tungsort/tungsort/internal/builder"
	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/partfile"
)

// Sorter groups records by partition.
type Sorter struct{ sorter }

// New returns a sorter, which must be closed. It sets the sorter's minimum of memory aside. When ctx
// ends, the sorter frees its memory and its spill file, and its methods return the cause.
func New(ctx context.Context, opts Options) (*Sorter, error) {
	engine, err := KeyOptions{Options: opts}.open(ctx, false)
	if err != nil {
		return nil, err
	}
	return &Sorter{sorter{engine, opts.Sync}}, nil
}

// Add copies a record into a partition, counted from 0.
func (s *Sorter) Add(partition int, record []byte) error { return s.engine.Own.Add(partition, record) }

// KeySorter orders records by partition, then by key.
type KeySorter struct{ sorter }

// NewKeySorter returns a sorter, which must be closed. It sets the sorter's minimum of memory aside.
// When ctx ends, the sorter frees its memory and its spill file, and its methods return the cause.
func NewKeySorter(ctx context.Context, opts KeyOptions) (*KeySorter, error) {
	engine, err := opts.open(ctx, true)
	if err != nil {
		return nil, err
	}
	return &KeySorter{sorter{engine, opts.Sync}}, nil
}

// Add copies a key and a value into a partition, counted from 0.
func (s *KeySorter) Add(partition int, key, value []byte) error {
	return s.engine.Own.AddKeyed(partition, key, value)
}

// AddBatch is like Add for each record in turn, and faster. It returns how many it has added before an error.
func (s *KeySorter) AddBatch(records []partfile.Record) (int, error) {
	return s.engine.Own.AddBatch(records)
}

// sorter has the methods of both sorters. Each keeps it alive, since an engine that is collected closes.
type sorter struct {
	engine *builder.Sorter
	sync   bool
}

// Commit writes the records as an output under prefix: all of its files, or none. If an output is there
// already, even from another process, or another file has one of its names, the error matches fs.ErrExist.
func (s *sorter) Commit(ctx context.Context, prefix string) (partfile.Index, error) {
	return s.CommitWith(ctx, prefix, partfile.CommitOptions{})
}

// CommitWith is like Commit, but can replace an existing output, store the caller's metadata, and write
// the fences that seeking needs.
func (s *sorter) CommitWith(ctx context.Context, prefix string, opts partfile.CommitOptions) (partfile.Index, error) {
	defer runtime.KeepAlive(s)
	to := store.Target{Prefix: prefix, Meta: opts.Meta, Replace: opts.Replace, Seekable: opts.Seekable, Sync: s.sync}
	index, err := s.engine.Set.Commit(ctx, to)
	return opaque.Wrap[partfile.Index](index), err
}

// WriteOutput writes to w what Commit writes to PREFIX.data, as for object storage. With the index,
// [partfile.Decode] reads it back. While w keeps it waiting, the sorter holds no lock, and its pool can
// spill it.
func (s *sorter) WriteOutput(ctx context.Context, w io.Writer) (partfile.Index, error) {
	defer runtime.KeepAlive(s)
	index, err := s.engine.Set.WriteData(ctx, w)
	return opaque.Wrap[partfile.Index](index), err
}

// All yields the records in order, and stops after an error. A record's bytes are valid until the
// next step.
func (s *sorter) All(ctx context.Context) iter.Seq2[partfile.Record, error] {
	return func(yield func(partfile.Record, error) bool) {
		defer runtime.KeepAlive(s)
		runset.Each(s.engine.Set.Read(ctx), yield)
	}
}

// Stats returns the sorter's figures so far. It is safe from any goroutine, also after Close.
func (s *sorter) Stats() Stats { return Stats(s.engine.Stats()) }

// Close frees the sorter's memory and deletes its spill file. It may be called twice.
func (s *sorter) Close() error { return s.engine.Close() }
