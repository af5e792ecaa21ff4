package main

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tungsort/tungsort/contrib/temporal/internal/lines"
	"github.com/tungsort/tungsort/pagealloc"
)

// begin plans a job that sorts in/ into out/, and claims the directory.
func begin(t *testing.T, s store, splitSize, partSize int64) (job, []split) {
	t.Helper()
	var open buckets
	t.Cleanup(open.close)
	r := request{bucket: s.url, outputBucket: s.url, input: "in", output: "out", splitSize: splitSize, partSize: partSize}
	j, splits, err := r.plan(t.Context(), &open, io.Discard)
	must(t, err)
	must(t, j.prepare(t.Context(), splits))
	return j, splits
}

func newWorker(t *testing.T) *worker {
	pool, err := pagealloc.NewPool(16 << 20)
	must(t, err)
	w := &worker{pool: pool, tempDir: t.TempDir(), threadsPerTask: 1}
	t.Cleanup(func() {
		w.buckets.close()
		must(t, pool.Close())
	})
	return w
}

func TestBadRequestsAreRefusedBeforeAnythingIsWritten(t *testing.T) {
	dir := t.TempDir()
	s := directoryStore(t, dir)
	s.put(t, "", map[string]string{
		"in/a": strings.Repeat("line\n", 1<<20), "used/mine": "x", "hidden/_SUCCESS": "", "hidden/.git/x": "x", "zip/a.ZIP": "x",
		"tar/a.tar.gz": "x", "busy/_RUNNING": `{"ID":"other"}`, "busy/part": "x", "links/a": "x",
	})
	cases := map[string]string{
		"in in":                          "overlap",
		"in in/out":                      "overlap",
		"in/a in/":                       "overlap",
		" out":                           "overlap",
		"in ":                            "no directory",
		"in .":                           "no directory",
		"in x/../in":                     "no directory",
		"in out../x":                     "must be like",
		"/in out":                        "no name",
		"in used":                        "not empty: it has used/mine",
		"in busy":                        "in use by workflow tungsort-other",
		"busy out":                       "not whole",
		"i out":                          "no object",
		"hidden out":                     "no object",
		"zip out":                        "zip/a.ZIP cannot be read",
		"tar out":                        "tar/a.tar.gz cannot be read",
		"in out -k -1":                   "--key",
		"in out -d ab":                   "--delimiter",
		"in out --part-size 0":           "--part-size",
		"in out --split-size lots":       "want a size",
		"in out --task-timeout 0s":       "--task-timeout",
		"in " + strings.Repeat("o", 500): "limited",

		"in out --split-size 1K --part-size 2K": "room for 7000 in all",
	}
	if err := os.Symlink("a", filepath.Join(dir, "links", "b")); err == nil {
		cases["links out"] = "links/b is a link"
	}
	before := s.keys(t, "")
	for args, want := range cases {
		// Nothing listens at the address, so a request that got so far would fail in another way.
		err := execute(t.Context(), append([]string{"sort", "--address", "unix://" + filepath.Join(dir, "none"), s.url}, strings.Split(args, " ")...), io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %q", args, err, want)
		}
	}
	if after := s.keys(t, ""); !slices.Equal(before, after) {
		t.Errorf("the bucket had %q, and has %q", before, after)
	}
}

func TestTheLimitOnTasksIsExact(t *testing.T) {
	s := directoryStore(t, t.TempDir())
	objects := slices.Repeat([]object{{Key: "a.gz", Size: minSize}}, maxTasks)
	splits, err := planSplits(t.Context(), s.Bucket, objects[1:], minSize, maxSize)
	if err != nil || len(splits) != maxTasks-1 {
		t.Errorf("a job at the limit has %d splits, and the error %v", len(splits), err)
	}
	_, err = planSplits(t.Context(), s.Bucket, objects, minSize, maxSize)
	checkError(t, err, "7000 map tasks and 1 reduce tasks")
}

