package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
)

// change calls do once the attempt alone can change the prefix's files, and then ends it.
//
// The directory's lock only keeps the processes of one machine from overtaking each other. Where it does
// not reach, change may fail with errOvertaken, once the later attempt has ended.
func (a *attempt) change(do func(*attempt) error) error {
	lock, err := sys.LockDir(a.ctx, dirOf(a.prefix))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := errs.Cause(a.ctx); err != nil {
		return err
	}
	err = a.begin()
	if err == nil {
		err = do(a)
	}
	if errors.Is(err, ErrInTheWay) && a.wasEnded() { // it has seen the files of a later one on the move
		err = errOvertaken
	}
	switch state, unsettled := a.end(); {
	case unsettled != nil && state == committed:
		return fmt.Errorf("the change stands, but its files are not all in place: %w", unsettled)
	case unsettled != nil:
		return errors.Join(err, unsettled)
	case state == committed: // NFS can report a failure of the very rename that has made it so
		return nil
	case errors.Is(err, errOvertaken):
		return cmp.Or[error](a.awaitLater(), &fs.PathError{Op: "change", Path: a.prefix, Err: err})
	}
	return err
}

func (a *attempt) wasEnded() bool {
	exists, err := sys.Exists(a.ctx, a.path())
	return !exists && err == nil
}

// awaitLater waits for the attempts that have overtaken this one, so that its caller finds their result.
// They take moments, unless their processes have died.
func (a *attempt) awaitLater() error {
	const patience = 10 * time.Second
	start := time.Now()
	for pause := time.Millisecond; time.Since(start) < patience; pause = min(2*pause, 50*time.Millisecond) {
		others, err := listAttempts(a.ctx, a.prefix)
		if err != nil || len(others) == 0 || others[len(others)-1] <= a.name {
			return err
		}
		select {
		case <-a.ctx.Done():
			return errs.Cause(a.ctx)
		case <-time.After(pause):
		}
	}
	return nil
}
