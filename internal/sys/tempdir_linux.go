package sys

import "golang.org/x/sys/unix"

// InMemory reports whether a directory's files take memory, so that spilling to it frees none.
func InMemory(dir string) bool {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return false
	}
	kind := uint32(stat.Type) // it is signed, and has only 32 bits on some platforms
	return kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC
}

func writable(dir string) bool { return unix.Access(dir, unix.W_OK|unix.X_OK) == nil }
