package tungsort

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/testkit"
)

// remoteFS has files that take a context, and shows each answer to a function that may change it.
type remoteFS struct {
	fs.FS
	answer func(name string, read []byte)
}

type remoteFile struct {
	*os.File
	files remoteFS
}

func (r remoteFS) Open(name string) (fs.File, error) {
	f, err := r.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return remoteFile{f.(*os.File), r}, nil
}

func (remoteFile) ReadAt([]byte, int64) (int, error) { return 0, errors.New("a read has no context") }

func (f remoteFile) ReadAtContext(_ context.Context, p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	f.files.answer(f.Name(), p[:n])
	return n, err
}

func TestFencesThatWereDamagedOnTheWayAreReadAgain(t *testing.T) {
	prefixes, contents := someFiles(t, 1, 2000)
	damaging := false
	files := remoteFS{os.DirFS(filepath.Dir(prefixes[0])), func(name string, read []byte) {
		if damaging && strings.HasSuffix(name, store.FencesSuffix) {
			clear(read)
		}
	}}
	f, want := opened(t, filepath.Base(prefixes[0]), String, String, OpenOptions{FS: files}), contents[0][0]
	damaging = true
	if _, _, err := f.Get(t.Context(), want.Key); !errors.Is(err, ErrCorrupt) {
		t.Fatalf("damaged fences gave %v", err)
	}
	damaging = false
	got, _, err := f.Get(t.Context(), want.Key)
	testkit.Must(t, err)
	if got != want.Value {
		t.Errorf("got %q, want %q", got, want.Value)
	}
}
