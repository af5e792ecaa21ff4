package tungsort_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/shuffle"
	"github.com/tungsort/tungsort/unsafesort"
)

// lookalikes are a caller's errors that the library also uses among its own parts.
var lookalikes = []error{
	io.EOF, fmt.Errorf("wrapped: %w", io.EOF), fmt.Errorf("wrapped: %w", io.ErrUnexpectedEOF),
	pagealloc.ErrRefused, fs.ErrExist, fs.ErrNotExist, partfile.ErrCorrupt,
}

func wantCallersError(t *testing.T, got, want error) {
	t.Helper()
	_, damage := errors.AsType[*partfile.CorruptError](got)
	_, fetch := errors.AsType[*shuffle.FetchError](got)
	if !errors.Is(got, want) || damage || fetch {
		t.Errorf("the caller's error %q came back as %v", want, got)
	}
}

func TestACallersErrorIsNeverASignal(t *testing.T) {
	forEachJob(t, func(t *testing.T, job job, workers int) {
		for i, site := range job.sites {
			if !canFail[site] {
				continue
			}
			for j, want := range lookalikes {
				if workers > 1 && (i+j)%3 != 0 {
					continue
				}
				f := &fault{site: site, at: 2, act: func() error { return want }}
				wantCallersError(t, job.run(t.Context(), t, f, workers), want)
			}
		}
	})
}

func TestACauseIsNeverASignal(t *testing.T) {
	forEachJob(t, func(t *testing.T, job job, workers int) {
		for i, want := range lookalikes {
			ctx, cancel := context.WithCancelCause(t.Context())
			f := &fault{site: job.sites[(i+workers)%len(job.sites)], at: 1, act: func() error { cancel(want); return nil }}
			// A job that was nearly done may still succeed, and has then checked its records.
			if err := job.run(ctx, t, f, workers); err != nil {
				wantCallersError(t, err, want)
			}
			cancel(nil)
		}
	})
}

// A caller who is told fs.ErrExist may take it that the output is there, and delete the input.
func TestOnlyANameInUseIsErrExist(t *testing.T) {
	cause := &fs.PathError{Op: "mkdir", Path: "elsewhere", Err: fs.ErrExist}
	opts := unsafesort.KeyOptions{Combine: func(_, _, _, _ []byte) ([]byte, error) { return nil, cause }}
	s, err := unsafesort.NewKeySorter(t.Context(), opts)
	testkit.Must(t, err)
	defer s.Close()
	testkit.Must(t, errors.Join(s.Add(0, nil, nil), s.Add(0, nil, nil)))
	_, err = s.Commit(t.Context(), filepath.Join(t.TempDir(), "out"))
	if found, _ := errors.AsType[*fs.PathError](err); errors.Is(err, fs.ErrExist) || !errors.Is(err, cause) || found != cause {
		t.Errorf("error %v", err)
	}
}

func firstError[T any](seq iter.Seq2[T, error]) error {
	for _, err := range seq {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestReadingReportsTheCallersError(t *testing.T) {
	prefix := committed(t)
	file, err := partfile.Open(prefix)
	testkit.Must(t, err)
	defer file.Close()
	data, err := os.ReadFile(prefix + ".data")
	testkit.Must(t, err)
	for _, want := range lookalikes {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(want)
		wantCallersError(t, file.Verify(ctx), want)
		wantCallersError(t, firstError(partfile.Decode(ctx, bytes.NewReader(data), file.Index(), 0, 1)), want)
		if want == io.EOF || errors.Is(want, partfile.ErrCorrupt) { // from a reader, these do mean damage
			continue
		}
		r := io.MultiReader(bytes.NewReader(data[:100]), iotest.ErrReader(want))
		wantCallersError(t, firstError(partfile.Decode(t.Context(), r, file.Index(), 0, 1)), want)
		for _, suffix := range []string{".index", ".CRC32", ".meta"} {
			_, err := partfile.OpenFS(unreadableFS{os.DirFS(filepath.Dir(prefix)), suffix, want}, filepath.Base(prefix))
			wantCallersError(t, err, want)
		}
	}
}

// unreadableFS opens the file with a suffix, and then fails to read it.
type unreadableFS struct {
	fs.FS
	suffix string
	err    error
}

func (u unreadableFS) Open(name string) (fs.File, error) {
	file, err := u.FS.Open(name)
	if err == nil && strings.HasSuffix(name, u.suffix) {
		return unreadableFile{file, u.err}, nil
	}
	return file, err
}

type unreadableFile struct {
	fs.File
	err error
}

func (u unreadableFile) Read([]byte) (int, error) { return 0, u.err }

func TestAPlainCancellationStaysBare(t *testing.T) {
	s, err := tungsort.New(t.Context(), tungsort.Int, tungsort.Int, tungsort.Options{})
	testkit.Must(t, err)
	defer s.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := firstError(s.All(ctx)); err != context.Canceled { //nolint:errorlint // callers compare it so
		t.Fatalf("got %#v", err)
	}
}
