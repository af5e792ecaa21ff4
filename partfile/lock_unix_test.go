//go:build unix

package partfile_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
)

// flock takes the lock that flock(1) takes.
func flock(t *testing.T, prefix string) error {
	directory, err := os.Open(filepath.Dir(prefix))
	testkit.Must(t, err)
	t.Cleanup(func() { directory.Close() })
	return unix.Flock(int(directory.Fd()), unix.LOCK_EX|unix.LOCK_NB)
}

func TestReadingUnderAStrangersLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		prefix := newWord(t, "old")
		testkit.Must(t, flock(t, prefix))
		wantWord(t, prefix, "old")
		start := time.Now()
		_, err := partfile.Open(prefix + "-missing")
		wantError(t, err, fs.ErrNotExist)
		if waited := time.Since(start); waited > 0 {
			t.Errorf("Open has waited for %v", waited)
		}
	})
}

func TestWaitingForTheLockIsSaidInTheError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		prefix := newWord(t, "old")
		testkit.Must(t, flock(t, prefix))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, err := range []error{commitWord(ctx, prefix, "new", true), partfile.Remove(ctx, prefix)} {
			if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "waiting for the lock on "+filepath.Dir(prefix)) {
				t.Errorf("error %v", err)
			}
		}
		wantWord(t, prefix, "old")
	})
}

func TestAReplaceAtEveryCallOfOpen(t *testing.T) {
	for replaceAt, reached := 1, true; reached; replaceAt++ {
		prefix, calls := newWord(t, "old"), 0
		ctx := sys.WithHook(t.Context(), func(sys.Call) error {
			if calls++; calls == replaceAt {
				return errors.Join(commitWord(t.Context(), prefix, "one", true), commitWord(t.Context(), prefix, "two", true))
			}
			return nil
		})
		got, err := readWord(ctx, prefix)
		if reached = calls >= replaceAt; err != nil || got != "old" && got != "two" {
			t.Fatalf("call %d: read %q; error %v", replaceAt, got, err)
		}
	}
}

func TestAFIFOIsRefusedAndNotWaitedFor(t *testing.T) {
	for _, suffix := range []string{".index", ".data", ".meta", ".checksum.CRC32", fencesSuffix} {
		prefix := newValue(t, "old", true)
		testkit.Must(t, os.RemoveAll(prefix+suffix))
		testkit.Must(t, unix.Mkfifo(prefix+suffix, 0o600))
		if _, err := partfile.Open(prefix); err == nil || !strings.Contains(err.Error(), prefix+suffix) {
			t.Errorf("%s: error %v", suffix, err)
		}
		if _, err := partfile.OpenFS(os.DirFS(filepath.Dir(prefix)), "out"); err == nil {
			t.Errorf("%s, through an FS: error %v", suffix, err)
		}
		below := filepath.Join(prefix+suffix, "out")
		if err := partfile.Remove(t.Context(), below); err == nil || commitWord(t.Context(), below, "new", true) == nil {
			t.Errorf("%s passes for a directory", suffix)
		}
	}
}
