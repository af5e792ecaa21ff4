package shuffle

import (
	"fmt"
	"sync"
)

// A Tracker knows the committed outputs of one shuffle. It holds 12 bytes of heap for each partition
// of each. It is safe from any goroutine.
type Tracker struct {
	shuffle, maps, partitions int

	mu       sync.RWMutex
	statuses map[int]MapStatus
}

// Put notes an output that was committed elsewhere, in place of any other of its map task. Those of
// this manager's writers are noted already.
func (t *Tracker) Put(status MapStatus) error {
	if err := t.checkMap(status.ID.Map); err != nil {
		return err
	}
	switch {
	case status.ID.Shuffle != t.shuffle:
		return fmt.Errorf("%w: %s is no output of shuffle %d", ErrMismatch, status.ID, t.shuffle)
	case status.Index.Partitions() != t.partitions:
		return fmt.Errorf("%w: %s has %d partitions, and its shuffle %d", ErrMismatch, status.ID, status.Index.Partitions(), t.partitions)
	case !status.Index.Keyed():
		return fmt.Errorf("%w: the records of %s have no keys", ErrMismatch, status.ID)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.statuses[status.ID.Map] = status
	return nil
}

// Status returns that of a map task, if it has committed.
func (t *Tracker) Status(mapID int) (MapStatus, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	status, ok := t.statuses[mapID]
	return status, ok
}

// Missing lists, in order, the map tasks that have still to run.
func (t *Tracker) Missing() []int {
	var missing []int
	for mapID := range t.maps {
		if _, ok := t.Status(mapID); !ok {
			missing = append(missing, mapID)
		}
	}
	return missing
}

// Sizes returns the stored bytes of each partition, summed over the committed outputs.
func (t *Tracker) Sizes() []int64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	sizes := make([]int64, t.partitions)
	for _, status := range t.statuses {
		for partition := range sizes {
			sizes[partition] += status.Index.Size(partition)
		}
	}
	return sizes
}

func (t *Tracker) forget(mapID int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.statuses, mapID)
}

func (t *Tracker) checkMap(mapID int) error {
	if mapID < 0 || mapID >= t.maps {
		return fmt.Errorf("shuffle %d has %d map tasks, and none numbered %d", t.shuffle, t.maps, mapID)
	}
	return nil
}
