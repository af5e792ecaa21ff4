package store

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
)

// Remove deletes all the files of an output or none, or what a crash left of one. One that is not there is no
// error. It fails with ErrInTheWay if the prefix's files are not ours.
func Remove(ctx context.Context, prefix string) error {
	ours := func(found occupants) (bool, error) { return true, found.checkOurs(ctx, prefix, "remove") }
	return remove(attempt{ctx: ctx, prefix: prefix, replaces: true}, nil, ours)
}

// Clear is for a caller that owns the names, whatever has them, and reads the files by those names. So the
// output ends with its index, and is never put back. It deletes extra paths too.
func Clear(ctx context.Context, prefix string, extra ...string) error {
	return remove(attempt{ctx: ctx, prefix: prefix}, extra, func(occupants) (bool, error) { return true, nil })
}

// ClearUncommitted is like Clear, but leaves a committed output alone.
func ClearUncommitted(ctx context.Context, prefix string) error {
	uncommitted := func(found occupants) (bool, error) { return !found.have(prefix, IndexSuffix), nil }
	return remove(attempt{ctx: ctx, prefix: prefix}, nil, uncommitted)
}

// remove deletes the files of a prefix through attempts like the given one, if approve agrees. With nothing to
// delete it takes no lock, so cleaning up after a commit that never got one cannot hang.
func remove(like attempt, extra []string, approve func(occupants) (bool, error)) error {
	ctx, prefix := like.ctx, like.prefix
	doomed := func() (occupants, error) {
		found, err := findOccupants(ctx, prefix, extra...)
		if err != nil {
			return nil, err
		}
		if approved, err := approve(found); !approved || err != nil {
			return nil, err
		}
		return found, nil
	}
	if empty, err := isEmpty(ctx, prefix, extra); empty || err != nil {
		return err
	}
	for {
		a := like
		err := a.change(func(a *attempt) error {
			found, err := doomed()
			if err != nil {
				return err
			}
			if a.replaces {
				return a.replace(found)
			}
			return a.discard(found)
		})
		switch {
		case errors.Is(err, errOvertaken):
		case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
			return removeInPlace(ctx, prefix, doomed)
		case errs.IsOwn(err, fs.ErrNotExist): // the directory has gone too
			return nil
		default:
			return err
		}
	}
}

// isEmpty looks for the work directory on both sides of the files, since a Replace moves them through it.
func isEmpty(ctx context.Context, prefix string, extra []string) (bool, error) {
	if working, err := sys.Exists(ctx, prefix+workSuffix); working || err != nil {
		return false, err
	}
	if found, err := findOccupants(ctx, prefix, extra...); len(found) > 0 || err != nil {
		return false, err
	}
	working, err := sys.Exists(ctx, prefix+workSuffix)
	return !working, err
}

// removeInPlace is for a disk that has no room for an attempt's directories, which is when outputs most
// need removing. Only the lock guards it.
func removeInPlace(ctx context.Context, prefix string, doomed func() (occupants, error)) error {
	lock, err := sys.LockDir(ctx, dirOf(prefix))
	if err != nil {
		return err
	}
	defer lock.Close()
	attempts, err := listAttempts(ctx, prefix)
	if err != nil {
		return err
	}
	if err := endAttempts(ctx, prefix, attempts); err != nil {
		return err
	}
	found, err := doomed()
	if err != nil {
		return err
	}
	for _, path := range found {
		if err := sys.Remove(ctx, path); err != nil {
			return err
		}
	}
	_ = sys.RemoveDir(ctx, prefix+workSuffix) // no output is left in it
	return nil
}
