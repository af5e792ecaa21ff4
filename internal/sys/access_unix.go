//go:build unix

package sys

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// copyAccess takes the description and the ACL of the old file.
func (f *File) copyAccess(old fs.FileInfo, acl aclSource) error {
	owners := old.Sys().(*syscall.Stat_t)
	return f.WithDescriptor(func(fd int) error {
		mode := old.Mode().Perm()
		sameGroup := setGroup(fd, owners.Gid)
		switch {
		case !copyACL(fd, acl, sameGroup):
			mode &= 0o700
		case !sameGroup:
			mode = forAnotherGroup(mode)
		}
		if err := f.Chmod(mode); err != nil {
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

// shareLike gives a new directory the owner, group and mode of the one that model describes, as far as the
// system allows. Under a sticky one, where users cannot change each other's files, it stays the maker's.
func shareLike(path string, model fs.FileInfo) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer dir.Close()
	mode := model.Mode() & (fs.ModePerm | fs.ModeSetgid)
	if model.Mode()&fs.ModeSticky != 0 {
		mode &^= 0o022
	} else if stat, ok := model.Sys().(*syscall.Stat_t); ok && dir.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		if dir.Chown(-1, int(stat.Gid)) != nil { // the group is another, which must gain nothing over everyone
			mode = mode&^0o070 | mode&0o007<<3
		}
	}
	_ = dir.Chmod(mode | 0o700) // some file systems have no modes
}
