package partfile_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort/internal/testkit"
)

// asUser runs f on a thread that has that user's rights to files, and that umask. The thread ends with f.
func asUser(t *testing.T, id, umask int, f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		testkit.Must(t, unix.Unshare(unix.CLONE_FS))
		unix.Umask(umask)
		testkit.Must(t, unix.Setfsgid(id))
		testkit.Must(t, unix.Setfsuid(id))
		f()
	}()
	<-done
}

func TestAKillStopsNoOtherUser(t *testing.T) {
	const first, second = 1001, 1002
	if os.Geteuid() != 0 {
		t.Skip("only root can act as other users")
	}
	t.Parallel()
	for n := range testkit.Sweep() {
		prefix := newWord(t, "old")
		dir := filepath.Dir(prefix)
		testkit.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
		testkit.Must(t, os.Chmod(dir, 0o777))
		var killed bool
		asUser(t, first, 0o077, func() { killed = killedAt(t, n, replacing(prefix, "private")) })
		stillOld := standing(t, prefix) == "old"
		asUser(t, second, 0o022, func() {
			if stillOld {
				wantWord(t, prefix, "old")
			}
			testkit.Must(t, commitWord(t.Context(), prefix, "retry", true))
		})
		wantWord(t, prefix, "retry")
		wantOnlyTheOutput(t, prefix)
		if !killed {
			return
		}
	}
}

func TestAKillKeepsAnOutputOfRelativeLinks(t *testing.T) {
	t.Parallel()
	for n := range testkit.Sweep() {
		dir := t.TempDir()
		prefix := filepath.Join(dir, "out")
		testkit.Must(t, os.CopyFS(filepath.Join(dir, "real"), filesOf(t, newWord(t, "old"))))
		for _, name := range testkit.Names(t, filepath.Join(dir, "real")) {
			testkit.Must(t, os.Symlink("real/"+name, filepath.Join(dir, name)))
		}
		killed := killedAt(t, n, replacing(prefix, "new"))
		if standing(t, prefix) == none {
			t.Fatalf("call %d has left no output", n)
		}
		if !killed {
			return
		}
	}
}
