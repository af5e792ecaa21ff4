package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"gocloud.dev/blob"

	"github.com/tungsort/tungsort/internal/testkit"
)

// asProgram, if it is set, makes the test binary the program itself.
const asProgram = "TUNGSORT_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	testkit.Main(m)
}

var must = testkit.Must

// A store is a bucket as a test fills and inspects it.
type store struct {
	*blob.Bucket
	url string
}

func openStore(t *testing.T, url string) store {
	t.Helper()
	var open buckets
	t.Cleanup(open.close)
	bucket, err := open.open(t.Context(), url)
	must(t, err)
	return store{Bucket: bucket, url: url}
}

func directoryStore(t *testing.T, dir string) store {
	return openStore(t, "file:///"+strings.TrimPrefix(filepath.ToSlash(dir), "/"))
}

func (s store) put(t *testing.T, directory string, objects map[string]string) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		must(t, s.WriteAll(t.Context(), directory+name, []byte(objects[name]), nil))
	}
}

func (s store) keys(t *testing.T, prefix string) (keys []string) {
	t.Helper()
	for object, err := range list(t.Context(), s.Bucket, prefix) {
		must(t, err)
		keys = append(keys, object.Key)
	}
	slices.Sort(keys)
	return keys
}

// parts checks that an output directory has its marker, the parts that it lists, and nothing else.
func (s store) parts(t *testing.T, directory string) []part {
	t.Helper()
	m, err := readJSON[marker](t.Context(), s.Bucket, directory+markerName)
	must(t, err)
	want := []string{directory + markerName}
	for _, p := range m.Parts {
		want = append(want, directory+p.Name)
	}
	if got := s.keys(t, directory); !slices.Equal(got, want) {
		t.Fatalf("the output directory has %q, want %q", got, want)
	}
	return m.Parts
}

func (s store) copyOutput(t *testing.T, directory string, w io.Writer) {
	t.Helper()
	for _, p := range s.parts(t, directory) {
		r, err := s.NewReader(t.Context(), directory+p.Name, nil)
		must(t, err)
		n, err := io.Copy(w, r)
		must(t, err)
		must(t, r.Close())
		if n != p.Bytes {
			t.Fatalf("%s has %d bytes, and the marker says %d", p.Name, n, p.Bytes)
		}
	}
}

func (s store) checkOutput(t *testing.T, directory, want string) {
	t.Helper()
	var got strings.Builder
	s.copyOutput(t, directory, &got)
	if got.String() != want {
		t.Fatalf("the output has %d bytes, want %d:\n%.200q\n%.200q", got.Len(), len(want), got.String(), want)
	}
}

func (s store) checkEmpty(t *testing.T, directory string) {
	t.Helper()
	if keys := s.keys(t, directory); len(keys) > 0 {
		t.Fatalf("left behind: %q", keys)
	}
}

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

// packer returns a writer that packs as the key's extension says.
func packer(t *testing.T, key string, w io.Writer) io.WriteCloser {
	if packing(key) == ".gz" {
		return gzip.NewWriter(w)
	}
	encoder, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	must(t, err)
	return encoder
}

func packed(t *testing.T, extension, text string) string {
	var stored bytes.Buffer
	w := packer(t, extension, &stored)
	_, err := io.WriteString(w, text)
	must(t, err)
	must(t, w.Close())
	return stored.String()
}

// utf16 encodes ASCII text as Windows does.
func utf16(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
}

// numbered returns so many lines, in which format has a number that is random up to limit, and then the line's own.
func numbered(stream uint64, count, limit int, format string) string {
	random := testkit.Rand(stream)
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, random.IntN(limit), i)
	}
	return text.String()
}

// sortedBy is the model of a sort, for text whose every line has its end.
func sortedBy(text string, key func(line string) string) string {
	all := slices.Collect(strings.Lines(text))
	slices.SortStableFunc(all, func(a, b string) int {
		return strings.Compare(key(strings.TrimRight(a, "\r\n")), key(strings.TrimRight(b, "\r\n")))
	})
	return strings.Join(all, "")
}

func wholeLine(line string) string { return line }
