//go:build !linux

package sys

// InMemory is false, since other systems keep their temporary directories on a disk.
func InMemory(string) bool { return false }

func writable(string) bool { return false }
