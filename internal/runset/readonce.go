package runset

import (
	"fmt"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
)

// This file frees the runs of a set with ReadOnce behind its readers.

var errReadAlready = fmt.Errorf("%w, and has been read already", errs.ErrReadOnce)

// A readOnce is the one reading of such a set, as consecutive ranges. The set's lock guards it.
type readOnce struct {
	ranges []rangeState
	first  int             // that is not done
	ended  <-chan struct{} // of the context under which the ranges are read
}

// reading returns the set's one reading, or nil. One whose context ends before it has begun leaves the
// records to another. The lock must be held.
func (s *Set) reading() *readOnce {
	if s.once == nil {
		return nil
	}
	select {
	case <-s.once.ended:
		if slices.Max(s.once.ranges) == unread {
			s.once = nil
		}
	default:
	}
	return s.once
}

type rangeState uint8

const (
	unread rangeState = iota
	beingRead
	done
)

// onceReader is what a reader has for ReadOnce. It belongs to the reader's own goroutine.
type onceReader struct {
	of    *readOnce // nil until a reader of all records has joined
	index int       // of its range
	peeks bool      // it consumes nothing, and reads what has not been freed

	consumed   bool    // a record has been handed on
	retains    bool    // it frees only what its caller has passed
	passed     bool    // its caller needs nothing from before the current batch
	batchStart []int64 // the offsets before the current batch; empty until that has been handed on
}

func (s *Set) consuming() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reading() != nil
}

// startConsuming reports whether the set had no reading yet, and nobody is looking at its records.
func (s *Set) startConsuming(once *readOnce) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reading() != nil || len(s.readers) > 0 {
		return false
	}
	s.once = once
	return true
}

// claim gives a reader that is about to join its range. The set's lock must be held.
func (r *reader) claim() error {
	s := r.set
	switch {
	case !s.Config.ReadOnce || r.joined || r.peeks && s.state.Load() != spent:
		return nil
	case s.reading() != r.of || r.of != nil && r.of.ranges[r.index] != unread:
		return errReadAlready
	case r.of == nil && r.part:
		return fmt.Errorf("%w, so it can only be read whole", errs.ErrReadOnce)
	case r.of == nil && len(s.readers) > 0:
		return errReadAlready
	case r.of == nil:
		r.of = &readOnce{ranges: make([]rangeState, 1)}
		s.once = r.of
	}
	r.of.ranges[r.index] = beingRead
	return nil
}

// unclaim ends a reader's range, or leaves it to another if nothing was consumed. The set's lock must be held.
func (r *reader) unclaim() {
	switch once := r.of; {
	case once == nil:
	case r.consumed:
		once.ranges[r.index] = done
		for once.first < len(once.ranges) && once.ranges[once.first] == done {
			once.first++
		}
		if once.first == len(once.ranges) {
			r.set.state.Store(spent)
		}
	case r.part:
		once.ranges[r.index] = unread
	default:
		r.set.once = nil
	}
}

// freeBehind frees what lies before the reader, if no earlier range needs it. It is called in a step.
func (r *reader) freeBehind() error {
	const parts = 256 // of the runs, to free at once
	s, offsets := r.set, r.position.Offsets
	if r.retains {
		offsets = r.batchStart
	}
	passed := r.passed
	r.passed = false
	if r.of == nil || !r.consumed || r.retains && !passed || len(offsets) == 0 {
		return nil
	}
	s.mu.Lock()
	n, first := s.snapshot, r.of.first == r.index
	s.mu.Unlock()
	if !first || sum(offsets)-sum(n.floors) < sizeOf(n.sizes)/parts || !s.tryTurn() {
		return nil
	}
	defer s.endTurn()
	if s.view().busy { // the job was planned for the floors as they are
		return nil
	}
	offsets = slices.Clone(offsets)
	for i, floor := range n.floors {
		offsets[i] = max(offsets[i], floor)
	}
	defer s.update(func() { s.snapshot = n.raise(0, offsets) })
	return freeBefore(r.ctx, n.runs, offsets)
}
