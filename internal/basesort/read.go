package basesort

import (
	"bytes"
	"context"
	"io"
	"iter"

	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/partfile"
)

// startReading tells the runs on the heap that the sizes of their frames matter until end is called.
func (s *Sorter[V]) startReading() (end func()) {
	s.oneReading.Lock()
	s.readings++
	s.builder.reading.Store(s.readings)
	return func() {
		s.builder.reading.Store(0)
		s.oneReading.Unlock()
	}
}

// Commit writes and publishes an output.
func (s *Sorter[V]) Commit(ctx context.Context, to store.Target) (store.Index, error) {
	defer s.startReading()()
	return s.set.Commit(ctx, to)
}

// WriteData writes to dst what Commit writes to an output's data file.
func (s *Sorter[V]) WriteData(ctx context.Context, dst io.Writer) (store.Index, error) {
	defer s.startReading()()
	return s.set.WriteData(ctx, dst)
}

// Records yields the pairs serialized, and stops after an error. Each is valid until the next step.
func (s *Sorter[V]) Records(ctx context.Context) iter.Seq2[partfile.Record, error] {
	return s.records(ctx, s.set.Read)
}

func (s *Sorter[V]) records(ctx context.Context, read func(context.Context) *runset.Records) iter.Seq2[partfile.Record, error] {
	return func(yield func(partfile.Record, error) bool) {
		defer s.startReading()()
		runset.Each(read(ctx), yield)
	}
}

// Pair is a serialized key, which is valid until the next step, and a value that is the caller's.
type Pair[V any] struct {
	Key   []byte
	Value V
}

// Drain yields the pairs once, and stops after an error. It serializes no value unless the sorter
// has had to spill. Only Close may follow.
func (s *Sorter[V]) Drain(ctx context.Context) iter.Seq2[Pair[V], error] {
	return func(yield func(Pair[V], error) bool) {
		if !s.drainBuffer(ctx, yield) {
			return
		}
		if err := s.drainRuns(ctx, func(pair Pair[V]) bool { return yield(pair, nil) }); err != nil {
			yield(Pair[V]{}, err)
		}
	}
}

// drainRuns combines the records of a key itself, since a merge would serialize a result that is wanted as a Go value.
func (s *Sorter[V]) drainRuns(ctx context.Context, yield func(Pair[V]) bool) error {
	var key []byte
	values := s.newGroup()
	for record, err := range s.records(ctx, s.set.ReadUncombined) {
		if err != nil {
			return err
		}
		if !values.empty() && (values.combine == nil || !bytes.Equal(record.Key, key)) {
			if value, err := values.result(); err != nil || !yield(Pair[V]{key, value}) {
				return err
			}
		}
		key = append(key[:0], record.Key...)
		if err := values.Add(record.Value); err != nil {
			return err
		}
	}
	if values.empty() {
		return nil
	}
	value, err := values.result()
	if err == nil {
		yield(Pair[V]{key, value})
	}
	return err
}

// drainBuffer yields Go values for as long as there are no runs, and reports whether those are to be read.
func (s *Sorter[V]) drainBuffer(ctx context.Context, yield func(Pair[V], error) bool) bool {
	s.set.Account.Pin(1)
	var key []byte
	taken := make([]entry[V], 0, chunkSize)
	for {
		var hasRuns bool
		var err error
		taken, hasRuns, err = s.take(ctx, taken[:0])
		if err != nil {
			yield(Pair[V]{}, err)
			return false
		}
		if len(taken) == 0 {
			return hasRuns
		}
		for i := range taken {
			key = append(key[:0], taken[i].key...)
			if !yield(Pair[V]{key, taken[i].value}, nil) {
				return false
			}
		}
	}
}

func (s *Sorter[V]) take(ctx context.Context, dst []entry[V]) (taken []entry[V], hasRuns bool, err error) {
	err = s.set.InTurn(ctx, func() (err error) {
		if hasRuns = !s.set.Adding(); hasRuns { // a reading has put the buffer into a run
			return nil
		}
		s.draining = true
		taken, err = s.builder.take(ctx, dst)
		hasRuns = s.builder.hasRuns
		return err
	})
	return taken, hasRuns, err
}
