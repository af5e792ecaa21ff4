package sys

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

const aclAttribute = "system.posix_acl_access"

// copyACL gives a new file the ACL of the old one, in place of any that its directory gave it, and reports
// whether it could. An ACL is not copied to a file of another group, where it would admit other users.
func copyACL(fd int, old aclSource, sameGroup bool) bool {
	size, err := old.read(nil)
	if err == nil {
		acl := make([]byte, max(size, 1))
		size, err = old.read(acl)
		return err == nil && sameGroup && unix.Fsetxattr(fd, aclAttribute, acl[:size], 0) == nil
	}
	if !lacksACL(err) {
		return false
	}
	if _, err := unix.Fgetxattr(fd, aclAttribute, nil); lacksACL(err) {
		return true
	}
	return unix.Fremovexattr(fd, aclAttribute) == nil
}

// read returns the ACL's size. With an empty buffer it reads nothing else.
func (s aclSource) read(buffer []byte) (size int, err error) {
	if s.file == nil {
		return unix.Getxattr(s.path, aclAttribute, buffer)
	}
	defer runtime.KeepAlive(s.file)
	return unix.Fgetxattr(int(s.file.Fd()), aclAttribute, buffer)
}

func lacksACL(err error) bool {
	return errors.Is(err, unix.ENODATA) || errors.Is(err, errors.ErrUnsupported)
}
