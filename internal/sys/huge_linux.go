//go:build !portable && !race && !invariants

package sys

import "golang.org/x/sys/unix"

// adviseHuge also forbids huge pages where they are not asked for, since one touched byte would
// make 2 MiB resident that no budget has counted.
func adviseHuge(b []byte, huge bool) {
	advice := unix.MADV_NOHUGEPAGE
	if huge {
		advice = unix.MADV_HUGEPAGE
	}
	_ = unix.Madvise(b, advice) // a kernel without huge pages refuses both, and needs neither
}
