package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
)

// A target is where an output's bytes go. Closing one that was not published abandons it.
type target interface {
	io.WriteCloser
	publish(ctx context.Context, sync bool) error
}

// openTarget also reports whether the bytes go to a disk, where a write always ends.
func openTarget(ctx context.Context, name string, w io.Writer) (t target, onDisk bool, err error) {
	if file, ok := w.(*os.File); ok {
		return inPlace{File: file, borrowed: true}, isRegular(file), nil
	}
	if w != nil {
		return callersWriter{ctx, w}, false, nil
	}
	path, linkErr := followLinks(name) // Only a replacement needs this to work, and NUL on Windows is none.
	if d, ok := descriptorAt(path); ok {
		file, err := d.open(ctx, name)
		if err != nil {
			return nil, false, err
		}
		return inPlace{File: file}, isRegular(file), nil
	}
	if sameFile(name, os.Stdout) {
		return openTarget(ctx, name, os.Stdout)
	}
	// Opening it shows both what it is and that we may write to it.
	old, err := open(ctx, name, os.O_WRONLY)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, false, err
	case isSpecial(old):
		return inPlace{File: old}, false, nil
	default:
		defer old.Close()
	}
	if err = linkErr; err == nil {
		t, err = newReplacement(ctx, path, old)
	}
	if err != nil {
		return nil, false, fmt.Errorf("create %s: %w", name, err)
	}
	return t, true, nil
}

// isSpecial is not the opposite of isRegular: a file that cannot be described is never written in place.
func isSpecial(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && !info.Mode().IsRegular()
}

// sameFile catches the name of a file that the shell has opened as f, and may be appending to.
func sameFile(name string, f *os.File) bool {
	named, nameErr := os.Stat(name)
	opened, openErr := f.Stat()
	return nameErr == nil && openErr == nil && os.SameFile(named, opened)
}

// A callersWriter is code that may panic or break the contract of io.Writer. As a target it is never closed.
type callersWriter struct {
	ctx context.Context
	w   io.Writer
}

func (c callersWriter) Write(p []byte) (n int, err error) {
	if c.ctx.Err() != nil {
		return 0, errs.Cause(c.ctx)
	}
	defer errs.Recover(&err)
	n, err = c.w.Write(p)
	if n < len(p) && err == nil {
		err = io.ErrShortWrite
	}
	return n, errs.Foreign(err)
}

func (callersWriter) publish(context.Context, bool) error { return nil }

func (callersWriter) Close() error { return nil }

// inPlace is an open descriptor, a pipe or a device.
type inPlace struct {
	*os.File
	borrowed bool
}

func (t inPlace) publish(_ context.Context, sync bool) error {
	if sync && isRegular(t.File) {
		return t.Sync()
	}
	return nil
}

func (t inPlace) Close() error {
	if t.borrowed {
		return nil
	}
	return t.File.Close()
}

// A replacement is a regular file, which takes its name only once it is whole.
type replacement struct {
	*sys.File
	path     string
	replaces bool // a file, which may be on the device and must not go before this one is
}

// newReplacement takes the file that is now at path, or nil.
func newReplacement(ctx context.Context, path string, old *os.File) (target, error) {
	file, err := createFor(ctx, path, old)
	if err != nil {
		return nil, err
	}
	if old != nil {
		if err := file.CopyAccess(old); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return replacement{file, path, old != nil}, nil
}

// createFor keeps others out until the file has the access of old. Without O_TMPFILE it has a name
// from the start, and whoever opens it then can go on reading whatever its mode becomes.
func createFor(ctx context.Context, path string, old *os.File) (*sys.File, error) {
	if old != nil {
		return sys.CreatePrivate(ctx, filepath.Dir(path))
	}
	return sys.CreatePending(ctx, filepath.Dir(path))
}

// followLinks is filepath.EvalSymlinks for a file that need not exist yet. It stops at a descriptor,
// whose link only describes a file, as in "log (deleted)".
func followLinks(path string) (string, error) {
	const maxLinks = 255
	for range maxLinks {
		dir, base := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir + ".")
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, base)
		link, err := os.Readlink(path)
		if _, isDescriptor := descriptorAt(path); isDescriptor || err != nil {
			return path, nil
		}
		if path = link; !filepath.IsAbs(link) {
			path = dir + string(filepath.Separator) + link // Join would fold a ".." that follows a link.
		}
	}
	return "", errors.New("too many symbolic links")
}

func (t replacement) publish(ctx context.Context, sync bool) error {
	if sync || t.replaces {
		if err := t.Sync(); err != nil {
			return err
		}
	}
	if err := t.Replace(t.path); err != nil || !sync {
		return err
	}
	return sys.SyncDir(ctx, filepath.Dir(t.path))
}
