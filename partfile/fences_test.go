package partfile_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/mergespill"
	"github.com/tungsort/tungsort/partfile"
)

func openFS(t testing.TB, fsys fs.FS) *partfile.File {
	t.Helper()
	file, err := partfile.OpenFS(fsys, "out")
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, file.Close()) })
	return file
}

// pinnedRecords are those of testdata/fences/out. Their fences have two levels, and keys that are cut.
func pinnedRecords() []partfile.Record {
	records := []partfile.Record{{Partition: 1}, {Partition: 5, Key: []byte("last"), Value: []byte("value")}}
	for i := range 24 {
		key := fmt.Sprintf("%02d%s", i, strings.Repeat("k", 500+i))
		records = append(records, partfile.Record{Partition: 2, Key: []byte(key), Value: bytes.Repeat([]byte{byte(i)}, 12_000)})
	}
	return records
}

// The files in testdata/fences are never written again. Those of "out" were committed together. The first
// release wrote the others and WriteFences their fences, so their blocks start inside streams and records.
func TestPinnedFencesAreRead(t *testing.T) {
	t.Parallel()
	m := newModel(pinnedRecords())
	for _, name := range []string{"out", "added-lz4", "added-zstd", "added-snappy"} {
		file := open(t, filepath.Join("testdata", "fences", name))
		testkit.Must(t, errors.Join(m.checkAll(t.Context(), file), file.Verify(t.Context())))
		for _, r := range pinnedRecords() {
			testkit.Must(t, m.checkGet(t.Context(), file, r.Partition, r.Key))
		}
	}
}

// sharedRecords are those of testdata/fences/shared-v1 and shared-v2. Their keys have three long prefixes.
func sharedRecords() (records []partfile.Record) {
	for i := range 48 {
		key := fmt.Appendf(nil, "%s%02d", strings.Repeat(string(rune('a'+i/16)), 600+i/16*700), i)
		records = append(records, partfile.Record{Partition: 2, Key: key, Value: bytes.Repeat([]byte{byte(i)}, 12_000)})
	}
	return records
}

func TestBothVersionsOfFencesWithSharedPrefixesAreRead(t *testing.T) {
	t.Parallel()
	m := newModel(sharedRecords())
	for _, version := range []byte{1, 2} {
		prefix := filepath.Join("testdata", "fences", fmt.Sprint("shared-v", version))
		if content := readFile(t, prefix+fencesSuffix); content[len(content)-6] != version {
			t.Errorf("%s has version %d", prefix, content[len(content)-6])
		}
		file := open(t, prefix)
		testkit.Must(t, errors.Join(m.checkAll(t.Context(), file), m.ask(t.Context(), file, testkit.Rand(1), 64), file.Verify(t.Context())))
		for _, r := range sharedRecords() {
			testkit.Must(t, m.checkGet(t.Context(), file, r.Partition, r.Key))
		}
	}
}

func TestAddedFencesEqualThePinnedOnes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS("testdata/fences")))
	for _, name := range []string{"added-lz4", "added-zstd", "added-snappy"} {
		prefix := filepath.Join(dir, name)
		pinned := readFile(t, prefix+fencesSuffix)
		testkit.Must(t, os.Remove(prefix+fencesSuffix))
		testkit.Must(t, mergespill.WriteFences(t.Context(), prefix, mergespill.Options{}))
		if !bytes.Equal(readFile(t, prefix+fencesSuffix), pinned) {
			t.Errorf("the fences of %s differ", name)
		}
	}
}

func pinnedFiles(t testing.TB) fstest.MapFS { return filesOf(t, "testdata/fences/out") }

