package shuffle

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/errs"
)

// A Partition yields one part of a dataset's pairs, and stops after an error.
type Partition[K, V any] = func(context.Context) iter.Seq2[tungsort.Pair[K, V], error]

// A Dataset is pairs in partitions: what operators take and give. An operator runs its map tasks
// before it returns. Each loop over a partition of its result is then a reduce task.
type Dataset[K, V any] struct {
	Keys       tungsort.Serializer[K]
	Values     tungsort.Serializer[V]
	Partitions []Partition[K, V]
	// Partitioner says which partition each key is in. It is nil if that is not known.
	Partitioner Partitioner[K]

	// Of an operator's result.
	writes     []Metrics
	readers    []*Reader[K, V]
	unregister func(context.Context) error
}

// check refuses a dataset that cannot be read.
func (d *Dataset[K, V]) check() error {
	if d == nil {
		return errors.New("the dataset is nil")
	}
	if i := slices.IndexFunc(d.Partitions, func(p Partition[K, V]) bool { return p == nil }); i >= 0 {
		return fmt.Errorf("partition %d of the dataset is nil", i)
	}
	return nil
}

// All yields one partition after another, and stops after an error.
func (d *Dataset[K, V]) All(ctx context.Context) iter.Seq2[tungsort.Pair[K, V], error] {
	return func(yield func(tungsort.Pair[K, V], error) bool) {
		if err := d.check(); err != nil {
			yield(tungsort.Pair[K, V]{}, err)
			return
		}
		for _, partition := range d.Partitions {
			for pair, err := range partition(ctx) {
				if !yield(pair, err) || err != nil {
					return
				}
			}
		}
	}
}

// ForEach runs task for every partition, as many at once as m runs. The first error or panic cancels
// the context of the others, and is returned once they have ended.
func (d *Dataset[K, V]) ForEach(ctx context.Context, m *Manager, task func(ctx context.Context, partition int, pairs iter.Seq2[tungsort.Pair[K, V], error]) error) error {
	if m == nil || task == nil {
		return errors.New("the manager or the task function is nil")
	}
	if err := d.check(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	group, tasks := errgroup.WithContext(ctx)
	group.SetLimit(m.tasksAtOnce())
	for i := 0; i < len(d.Partitions) && tasks.Err() == nil; i++ {
		run := func() (err error) {
			defer errs.Recover(&err)
			if err := errs.Cause(tasks); err != nil {
				return err
			}
			return task(tasks, i, untilDone(tasks, d.Partitions[i](tasks)))
		}
		group.Go(func() error {
			returned := false
			defer func() {
				if !returned { // the group takes runtime.Goexit for success
					cancel(errs.ErrGoexit)
				}
			}()
			err := run()
			returned = true
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return errs.Cause(ctx)
}

// untilDone cancels a sequence that may pay no heed to its context.
func untilDone[T any](ctx context.Context, seq iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for v, err := range seq {
			if err == nil && ctx.Err() != nil {
				err = errs.Cause(ctx)
			}
			if !yield(v, err) || err != nil {
				return
			}
		}
	}
}

// tasksAtOnce leaves each task room for the minimums of a writer and of the readers that feed it.
func (m *Manager) tasksAtOnce() int {
	room := int64(4<<20 + 8*m.config(1).Layout().Codec.EncoderMemory())
	return int(max(1, min(int64(m.opts.Tasks), m.pool.Stats().Limit/room)))
}

// Metrics describes the tasks of the operator that made the dataset: its map tasks, of which there
// are none if it needed no shuffle, and the latest reduce task of each partition.
func (d *Dataset[K, V]) Metrics() (maps, reduces []Metrics) {
	for _, reader := range d.readers {
		reduces = append(reduces, reader.Metrics())
	}
	return slices.Clone(d.writes), reduces
}

// Release deletes the outputs of the operator that made the dataset, sooner than [Manager.Close]
// would. A result that needed no shuffle has none, and reads from its input.
func (d *Dataset[K, V]) Release(ctx context.Context) error {
	if d.unregister == nil {
		return nil
	}
	return d.unregister(ctx)
}

// placedBy reports whether the dataset's keys are where p would put them.
func (d *Dataset[K, V]) placedBy(p Partitioner[K]) bool {
	return d.Partitioner != nil && len(d.Partitions) == p.Partitions() && d.Partitioner.Equal(p)
}
