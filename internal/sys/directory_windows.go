package sys

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Windows cannot lock a directory. The lock is a file in it that is shared with nobody, and that the
// system deletes when its holder closes it or dies.
func tryLockDir(dir string) (io.Closer, error) {
	path := filepath.Join(dir, ".tungsort-lock")
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, pathError(OpLock, dir, err)
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS,
		windows.FILE_ATTRIBUTE_TEMPORARY|windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	switch {
	case err == nil:
		return os.NewFile(uintptr(handle), path), nil
	case errors.Is(err, windows.ERROR_SHARING_VIOLATION):
		return nil, ErrLocked
	case errors.Is(err, windows.ERROR_ACCESS_DENIED), errors.Is(err, windows.ERROR_DELETE_PENDING):
		err = fmt.Errorf("%w: %w", ErrLockDenied, err)
	}
	return nil, pathError(OpLock, dir, err)
}

// Windows has no call that flushes a directory.
func syncDir(string) error { return nil }

// shareLike has nothing to do, since a new directory inherits its ACL.
func shareLike(string, fs.FileInfo) {}

func revalidate(string) error { return nil }

// lacksLinks reports whether CreateHardLink has failed for want of hard links, as on FAT.
func lacksLinks(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, windows.ERROR_INVALID_FUNCTION)
}