func TestManySmallFilesAreAllListedInOrder(t *testing.T) {
	s := directoryStore(t, t.TempDir())
	objects := map[string]string{"a.txt": "x", "a-1": "x", "a-2": "x", "empty": "", "_logs/x": "x"}
	for i := range maxPieces + 5 {
		objects[fmt.Sprintf("a/%04d", i)] = "x"
	}
	s.put(t, "in/", objects)
	s.put(t, "in2/", map[string]string{"neighbour": "x"})
	_, splits := begin(t, s, maxSize, maxSize)
	if len(splits) != 2 || len(splits[0]) != maxPieces || len(splits[1]) != 8 || splits[0][2].Object.Key != "in/a.txt" {
		t.Errorf("got %d splits, of which the last is %v", len(splits), splits[len(splits)-1])
	}
}

func readObject(t *testing.T, s store, key string, meanwhile func()) error {
	l, err := listInputs(t.Context(), s.Bucket, key)
	must(t, err)
	return piece{Object: l.objects[0], To: l.objects[0].Size}.read(t.Context(), s.Bucket, func(lines.Line) error {
		meanwhile()
		return nil
	})
}

func TestPackedObjectsThatAreCutShortAreRefused(t *testing.T) {
	s := directoryStore(t, t.TempDir())
	for _, key := range []string{"a.gz", "a.zst"} {
		whole := packed(t, key, numbered(0, 10, 1000, "%d %d\n"))
		for length := 1; length <= len(whole); length++ {
			s.put(t, "", map[string]string{key: whole[:length]})
			err := readObject(t, s, key, func() {})
			if _, refused := errors.AsType[refusal](err); refused != (length < len(whole)) {
				t.Fatalf("%d of the %d bytes of %s give %v", length, len(whole), key, err)
			}
		}
	}
}

func TestTheContentSaysHowAnObjectIsRead(t *testing.T) {
	var archive strings.Builder
	tarred := tar.NewWriter(&archive)
	must(t, tarred.WriteHeader(&tar.Header{Name: "a.txt"}))
	must(t, tarred.Close())
	text := numbered(0, 1000, 1e9, "%d %d\n")
	for name, c := range map[string]struct {
		content, refusal string
		split            bool
	}{
		"gzip":                {content: packed(t, ".gz", text)},
		"zstd":                {content: packed(t, ".zst", text)},
		"like bzip2":          {content: "BZh91AY&SY\n" + text, split: true},
		"with a NUL":          {content: "\x00\n" + text, split: true},
		"bzip2":               {content: "BZh91AY&SY\x01\x02\x03\x04\x00\x00" + text, refusal: "bzip2"},
		"lz4":                 {content: "\x04\x22\x4d\x18\x64\x40\xa7\x00\x01\x00\x00" + text, refusal: "lz4"},
		"UTF-32":              {content: "\xff\xfe\x00\x00a\x00\x00\x00", refusal: "utf-32"},
		"UTF-16 with no mark": {content: utf16(text)[2:], refusal: "no byte order mark"},
		"packed tar":          {content: packed(t, ".gz", archive.String()), refusal: "x-tar"},
		"packed twice":        {content: packed(t, ".zst", packed(t, ".gz", text)), refusal: "application/gzip"},
	} {
		t.Run(name, func(t *testing.T) {
			s := directoryStore(t, t.TempDir())
			s.put(t, "in/", map[string]string{"a": c.content})
			if _, splits := begin(t, s, 2*minSize, maxSize); (len(splits) > 1) != c.split {
				t.Errorf("there are %d splits", len(splits))
			}
			count := 0
			err := readObject(t, s, "in/a", func() { count++ })
			if c.refusal != "" {
				checkError(t, err, c.refusal)
			} else if err != nil || count < 1000 {
				t.Errorf("it has %d lines: %v", count, err)
			}
		})
	}
}

