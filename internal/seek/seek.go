// Package seek reads ranges and single keys of a committed output, through its fences.
//
// An output is one more run, so each call is a [merge.Cursor] over it on the caller's goroutine. The
// memory is the heap's: a buffer and a decoder for each call in progress, which later calls reuse.
package seek

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// poolSize gives a file's fences 1 MiB of cache. Nothing else is taken from that pool.
const poolSize = 8 << 20

// A File is an open output and the order of its keys. It is safe for concurrent use.
type File struct {
	output  *store.Output
	compare run.Compare
	blocks  atomic.Pointer[run.Blocks] // nil until the fences have been found sound

	// These hold idle cursors. A lookup's buffer holds one block, so that it reads no more than it needs.
	lookups, scans sync.Pool
}

// New takes an output whose keys, if anything seeks in it, are in the order of compare. It reads nothing.
func New(output *store.Output, compare run.Compare) *File {
	return &File{output: output, compare: compare}
}

// Output returns what New was given.
func (f *File) Output() *store.Output { return f.output }

// Run returns the output as a run with fences, or says why it cannot be sought in.
func (f *File) Run(ctx context.Context) (*run.Blocks, error) {
	if blocks := f.blocks.Load(); blocks != nil {
		return blocks, nil
	}
	blocks, err := run.OpenSeekable(ctx, f.output, f.compare)
	if err != nil {
		return nil, err
	}
	pool, err := pagepool.NewPrivate(poolSize)
	if err != nil {
		return nil, err
	}
	blocks.CacheFences(pool)
	f.blocks.CompareAndSwap(nil, blocks)
	return f.blocks.Load(), nil
}

// job describes a range, if the file can be asked for it.
func (f *File) job(ctx context.Context, partition int, from, to []byte) (merge.Job, error) {
	if err := errs.Cause(ctx); err != nil {
		return merge.Job{}, err
	}
	if err := f.output.Check(0, 0); err != nil {
		return merge.Job{}, err
	}
	if index := f.output.Index(); uint(partition) >= uint(index.Partitions()) {
		return merge.Job{}, fmt.Errorf("%w: %d is not in 0 to %d", errs.ErrPartition, partition, index.Partitions()-1)
	}
	blocks, err := f.Run(ctx)
	if err != nil {
		return merge.Job{}, err
	}
	job := merge.Job{Order: merge.Order{ByKey: true, Compare: f.compare}, Runs: []run.Run{blocks}}
	job.From, job.To = run.Bounds(partition, from, to)
	return job, nil
}

// start returns a cursor at the start of a range: one of idle, or a new one with a buffer of at least that size.
func (f *File) start(ctx context.Context, idle *sync.Pool, buffer, partition int, from, to []byte) (_ *merge.Cursor, err error) {
	defer errs.Contain(&err)
	job, err := f.job(ctx, partition, from, to)
	if err != nil {
		return nil, err
	}
	cursor, ok := idle.Get().(*merge.Cursor)
	if !ok {
		cursor = merge.NewCursor(job.Runs, true, make([]byte, max(job.Runs[0].Info().Buffer, buffer)), 0)
	}
	return cursor, cursor.Seek(ctx, job)
}

// Range yields the records of a partition from one key up to another, and stops after an error. Nil
// leaves an end open. A record's bytes are valid until the next step.
func Range[R ~store.Record](ctx context.Context, f *File, partition int, from, to []byte) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		cursor, err := f.start(ctx, &f.scans, run.NodeSize+store.ScanBuffer, partition, from, to)
		for err == nil {
			var record store.Record
			record, err = cursor.NextRecord()
			if err == io.EOF || err == nil && !yield(R(record), nil) {
				f.scans.Put(cursor)
				return
			}
		}
		yield(R{}, err)
	}
}

// Get returns a copy of the first value of a key.
func (f *File) Get(ctx context.Context, partition int, key []byte) (value []byte, found bool, err error) {
	defer errs.Contain(&err)
	if key == nil {
		key = []byte{}
	}
	cursor, err := f.start(ctx, &f.lookups, 0, partition, key, f.compare.After(key))
	if err != nil {
		return nil, false, err
	}
	defer f.lookups.Put(cursor)
	frame := cursor.First()
	if frame == nil {
		return nil, false, nil
	}
	first, value, _ := serde.SplitKeyed(frame)
	if f.compare.Keys(first, key) != 0 {
		return nil, false, nil
	}
	return bytes.Clone(value), true, nil
}

// Split returns at most n-1 keys that cut a partition into ranges of about equal bytes.
func (f *File) Split(ctx context.Context, partition, n int) ([][]byte, error) {
	if err := merge.CheckSplit(n); err != nil {
		return nil, err
	}
	job, err := f.job(ctx, partition, nil, nil)
	if err != nil {
		return nil, err
	}
	bounds, byFences, err := merge.SplitAtFences(ctx, job, -1, n)
	if err == nil && !byFences {
		bounds, err = merge.SplitAtRecords(f.compare, Range[store.Record](ctx, f, partition, nil, nil), n)
	}
	if err != nil {
		return nil, err
	}
	return merge.Keys(bounds), nil
}
