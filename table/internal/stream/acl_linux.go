package stream

import (
	"errors"

	"golang.org/x/sys/unix"
)

const (
	aclAttribute = "system.posix_acl_access"
	maxAttribute = 64 << 10
)

// copyACL gives a new file the ACL of the old one, in place of any that its directory gave it, and reports
// whether it could. An ACL is not copied to a file of another group, where it would admit other users.
func copyACL(fd, old int, sameGroup bool) bool {
	acl := make([]byte, maxAttribute)
	size, err := unix.Fgetxattr(old, aclAttribute, acl)
	if err == nil {
		return sameGroup && unix.Fsetxattr(fd, aclAttribute, acl[:size], 0) == nil
	}
	if !lacksACL(err) {
		return false
	}
	if _, err := unix.Fgetxattr(fd, aclAttribute, acl); lacksACL(err) {
		return true
	}
	return unix.Fremovexattr(fd, aclAttribute) == nil
}

func lacksACL(err error) bool {
	return errors.Is(err, unix.ENODATA) || errors.Is(err, errors.ErrUnsupported)
}
