//go:build unix

package sys

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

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
