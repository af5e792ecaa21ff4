package sys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
)

func newPending(t *testing.T, dir string, hook Hook) *File {
	f, err := CreatePending(WithHook(t.Context(), hook), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

// CIFS answers EIO where plain reads and writes work.
func TestCopyLeavesEIOToPlainCopying(t *testing.T) {
	dir := t.TempDir()
	src := newPending(t, dir, nil)
	for fault, want := range map[error]error{syscall.EIO: nil, syscall.ENOSPC: syscall.ENOSPC} {
		dst := newPending(t, dir, func(call Call) error {
			if call.Op == OpCopy {
				return fault
			}
			return nil
		})
		copied, err := dst.CopyFrom(src, 0, 0, 10)
		if copied != 0 || !errors.Is(err, want) {
			t.Errorf("%v: copied %d; error %v", fault, copied, err)
		}
	}
}

func TestASyncedFileIsFlushedWhileItHasAName(t *testing.T) {
	for how, name := range map[string]func(*File, string) error{"Link": (*File).Link, "Replace": (*File).Replace} {
		dir := t.TempDir()
		flushedWithName := false
		f := newPending(t, dir, func(call Call) error {
			if names, _ := os.ReadDir(dir); call.Op == OpSync && len(names) > 0 {
				flushedWithName = how == "Link" || names[0].Name() != "out" // Replace must flush before the old file goes
			}
			return nil
		})
		err := errors.Join(f.Sync(), name(f, filepath.Join(dir, "out")))
		if err != nil || !flushedWithName {
			t.Errorf("%s: flushed with a name: %t; error %v", how, flushedWithName, err)
		}
	}
}

func TestADeniedLockIsBelievedOnlyIfItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for denials, want := range map[int]error{10: nil, 1 << 30: fs.ErrPermission} {
			ctx := WithHook(t.Context(), func(Call) error {
				if denials--; denials < 0 {
					return nil
				}
				return fmt.Errorf("%w: %w", ErrLockDenied, fs.ErrPermission)
			})
			lock, err := LockDir(ctx, t.TempDir())
			if !errors.Is(err, want) {
				t.Errorf("got error %v, want %v", err, want)
			}
			if err == nil {
				lock.Close()
			}
		}
	})
}
