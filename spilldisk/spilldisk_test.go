package spilldisk_test

import (
	"crypto/fips140"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tungsort/tungsort"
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

func TestEncryptionWorksInFIPSOnlyMode(t *testing.T) {
	if !fips140.Enforced() {
		testkit.Rerun(t, "GODEBUG=fips140=only")
		return
	}
	disk, err := spilldisk.New(spilldisk.Options{Dirs: []string{t.TempDir()}, Encrypt: true})
	testkit.Must(t, err)
	s, err := tungsort.New(t.Context(), tungsort.String, tungsort.Empty, tungsort.Options{Memory: 1 << 20, Disk: disk})
	testkit.Must(t, err)
	defer s.Close()
	const count = 3000
	key := func(i int) string { return fmt.Sprintf("%01000d", i) }
	for _, i := range testkit.Rand(1).Perm(count) {
		testkit.Must(t, s.Add(key(i), struct{}{}))
	}
	read := 0
	for pair, err := range s.All(t.Context()) {
		if err != nil || pair.Key != key(read) {
			t.Fatalf("record %d differs: %v", read, err)
		}
		read++
	}
	if spilled := disk.Stats().Peak; read != count || spilled == 0 {
		t.Errorf("read %d of %d records, and spilled %d bytes", read, count, spilled)
	}
}
