package shuffle

import (
	"context"
	"errors"
	"fmt"
)

// A Handle is a registered shuffle. It is safe from any goroutine.
type Handle[K, V, C any] struct {
	shuffle *registration
	plan    *plan[K, V, C]
	choice  Choice
	reducer reducer[K, V, C]
}

// Register starts shuffle number id, whose map tasks are numbered from 0 to maps-1. Outputs that the
// storage has under that number count as committed, so they must come from the same dependency.
func Register[K, V, C any](ctx context.Context, m *Manager, id, maps int, dependency Dependency[K, V, C]) (*Handle[K, V, C], error) {
	h, err := newHandle(m, dependency)
	if err == nil {
		h.shuffle, err = m.register(ctx, id, maps, dependency.Partitioner.Partitions(), false)
	}
	if err != nil {
		return nil, fmt.Errorf("register shuffle %d: %w", id, err)
	}
	return h, nil
}

// newHandle checks a dependency, and leaves it to the caller to register the shuffle.
func newHandle[K, V, C any](m *Manager, dependency Dependency[K, V, C]) (*Handle[K, V, C], error) {
	if m == nil {
		return nil, errors.New("the manager is nil")
	}
	plan, err := newPlan(dependency)
	if err != nil {
		return nil, err
	}
	choice, err := m.choose(dependency.Writer, plan.mapSide, plan.partitioner.Partitions())
	if err != nil {
		return nil, err
	}
	// Combining on the heap keeps a key's repeats off the disk, and plain sorting is faster in pages.
	onHeap := plan.combines
	if dependency.Writer != Auto || m.opts.Writer != Auto {
		onHeap = choice.Writer == Base || onHeap && choice.Writer != Tungsten
	}
	return &Handle[K, V, C]{plan: plan, choice: choice, reducer: reducer[K, V, C]{m, plan, onHeap}}, nil
}

// ID is the shuffle's number.
func (h *Handle[K, V, C]) ID() int { return h.shuffle.tracker.shuffle }

// Choice says which writer the shuffle uses, and why.
func (h *Handle[K, V, C]) Choice() Choice { return h.choice }

// Tracker returns the shuffle's tracker.
func (h *Handle[K, V, C]) Tracker() *Tracker { return &h.shuffle.tracker }

// Invalidate forgets and deletes the output of a map task, so that another attempt can commit. It
// waits, until ctx ends, for commits of that task that are under way.
func (h *Handle[K, V, C]) Invalidate(ctx context.Context, mapID int) error {
	if err := errors.Join(h.shuffle.check(), h.Tracker().checkMap(mapID)); err != nil {
		return err
	}
	return h.shuffle.invalidate(ctx, mapID)
}
