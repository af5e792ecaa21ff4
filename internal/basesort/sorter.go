// Package basesort is the base sorter: it keeps Go values on the heap, and serializes them only when
// they leave memory. It is the builder of a run set, so its spills, merges and commit are every sorter's.
package basesort

import (
	"context"
	"sync"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/unsafesort"
)

// maxRecords keeps positions within 32 bits.
const maxRecords = 1 << 30

// Options describe a sorter of values of type V.
type Options[V any] struct {
	// Config gives the order, the output and the Pool, which must be set. New sets Keyed and NewGroup.
	runset.Config
	Values typed.Serializer[V]
	// Merge combines two values of a key that meet from different runs. It goes with Update, and makes
	// the sort one by key, in which only the same bytes may compare as equal. A value that would not
	// come back whole is then never serialized.
	Merge func(older, newer V) V
	// SpillAfter is the most records between two spills. 0 leaves that to the pool.
	SpillAfter int
}

// Sorter orders pairs by partition, then by key if its options say so, then by arrival. It belongs
// to one goroutine at a time. Any failure while adding sticks. A spill for another sorter's sake that
// fails leaves the pairs in memory. One that the program drops is closed, so callers keep it alive until Close.
type Sorter[V any] struct {
	owner    *runset.Owner
	set      *runset.Set
	builder  *builder[V]
	newGroup func() *group[V]
	draining bool

	oneReading sync.Mutex // held for a whole reading
	readings   int64
}

// New reserves the sorter's minimum. When ctx ends, the sorter frees all that it holds.
func New[V any](ctx context.Context, opts Options[V]) (*Sorter[V], error) {
	b := &builder[V]{newCoder: opts.Values.ValueCoder, spillAfter: maxRecords, poolLimit: opts.Pool.Stats().Limit}
	if opts.SpillAfter > 0 {
		b.spillAfter = min(opts.SpillAfter, maxRecords)
	}
	newGroup := func() *group[V] { return &group[V]{values: opts.Values.LosslessCoder(), combine: opts.Merge} }
	opts.Keyed = true
	if opts.Merge != nil {
		opts.ByKey = true
		opts.NewGroup = func() merge.Group { return newGroup() }
		b.newCoder = opts.Values.LosslessCoder
	}
	if err := opts.Check(); err != nil {
		return nil, err
	}
	owner, err := runset.New(ctx, opts.Config, opts.MinMemory()+minGrant, b)
	if err != nil {
		return nil, err
	}
	b.set = owner.Set
	return &Sorter[V]{owner: owner, set: owner.Set, builder: b, newGroup: newGroup}, nil
}

// Add keeps value, and a copy of key. The partition must be in range.
func (s *Sorter[V]) Add(partition int, key []byte, value V) error {
	return s.insert(func() { s.builder.buffer.add(partition, string(key), value) })
}

// Update sets the value of key to what change makes of the one that is in memory, if any.
func (s *Sorter[V]) Update(partition int, key []byte, change func(current V, found bool) V) error {
	return s.insert(func() { s.builder.buffer.update(partition, key, change) })
}

func (s *Sorter[V]) insert(change func()) error {
	if s.draining {
		return errs.ErrFinished
	}
	return s.set.Build(func() error { return s.builder.insert(change) })
}

// Stats has the spills and the peak of memory. Sizes in memory are estimates.
func (s *Sorter[V]) Stats() unsafesort.Stats { return unsafesort.Stats(s.set.Stats()) }

// Close frees the sorter's memory and its spill file. It may be called twice.
func (s *Sorter[V]) Close() error { return s.owner.Close() }
