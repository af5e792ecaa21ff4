//go:build unix

package sys

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestAParkedFileIsReadWhateverHasItsName(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path, content := filepath.Join(t.TempDir(), "file"), strings.Repeat(".", 3*HugePage)+"the end"
	must(os.WriteFile(path, []byte(content), 0o600))
	var held Held
	f, err := Open(WithHeld(t.Context(), &held), path)
	must(err)
	parked, err := f.Park()
	must(err)
	end, b := int64(len(content)-len("the end")), make([]byte, 100)
	for _, change := range []func() error{
		func() error { return nil },
		func() error { return os.Rename(path, path+".moved") },
		func() error { return syscall.Mkfifo(path, 0o600) },
		func() error { return errors.Join(os.Remove(path), os.WriteFile(path, []byte("another"), 0o600)) },
	} {
		must(change())
		if n, err := parked.ReadAt(b, end); string(b[:n]) != "the end" || err != io.EOF || held.Files.Load() != 0 {
			t.Errorf("read %q, %v, with %d files open", b[:n], err, held.Files.Load())
		}
	}
	must(os.Truncate(path+".moved", 10))
	if _, err := parked.ReadAt(b, end); !errors.Is(err, syscall.EIO) {
		t.Errorf("a file that has been cut gave %v", err)
	}
	must(errors.Join(parked.Close(), parked.Close()))
	if _, err := parked.ReadAt(b, 0); !errors.Is(err, fs.ErrClosed) || held.Mappings.Load() != 0 {
		t.Errorf("after Close: %v, with %d mappings", err, held.Mappings.Load())
	}
}
