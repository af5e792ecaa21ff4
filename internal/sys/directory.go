package sys

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// SyncDir flushes a directory's names to its device.
func SyncDir(ctx context.Context, dir string) error {
	if err := seamOf(ctx).before(OpSyncDir, dir, nil); err != nil {
		return err
	}
	return syncDir(dir)
}

// Stat describes the file that a path leads to.
func Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	if err := seamOf(ctx).before(OpStat, path, nil); err != nil {
		return nil, err
	}
	return os.Stat(path)
}

// Lstat is like Stat, but describes a symbolic link itself.
func Lstat(ctx context.Context, path string) (fs.FileInfo, error) {
	if err := seamOf(ctx).before(OpStat, path, nil); err != nil {
		return nil, err
	}
	return os.Lstat(path)
}

// Exists reports whether something has the name.
func Exists(ctx context.Context, path string) (bool, error) {
	_, err := Lstat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Revalidate has an NFS client drop what it remembers of a directory's names, if another machine has
// changed them. Opening the directory does that.
func Revalidate(ctx context.Context, dir string) error {
	if err := seamOf(ctx).before(OpOpen, dir, nil); err != nil {
		return err
	}
	return revalidate(dir)
}

// Mkdir makes a directory under a name that nothing has. Whatever the umask, it is open to the users who
// can use the one that model describes, so that they can clear up after a crash.
func Mkdir(ctx context.Context, path string, model fs.FileInfo) error {
	if err := seamOf(ctx).before(OpMkdir, path, nil); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil {
		return err
	}
	shareLike(path, model)
	return nil
}

// RemoveDir deletes an empty directory, if it is there. For one that is not empty, the error matches
// fs.ErrExist.
func RemoveDir(ctx context.Context, dir string) error {
	if err := seamOf(ctx).before(OpRemove, dir, nil); err != nil {
		return err
	}
	if err := syscall.Rmdir(dir); !errors.Is(err, fs.ErrNotExist) {
		return pathError(OpRemove, dir, err)
	}
	return nil
}

// CreateEmpty makes an empty file under a name that nothing has.
func CreateEmpty(ctx context.Context, path string) error {
	if err := seamOf(ctx).before(OpCreate, path, nil); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	return file.Close()
}

// ErrNotDir is what List says of any other kind of file. On Windows, syscall.ENOTDIR would match fs.ErrNotExist.
var ErrNotDir = errors.New("not a directory")

// List returns a directory's entries, sorted by name. It refuses a symbolic link, so that a caller who
// deletes what it lists cannot be led elsewhere.
func List(ctx context.Context, dir string) ([]fs.DirEntry, error) {
	if err := seamOf(ctx).before(OpList, dir, nil); err != nil {
		return nil, err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, pathError(OpList, dir, ErrNotDir)
	}
	return os.ReadDir(dir)
}

// Link gives a file a second name, and fails with fs.ErrExist if another file has that. The file system
// decides this in one step, also between machines. Where it has no hard links, as on FAT, the file is
// renamed if the name looks free.
func Link(ctx context.Context, from, to string) error {
	err := seamOf(ctx).before(OpHardLink, to, nil)
	if err == nil {
		err = os.Link(from, to)
	}
	if errors.Is(err, fs.ErrExist) && sameFile(from, to) { // NFS has sent the request twice
		return nil
	}
	if !lacksLinks(err) {
		return err
	}
	taken, err := Exists(ctx, to)
	if err != nil {
		return err
	}
	if taken {
		return pathError(OpLink, to, fs.ErrExist)
	}
	return Rename(ctx, from, to)
}

func sameFile(a, b string) bool {
	first, errFirst := os.Lstat(a)
	second, errSecond := os.Lstat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// Rename moves a file in one step. A Hook sees the removal of one name, and then the link of the other.
func Rename(ctx context.Context, from, to string) error {
	if err := seamOf(ctx).before(OpRemove, from, nil); err != nil {
		return err
	}
	if err := seamOf(ctx).before(OpLink, to, nil); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// Remove deletes a file or an empty directory, if it is there.
func Remove(ctx context.Context, path string) error { return seamOf(ctx).remove(path) }

func (s seam) remove(path string) error {
	if err := s.before(OpRemove, path, nil); err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
