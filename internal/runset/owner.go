package runset

import (
	"runtime"

	"github.com/tungsort/tungsort/internal/merge"
)

// An Owner keeps a set open: once the program drops it, it is collected, and that closes the set.
//
// The pool and the context refer to a set for as long as it is open. So the caller's functions, which may
// refer to the sorter that holds the Owner, are kept here and not in the set's Config. Neither the set nor
// its builder may keep one for longer than a piece of work.
type Owner struct {
	Set *Set

	order    merge.Order
	observer Observer
}

// Close closes the set. It may be called twice.
func (o *Owner) Close() error {
	defer runtime.KeepAlive(o) // so that the observer hears of the last events
	return o.Set.Close()
}

// Order returns the set's order with the caller's functions. Those are gone once the set has been dropped.
func (s *Set) Order() merge.Order {
	if owner := s.owner.Value(); owner != nil {
		return owner.order
	}
	return s.Config.Order
}

// observer is nil if there is none, or the set has been dropped.
func (s *Set) observer() Observer {
	if owner := s.owner.Value(); owner != nil {
		return owner.observer
	}
	return nil
}
