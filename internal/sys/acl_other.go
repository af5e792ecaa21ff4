//go:build unix && !linux

package sys

// copyACL leaves ACLs alone: other systems have no plain call for them.
func copyACL(int, aclSource, bool) bool { return true }
