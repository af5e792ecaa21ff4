package shuffle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
)

// registration is what a shuffle has apart from its types. It keeps the tracker and the storage in step.
type registration struct {
	manager   *Manager
	tracker   Tracker
	temporary bool // an operator's

	ended atomic.Bool
	// changing is held shared while an output is stored or looked up, and alone to remove any.
	changing sync.RWMutex
}

func (r *registration) id(mapID int) OutputID { return OutputID{r.tracker.shuffle, mapID} }

func (r *registration) check() error {
	if r.ended.Load() {
		return fmt.Errorf("shuffle %d: %w", r.tracker.shuffle, ErrClosed)
	}
	return nil
}

// end returns once no output is being stored, and none can be.
func (r *registration) end() {
	r.changing.Lock()
	defer r.changing.Unlock()
	r.ended.Store(true)
}

// findOutputs takes a damaged output for a missing one. Whoever needs it then learns of the damage.
func (r *registration) findOutputs(ctx context.Context) error {
	for mapID := range r.tracker.maps {
		if _, err := r.status(ctx, mapID); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errs.ErrCorrupt) {
			return err
		}
	}
	return nil
}

// status asks the storage for what the tracker lacks, since another process may have committed it.
func (r *registration) status(ctx context.Context, mapID int) (MapStatus, error) {
	if status, ok := r.tracker.Status(mapID); ok {
		return status, nil
	}
	r.changing.RLock()
	defer r.changing.RUnlock()
	status, err := r.manager.storage.Status(ctx, r.id(mapID))
	if err != nil {
		return MapStatus{}, err
	}
	return status, r.tracker.Put(status)
}

// store returns the status of whichever attempt came first, and whether that was this one.
func (r *registration) store(ctx context.Context, mapID int, output Output) (status MapStatus, won bool, err error) {
	r.changing.RLock()
	defer r.changing.RUnlock()
	if err := r.check(); err != nil {
		return MapStatus{}, false, err
	}
	status, err = r.manager.storage.Store(ctx, r.id(mapID), output)
	if won = err == nil; errors.Is(err, fs.ErrExist) {
		if status, err = r.manager.storage.Status(ctx, r.id(mapID)); err != nil {
			err = &FetchError{Shuffle: r.tracker.shuffle, Map: mapID, Err: fmt.Errorf("an earlier attempt has won: %w", err)}
		}
	}
	if err == nil {
		err = r.tracker.Put(status)
	}
	if err != nil {
		return MapStatus{}, false, err
	}
	return status, won, nil
}

func (r *registration) removeOutputs(ctx context.Context) error {
	ids := make([]OutputID, r.tracker.maps)
	for mapID := range ids {
		ids[mapID] = r.id(mapID)
	}
	return r.remove(ctx, ids...)
}

func (r *registration) remove(ctx context.Context, ids ...OutputID) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	for _, id := range ids {
		r.tracker.forget(id.Map)
	}
	return r.manager.storage.Remove(ctx, ids...)
}
