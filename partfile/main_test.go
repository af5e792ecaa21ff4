package partfile_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var (
	codecs    = []partfile.Codec{partfile.None, partfile.LZ4, partfile.Zstd, partfile.Snappy}
	checksums = []partfile.Checksum{partfile.CRC32, partfile.CRC32C, partfile.Adler32}
)

// A sample is an output and what it holds. Its first, fourth and last partitions are empty.
type sample struct {
	codec    partfile.Codec
	checksum partfile.Checksum
	keyed    bool
	meta     []byte
	records  []partfile.Record
}

const partitions = 7

// newSample has count records in each partition that has any, the first of them empty.
func newSample(codec partfile.Codec, checksum partfile.Checksum, keyed bool, count int) sample {
	s := sample{codec: codec, checksum: checksum, keyed: keyed}
	for _, p := range []int{1, 2, 4, 5} {
		s.records = append(s.records, partfile.Record{Partition: p})
		for i := 1; i < count; i++ {
			r := partfile.Record{Partition: p, Value: bytes.Repeat(fmt.Appendf(nil, "%d.%d ", p, i), i*p%9)}
			if keyed {
				r.Key = fmt.Appendf(nil, "key %05d", i)
			}
			s.records = append(s.records, r)
		}
	}
	if keyed {
		s.meta = []byte("id,name\n\xff")
	}
	return s
}

// withLongRecord adds a record that no buffer holds and no codec shrinks.
func (s sample) withLongRecord() sample {
	long := make([]byte, 300_000)
	random := testkit.Rand(1)
	for i := range long {
		long[i] = byte(random.Uint64())
	}
	s.records = append(slices.Clip(s.records), partfile.Record{Partition: 5, Value: long})
	return s
}

// forEachSample covers every codec with and without keys, and the checksums in turn.
func forEachSample(t *testing.T, count int, test func(*testing.T, sample)) {
	for i := range 2 * len(codecs) {
		s := newSample(codecs[i/2], checksums[i%len(checksums)], i%2 == 1, count)
		t.Run(s.name(), func(t *testing.T) {
			t.Cleanup(testkit.Leaks(t))
			test(t, s)
		})
	}
}

func (s sample) name() string {
	if s.keyed {
		return s.codec.String() + "-keyed"
	}
	return s.codec.String()
}

func (s sample) between(from, to int) []partfile.Record {
	return slices.DeleteFunc(slices.Clone(s.records), func(r partfile.Record) bool { return r.Partition < from || r.Partition >= to })
}

// commit writes the sample into a new directory, and returns its prefix.
func (s sample) commit(t testing.TB) string {
	t.Helper()
	prefix, terms := filepath.Join(t.TempDir(), "out"), partfile.CommitOptions{Meta: s.meta}
	opts := unsafesort.Options{Partitions: partitions, Codec: s.codec, Checksum: s.checksum, Workers: 1}
	if s.keyed {
		testkit.Must(t, commitKeyed(t.Context(), prefix, unsafesort.KeyOptions{Options: opts, ArrivalOrder: true}, terms, s.records))
		return prefix
	}
	sorter, err := unsafesort.New(t.Context(), opts)
	testkit.Must(t, err)
	defer sorter.Close()
	for _, r := range s.records {
		testkit.Must(t, sorter.Add(r.Partition, r.Value))
	}
	_, err = sorter.CommitWith(t.Context(), prefix, terms)
	testkit.Must(t, err)
	return prefix
}

func commitKeyed(ctx context.Context, prefix string, opts unsafesort.KeyOptions, terms partfile.CommitOptions, records []partfile.Record) error {
	sorter, err := unsafesort.NewKeySorter(ctx, opts)
	if err != nil {
		return err
	}
	defer sorter.Close()
	for _, r := range records {
		if err := sorter.Add(r.Partition, r.Key, r.Value); err != nil {
			return err
		}
	}
	_, err = sorter.CommitWith(ctx, prefix, terms)
	return err
}

// files returns the sample's files, whose prefix is "out".
func (s sample) files(t testing.TB) fstest.MapFS { return filesOf(t, s.commit(t)) }

// filesOf returns the files beside prefix, by their names.
func filesOf(t testing.TB, prefix string) fstest.MapFS {
	files, dir := fstest.MapFS{}, filepath.Dir(prefix)
	for _, name := range testkit.Names(t, dir) {
		files[name] = &fstest.MapFile{Data: readFile(t, filepath.Join(dir, name))}
	}
	return files
}

// check fails unless file is the sample in every respect.
func (s sample) check(t *testing.T, file *partfile.File) {
	t.Helper()
	index := file.Index()
	checksum, summed := index.Checksum()
	if file.Codec() != s.codec || checksum != s.checksum || !summed || index.Keyed() != s.keyed || !bytes.Equal(file.Meta(), s.meta) {
		t.Errorf("found codec %v, checksum %v (%t), keys %t, meta %q", file.Codec(), checksum, summed, index.Keyed(), file.Meta())
	}
	wantRecords(t, file.Records(t.Context(), 0, index.Partitions()), s.records)
}

func readFile(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(name)
	testkit.Must(t, err)
	return content
}

func open(t *testing.T, prefix string) *partfile.File {
	t.Helper()
	file, err := partfile.Open(prefix)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, file.Close()) })
	return file
}

func verify(ctx context.Context, prefix string) error {
	file, err := partfile.Open(prefix)
	if err != nil {
		return err
	}
	return errors.Join(file.Verify(ctx), file.Close())
}

// collect does not stop at an error, so a step after one would show.
func collect(records iter.Seq2[partfile.Record, error]) (all []partfile.Record, last error) {
	for r, err := range records {
		if last = err; err == nil {
			all = append(all, partfile.Record{Partition: r.Partition, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
		}
	}
	return all, last
}

// load reads the whole of the output "out".
func load(t *testing.T, fsys fs.FS) (records []partfile.Record, meta []byte, err error) {
	file, err := partfile.OpenFS(fsys, "out")
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	records, err = collect(file.Records(t.Context(), 0, file.Index().Partitions()))
	return records, file.Meta(), err
}

func sameRecords(a, b []partfile.Record) bool {
	return slices.EqualFunc(a, b, func(a, b partfile.Record) bool {
		return a.Partition == b.Partition && bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value)
	})
}

func wantRecords(t *testing.T, records iter.Seq2[partfile.Record, error], want []partfile.Record) {
	t.Helper()
	if got, err := collect(records); err != nil || !sameRecords(got, want) {
		t.Errorf("got %d records, want %d or other ones; error %v", len(got), len(want), err)
	}
}
