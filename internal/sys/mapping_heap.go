//go:build race || invariants

package sys

// The race detector sees only the Go heap, so these builds take their pages from it.

func mapAnonymous(size int, _ bool) ([]byte, error) { return make([]byte, size), nil }

func unmap([]byte) error { return nil }

// Commit readies a part of a mapping for use.
func Commit([]byte) error { return nil }

// Decommit gives the memory behind a part of a mapping back to the system.
func Decommit([]byte) {}

// Poison overwrites freed memory, so that a later use gives wrong records or a reported race.
func Poison(b []byte) {
	for filled := copy(b, "\xde\xad"); filled < len(b); {
		filled += copy(b[filled:], b[:filled])
	}
}