func TestOutputsOfTheFirstReleaseBecomeSeekable(t *testing.T) {
	t.Parallel()
	for _, codec := range codecs {
		s, dir := newSample(codec, partfile.CRC32, true, 12), t.TempDir()
		testkit.Must(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
		prefix := filepath.Join(dir, s.name())
		before := contents(t, prefix)
		testkit.Must(t, mergespill.WriteFences(t.Context(), prefix, mergespill.Options{Sync: true}))
		after := contents(t, prefix)
		delete(after, s.name()+fencesSuffix)
		if !maps.Equal(before, after) {
			t.Errorf("%v: other files have changed", codec)
		}
		m, file := newModel(s.records), open(t, prefix)
		testkit.Must(t, errors.Join(m.checkAll(t.Context(), file), m.ask(t.Context(), file, testkit.Rand(1), 64)))
	}
}

func TestDamagedFencesStopSeekingAndVerifyButNotRecords(t *testing.T) {
	t.Parallel()
	files, m := pinnedFiles(t), newModel(pinnedRecords())
	sound, name := files["out"+fencesSuffix].Data, "out"+fencesSuffix
	random, tried := testkit.Rand(1), 0
	for harm, content := range damaged(sound) {
		inFooter := harm.offset >= len(sound)-64
		if harm.offset >= 9 && !inFooter && random.IntN(100) > 0 {
			continue
		}
		file, err := partfile.OpenFS(with(files, name, content), "out")
		testkit.Must(t, err)
		for _, err := range []error{m.checkAll(t.Context(), file), file.Verify(t.Context())} {
			if corrupt, ok := errors.AsType[*partfile.CorruptError](err); !ok || corrupt.Path != name {
				t.Fatalf("%v: error %v", harm, err)
			}
		}
		if tried++; tried%50 == 0 {
			if err := m.ask(t.Context(), file, random, 16); errors.Is(err, errWrong) {
				t.Fatalf("%v: %v", harm, err)
			}
			wantRecords(t, file.Records(t.Context(), 0, partitions), slices.Concat(m[:]...))
		}
		testkit.Must(t, file.Close())
	}
}

func TestSeekingFindsDamagedData(t *testing.T) {
	t.Parallel()
	records, random := numbered(3000, scattered), testkit.Rand(1)
	m := newModel(records)
	for _, codec := range codecs {
		prefix := newOutput(t, inCodec(codec), partfile.CommitOptions{}, records)
		testkit.Must(t, mergespill.WriteFences(t.Context(), prefix, mergespill.Options{}))
		files := filesOf(t, prefix)
		size := len(files["out.data"].Data)
		for _, offset := range []int{0, random.IntN(size), random.IntN(size), size - 1} {
			data := bytes.Clone(files["out.data"].Data)
			data[offset] ^= 1 << random.IntN(8)
			file := openFS(t, with(files, "out.data", data))
			wantError(t, m.checkRange(t.Context(), file, 2, nil, nil), partfile.ErrCorrupt)
			for range 30 {
				if err := m.checkGet(t.Context(), file, 2, m.someKey(random, 2)); err != nil {
					wantError(t, err, partfile.ErrCorrupt)
				}
			}
		}
	}
}

// Spark knows nothing of fences, and neither may a script that copies outputs.
func TestStaleFencesAreFoundOut(t *testing.T) {
	t.Parallel()
	old := numbered(2000, scattered)
	stale := readFile(t, newOutput(t, inCodec(partfile.None), seekable, old)+fencesSuffix)
	oneByte, moved := numbered(2000, scattered), numbered(2000, scattered)
	oneByte[700].Value[3]++
	for i := range moved {
		moved[i].Partition++
	}
	for _, records := range [][]partfile.Record{oneByte, moved, old[:1000], nil} {
		prefix := newOutput(t, inCodec(partfile.None), partfile.CommitOptions{}, records)
		testkit.Must(t, os.WriteFile(prefix+fencesSuffix, stale, 0o600))
		m, file := newModel(records), open(t, prefix)
		wantSeekError(t, seekErrors(t.Context(), file, 2), partfile.ErrNotSeekable, "stale")
		wantError(t, file.Verify(t.Context()), partfile.ErrNotSeekable)
		wantRecords(t, file.Records(t.Context(), 0, partitions), slices.Concat(m[:]...))
		testkit.Must(t, mergespill.WriteFences(t.Context(), prefix, mergespill.Options{}))
		testkit.Must(t, m.checkAll(t.Context(), open(t, prefix)))
	}
}

// Without checksums, nothing shows which data the fences are for.
func TestFencesNeedTheChecksumFile(t *testing.T) {
	t.Parallel()
	prefix := filepath.Join(t.TempDir(), "none") // of version 1, which opens without that file
	testkit.Must(t, os.CopyFS(filepath.Dir(prefix), os.DirFS("testdata/v1-fences")))
	testkit.Must(t, os.Remove(prefix+".checksum.CRC32"))
	refusals := append(seekErrors(t.Context(), open(t, prefix), 2), mergespill.WriteFences(t.Context(), prefix, mergespill.Options{}))
	wantSeekError(t, refusals, partfile.ErrNotSeekable, "no checksum file")
}

const footerSize = 58

// sealFooter makes the checksum of a fence file's footer hold.
func sealFooter(content []byte) {
	if end := len(content) - crc32.Size; len(content) >= footerSize {
		binary.BigEndian.PutUint32(content[end:], crc32.ChecksumIEEE(content[len(content)-footerSize:end]))
	}
}

func TestFencesOfALaterVersionAreRefused(t *testing.T) {
	t.Parallel()
	files := pinnedFiles(t)
	content := files["out"+fencesSuffix].Data
	content[len(content)-6] = 3
	sealFooter(content)
	wantSeekError(t, seekErrors(t.Context(), openFS(t, files), 2), errors.ErrUnsupported, "version 3")
}

// nodeEnds finds the nodes of a sound fence file by their checksums.
func nodeEnds(content []byte) (ends []int) {
	start := len("TSFENCES")
	for end := start + 1; end+crc32.Size <= len(content)-footerSize; end++ {
		if crc32.Update(uint32(start), crc32.IEEETable, content[start:end]) == binary.BigEndian.Uint32(content[end:]) {
			start = end + crc32.Size
			end = start
			ends = append(ends, start)
		}
	}
	return ends
}

// With seal, the checksums are made to hold, so that the fuzzer gets past them. Such a file can say
// anything, so it must then only not crash, hang or take much memory.
func FuzzFenceFile(f *testing.F) {
	files, m := pinnedFiles(f), newModel(pinnedRecords())
	sound := files["out"+fencesSuffix].Data
	ends := nodeEnds(sound)
	if len(ends) < 3 {
		f.Fatalf("the pinned file has %d nodes", len(ends))
	}
	f.Add(sound, false)
	f.Add(sound, true)
	f.Add(sound[:ends[0]], false)
	for _, start := range append([]int{8}, ends...) { // the numbers of each node's first fence, and the footer
		for _, offset := range []int{start + 1, start + 3, start + 6, start + 39} {
			forged := bytes.Clone(sound)
			forged[offset] ^= 0x55
			f.Add(forged, true)
		}
	}
	f.Fuzz(func(t *testing.T, content []byte, seal bool) {
		content = bytes.Clone(content)
		if seal {
			start := 8
			for _, end := range ends {
				if end <= len(content) {
					binary.BigEndian.PutUint32(content[end-crc32.Size:], crc32.Update(uint32(start), crc32.IEEETable, content[start:end-crc32.Size]))
				}
				start = end
			}
			sealFooter(content)
		}
		file := openFS(t, with(files, "out"+fencesSuffix, content))
		var errs []error
		allocated := testkit.Allocated(func() {
			errs = append(seekErrors(t.Context(), file, 2), m.checkAll(t.Context(), file), m.checkGet(t.Context(), file, 2, m[2][20].Key))
		})
		if allocated > 32<<20 {
			t.Fatalf("allocated %d bytes", allocated)
		}
		for _, err := range errs {
			if err != nil && strings.Contains(err.Error(), "a bug in tungsort") || !seal && errors.Is(err, errWrong) {
				t.Fatal(err)
			}
		}
	})
}

// countingFS counts the bytes that are read at offsets from each file. It is for one goroutine.
type countingFS struct {
	fstest.MapFS
	read map[string]int
}

type countingFile struct {
	fs.File
	name string
	fsys countingFS
}

func (c countingFS) Open(name string) (fs.File, error) {
	file, err := c.MapFS.Open(name)
	return countingFile{file, name, c}, err
}

func (c countingFile) ReadAt(p []byte, offset int64) (int, error) {
	c.fsys.read[c.name] += len(p)
	return bytes.NewReader(c.fsys.MapFS[c.name].Data).ReadAt(p, offset)
}

func TestAGetReadsABlockOrTwo(t *testing.T) {
	t.Parallel()
	const hot = "8"
	// The keys are long, so that the fences of little data have several levels.
	records := numbered(12_000, func(i int) string {
		if i%10 == 0 {
			return hot
		}
		return scattered(i) + strings.Repeat("k", 300)
	})
	m := newModel(records)
	for _, c := range []struct {
		codec partfile.Codec
		terms partfile.CommitOptions
		block int // of frames
	}{{partfile.None, seekable, 16 << 10}, {partfile.LZ4, seekable, 32 << 10}, {codec: partfile.None, block: 16 << 10},
		{codec: partfile.LZ4, block: 64 << 10}, {codec: partfile.Zstd, block: 64 << 10}, {codec: partfile.Snappy, block: 64 << 10}} {
		prefix := newOutput(t, inCodec(c.codec), c.terms, records)
		if !c.terms.Seekable {
			testkit.Must(t, mergespill.WriteFences(t.Context(), prefix, mergespill.Options{}))
		}
		fsys := countingFS{filesOf(t, prefix), map[string]int{}}
		file, random := openFS(t, fsys), testkit.Rand(1)
		testkit.Must(t, m.checkAll(t.Context(), file)) // which leaves the upper nodes in memory
		var frames int
		for _, r := range records {
			frames += 6 + len(r.Key) + len(r.Value)
		}
		stored := int(int64(c.block) * file.Index().Size(2) / int64(frames)) // of an average block
		const lookups = 100
		var total int
		for range lookups {
			key := m.someKey(random, 2)
			clear(fsys.read)
			testkit.Must(t, m.checkGet(t.Context(), file, 2, key))
			data, fences := fsys.read["out.data"], fsys.read["out"+fencesSuffix]
			if data > 2*c.block || fences > 2*4096 {
				t.Fatalf("%+v: Get(%.9q) read %d bytes of data and %d of fences", c, key, data, fences)
			}
			total += data
		}
		if total/lookups > 2*stored {
			t.Errorf("%+v: a Get read %d bytes on average, and a block has %d", c, total/lookups, stored)
		}
	}
}

// forwardFS has files that can only be read from start to end, like those of a zip archive.
type forwardFS struct{ fs.FS }

func (f forwardFS) Open(name string) (fs.File, error) {
	file, err := f.FS.Open(name)
	return struct{ fs.File }{file}, err
}

func TestSeekingInFilesThatOnlyReadOn(t *testing.T) {
	t.Parallel()
	testkit.Must(t, newModel(pinnedRecords()).ask(t.Context(), openFS(t, forwardFS{pinnedFiles(t)}), testkit.Rand(1), 64))
}

type forbiddingFS struct{ fs.FS }

func (f forbiddingFS) Open(name string) (fs.File, error) {
	if strings.HasSuffix(name, fencesSuffix) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
	}
	return f.FS.Open(name)
}

