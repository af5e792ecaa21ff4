package stream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/diag"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func write(ctx context.Context, name string, w io.Writer, text []byte) error {
	out, err := Create(ctx, name, w, OutputOptions{Overlap: true, Sync: true})
	if err != nil {
		return err
	}
	defer out.Close()
	if err := out.Start(nil, nil); err != nil {
		return err
	}
	out.Put(text)
	return out.Commit()
}

func read(ctx context.Context, name string, r io.Reader) ([]byte, error) {
	text, err := Open(ctx, name, r, InputOptions{})
	if err != nil {
		return nil, err
	}
	defer text.Close()
	return io.ReadAll(text)
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	for _, name := range []string{"plain", "a.gz", "a.zst", "A.GZ", "a.bz2", "a.xz", "a.lz4"} {
		for _, size := range []int{0, writeSize, 2*writeSize + 1} {
			path, want := filepath.Join(t.TempDir(), name), bytes.Repeat([]byte("ab\xff\n"), size)[:size]
			testkit.Must(t, write(t.Context(), path, nil, want))
			if got, err := read(t.Context(), path, nil); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s: read %d of %d bytes, %v", name, len(got), size, err)
			}
		}
	}
}

func TestCutArchiveIsAnError(t *testing.T) {
	for _, name := range []string{"a.gz", "a.zst", "a.bz2", "a.xz", "a.lz4"} {
		path := filepath.Join(t.TempDir(), name)
		testkit.Must(t, write(t.Context(), path, nil, []byte(strings.Repeat("row\n", 99))))
		whole, err := os.ReadFile(path)
		testkit.Must(t, err)
		for size := range whole {
			testkit.Must(t, os.WriteFile(path, whole[:size], 0o600))
			if _, err := read(t.Context(), path, nil); !errors.Is(err, diag.ErrInput) || !strings.Contains(err.Error(), name) {
				t.Errorf("%s cut to %d bytes: %v", name, size, err)
			}
		}
	}
}

func TestFullDiskLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	testkit.Must(t, os.WriteFile(path, []byte("old"), 0o600))
	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op == sys.OpWrite {
			return syscall.ENOSPC
		}
		return nil
	})
	err := write(ctx, path, nil, make([]byte, 3*writeSize))
	if left, _ := os.ReadFile(path); !errors.Is(err, syscall.ENOSPC) || string(left) != "old" || !slices.Equal(testkit.Names(t, dir), []string{"out"}) {
		t.Errorf("%v, leaving %q among %v", err, left, testkit.Names(t, dir))
	}
}

func TestCancellingEndsBlockedCalls(t *testing.T) {
	for name, blocked := range map[string]func(ctx context.Context, r, w *os.File, cancel func()) error{
		"read": func(ctx context.Context, r, w *os.File, cancel func()) error {
			go func() {
				_, _ = w.Write(make([]byte, 1<<20)) // returns once most has been read
				cancel()
			}()
			_, err := read(ctx, "pipe", r)
			return err
		},
		"write": func(ctx context.Context, r, w *os.File, cancel func()) error {
			go func() {
				_, _ = r.Read(make([]byte, 1))
				cancel()
			}()
			return write(ctx, "pipe", w, make([]byte, 4*writeSize))
		},
	} {
		r, w, err := os.Pipe()
		testkit.Must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		if err := blocked(ctx, r, w, cancel); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", name, err)
		}
		testkit.Must(t, errors.Join(r.Close(), w.Close()))
	}
}

// The old file may be on the device, so a power cut must not find an empty one in its place.
func TestAFileIsFlushedBeforeItReplacesAnother(t *testing.T) {
	for name, create := range map[string]func(ctx context.Context, path string) error{
		"one file": func(ctx context.Context, path string) error {
			out, err := Create(ctx, path, nil, OutputOptions{})
			testkit.Must(t, err)
			defer out.Close()
			return errors.Join(out.Start(nil, nil), out.Commit())
		},
		"many files": func(ctx context.Context, path string) error {
			s, err := NewStaging(ctx, filepath.Dir(path), path, OutputOptions{})
			testkit.Must(t, err)
			defer s.Close()
			file, err := s.Next(nil, nil)
			return errors.Join(err, s.Finish(), s.Prepare(file, path, true), s.Publish(file, path, true), s.Commit())
		},
	} {
		path := filepath.Join(t.TempDir(), "out")
		for _, replaces := range []bool{false, true} {
			flushed := false
			testkit.Must(t, create(sys.WithHook(t.Context(), func(call sys.Call) error {
				flushed = flushed || call.Op == sys.OpSync
				return nil
			}), path))
			if flushed != replaces {
				t.Errorf("%s: it replaces another: %t; it was flushed: %t", name, replaces, flushed)
			}
		}
	}
}
