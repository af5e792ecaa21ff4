//go:build unix

package sys

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// openDir refuses any other kind of file, since opening a FIFO would hang.
func openDir(dir string) (*os.File, error) { return os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0) }

type dirLock struct{ dir *os.File }

func tryLockDir(path string) (io.Closer, error) {
	dir, err := openDir(path)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return dirLock{dir}, nil
	}
	dir.Close()
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
		return nil, ErrLocked
	}
	return nil, pathError(OpLock, path, err)
}

// Close unlocks first: a child between fork and exec shares the descriptor, and would keep the lock.
func (l dirLock) Close() error {
	return errors.Join(unix.Flock(int(l.dir.Fd()), unix.LOCK_UN), l.dir.Close())
}

func syncDir(path string) error {
	dir, err := openDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func revalidate(path string) error {
	dir, err := openDir(path)
	if err != nil {
		return err
	}
	return dir.Close()
}

// lacksLinks reports whether link(2) has failed for want of hard links. Linux says so with EPERM, and
// Android's policy with EACCES.
func lacksLinks(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EMLINK)
}
