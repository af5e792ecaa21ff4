package main

import (
	"fmt"
	"io"
	"os"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/spilldisk"
)

// smallDirectory is less than one large task spills.
const smallDirectory = 8 << 20

// makeDisk makes an encrypted disk of the soak's own directory and a small file system.
func (s *soak) makeDisk(out io.Writer) (remove func(), err error) {
	small, err := os.MkdirTemp("", "tungsort-soak-small-")
	if err != nil {
		return nil, err
	}
	unmount, err := testkit.MountTmpfs(small, smallDirectory, false)
	if err != nil {
		fmt.Fprintf(out, "no directory will fill up: %v\n", err)
		unmount = func() error { return nil }
	}
	remove = func() {
		_ = unmount()
		_ = os.Remove(small)
	}
	s.disk, err = spilldisk.New(spilldisk.Options{Dirs: []string{small, s.dir}, Encrypt: true})
	if err != nil {
		remove()
	}
	return remove, err
}

// spillPlace gives half of the tasks the shared disk, and the others a plain directory.
func (t task) spillPlace() (tempDir string, disk *spilldisk.Disk) {
	if t.IntN(2) == 0 {
		return "", t.disk
	}
	return t.dir, nil
}
