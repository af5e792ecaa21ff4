//go:build unix && !linux

package stream

// copyACL leaves ACLs alone: other systems have no plain call for them.
func copyACL(_, _ int, _ bool) bool { return true }
