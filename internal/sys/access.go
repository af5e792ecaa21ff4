package sys

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

// An aclSource is the file whose ACL is copied: an open one, or else the one that path leads to.
type aclSource struct {
	file *os.File
	path string
}

// CopyAccess gives a new file the owner, group, permissions and ACL of old. Where the system refuses one of
// them, it narrows the permissions so that nobody else gains access. Only Linux copies an ACL, and Windows
// copies only the mode. The file should come from CreatePrivate, or others may have opened it already.
func (f *File) CopyAccess(old *os.File) error {
	info, err := old.Stat()
	if err != nil {
		return err
	}
	return f.copyAccess(info, aclSource{file: old})
}

// CopyAccessAt is like CopyAccess, for the file that path leads to and info describes. It does not open that
// file, so it needs no permission on it. It is no error if the file system has no modes.
func (f *File) CopyAccessAt(path string, info fs.FileInfo) error {
	return unlessModeless(f.copyAccess(info, aclSource{path: path}))
}

// ResetAccess gives a file from CreatePrivate the access that CreatePending would have given it in dir. That
// depends on the umask and the directory's ACL, so it is copied from an empty file.
func (f *File) ResetAccess(ctx context.Context, dir string) error {
	model, err := CreatePending(ctx, dir)
	if err != nil {
		return err
	}
	defer model.Close()
	return unlessModeless(f.CopyAccess(model.file))
}

// unlessModeless drops the errors with which file systems such as FAT refuse to change a mode.
func unlessModeless(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
