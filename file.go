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
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/pagealloc"
)

// OpenOptions are a [File]'s resources. The zero value works.
type OpenOptions struct {
	// Memory is the budget for all its readers together, from 1 MiB. Readers that do not fit side by side take
	// turns. 0 means 256 MiB or, with Pool, all that the pool grants. A file takes only what its readers need.
	Memory int64
	// Pool is a budget shared with sorters and other files. A file that nobody reads has no share of it.
	Pool *pagealloc.Pool
	// FS holds the files. Nil means the system's, where they are known to be all of one commit. Files that have
	// ReadAt and are no [*os.File] are taken to be remote, so they are read in few large pieces. If they have
	// the method ReadAtContext(context.Context, []byte, int64) (int, error), it gets each read's context.
	FS fs.FS
}

// A File is the pairs that [Sorter.Commit], [Write] or [Compact] wrote. It is safe from many goroutines at once.
// It finds a key through fences, which are the first keys of its blocks, and checks each block before it yields
// from it. On Unix it stays readable when it is removed or replaced.
//
// Thousands can be open at once. The first 16 of a process hold two file descriptors each. On 64-bit Unix, later
// ones hold one only for the moment of a read.
type File[K, V any] struct {
	pairs   source[K, V]
	owner   *runset.Owner
	cleanup runtime.Cleanup
}

// Open opens the file that was committed under prefix. It must be closed, and ctx bounds only this call. If
// nothing is committed there, the error matches [fs.ErrNotExist].
//
// The serializers must be like those that wrote it, or the error is [ErrOtherEncoding] and says what differs.
// The structs of a value may have changed in the ways that [For] lists, and the types under it may have been
// renamed. A change inside a function given to [Custom], [Convert] or [OrderedBy], or in a [FieldOf] that has no
// name, is not noticed.
//
// A file keeps the order that it was written in. If an earlier release ordered its keys otherwise, or
// sorted a type that [For] no longer orders, every method follows that order, and [Merge], [Compact] and [Join]
// take the file only with others like it.
func Open[K, V any](ctx context.Context, prefix string, keys Serializer[K], values Serializer[V], opts OpenOptions) (*File[K, V], error) {
	if err := cmp.Or(keys.inner().Err(), values.inner().Err(), errs.Cause(ctx)); err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, func() { end(errs.Cause(ctx)) })
	file := &storedFile{opts: opts, end: end}
	f, err := open(life, prefix, file, keys.inner(), values.inner())
	if !detach() {
		err = errs.Cause(ctx)
	}
	if err != nil {
		_ = file.close() // err matters more
		return nil, err
	}
	f.cleanup = runtime.AddCleanup(f, func(file *storedFile) { _ = file.close() }, file)
	return f, nil
}

func open[K, V any](ctx context.Context, prefix string, file *storedFile, keys typed.Serializer[K], values typed.Serializer[V]) (*File[K, V], error) {
	if err := file.openOutput(ctx, prefix); err != nil {
		return nil, err
	}
	keys = keys.AsStored(file.output.Meta())
	compare, err := comparerOf(keys, values)
	if err != nil {
		return nil, err
	}
	reader, err := readerOf(file.output, keys, values)
	if err != nil {
		return nil, err
	}
	file.changed = reader.Changed
	file.dropped = reader.Dropped
	owner, err := file.openSet(ctx, compare)
	if err != nil {
		return nil, err
	}
	pairs := source[K, V]{set: owner.Set, keys: keys, values: values, file: file, keyDecoder: keys.KeyCoder(), valueDecoder: reader.Decoder}
	return &File[K, V]{pairs: pairs, owner: owner}, nil
}

func readerOf[K, V any](output *store.Output, keys typed.Serializer[K], values typed.Serializer[V]) (typed.ValueReader[V], error) {
	index := output.Index()
	reader, err := typed.ReaderOf(output.Meta(), keys, values)
	// The meta's checksum has held, so one that is no description is not damaged but another program's.
	if errors.Is(err, errs.ErrCorrupt) || index.Partitions() != 1 {
		err = fmt.Errorf("%w: it is no typed file, so read it with package partfile", ErrOtherEncoding)
	}
	if err != nil {
		return reader, fmt.Errorf("%s: %w", output.Name(), err)
	}
	return reader, nil
}

// A storedFile is all that a File has to release, and what a merge needs to read it. Its output is the one run
// of its set, which reads it within the budget as it would a spill.
type storedFile struct {
	opts   OpenOptions
	end    context.CancelCauseFunc
	output *store.Output
	blocks *run.Blocks
	set    *runset.Set

	changed bool     // its values are not written as its serializer would write them now
	dropped []string // the stored fields that its type of values lacks
}

func (f *storedFile) openOutput(ctx context.Context, prefix string) (err error) {
	if f.opts.FS != nil {
		f.output, err = store.OpenFS(ctx, f.opts.FS, prefix)
		return err
	}
	f.output, err = store.Open(ctx, prefix)
	if err == nil {
		f.output.LimitDescriptors()
	}
	return err
}

func (f *storedFile) openSet(ctx context.Context, compare run.Compare) (_ *runset.Owner, err error) {
	f.blocks, err = run.OpenSeekable(ctx, f.output, compare)
	if err != nil {
		return nil, err
	}
	config := pairsConfig(compare)
	config.Memory = f.opts.Memory
	config.Pool = f.opts.Pool
	owner, err := runset.Borrow(ctx, config, f.blocks)
	if err != nil {
		return nil, err
	}
	f.set = owner.Set
	f.blocks.CacheFences(f.set.Account.Pool())
	return owner, nil
}

// pairsConfig describes the records of a typed file.
func pairsConfig(compare run.Compare) runset.Config {
	return runset.Config{Order: merge.Order{ByKey: true, Compare: compare}, Partitions: 1, Keyed: true}
}

func (f *storedFile) close() (err error) {
	defer f.end(errs.ErrClosed)
	if f.set != nil { // first, since it waits for reads that are under way
		err = f.set.Close()
		f.blocks.DropFences()
	}
	if f.output != nil {
		err = cmp.Or(err, f.output.Close())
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

// Prefix is like [Sorter.Prefix].
func (f *File[K, V]) Prefix(ctx context.Context, key K, n int) iter.Seq2[Pair[K, V], error] {
	return f.pairs.prefix(ctx, key, n)
}

// Cursor is like [Sorter.Cursor].
func (f *File[K, V]) Cursor(ctx context.Context) (*Cursor[K, V], error) { return f.pairs.cursor(ctx) }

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
	return f.pairs.file.close()
}

//nolint:unused // it is called through Sorted
func (f *File[K, V]) source() *source[K, V] {
	if f == nil {
		return nil
	}
	return &f.pairs
}
