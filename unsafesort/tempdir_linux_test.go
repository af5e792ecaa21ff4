package unsafesort_test

import (
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

// The test's thread gets mounts of its own, and with one worker the sorter stays on that thread.
func TestSpillsAvoidATmpThatIsMemory(t *testing.T) {
	t.Setenv("TMPDIR", "")
	runtime.LockOSThread() // never undone, so the thread and its mounts end with the test
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil || sys.InMemory("/var/tmp") {
		t.Skipf("it takes the right to mount, and a /var/tmp on a disk: %v", err)
	}
	testkit.Must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	wantSpillsIn := func(want string) {
		t.Helper()
		disk, err := spilldisk.New(spilldisk.Options{})
		testkit.Must(t, err)
		for _, opts := range []unsafesort.Options{{}, {Disk: disk}} {
			var got string
			opts.Memory, opts.Workers = mib, 1
			opts.Observer = observeFunc(func(e unsafesort.Event) { got = e.Path })
			s, err := sorting.open(t.Context(), opts)
			testkit.Must(t, err)
			testkit.Must(t, addAll(s, ordinary(2*mib, 1)))
			testkit.Must(t, s.Close())
			if got != want {
				t.Errorf("it has spilled to %q, and not to %s", got, want)
			}
		}
	}
	if !sys.InMemory("/tmp") {
		wantSpillsIn("/tmp")
	}
	testkit.Must(t, unix.Mount("tmpfs", "/tmp", "tmpfs", 0, ""))
	wantSpillsIn("/var/tmp")

	t.Setenv("TMPDIR", "/tmp")
	wantSpillsIn("/tmp")

	testkit.Must(t, os.Unsetenv("TMPDIR"))
	testkit.Must(t, unix.Mount("/var/tmp", "/var/tmp", "", unix.MS_BIND, ""))
	testkit.Must(t, unix.Mount("", "/var/tmp", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""))
	wantSpillsIn("/tmp")
}
