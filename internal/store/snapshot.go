package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
)

// A reader takes no lock and writes nothing. While an attempt is under way, or after its process has died,
// each file of the output that stands is either in its place or in one of the attempt's directories.

// standingFS finds an output's files in their places, or else in the directories of attempts.
type standingFS struct {
	fs.FS
	dirs []string
}

func (s standingFS) Open(name string) (fs.File, error) {
	file, err := openRegular(s.FS, name)
	for _, dir := range s.dirs {
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if moved, failure := openRegular(s.FS, s.movedTo(dir, name)); !errors.Is(failure, fs.ErrNotExist) {
			file, err = moved, failure
		}
	}
	return file, err
}

// movedTo is the path of a file if it has been moved to dir. A relative link still counts from its old place.
func (s standingFS) movedTo(dir, name string) string {
	parent, base := filepath.Split(name)
	moved := dir + "/" + base
	if links, ok := s.FS.(interface{ ReadLink(string) (string, error) }); ok {
		if target, err := links.ReadLink(moved); err == nil && !filepath.IsAbs(target) {
			return parent + target
		}
	}
	return moved
}

// openRegular asks first what the file is, where a file system can say so without opening it.
func openRegular(fsys fs.FS, name string) (fs.File, error) {
	if canStat, ok := fsys.(fs.StatFS); ok {
		if info, err := canStat.Stat(name); err == nil { // otherwise opening words the error
			if err := sys.CheckRegular(name, info); err != nil {
				return nil, err
			}
		}
	}
	return fsys.Open(name)
}

// standingDirs returns the directories of attempts that may hold files of the output that stands.
func standingDirs(fsys fs.FS, prefix string) (dirs []string, err error) {
	attempts, err := fs.ReadDir(fsys, prefix+workSuffix)
	if err != nil {
		return nil, unlessUnused(err)
	}
	for _, name := range attemptsIn(attempts) {
		a := attempt{prefix: prefix, name: name}
		parts, err := fs.ReadDir(fsys, a.path())
		if unlessUnused(err) != nil {
			return nil, err
		}
		for _, part := range parts {
			switch part.Name() {
			case pending, aborted:
				dirs = append(dirs, a.path(oldDir))
			case committed:
				dirs = append(dirs, a.path(newDir))
			}
		}
	}
	return dirs, nil
}

// unlessUnused drops the errors of listing a directory that holds none of an output's files. An attempt opens
// its directories to all readers before it uses them.
func unlessUnused(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, sys.ErrNotDir) {
		return nil
	}
	return unlessMissing(err)
}

// readOneCommit calls read until the files that it opens are all of one commit, and returns the last
// call's error. Without an index it makes no call, and the error matches fs.ErrNotExist.
func readOneCommit(ctx context.Context, prefix string, read func(fs.FS) error) error {
	wasMissing := false
	for range mostRounds {
		if err := errs.Cause(ctx); err != nil {
			return err
		}
		steady, err := readOnce(ctx, prefix, read)
		// A missing index cannot be held open, so Replaces in quick succession could hide it from one try.
		missing := steady && errs.IsOwn(err, fs.ErrNotExist)
		if steady && (!missing || wasMissing) {
			return err
		}
		wasMissing = missing
	}
	return &fs.PathError{Op: "open", Path: prefix, Err: errors.New("its files keep changing")}
}

// readOnce calls read, and reports whether every name that it has used still leads where it did.
func readOnce(ctx context.Context, prefix string, read func(fs.FS) error) (steady bool, err error) {
	watched := &watchedFS{system: systemFS{ctx}}
	dirs, err := standingDirs(watched.system, prefix)
	if err != nil {
		return true, err
	}
	files := standingFS{watched, dirs}
	index, readErr := files.Open(prefix + IndexSuffix)
	indexSightings := len(watched.seen)
	if readErr == nil {
		defer index.Close() // while it is open, no new file can get its inode number
		readErr = read(files)
	}
	dirsNow, err := standingDirs(watched.system, prefix)
	if err != nil || !slices.Equal(dirs, dirsNow) {
		return err != nil, err
	}
	// A Replace that fails puts the old index back, so the other files are checked too.
	for _, seen := range append(watched.seen, watched.seen[:indexSightings]...) {
		now, err := sys.Stat(ctx, seen.path)
		if unlessMissing(err) != nil {
			return true, err
		}
		if (now != nil || seen.info != nil) && !os.SameFile(now, seen.info) {
			return false, nil
		}
	}
	return true, readErr
}

// systemFS opens the system's own paths, where other implementations of fs.FS take only clean ones.
type systemFS struct{ ctx context.Context }

// Open implements fs.FS.
func (s systemFS) Open(path string) (fs.File, error) {
	file, err := sys.Open(s.ctx, path)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// ReadDir implements fs.ReadDirFS.
func (s systemFS) ReadDir(path string) ([]fs.DirEntry, error) { return sys.List(s.ctx, path) }

// watchedFS is a systemFS that notes which file each path led to.
type watchedFS struct {
	system systemFS
	seen   []sighting
}

type sighting struct {
	path string
	info fs.FileInfo // nil if there was no such file
}

func (*watchedFS) ReadLink(path string) (string, error) { return os.Readlink(path) }

func (w *watchedFS) Open(path string) (fs.File, error) {
	file, err := w.system.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		w.seen = append(w.seen, sighting{path, nil})
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	w.seen = append(w.seen, sighting{path, info})
	return file, nil
}
