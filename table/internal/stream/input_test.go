package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/ulikunitz/xz/lzma"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/diag"
)

// openStored opens a new file with that content by its name.
func openStored(t *testing.T, stored string, opts InputOptions) (text *Text, path string) {
	path = filepath.Join(t.TempDir(), "a.csv")
	testkit.Must(t, os.WriteFile(path, []byte(stored), 0o600))
	text, err := Open(t.Context(), path, nil, opts)
	testkit.Must(t, err)
	t.Cleanup(func() { text.Close() })
	return text, path
}

func TestBinaryTablesAreRefusedUnlessAnyContentIsWanted(t *testing.T) {
	var legacy bytes.Buffer
	w, err := lzma.WriterConfig{DictCap: 1 << 16}.NewWriter(&legacy)
	testkit.Must(t, err)
	_, err = io.WriteString(w, "a\n")
	testkit.Must(t, errors.Join(err, w.Close()))
	for stored, says := range map[string]string{
		"SQLite format 3\x00\x10\x00\x01\x01":                "SQLite",
		"Obj\x01\x04\x14avro.codec\x08null":                  "Avro",
		"ORC\n\x06\x12\x04\x08\x03P\x00":                     "ORC",
		"ORC\x11\x00\x00\n\x06\x12\x04\x08\x03P\x00":         "ORC",
		"ORC\x08\x03\x10\x03\"\x10\x08\x0c\x12\x01\x010\x00": "ORC",
		legacy.String(): ".lzma",
	} {
		_, err := readAs(t, "a.csv", stored)
		if !errors.Is(err, diag.ErrInput) || !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), "--format lines") {
			t.Errorf("want %s: %v", says, err)
		}
		text, _ := openStored(t, stored, InputOptions{AnyContent: true})
		if got, err := io.ReadAll(text); string(got) != stored || err != nil {
			t.Errorf("%q reads as %q, %v", stored, got, err)
		}
	}
}

func TestTextMayStartLikeABinaryTable(t *testing.T) {
	for _, text := range []string{
		"ORC", "ORC\nA\nB\n", "ORC\n\n\n", "ORCID,name\n1,\x00\n", "ORCHID\x00ROSE\x00", "Obj", "Object,avro.schema\n", "Obj\x01b\x01c\n",
		"]", "]\x00\x00 is not all of a header\n", "]\x00\x00\x00 \x00\x00\x00a\x00\x00\x00\n\x00\x00\x00", "SQLite format 3\n", string(make([]byte, 99)),
	} {
		if got, err := readAs(t, "a", text); got != text || err != nil {
			t.Errorf("%q reads as %q, %v", text, got, err)
		}
	}
}

func TestAReadersErrorIsNotTheInputsFault(t *testing.T) {
	noise := make([]byte, 3*readSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	all := []string{"a" + string(noise)}
	for _, c := range compressions {
		all = append(all, compressed(t, c, all[0]))
	}
	for i, stored := range all {
		for _, size := range []int{0, 20, headSize, len(stored) / 2, len(stored)} {
			for _, cause := range []error{fs.ErrPermission, io.ErrUnexpectedEOF, fmt.Errorf("gone: %w", io.EOF)} {
				_, err := read(t.Context(), "body", io.MultiReader(strings.NewReader(stored[:size]), iotest.ErrReader(cause)))
				if !errors.Is(err, cause) || errors.Is(err, diag.ErrInput) {
					t.Errorf("input %d fails after %d bytes with %v: %v", i, size, cause, err)
				}
			}
		}
	}
}

func TestTheMarkOfUTF32NeedsThatEncoding(t *testing.T) {
	if _, err := readAs(t, "a", "\xff\xfe\x00\x00a\x00\x00\x00"); !errors.Is(err, diag.ErrInput) {
		t.Error(err)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestACallersReaderMayPanicOrEndTheContext(t *testing.T) {
	_, err := read(t.Context(), "body", readerFunc(func([]byte) (int, error) { panic("reader") }))
	if _, ok := errors.AsType[*errs.PanicError](err); !ok {
		t.Error(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	_, err = read(ctx, "body", readerFunc(func([]byte) (int, error) {
		cancel()
		calls++
		return 1, nil
	}))
	if !errors.Is(err, context.Canceled) || calls != 1 {
		t.Errorf("%v after %d calls", err, calls)
	}
}

func TestASectionIsTheTextOfAPlainFile(t *testing.T) {
	var count atomic.Int64
	text, path := openStored(t, utf8Mark+"a\n", InputOptions{Read: &count})
	testkit.Must(t, os.WriteFile(path, []byte(utf8Mark+"a\nb\n"), 0o600))
	at, size := text.Section()
	got, err := io.ReadAll(io.NewSectionReader(at, 0, 99))
	if string(got) != "a\nb\n" || err != nil || size != 2 || count.Load() != 7 {
		t.Errorf("%q, %v, of size %d and counted as %d", got, err, size, count.Load())
	}

	ctx, cancel := context.WithCancel(t.Context())
	text, err = Open(ctx, path, nil, InputOptions{})
	testkit.Must(t, err)
	defer text.Close()
	cancel()
	at, _ = text.Section()
	if _, err := at.ReadAt(got, 0); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestStoredBytesAreCountedOnce(t *testing.T) {
	rows := strings.Repeat("a\n", readSize)
	for stored, plain := range map[string]bool{rows: true, utf8Mark + rows: true, "\xff\xfe" + rows: false, compressed(t, compressions[0], rows): false} {
		var count atomic.Int64
		text, _ := openStored(t, stored, InputOptions{Read: &count})
		_, err := io.ReadAll(text)
		if at, _ := text.Section(); (at != nil) != plain || err != nil || count.Load() != int64(len(stored)) {
			t.Errorf("%.9q: counted %d of %d, section %v, %v", stored, count.Load(), len(stored), at, err)
		}
	}
}
