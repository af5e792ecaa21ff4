package tungsort

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/builder"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

// Stats counts what a sorter has done. [unsafesort.Stats] lists the fields.
type Stats = unsafesort.Stats

// Options are a sorter's resources. The zero value works.
type Options struct {
	// Memory is the budget, from 1 MiB. 0 means 256 MiB or, with Pool, all that the pool grants.
	Memory int64
	// Pool is a budget shared with other sorters.
	Pool *pagealloc.Pool
	// TempDir holds the spill file. Empty means [os.TempDir], or /var/tmp in place of a /tmp whose files are
	// memory.
	TempDir string
	// Disk, in place of TempDir, gives spills a shared limit, several directories or encryption.
	Disk *spilldisk.Disk
	// MaxDisk caps the spilled bytes. 0 means no cap.
	MaxDisk int64
	// Codec compresses spills and committed files. By default, spills are not compressed and files are in LZ4.
	Codec partfile.Codec
	// Workers is the most goroutines that work at once, the caller's included. 0 picks from GOMAXPROCS.
	Workers int
	// Limit keeps only the first Limit pairs in order, counted after combining. 0 keeps all.
	Limit int64
	// ReadOnce gives memory and disk back as the pairs are read. One All, Groups or Commit may then follow
	// the adding, or one use in [Merge], [Compact], [GroupBy] or [Join], and any other read is [ErrReadOnce]. If that
	// one fails before it has consumed a pair, as on a name that is in use, the sorter is whole. Otherwise
	// the sorter has ended when it does.
	ReadOnce bool
	// Observer hears of each spill, merge pass, wait for memory and commit.
	Observer unsafesort.Observer
}

// CommitOptions are the less usual terms of a commit.
type CommitOptions struct {
	// Replace removes a file that was committed under the prefix, once the new one is on the device. If the
	// commit fails, it stays. After a crash, [Open] gives one or the other.
	Replace bool
	// Sync makes the commit survive a power cut.
	Sync bool
}

// Pair is a key and its value.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// A Sorter orders pairs by key, stably. Add belongs to one goroutine at a time, and others add through
// [Sorter.NewAdder]. The first read or commit ends adding. From then on, any number of goroutines may
// read at once, and as often as they like until Close, unless [Options].ReadOnce is set.
type Sorter[K, V any] struct {
	engine     *builder.Sorter
	own        entrance[K, V]
	pairs      source[K, V]
	turns      chan struct{} // holds a token for each large pair that is being added
	largePairs atomic.Int64  // how many have been serialized
}

// New returns a sorter that keeps every pair. ctx bounds its life, and it must be closed.
func New[K, V any](ctx context.Context, keys Serializer[K], values Serializer[V], opts Options) (*Sorter[K, V], error) {
	return newSorter(ctx, keys, values, nil, opts)
}

// NewCombining returns a sorter that keeps one pair per key, whose value combines that key's values in
// their order of arrival. combine must be associative, since either argument may be combined already.
// Each call decodes both and serializes the result, so collect values with [Sorter.Groups] instead.
func NewCombining[K, V any](ctx context.Context, keys Serializer[K], values Serializer[V], combine func(older, newer V) V, opts Options) (*Sorter[K, V], error) {
	if combine == nil {
		return nil, errors.New("the combine function is nil")
	}
	return newSorter(ctx, keys, values, combine, opts)
}

func newSorter[K, V any](ctx context.Context, keys Serializer[K], values Serializer[V], combine func(older, newer V) V, opts Options) (*Sorter[K, V], error) {
	compare, err := comparerOf(keys.inner(), values.inner())
	if err != nil {
		return nil, err
	}
	value := values.inner().Value()
	engine, err := builder.New(ctx, runset.Config{
		Order:      merge.Order{ByKey: true, Compare: compare, Combine: value.Combiner(combine), InPlace: value.InPlaceCombiner(combine), Limit: opts.Limit},
		Partitions: 1, Keyed: true, Codec: serde.Codec(opts.Codec), ReadOnce: opts.ReadOnce,
		Memory: opts.Memory, Pool: opts.Pool, TempDir: opts.TempDir, Disk: opts.Disk, MaxDisk: opts.MaxDisk, Workers: opts.Workers,
		Observer: runset.Observing(opts.Observer),
	})
	if err != nil {
		return nil, err
	}
	s := &Sorter[K, V]{engine: engine, pairs: newSource(engine.Set, keys.inner(), values.inner())}
	s.turns = make(chan struct{}, runtime.GOMAXPROCS(0)+1)
	s.own.open(engine.Own, s)
	s.pairs.adding = &s.own.guard
	return s, nil
}

