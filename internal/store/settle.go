package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/tungsort/tungsort/internal/sys"
)

// This file ends attempts: a process's own, and those that others have left or are still making.

// end settles and deletes the process's own attempt, and returns its last state. What has been committed
// cannot be taken back, so each step gets a second try. What still cannot be deleted is left to the next
// attempt.
func (a *attempt) end() (state string, err error) {
	if a.name != "" {
		if state, err = a.settle(); err != nil {
			state, err = a.settle()
		}
		if err != nil {
			return state, fmt.Errorf("%w; no output is lost, and the next Replace or Remove will put %s in order", err, a.prefix+workSuffix)
		}
		if a.delete() != nil {
			_ = a.delete()
		}
	}
	if err := sys.RemoveDir(a.ctx, a.prefix+workSuffix); err != nil && !errors.Is(err, fs.ErrExist) {
		_ = sys.RemoveDir(a.ctx, a.prefix+workSuffix)
	}
	return state, nil
}

// endAttempts settles and deletes the attempts of other processes, earliest first.
func endAttempts(ctx context.Context, prefix string, names []string) error {
	for _, name := range names {
		earlier := attempt{ctx: ctx, prefix: prefix, name: name, durable: true}
		if sys.RemoveDir(ctx, earlier.path()) == nil { // it was empty, and perhaps not yet open to other users
			continue
		}
		state, err := earlier.settle()
		if err != nil {
			return err
		}
		// One that has committed changes nothing more, and NFS keeps its old files while they are open.
		if err := earlier.delete(); err != nil && state != committed {
			return err
		}
	}
	return nil
}

// settle aborts the attempt unless it has committed, and gives the files that stand their names. Several
// processes may do so at once. The state is empty if the attempt has none, and so has moved nothing aside.
func (a *attempt) settle() (state string, err error) {
	if err := unlessMissing(sys.Rename(a.ctx, a.path(pending), a.path(aborted))); err != nil {
		return "", err
	}
	for _, outcome := range [...]struct{ state, stands string }{{aborted, oldDir}, {committed, newDir}} {
		reached, err := sys.Exists(a.ctx, a.path(outcome.state))
		if err != nil {
			return "", err
		}
		if reached {
			return outcome.state, a.moveOut(outcome.state, outcome.stands)
		}
	}
	return "", nil
}

// moveOut moves the files of one of the attempt's directories to their places beside the prefix.
func (a *attempt) moveOut(state, dir string) error {
	// A power cut must not find files moved under a state that it has lost, or the reverse.
	mustFlush := state == committed
	if mustFlush {
		if err := a.flush(a.path()); err != nil {
			return err
		}
	}
	parent, _ := filepath.Split(a.prefix)
	err := drain(a.ctx, a.path(dir), func(name string) error {
		mustFlush = true
		return unlessMissing(sys.Rename(a.ctx, a.path(dir, name), parent+name))
	})
	if err != nil || !mustFlush {
		return err
	}
	return a.flush(dirOf(a.prefix))
}

// delete removes what is left of an attempt that is settled. Its state goes last.
func (a *attempt) delete() error {
	for _, dir := range [...]string{a.path(newDir), a.path(oldDir), a.path()} {
		if err := drain(a.ctx, dir, func(name string) error { return sys.Remove(a.ctx, dir+"/"+name) }); err != nil {
			return err
		}
	}
	return nil
}

// drain calls take for each entry of a directory until that can be removed, since a process that is still
// running may add more. An index comes last, because other programs take it to mean that the rest is there.
func drain(ctx context.Context, dir string, take func(name string) error) error {
	for range mostRounds {
		if err := sys.RemoveDir(ctx, dir); !errors.Is(err, fs.ErrExist) {
			return err
		}
		entries, err := sys.List(ctx, dir)
		if err != nil {
			return unlessMissing(err)
		}
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == IndexSuffix }); i >= 0 {
			index := entries[i]
			entries = append(slices.Delete(entries, i, i+1), index)
		}
		for _, entry := range entries {
			if err := take(entry.Name()); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("the directory %s does not become empty", dir)
}
