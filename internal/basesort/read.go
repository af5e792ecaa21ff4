package basesort

import (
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
	return func(yield func(partfile.Record, error) bool) {
		defer s.startReading()()
		runset.Each(s.set.Read(ctx), yield)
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
		values := s.builder.newCoder()
		for record, err := range s.Records(ctx) {
			pair := Pair[V]{Key: record.Key}
			if err == nil {
				pair.Value, err = values.Decode(record.Value)
			}
			if !yield(pair, err) || err != nil {
				return
			}
		}
	}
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