// Add serializes a pair, and keeps no reference to it. A pair that does not serialize, or is too
// large, leaves the sorter usable. A failed spill fails every later call, and so do calls from two
// goroutines that are seen to overlap.
func (s *Sorter[K, V]) Add(key K, value V) error { return s.own.add(key, value) }

// All yields the pairs in order, and stops after an error. They are the caller's to keep.
func (s *Sorter[K, V]) All(ctx context.Context) iter.Seq2[Pair[K, V], error] { return s.pairs.all(ctx) }

// Groups is like [Sorter.All], but yields each key once. It never holds a key's values together, so
// they may be larger than memory. An error among them is yielded by both sequences.
func (s *Sorter[K, V]) Groups(ctx context.Context) iter.Seq2[Group[K, V], error] {
	return s.pairs.groups(ctx)
}

// Range is like [Sorter.All], but yields only the pairs that are from one key on and before another, in
// the sort's order. Nil leaves that end open. Each range is merged on the goroutine that reads it, so
// read several at once to use several cores.
func (s *Sorter[K, V]) Range(ctx context.Context, from, to *K) iter.Seq2[Pair[K, V], error] {
	return s.pairs.between(ctx, from, to)
}

// Prefix is like [Sorter.Range], but yields the pairs whose key has the first n fields of key. For a string or
// a slice of bytes, n counts bytes, and for another slice or an array, elements. It is an error if key has fewer.
// A type with an order of its own, such as a [time.Time] or a net.IP, is one field.
// An order from [OrderedBy] need not keep such keys together, so Prefix then reads all pairs to find them.
func (s *Sorter[K, V]) Prefix(ctx context.Context, key K, n int) iter.Seq2[Pair[K, V], error] {
	return s.pairs.prefix(ctx, key, n)
}

// Cursor returns a cursor that is before the first pair. ctx bounds its life, and it must be closed.
func (s *Sorter[K, V]) Cursor(ctx context.Context) (*Cursor[K, V], error) { return s.pairs.cursor(ctx) }

// Get returns the first value of a key.
func (s *Sorter[K, V]) Get(ctx context.Context, key K) (value V, found bool, err error) {
	return s.pairs.get(ctx, key)
}

// Split returns at most n-1 of the keys, in order, that cut the pairs into ranges of about equal bytes.
// One key's pairs are never cut.
func (s *Sorter[K, V]) Split(ctx context.Context, n int) (bounds []K, err error) {
	return s.pairs.split(ctx, n)
}

// Commit keeps the sorted pairs for [Open], in a few files whose names start with prefix. It writes all
// of them or none. If they are there already, the error matches [io/fs.ErrExist]. They record how keys
// and values were serialized, and [partfile.Remove] deletes them.
func (s *Sorter[K, V]) Commit(ctx context.Context, prefix string, opts CommitOptions) error {
	defer runtime.KeepAlive(s)
	if err := s.pairs.check(); err != nil {
		return err
	}
	description, err := typed.Describe(s.pairs.keys, s.pairs.values)
	if err != nil {
		return err
	}
	_, err = s.engine.Set.Commit(ctx, store.Target{Prefix: prefix, Meta: description, Replace: opts.Replace, Sync: opts.Sync, Seekable: true})
	return err
}

// Stats may be called from any goroutine, and after Close.
func (s *Sorter[K, V]) Stats() Stats { return Stats(s.engine.Stats()) }

// Close frees the sorter's memory and its spill file. It may be called twice.
func (s *Sorter[K, V]) Close() error { return s.engine.Close() }

//nolint:unused // it is called through Sorted
func (s *Sorter[K, V]) source() *source[K, V] {
	if s == nil {
		return nil
	}
	return &s.pairs
}
