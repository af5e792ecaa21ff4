package sys

import "os"

// TempDir is where spills go by default. It is os.TempDir, unless that is /tmp for want of a TMPDIR and
// its files are memory. Then it is /var/tmp, if that is on a disk and can be written.
func TempDir() string {
	const onDisk = "/var/tmp"
	dir := os.TempDir()
	if os.Getenv("TMPDIR") == "" && InMemory(dir) && !InMemory(onDisk) && writable(onDisk) {
		return onDisk
	}
	return dir
}
