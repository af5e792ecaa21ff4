package partfile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
)

// A harm is one kind of damage, and the offset at which it starts.
type harm struct {
	kind   string
	offset int
}

// damaged yields content with every bit flipped, cut at every length, and extended. A thin run flips
// one bit of each byte.
func damaged(content []byte) iter.Seq2[harm, []byte] {
	return func(yield func(harm, []byte) bool) {
		for i := range content {
			for bit := range testkit.Sample(make([]struct{}, 8), 8) {
				flipped := bytes.Clone(content)
				flipped[i] ^= 1 << bit
				if !yield(harm{fmt.Sprint("flipped bit ", bit), i}, flipped) {
					return
				}
			}
			if !yield(harm{"cut", i}, content[:i]) {
				return
			}
		}
		for _, tail := range [][]byte{{0}, make([]byte, 4), make([]byte, 8), content[len(content)-8:], content} {
			if !yield(harm{fmt.Sprint("extended by ", len(tail)), len(content) - 1}, slices.Concat(content, tail)) {
				return
			}
		}
	}
}

func with(files fstest.MapFS, name string, content []byte) fstest.MapFS {
	files = maps.Clone(files)
	files[name] = &fstest.MapFile{Data: content}
	return files
}

func TestDamageToAnyFileIsFound(t *testing.T) {
	forEachSample(t, 3, func(t *testing.T, s sample) {
		files, index := s.files(t), open(t, s.commit(t)).Index()
		for name, file := range files {
			for harm, content := range damaged(file.Data) {
				got, meta, err := load(t, with(files, name, content))
				if err == nil && name == "out.meta" && sameRecords(got, s.records) && bytes.Equal(meta, s.meta) {
					continue // JSON can say the same in other bytes
				}
				corrupt, ok := errors.AsType[*partfile.CorruptError](err)
				if !ok || !errors.Is(err, partfile.ErrCorrupt) || files[corrupt.Path] == nil {
					t.Fatalf("%s, %v: error %v", name, harm, err)
				}
				// Where the index or a checksum disagrees with the data, nothing tells which is right.
				if name == "out.meta" && corrupt.Path != name ||
					name == "out.data" && (corrupt.Path != name || corrupt.Partition != partitionAt(index, harm.offset)) {
					t.Fatalf("%s, %v: the error names another place: %v", name, harm, err)
				}
			}
		}
	})
}

// Spark's checksum file is optional. LZ4 has checksums of its own, and any codec must not crash.
func TestDamageWithoutChecksums(t *testing.T) {
	for _, codec := range codecs {
		s := newSample(codec, partfile.CRC32, false, 3)
		files := s.files(t)
		delete(files, "out.checksum.CRC32")
		for harm, content := range damaged(files["out.data"].Data) {
			got, _, err := load(t, with(files, "out.data", content))
			if err != nil && !errors.Is(err, partfile.ErrCorrupt) || err == nil && codec == partfile.LZ4 && !sameRecords(got, s.records) {
				t.Fatalf("%v, %v: error %v", codec, harm, err)
			}
		}
	}
}

func TestDamageLeavesOtherPartitionsReadable(t *testing.T) {
	s := newSample(partfile.None, partfile.CRC32, false, 3).withLongRecord()
	prefix := s.commit(t)
	file, data := open(t, prefix), readFile(t, prefix+".data")
	data[len(data)-200_000]++
	testkit.Must(t, os.WriteFile(prefix+".data", data, 0o600))
	wantError(t, file.Verify(t.Context()), partfile.ErrCorrupt)
	wantRecords(t, file.Records(t.Context(), 0, 5), s.between(0, 5))
}

func TestDataCutWhileOpen(t *testing.T) {
	prefix := newSample(partfile.None, partfile.CRC32, false, 3).commit(t)
	file := open(t, prefix)
	testkit.Must(t, os.Truncate(prefix+".data", file.Index().Offset(4)))
	for _, err := range failures(t.Context(), file, 0, partitions) {
		wantError(t, err, partfile.ErrCorrupt)
		wantError(t, err, io.ErrUnexpectedEOF)
	}
}

func TestMissingData(t *testing.T) {
	files := newSample(partfile.LZ4, partfile.CRC32, false, 3).files(t)
	delete(files, "out.data")
	_, _, err := load(t, files)
	wantError(t, err, partfile.ErrCorrupt)
}

func TestKeyedRecordsNeverPassForPlainOnes(t *testing.T) {
	keyed, plain := newSample(partfile.None, partfile.CRC32, true, 3), newSample(partfile.None, partfile.CRC32, false, 3)
	other := keyed
	other.meta = []byte("another output's")
	without := func(names ...string) fstest.MapFS {
		files := keyed.files(t)
		maps.DeleteFunc(files, func(name string, _ *fstest.MapFile) bool { return slices.Contains(names, name) })
		return files
	}
	for name, files := range map[string]fstest.MapFS{
		"no meta":                 without("out.meta"),
		"only data and index":     without("out.meta", "out.checksum.CRC32"),
		"another's meta":          with(keyed.files(t), "out.meta", other.files(t)["out.meta"].Data),
		"a keyed meta, and plain": with(plain.files(t), "out.meta", keyed.files(t)["out.meta"].Data),
	} {
		if _, err := partfile.OpenFS(files, "out"); !errors.Is(err, partfile.ErrCorrupt) || !strings.Contains(err.Error(), "out.meta") {
			t.Errorf("%s: error %v", name, err)
		}
	}
	if _, err := partfile.OpenFS(without("out.checksum.CRC32"), "out"); !errors.Is(err, partfile.ErrCorrupt) {
		t.Errorf("no checksums: error %v", err)
	}
}

func FuzzIndexFile(f *testing.F)    { fuzzFile(f, "out.index") }
func FuzzChecksumFile(f *testing.F) { fuzzFile(f, "out.checksum.CRC32") }
func FuzzMetaFile(f *testing.F)     { fuzzFile(f, "out.meta") }

// fuzzFile replaces one file of an output, which must then give its records or an error.
func fuzzFile(f *testing.F, name string) {
	s := newSample(partfile.None, partfile.CRC32, true, 3)
	files := s.files(f)
	sound := files[name].Data
	f.Add(sound)
	f.Add(sound[:len(sound)-8])
	f.Add(slices.Concat(sound[:len(sound)-8], []byte("\x7f\xff\xff\xff\xff\xff\xff\xff")))
	f.Fuzz(func(t *testing.T, content []byte) {
		var got []partfile.Record
		var err error
		if n := testkit.Allocated(func() { got, _, err = load(t, with(files, name, content)) }); n > 1<<20+100*len(content) {
			t.Fatalf("allocated %d bytes", n)
		}
		if err == nil && !sameRecords(got, s.records) {
			t.Fatalf("other records came out: %v", got)
		}
	})
}
