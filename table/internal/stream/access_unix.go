//go:build unix

package stream

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort/internal/sys"
)

// copyAccess gives a new file the owner, group and permissions of old. Where the system refuses one of
// them, it narrows the permissions so that nobody else gains access.
func copyAccess(file *sys.File, old *os.File) error {
	info, err := old.Stat()
	if err != nil {
		return err
	}
	owners := info.Sys().(*syscall.Stat_t)
	return file.WithDescriptor(func(fd int) error {
		mode := info.Mode().Perm()
		sameGroup := setGroup(fd, owners.Gid)
		switch {
		case !copyACL(fd, int(old.Fd()), sameGroup):
			mode &= 0o700
		case !sameGroup:
			mode = forAnotherGroup(mode)
		}
		if err := file.Chmod(mode); err != nil {
			return err
		}
		// Only root may give a file away. That comes last, as only a file's owner may do the rest.
		_ = unix.Fchown(fd, int(owners.Uid), -1)
		return nil
	})
}

// setGroup reports whether the file ends up in the group. It may be there even if the call is refused.
func setGroup(fd int, group uint32) bool {
	_ = unix.Fchown(fd, -1, int(group))
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Gid == group
}

// forAnotherGroup leaves the group and others only what both had, since users move between the two.
func forAnotherGroup(mode fs.FileMode) fs.FileMode {
	both := mode >> 3 & mode & 0o7
	return mode&0o700 | both<<3 | both
}
