package shuffle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/typed"
)

// A Writer is one attempt at a map task. It belongs to one goroutine at a time, and ends with Commit
// or Abort.
type Writer[K, V any] struct {
	ctx     context.Context
	shuffle *registration
	mapID   int
	keys    *typed.Encoder[K]
	place   func(key K, serialized []byte) int
	add     addFunc[V]
	sink    sink
	metrics Metrics
	ended   bool
	guard   errs.Guard
}

// Writer starts an attempt at a map task, and sets its least memory aside in the pool. ctx bounds
// the attempt's life.
func (h *Handle[K, V, C]) Writer(ctx context.Context, mapID int) (*Writer[K, V], error) {
	if err := errors.Join(errs.Cause(ctx), h.shuffle.check(), h.Tracker().checkMap(mapID)); err != nil {
		return nil, err
	}
	w := &Writer[K, V]{ctx: ctx, shuffle: h.shuffle, mapID: mapID, keys: h.plan.keys.KeyEncoder(), place: h.plan.placer()}
	var err error
	if w.sink, w.add, err = h.newSink(ctx); err != nil {
		return nil, fmt.Errorf("start a %s writer: %w", h.choice.Writer, err)
	}
	return w, nil
}

// placer spares a built-in partitioner the serializing of each key a second time.
func (p *plan[K, V, C]) placer() func(key K, serialized []byte) int {
	if b, ok := p.partitioner.(*bytePartitioner[K]); ok && b.keys == p.keys {
		place := b.place // which may call the caller's ordering
		return func(_ K, serialized []byte) int { return blaming(place, serialized) }
	}
	return func(key K, _ []byte) int {
		defer errs.Blame()
		return p.partitioner.Partition(key)
	}
}

// Write adds a pair. The key may be reused at once, and so may a value of [tungsort.Bytes]. What
// any other value refers to must not change until the writer ends, since the base sorter keeps it.
//
// A key that does not serialize, or whose partition is out of range, leaves the writer usable. A
// failed spill fails every later call, and so do calls from two goroutines that are seen to overlap.
func (w *Writer[K, V]) Write(key K, value V) error {
	if w.ended {
		return errWriterEnded
	}
	if err := w.guard.Enter(); err != nil {
		return err
	}
	return w.guard.Leave(w.write(key, value))
}

func (w *Writer[K, V]) write(key K, value V) (err error) {
	defer errs.Contain(&err)
	serialized, buffer, err := w.keys.Encode(key)
	if err != nil {
		return err
	}
	partition := w.place(key, serialized)
	if partitions := w.shuffle.tracker.partitions; partition < 0 || partition >= partitions {
		return fmt.Errorf("%w: the partitioner gave %d of %d", ErrPartition, partition, partitions)
	}
	if err = w.add(partition, serialized, value); err == nil {
		w.metrics.RecordsWritten++
	}
	buffer.Release()
	return err
}

var errWriterEnded = fmt.Errorf("writer: %w", ErrClosed)

// Commit stores the output, notes it in the tracker and ends the writer, even if it fails. If another
// attempt has committed first, this one leaves nothing, and the status is the winner's.
func (w *Writer[K, V]) Commit(ctx context.Context) (MapStatus, error) {
	if w.ended {
		return MapStatus{}, errWriterEnded
	}
	defer w.endAfterCommit()
	if err := w.guard.Check(); err != nil {
		return MapStatus{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.ctx, func() { cancel(errs.Cause(w.ctx)) })()
	if err := errs.Cause(w.ctx); err != nil {
		return MapStatus{}, err
	}
	start, spilling := time.Now(), w.sink.Stats().SpillTime
	status, won, err := w.shuffle.store(ctx, w.mapID, w.sink)
	w.metrics.WriteTime = time.Since(start) - (w.sink.Stats().SpillTime - spilling)
	if err != nil {
		return MapStatus{}, fmt.Errorf("commit %s: %w", w.shuffle.id(w.mapID), err)
	}
	if won {
		w.metrics.BytesWritten = status.total()
	}
	return status, nil
}

// endAfterCommit frees what the output no longer depends on. An observer's panic at the commit cannot undo
// that, so it is the manager's to report.
func (w *Writer[K, V]) endAfterCommit() {
	if panicked, ok := errors.AsType[*errs.PanicError](w.Abort()); ok {
		w.shuffle.manager.unreported.CompareAndSwap(nil, panicked)
	}
}

// Abort ends the writer, and leaves nothing of it. After Commit or Abort it does nothing, so it can
// be deferred.
func (w *Writer[K, V]) Abort() error {
	if w.ended {
		return nil
	}
	w.ended = true
	return w.sink.Close()
}

// Metrics returns what the attempt has done so far.
func (w *Writer[K, V]) Metrics() Metrics {
	metrics, stats := w.metrics, w.sink.Stats()
	metrics.addSorting(stats)
	metrics.WriteTime += stats.SpillTime
	return metrics
}
