package testkit

import "testing"

// SmallDirectory returns a directory that is a real file system of that many bytes. It skips the test if it
// cannot mount one.
func SmallDirectory(t testing.TB, size int) string { return tmpfs(t, size, false) }

// ReadOnlyDirectory is like SmallDirectory, for a directory that takes no file even from root.
func ReadOnlyDirectory(t testing.TB) string { return tmpfs(t, 1<<20, true) }

func tmpfs(t testing.TB, size int, readOnly bool) string {
	dir := t.TempDir()
	unmount, err := MountTmpfs(dir, size, readOnly)
	if err != nil {
		t.Skipf("cannot mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { Must(t, unmount()) })
	return dir
}

// CrampedDirectories returns two directories, of which the first fills up after that many bytes. Where it cannot be
// mounted, both are ordinary, so that the test still runs.
func CrampedDirectories(t testing.TB, size int) []string {
	small := t.TempDir()
	if unmount, err := MountTmpfs(small, size, false); err != nil {
		t.Logf("no directory will fill up: %v", err)
	} else {
		t.Cleanup(func() { Must(t, unmount()) })
	}
	return []string{small, t.TempDir()}
}
