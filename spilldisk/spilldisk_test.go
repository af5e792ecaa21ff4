package spilldisk_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestNewNamesTheDirectoryThatTakesNoFile(t *testing.T) {
	good := t.TempDir()
	missing, file := filepath.Join(t.TempDir(), "missing"), filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(file, nil, 0o600))
	for _, bad := range []string{missing, file} {
		_, err := spilldisk.New(spilldisk.Options{Dirs: []string{good, bad}})
		if err == nil || !strings.Contains(err.Error(), bad) || bad == missing && !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", bad, err)
		}
	}
	if left := testkit.Names(t, good); len(left) > 0 {
		t.Errorf("the check has left %v", left)
	}
}

func TestWrongOptionsAreRefused(t *testing.T) {
	disk, err := spilldisk.New(spilldisk.Options{})
	testkit.Must(t, err)
	newDisk := func(opts spilldisk.Options) error {
		_, err := spilldisk.New(opts)
		return err
	}
	newSorter := func(opts unsafesort.Options) error {
		_, err := unsafesort.New(t.Context(), opts)
		return err
	}
	for want, err := range map[string]error{
		"Limit is negative":         newDisk(spilldisk.Options{Limit: -1}),
		"name is empty":             newDisk(spilldisk.Options{Dirs: []string{""}}),
		"Disk and TempDir":          newSorter(unsafesort.Options{Disk: disk, TempDir: t.TempDir()}),
		"not made by spilldisk.New": newSorter(unsafesort.Options{Disk: new(spilldisk.Disk)}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
