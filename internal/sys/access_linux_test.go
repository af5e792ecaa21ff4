package sys

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

type access struct {
	user, group uint32
	mode        fs.FileMode
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// oldFile is open already, so that any user can copy its access.
func oldFile(t *testing.T, dir string, mode fs.FileMode) *os.File {
	old, err := os.CreateTemp(dir, "")
	must(t, err)
	t.Cleanup(func() { old.Close() })
	must(t, old.Chmod(mode))
	return old
}

// copiers are the two ways to name the old file.
var copiers = map[string]func(*File, *os.File) error{
	"open": (*File).CopyAccess,
	"by path": func(f *File, old *os.File) error {
		info, err := old.Stat()
		if err != nil {
			return err
		}
		return f.CopyAccessAt(old.Name(), info)
	},
}

// asUser runs f on a thread that has that user's rights to files, and that group alone. The thread ends with f.
func asUser(user, group uint32, f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if err := errors.Join(unix.Setfsgid(int(group)), unix.Setfsuid(int(user))); err != nil {
			done <- err
			return
		}
		done <- f()
	}()
	return <-done
}

func TestCopyAccessKeepsTheOwnersOrNarrows(t *testing.T) {
	for name, c := range map[string]struct {
		user, group uint32
		old, want   access
	}{
		"root keeps both":                  {0, 0, access{1002, 2003, 0o640}, access{1002, 2003, 0o640}},
		"a member keeps the group":         {1001, 2002, access{1002, 2002, 0o660}, access{1001, 2002, 0o660}},
		"a new group gains nothing":        {1001, 2001, access{1001, 2003, 0o664}, access{1001, 2001, 0o644}},
		"a group that was barred stays so": {1001, 2001, access{1001, 2003, 0o604}, access{1001, 2001, 0o600}},
	} {
		for way, copyAccess := range copiers {
			dir := t.TempDir()
			must(t, errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o777)))
			old, path := oldFile(t, dir, c.old.mode), filepath.Join(dir, "new")
			if err := old.Chown(int(c.old.user), int(c.old.group)); err != nil {
				t.Skip("this needs root:", err)
			}
			must(t, asUser(c.user, c.group, func() error {
				f, err := CreatePrivate(t.Context(), dir)
				if err != nil {
					return err
				}
				return errors.Join(copyAccess(f, old), f.Link(path), f.Close())
			}))
			info, err := os.Stat(path)
			must(t, err)
			stat := info.Sys().(*syscall.Stat_t)
			if got := (access{stat.Uid, stat.Gid, info.Mode()}); got != c.want {
				t.Errorf("%s, %s: got %v, want %v", name, way, got, c.want)
			}
		}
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

func TestCopyAccessTakesTheACLOfTheOldFile(t *testing.T) {
	dir := t.TempDir()
	listed, plain := oldFile(t, dir, 0o640), oldFile(t, dir, 0o640)
	if err := unix.Setxattr(listed.Name(), aclAttribute, readerACL(1001), 0); err != nil {
		t.Skip("this needs ACLs:", err)
	}
	must(t, unix.Setxattr(dir, "system.posix_acl_default", readerACL(1002), 0))
	check := func(name string, want []byte, change func(*File) error) {
		f, err := CreatePrivate(t.Context(), dir)
		must(t, err)
		defer f.Close()
		must(t, change(f))
		acl := make([]byte, 1024)
		size, err := aclSource{file: f.file}.read(acl)
		if lacksACL(err) {
			size, err = 0, nil
		}
		must(t, err)
		info, err := f.Stat()
		must(t, err)
		if !bytes.Equal(acl[:size], want) || info.Mode() != 0o640 {
			t.Errorf("%s: the mode is %v and the ACL %x, want %x", name, info.Mode(), acl[:size], want)
		}
	}
	for way, copyAccess := range copiers {
		check(way, readerACL(1001), func(f *File) error { return copyAccess(f, listed) })
		check(way, nil, func(f *File) error { return copyAccess(f, plain) })
	}
	check("reset", readerACL(1002), func(f *File) error { return f.ResetAccess(t.Context(), dir) })
}
