package tungsort

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"runtime"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/pagealloc"
)

// OpenOptions are a [File]'s resources. The zero value works.
type OpenOptions struct {
	// Memory is the budget for the fences that are kept and for all readers together, from 1 MiB. Readers
	// that do not fit side by side take turns. 0 means 256 MiB or, with Pool, all that the pool grants.
	// A file takes only what its readers need.
	Memory int64
	// Pool is a budget shared with sorters and other files.
	Pool *pagealloc.Pool
	// FS holds the files. Nil means the system's, where they are known to be all of one commit.
	FS fs.FS
}

// A File is the pairs that [Sorter.Commit] wrote. It is safe from many goroutines at once. It finds a key
// through fences, which are the first keys of its blocks, and checks each block before it yields from it.
// It holds two file descriptors. On Unix it stays readable when it is removed or replaced.
type File[K, V any] struct {
	pairs   source[K, V]
	owner   *runset.Owner
	held    fileResources
	cleanup runtime.Cleanup
}

// Open opens what [Sorter.Commit] wrote under prefix. The file must be closed, and ctx bounds only this
// call. If nothing is committed there, the error matches [fs.ErrNotExist].
//
// The serializers must be like those that wrote it, or the error is [ErrOtherEncoding] and says what
// differs. Under [For], types may be renamed, but no field may be added, dropped, renamed, moved or given
// another type. A change inside a function given to [Custom], [Convert] or [OrderedBy], or in a
// [FieldOf] that has no name, is not noticed.
//
// A file keeps the order that it was written in. If an earlier release ordered its keys otherwise, or
// sorted a type that [For] no longer orders, every method follows that order, and [Merge] and [Join] take
// the file only with others like it.
func Open[K, V any](ctx context.Context, prefix string, keys Serializer[K], values Serializer[V], opts OpenOptions) (*File[K, V], error) {
	if err := cmp.Or(keys.inner().Err(), values.inner().Err(), errs.Cause(ctx)); err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, func() { end(errs.Cause(ctx)) })
	held := fileResources{end: end}
	var storedKeys typed.Serializer[K]
	var compare run.Compare
	err := held.openOutput(life, prefix, opts.FS)
	if err == nil {
		storedKeys = keys.inner().AsStored(held.output.Meta())
		compare, err = comparerOf(storedKeys, values.inner())
	}
	var reader typed.ValueReader[V]
	if err == nil {
		reader, err = readerOf(held.output, storedKeys, values.inner())
	}
	var owner *runset.Owner
	if err == nil {
		owner, err = held.openSet(life, compare, opts)
	}
	if !detach() {
		err = errs.Cause(ctx)
	}
	if err != nil {
		_ = held.close() // err matters more
		return nil, err
	}
	f := &File[K, V]{pairs: newSource(held.set, storedKeys, values.inner()), owner: owner, held: held}
	f.pairs.valueDecoder = reader.Decoder
	f.cleanup = runtime.AddCleanup(f, func(held fileResources) { _ = held.close() }, held)
	return f, nil
}

func readerOf[K, V any](output *store.Output, keys typed.Serializer[K], values typed.Serializer[V]) (typed.ValueReader[V], error) {
	index := output.Index()
	reader, err := typed.ReaderOf(output.Meta(), keys, values)
	// The meta's checksum has held, so one that is no description is not damaged but another program's.
	if errors.Is(err, errs.ErrCorrupt) || index.Partitions() != 1 {
		err = fmt.Errorf("%w: it does not come from Sorter.Commit, so read it with package partfile", ErrOtherEncoding)
	}
	if err != nil {
		return reader, fmt.Errorf("%s: %w", output.Name(), err)
	}
	return reader, nil
}

// fileResources is all that a File has to release. Its output is the one run of its set, which reads it
// within the budget as it would a spill.
type fileResources struct {
	end    context.CancelCauseFunc
	output *store.Output
	set    *runset.Set
}

func (r *fileResources) openOutput(ctx context.Context, prefix string, fsys fs.FS) (err error) {
	if fsys == nil {
		r.output, err = store.Open(ctx, prefix)
	} else {
		r.output, err = store.OpenFS(fsys, prefix)
	}
	return err
}

func (r *fileResources) openSet(ctx context.Context, compare run.Compare, opts OpenOptions) (*runset.Owner, error) {
	blocks, err := run.OpenSeekable(r.output, compare)
	if err != nil {
		return nil, err
	}
	config := runset.Config{
		Order:      merge.Order{ByKey: true, Compare: compare},
		Partitions: 1, Keyed: true, Codec: serde.None, // the set writes nothing, so it needs no encoder
		Memory: opts.Memory, Pool: opts.Pool,
	}
	cache := opts.fenceCache(blocks)
	owner, err := runset.New(ctx, config, cache+config.MinMemoryFor(blocks.Info()), nil)
	if err != nil {
		return nil, err
	}
	r.set = owner.Set
	if err := r.set.Account.Reserve(ctx, cache); err != nil {
		return nil, err
	}
	blocks.Tree.Cache = run.NewNodeCache(int(cache))
	r.set.Add(blocks, 0)
	return owner, nil
}

// fenceCache is the bytes for the upper levels of a file's fences, which every lookup goes through.
func (o OpenOptions) fenceCache(blocks *run.Blocks) int64 {
	const most, partOfBudget, partOfFences = 1 << 20, 32, 4
	budget := cmp.Or(max(o.Memory, 0), runset.DefaultBudget)
	if o.Pool != nil {
		budget = min(budget, o.Pool.Stats().Limit)
	}
	fences := blocks.Tree.Root.Offset // the root is the last node of its file
	return min(most, budget/partOfBudget, fences/partOfFences+run.NodeSize)
}

func (r fileResources) close() (err error) {
	defer r.end(errs.ErrClosed)
	if r.set != nil { // first, since it waits for reads that are under way
		err = r.set.Close()
	}
	if r.output != nil {
		err = cmp.Or(err, r.output.Close())
	}
	return err
}

// All yields the pairs in order, and stops after an error. They are the caller's to keep.
func (f *File[K, V]) All(ctx context.Context) iter.Seq2[Pair[K, V], error] { return f.pairs.all(ctx) }

// Groups is like [Sorter.Groups].
func (f *File[K, V]) Groups(ctx context.Context) iter.Seq2[Group[K, V], error] {
	return f.pairs.groups(ctx)
}

// Range is like [Sorter.Range].
func (f *File[K, V]) Range(ctx context.Context, from, to *K) iter.Seq2[Pair[K, V], error] {
	return f.pairs.between(ctx, from, to)
}

// Get returns the first value of a key.
func (f *File[K, V]) Get(ctx context.Context, key K) (value V, found bool, err error) {
	return f.pairs.get(ctx, key)
}

// Split is like [Sorter.Split].
func (f *File[K, V]) Split(ctx context.Context, n int) (bounds []K, err error) {
	return f.pairs.split(ctx, n)
}

// Close frees the file's memory and descriptors. Reads that are under way fail with [ErrClosed]. It may
// be called twice.
func (f *File[K, V]) Close() error {
	f.cleanup.Stop()
	return f.held.close()
}

//nolint:unused // it is called through Sorted
func (f *File[K, V]) source() *source[K, V] {
	if f == nil {
		return nil
	}
	return &f.pairs
}
