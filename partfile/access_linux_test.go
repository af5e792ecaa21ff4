package partfile_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// modes lists the mode of each file beside prefix, after the rest of its name.
func modes(t *testing.T, prefix string) string {
	var all []string
	for _, name := range testkit.Names(t, filepath.Dir(prefix)) {
		info, err := os.Lstat(filepath.Join(filepath.Dir(prefix), name))
		testkit.Must(t, err)
		all = append(all, fmt.Sprintf("%s=%03o", strings.TrimPrefix(name, "out."), uint32(info.Mode())))
	}
	return strings.Join(all, " ")
}

func wordWithMode(t *testing.T, mode fs.FileMode) (prefix string) {
	prefix = newWord(t, "old")
	for _, name := range testkit.Names(t, filepath.Dir(prefix)) {
		testkit.Must(t, os.Chmod(filepath.Join(filepath.Dir(prefix), name), mode))
	}
	return prefix
}

func TestReplaceKeepsModesAndOwners(t *testing.T) {
	prefix := wordWithMode(t, 0o604)
	testkit.Must(t, errors.Join(os.Chmod(prefix+".data", 0o640), os.Chmod(prefix+".index", 0o466)))
	givenAway := os.Chown(prefix+".data", 1001, 2001) == nil
	opts := unsafesort.KeyOptions{Options: unsafesort.Options{Checksum: partfile.Adler32}}
	testkit.Must(t, commitKeyed(t.Context(), prefix, opts, partfile.CommitOptions{Replace: true, Seekable: true}, nil))
	if got := modes(t, prefix); got != "checksum.ADLER32=640 data=640 index=466 meta=604 tungsort-fences=640" {
		t.Errorf("got %s", got)
	}
	for _, suffix := range []string{".data", fencesSuffix} {
		var stat unix.Stat_t
		testkit.Must(t, unix.Stat(prefix+suffix, &stat))
		if givenAway && (stat.Uid != 1001 || stat.Gid != 2001) {
			t.Errorf("%s belongs to %d:%d", suffix, stat.Uid, stat.Gid)
		}
	}
}

func TestReplaceOfFilesThatCannotBeOpened(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as other users")
	}
	target, hidden := wordWithMode(t, 0o604)+".data", wordWithMode(t, 0o644)+".data"
	testkit.Must(t, errors.Join(os.Chmod(filepath.Dir(filepath.Dir(target)), 0o755), os.Chmod(filepath.Dir(target), 0o755)))
	testkit.Must(t, errors.Join(os.Chown(target, 1001, 1001), os.Chmod(filepath.Dir(hidden), 0o700)))
	linkTo := func(to string) func(string) error { return func(path string) error { return os.Symlink(to, path) } }
	for name, c := range map[string]struct {
		makeData func(path string) error
		want     string
	}{
		"nothing":         {func(string) error { return nil }, "640"},
		"mode 000":        {func(path string) error { return os.WriteFile(path, nil, 0) }, "000"},
		"a FIFO":          {func(path string) error { return unix.Mkfifo(path, 0o600) }, "640"},
		"a link":          {linkTo(target), "604"},
		"a dangling link": {linkTo("none"), "640"},
		"a loop":          {linkTo("out.data"), "600"},
		"a hidden target": {linkTo(hidden), "600"},
	} {
		dir := t.TempDir()
		prefix := filepath.Join(dir, "out")
		testkit.Must(t, os.Chmod(dir, 0o777))
		asUser(t, 1001, 0o027, func() {
			testkit.Must(t, c.makeData(prefix+".data"))
			testkit.Must(t, commitWord(t.Context(), prefix, "new", true))
		})
		wantWord(t, prefix, "new")
		if got := modes(t, prefix); got != strings.ReplaceAll("checksum.CRC32=M data=M index=M meta=M", "M", c.want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

const allPrivate = "checksum.CRC32=600 data=600 index=600 meta=600"

// Without unnamed files, the new ones can be opened from the start.
func TestReplaceNeverOpensAPrivateOutputToOthers(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	prefix := wordWithMode(t, 0o600)
	checkModes := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "pending" || entry.Name() == "committed" {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Mode() != 0o600 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}
	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op == sys.OpUnnamed {
			return errors.ErrUnsupported
		}
		return filepath.WalkDir(filepath.Dir(prefix), checkModes)
	})
	testkit.Must(t, commitWord(ctx, prefix, "new", true))
	if got := modes(t, prefix); got != allPrivate {
		t.Errorf("got %s", got)
	}
}

func TestAKillOrAFaultKeepsAnOutputPrivate(t *testing.T) {
	t.Parallel()
	for n := range testkit.Sweep() {
		prefix := wordWithMode(t, 0o600)
		killed := killedAt(t, n, replacing(prefix, "killed"))
		testkit.Must(t, commitWord(t.Context(), prefix, "retry", true))
		afterKill := modes(t, prefix)
		failed := failingCalls(t, func(call int) bool { return int64(call) == n }, func(ctx context.Context) { _ = commitWord(ctx, prefix, "failed", true) })
		if afterFault := modes(t, prefix); afterKill != allPrivate || afterFault != allPrivate {
			t.Fatalf("call %d: got %s after a kill, and %s after a fault", n, afterKill, afterFault)
		}
		if !killed && !failed {
			return
		}
	}
}
