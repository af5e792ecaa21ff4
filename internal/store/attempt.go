package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/internal/sys"
)

// An attempt is the directory PREFIX.tungsort-work/TURN-ID, through which one process changes the files of
// a prefix.
//
// Every change of a prefix's names moves or links a file out of an attempt's directory or into it, and no
// two attempts ever have the same name. So once that directory is deleted, its process can change nothing,
// whether it was killed or is only slow. An attempt ends all earlier ones in that way before it starts,
// and yields to any later one. Nothing here relies on a lock.
type attempt struct {
	ctx    context.Context
	prefix string
	name   string
	// replaces is set for an attempt that will call replace. Only that needs the parts below, which take as
	// long to make as the rest of a small commit.
	replaces bool
	durable  bool // each step reaches the device before the next one depends on it
}

// The parts of an attempt that replaces: two directories, and an empty file whose name is its state. That is
// renamed at most once, so it ends as committed or as aborted, whoever races.
const (
	newDir = "new" // files that wait for their names
	oldDir = "old" // files that have been moved aside

	pending   = "pending"
	committed = "committed" // the new files stand, and the old ones are garbage
	aborted   = "aborted"   // the other way round
)

// mostRounds bounds the loops that go round only when another process has interfered.
const mostRounds = 1000

// attemptName has a turn of fixed width, so that names sort as turns do.
var attemptName = regexp.MustCompile(`^(\d{9})-[A-Z2-7]+$`)

// errOvertaken means that a later attempt has ended this one, or is about to.
var errOvertaken = errors.New("a commit or removal from another machine has taken its place")

// attemptsIn picks the attempts, earliest first, from the sorted entries of a work directory.
func attemptsIn(entries []fs.DirEntry) (names []string) {
	for _, entry := range entries {
		if entry.IsDir() && attemptName.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

func listAttempts(ctx context.Context, prefix string) ([]string, error) {
	entries, err := sys.List(ctx, prefix+workSuffix)
	return attemptsIn(entries), unlessMissing(err)
}

// nextAttempt returns a new name that sorts after the others.
func nextAttempt(others []string) string {
	turn := 0
	if len(others) > 0 {
		turn, _ = strconv.Atoi(attemptName.FindStringSubmatch(others[len(others)-1])[1]) // nine digits always parse
	}
	return fmt.Sprintf("%09d-%s", turn+1, rand.Text())
}

// path uses slashes, which every system and fs.FS take, and leaves a ".." in the prefix to the system.
func (a *attempt) path(parts ...string) string {
	return strings.Join(append([]string{a.prefix + workSuffix, a.name}, parts...), "/")
}

// begin makes the attempt the only one that can change the prefix. It must be followed by end, even after
// an error.
func (a *attempt) begin() error {
	parent, err := sys.Stat(a.ctx, dirOf(a.prefix))
	if err != nil {
		return err
	}
	if err := a.makeDirectory(parent); err != nil {
		return err
	}
	// The parts come before the look for later attempts, so that none is made after one has cleared them.
	if err := a.makeParts(parent); err != nil {
		return overtakenIfMissing(err)
	}
	all, err := listAttempts(a.ctx, a.prefix)
	if err != nil {
		return err
	}
	if len(all) == 0 || all[len(all)-1] != a.name {
		return errOvertaken
	}
	if err := endAttempts(a.ctx, a.prefix, all[:len(all)-1]); err != nil {
		return err
	}
	return sys.Revalidate(a.ctx, dirOf(a.prefix)) // so that all that they have done is seen
}

func (a *attempt) makeDirectory(parent fs.FileInfo) (err error) {
	work := a.prefix + workSuffix
	for range mostRounds {
		if err := sys.Mkdir(a.ctx, work, parent); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		var others []string
		if others, err = listAttempts(a.ctx, a.prefix); err == nil {
			a.name = nextAttempt(others)
			err = sys.Mkdir(a.ctx, a.path(), parent)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // an attempt that has ended meanwhile has removed the work directory
		case errors.Is(err, fs.ErrPermission) && sys.RemoveDir(a.ctx, work) == nil: // its maker was killed at once
		default:
			return err
		}
	}
	return err
}

func (a *attempt) makeParts(parent fs.FileInfo) error {
	if !a.replaces {
		return nil
	}
	for _, dir := range [...]string{newDir, oldDir} {
		if err := sys.Mkdir(a.ctx, a.path(dir), parent); err != nil {
			return err
		}
	}
	return sys.CreateEmpty(a.ctx, a.path(pending))
}

// overtakenIfMissing is for a call on the attempt's own files, which only a later attempt deletes.
func overtakenIfMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errOvertaken
	}
	return err
}

// stage names a written file among the attempt's new ones, as it will be named beside the prefix.
func (a *attempt) stage(f Pending) (path string, err error) {
	path = a.path(filepath.Base(f.Path))
	if a.replaces {
		path = a.path(newDir, filepath.Base(f.Path))
	}
	return path, overtakenIfMissing(f.File.Link(path))
}

// discard deletes files beside the prefix, in order, for as long as the attempt is the latest.
func (a *attempt) discard(paths []string) error {
	for _, path := range paths {
		// Renaming one link of a file over another does nothing, so the name must be new.
		if err := sys.Rename(a.ctx, path, a.path(rand.Text())); err != nil {
			return overtakenIfMissing(err)
		}
	}
	return nil
}

// replace commits to the staged files, which may be none, in place of those at paths. Moving these aside is
// the step that a system may refuse, as Windows does for an open file, so it comes while end can undo it.
func (a *attempt) replace(paths []string) error {
	parent := dirOf(a.prefix)
	if err := a.flush(a.path(newDir), a.path(), a.prefix+workSuffix, parent); err != nil {
		return err
	}
	for _, path := range paths {
		if err := sys.Rename(a.ctx, path, a.path(oldDir, filepath.Base(path))); err != nil {
			return overtakenIfMissing(err)
		}
	}
	if err := a.flush(a.path(oldDir), parent); err != nil {
		return err
	}
	return overtakenIfMissing(sys.Rename(a.ctx, a.path(pending), a.path(committed)))
}

// flush passes over a directory that is gone, since whoever has removed it has flushed what it held.
func (a *attempt) flush(dirs ...string) error {
	if !a.durable {
		return nil
	}
	for _, dir := range dirs {
		if err := unlessMissing(sys.SyncDir(a.ctx, dir)); err != nil {
			return err
		}
	}
	return nil
}