func TestForbiddenFencesDoNotStopRecords(t *testing.T) {
	t.Parallel()
	file := openFS(t, forbiddingFS{pinnedFiles(t)})
	wantSeekError(t, seekErrors(t.Context(), file, 2), fs.ErrPermission, fencesSuffix)
	wantRecords(t, file.Records(t.Context(), 0, file.Index().Partitions()), slices.SortedStableFunc(slices.Values(pinnedRecords()), func(a, b partfile.Record) int { return a.Partition - b.Partition }))
	wantError(t, file.Verify(t.Context()), fs.ErrPermission)
}

func TestASeekableFileHoldsTwoDescriptors(t *testing.T) {
	defer testkit.Leaks(t)()
	before := testkit.Descriptors()
	file, err := partfile.Open("testdata/fences/out")
	testkit.Must(t, err)
	defer file.Close()
	testkit.Must(t, errors.Join(seekErrors(t.Context(), file, 2)...))
	if held := testkit.Descriptors() - before; held > 2 {
		t.Errorf("it holds %d", held)
	}
}

// BenchmarkGet looks up random keys in an output of 100 MB.
func BenchmarkGet(b *testing.B) {
	const count = 1 << 20
	records := numbered(count, scattered)
	for _, codec := range codecs {
		b.Run(codec.String(), func(b *testing.B) {
			file, err := partfile.Open(newOutput(b, inCodec(codec), seekable, records))
			testkit.Must(b, err)
			defer file.Close()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, found, err := file.Get(context.Background(), 2, records[i%count].Key); !found {
					b.Fatal("not found: ", err)
				}
			}
		})
	}
}