func TestAFileThatIsRewrittenInPlaceIsRefused(t *testing.T) {
	dir := t.TempDir()
	s, name := directoryStore(t, dir), filepath.Join(dir, "a")
	s.put(t, "", map[string]string{"a": "old\n"})
	must(t, os.Chtimes(name, time.Time{}, time.Now().Add(-time.Minute)))
	err := readObject(t, s, "a", func() { must(t, os.WriteFile(name, []byte("new\n"), 0o600)) })
	checkError(t, err, "a changed while the job ran")
}

func TestKeys(t *testing.T) {
	for field, want := range []string{"a→→c", "a", "", "c", "", ""} {
		if got := (claim{Field: field, Delimiter: "→"}).key([]byte("a→→c")); string(got) != want {
			t.Errorf("field %d is %q, want %q", field, got, want)
		}
	}
}

func TestPartsAreEven(t *testing.T) {
	const probed, readThrough = minProbeStep * samplesPerPart, 64 << 10
	ascending := func(size, width int) string {
		var text strings.Builder
		for i := range size / width {
			fmt.Fprintf(&text, "%09d%s\n", i, strings.Repeat("x", width-10))
		}
		return text.String()
	}
	oneLineEach := make(map[string]string)
	for line := range strings.Lines(ascending(2*probed, 64<<10)) {
		oneLineEach[line[:9]] = line
	}
	short, long := strings.Repeat("a\n", readThrough), numbered(0, 128, 1e9, "b%09d %01013d\n")
	for name, c := range map[string]struct {
		partSize int64
		objects  map[string]string
	}{
		"sorted already":     {partSize: probed, objects: map[string]string{"a": ascending(3*probed, 500)}},
		"objects of a line":  {partSize: probed, objects: oneLineEach},
		"one key":            {partSize: readThrough, objects: map[string]string{"a": strings.Repeat("the same\n", readThrough)}},
		"short and long":     {partSize: readThrough, objects: map[string]string{"a": short + long}},
		"packed, unnamed":    {partSize: probed, objects: map[string]string{"a": packed(t, ".zst", ascending(3*probed, 5000))}},
		"packed, and sorted": {partSize: readThrough, objects: map[string]string{"a.gz": packed(t, ".gz", ascending(8*readThrough, 20))}},
	} {
		t.Run(name, func(t *testing.T) {
			s, w := directoryStore(t, t.TempDir()), newWorker(t)
			s.put(t, "in/", c.objects)
			j, splits := begin(t, s, c.partSize/4, c.partSize)
			for n := range countSamplers(len(splits)) {
				_, err := w.sampleTask(t.Context(), j, task{N: n})
				must(t, err)
			}
			result, err := w.boundsTask(t.Context(), j, task{})
			must(t, err)
			bounds, err := readJSON[[]bound](t.Context(), s.Bucket, j.place.boundsKey())
			must(t, err)
			sizes := make([]int64, result.Parts)
			for mapID, pieces := range splits {
				for _, p := range pieces {
					must(t, p.read(t.Context(), s.Bucket, func(line lines.Line) error {
						sizes[(&ranges{bounds, mapID}).Partition(line.Text)] += int64(len(line.Text)) + 1
						return nil
					}))
				}
			}
			if slices.Max(sizes) > c.partSize*3/2 || slices.Min(sizes) < c.partSize/2 {
				t.Errorf("parts that should have %d bytes have %d", c.partSize, sizes)
			}
		})
	}
}

func TestAPackedObjectPastTheLimitIsRefusedWhenItIsSampled(t *testing.T) {
	s := directoryStore(t, t.TempDir())
	s.put(t, "in/", map[string]string{"a.zst": packed(t, ".zst", strings.Repeat(strings.Repeat("x", 1<<16)+"\n", 120))})
	j, _ := begin(t, s, maxSize, minSize)
	checkError(t, sampleSplit(t.Context(), j, 0, json.NewEncoder(io.Discard)), "raise --split-size or --part-size")
}
