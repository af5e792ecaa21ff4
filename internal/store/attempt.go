package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/internal/sys"
)

// An attempt is the directory PREFIX.tungsort-work/TURN-ID, through which one process changes the files of
// a prefix. It holds the directories new and old, and an empty file whose name is the attempt's state.
//
// Every change of a prefix's names moves or links a file out of an attempt's directory or into it, and no
// two attempts ever have the same name. So once that directory is deleted, its process can change nothing,
// whether it was killed or is only slow. An attempt ends all earlier ones in that way before it starts,
// and yields to any later one. Nothing here relies on a lock.
type attempt struct {
	ctx     context.Context
	prefix  string
	name    string
	durable bool // each step reaches the device before the next one depends on it
}

// The parts of an attempt. The state is renamed at most once, so it ends as one of the two, whoever races.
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
	for _, dir := range [...]string{newDir, oldDir} {
		if err := sys.Mkdir(a.ctx, a.path(dir), parent); err != nil {
			return overtakenIfMissing(err)
		}
	}
	if err := sys.CreateEmpty(a.ctx, a.path(pending)); err != nil {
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

// overtakenIfMissing is for a call on the attempt's own files, which only a later attempt deletes.
func overtakenIfMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errOvertaken
	}
	return err
}

// stage names a written file among the attempt's new ones, as it will be named beside the prefix.
func (a *attempt) stage(f Pending) (path string, err error) {
	path = a.path(newDir, filepath.Base(f.Path))
	return path, overtakenIfMissing(f.File.Link(path))
}

// discard deletes files beside the prefix, in order, for as long as the attempt is the latest.
func (a *attempt) discard(paths []string) error {
	for _, path := range paths {
		// Renaming one link of a file over another does nothing, so the name must be new.
		if err := sys.Rename(a.ctx, path, a.path(newDir, rand.Text())); err != nil {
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
// processes may do so at once. The state is empty if the attempt is only half made or half deleted.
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
