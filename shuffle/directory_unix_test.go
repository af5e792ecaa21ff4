//go:build unix

package shuffle

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
)

// flock locks a directory until the test ends, as flock(1) does for the job that it runs.
func flock(t *testing.T, dir string) {
	locked, err := os.Open(dir)
	must(t, err)
	t.Cleanup(func() { locked.Close() })
	must(t, unix.Flock(int(locked.Fd()), unix.LOCK_EX))
}

func TestStatusUnderAStrangersLock(t *testing.T) {
	dir := t.TempDir()
	storage := storageIn(t, "sort", dir)
	h := register(t, managerIn(t, storage, Options{}), 2, dependency(Auto, 3))
	stored, _ := runMap(t, h, 0, []pair{{Key: "a"}})
	flock(t, dir)

	if got, err := storage.Status(t.Context(), stored.ID); err != nil || got.Location != stored.Location {
		t.Errorf("got location %q; error %v", got.Location, err)
	}
	missing := stored.ID
	missing.Map++
	if _, err := storage.Status(t.Context(), missing); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("of a missing output: error %v", err)
	}
}

// Each wait for the lock takes a tenth of a second, and a shuffle may have thousands of map tasks.
func TestRegisteringNeedsNoLock(t *testing.T) {
	dir := t.TempDir()
	m := managerIn(t, storageIn(t, "sort", dir), Options{})
	flock(t, dir)
	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op == sys.OpLock {
			return syscall.ENOLCK
		}
		return nil
	})
	register(testkit.Under(ctx, t), m, 1000, dependency(Auto, 3))
}

func TestAnOperatorUnderAStrangersLockEndsWithItsContext(t *testing.T) {
	dir := t.TempDir()
	m := managerIn(t, storageIn(t, "sort", dir), Options{})
	flock(t, dir)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var tries atomic.Int64
	ctx = sys.WithHook(ctx, func(call sys.Call) error {
		if call.Op != sys.OpLock {
			return nil
		}
		cancel()
		if tries.Add(1) > 100 {
			return syscall.ENOLCK // in place of a hang
		}
		return nil
	})

	in := generated(tungsort.Int, 1, 10, func(i int) (string, int) { return "a", i })
	_, err := Repartition(ctx, m, in, NewHashPartitioner(tungsort.String, 2))
	if !errors.Is(err, context.Canceled) || errors.Is(err, syscall.ENOLCK) || !strings.Contains(err.Error(), "waiting for the lock on "+dir) {
		t.Errorf("error %v", err)
	}
	must(t, m.Close())
}
