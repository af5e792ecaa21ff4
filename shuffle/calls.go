package shuffle

import (
	"sync"

	"github.com/tungsort/tungsort/internal/errs"
)

// callsAtOnce is how many calls a task has under way in a storage that is not built in. Such a storage
// may be far away, and the round trips then overlap.
const callsAtOnce = 16

// goCall runs call on a new goroutine, and then gives its result to done, however call has ended.
func goCall(group *sync.WaitGroup, call func() error, done func(error)) {
	group.Go(func() {
		err := errs.ErrGoexit
		defer func() { done(err) }()
		err = recovering(call)
	})
}

// recovering turns a storage's panic into an error.
func recovering(call func() error) (err error) {
	defer errs.Recover(&err)
	return call()
}

// forEachMap calls lookUp for each map task, and for several at once unless the storage is built in. It
// starts no more after an error, and returns that of the lowest map task.
func (r *registration) forEachMap(lookUp func(mapID int) error) (failed int, err error) {
	if r.manager.directory != nil {
		for mapID := range r.tracker.maps {
			if err := lookUp(mapID); err != nil {
				return mapID, err
			}
		}
		return 0, nil
	}
	var (
		group sync.WaitGroup
		turns = make(chan struct{}, callsAtOnce)
		mu    sync.Mutex // guards failed and err
	)
	hasFailed := func() bool {
		mu.Lock()
		defer mu.Unlock()
		return err != nil
	}
	for mapID := range r.tracker.maps {
		turns <- struct{}{}
		if hasFailed() {
			break
		}
		goCall(&group, func() error { return lookUp(mapID) }, func(result error) {
			mu.Lock()
			defer mu.Unlock()
			if result != nil && (err == nil || mapID < failed) {
				failed, err = mapID, result
			}
			<-turns
		})
	}
	group.Wait()
	return failed, err
}
