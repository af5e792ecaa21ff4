package sys

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Windows cannot lock a folder. The lock is a file in it that is shared with nobody, and that the
// system deletes when its holder closes it or dies. So readers take turns too, for as long as they
// need to open an output.
func tryLockFolder(dir string, exclusive bool) (io.Closer, error) {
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
		return nil, errLocked
	case !exclusive && errors.Is(err, os.ErrPermission):
		return io.NopCloser(nil), nil // a folder that may only be read
	}
	return nil, pathError(OpLock, dir, err)
}

// Windows has no call that flushes a folder.
func syncFolder(string) error { return nil }
