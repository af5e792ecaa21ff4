package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort/internal/testkit"
)

type access struct {
	user, group uint32
	mode        fs.FileMode
}

func accessOf(t *testing.T, name string) access {
	info, err := os.Stat(name)
	testkit.Must(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	return access{stat.Uid, stat.Gid, info.Mode()}
}

func TestReplacedFileKeepsItsOwners(t *testing.T) {
	root, member := &syscall.Credential{}, &syscall.Credential{Uid: 1001, Gid: 2001, Groups: []uint32{2002}}
	for name, c := range map[string]struct {
		by        *syscall.Credential
		old, want access
	}{
		"root keeps both":                  {root, access{1002, 2003, 0o640}, access{1002, 2003, 0o640}},
		"a member keeps the group":         {member, access{1002, 2002, 0o660}, access{1001, 2002, 0o660}},
		"a new group gains nothing":        {member, access{1001, 2003, 0o664}, access{1001, 2001, 0o644}},
		"a group that was barred stays so": {member, access{1001, 2003, 0o604}, access{1001, 2001, 0o600}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			testkit.Must(t, os.Chmod(".", 0o777))
			writeFile(t, "f", "b\na\n")
			testkit.Must(t, os.Chmod("f", c.old.mode))
			if err := os.Chown("f", int(c.old.user), int(c.old.group)); err != nil {
				t.Skip("this needs root:", err)
			}
			cmd := process(t, "sort", "-o", "f", "f")
			cmd.Path = "/proc/self/exe" // The test binary's directory is closed to other users.
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: c.by}
			said, err := cmd.CombinedOutput()
			if got := accessOf(t, "f"); err != nil || got != c.want || readFile(t, "f") != "a\nb\n" {
				t.Errorf("%v, %s: f has %v, want %v", err, said, got, c.want)
			}
		})
	}
}

// readerACL is a POSIX ACL, as Linux stores it, that lets the owner write and one other user read.
func readerACL(user uint32) []byte {
	const version, owner, namedUser, group, mask, others, noID = 2, 0x01, 0x02, 0x04, 0x10, 0x20, 1<<32 - 1
	acl := binary.LittleEndian.AppendUint32(nil, version)
	for _, entry := range [][3]uint32{{owner, 6, noID}, {namedUser, 4, user}, {group, 0, noID}, {mask, 4, noID}, {others, 0, noID}} {
		acl = binary.LittleEndian.AppendUint32(acl, entry[0]|entry[1]<<16)
		acl = binary.LittleEndian.AppendUint32(acl, entry[2])
	}
	return acl
}

func TestReplacedFileKeepsItsOwnACL(t *testing.T) {
	const ofFile, ofNewFiles = "system.posix_acl_access", "system.posix_acl_default"
	t.Chdir(t.TempDir())
	writeFile(t, "listed", "b\na\n")
	writeFile(t, "plain", "b\na\n")
	testkit.Must(t, os.Chmod("plain", 0o640))
	if err := unix.Setxattr("listed", ofFile, readerACL(1001), 0); err != nil {
		t.Skip("this needs ACLs:", err)
	}
	testkit.Must(t, unix.Setxattr(".", ofNewFiles, readerACL(1002), 0))
	for name, want := range map[string][]byte{"listed": readerACL(1001), "plain": nil} {
		succeed(t, "", "sort", "-o", name, name)
		acl := make([]byte, 1024)
		size, err := unix.Getxattr(name, ofFile, acl)
		if errors.Is(err, unix.ENODATA) {
			size, err = 0, nil
		}
		testkit.Must(t, err)
		if mode := accessOf(t, name).mode; !bytes.Equal(acl[:size], want) || mode != 0o640 {
			t.Errorf("%s has the mode %v and the ACL %x, want %x", name, mode, acl[:size], want)
		}
	}
}
