//go:build unix

package stream

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestOnlyAReplacementStartsPrivate(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	old, err := os.Create(filepath.Join(t.TempDir(), "old"))
	testkit.Must(t, err)
	defer old.Close()
	for replaced, want := range map[*os.File]fs.FileMode{old: 0o600, nil: 0o644} {
		file, err := createFor(t.Context(), old.Name(), replaced)
		testkit.Must(t, err)
		info, err := file.Stat()
		testkit.Must(t, err)
		testkit.Must(t, file.Close())
		if info.Mode() != want {
			t.Errorf("mode %v, want %v", info.Mode(), want)
		}
	}
}
