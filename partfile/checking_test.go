package partfile_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/mergespill"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// largePartitions has sorted records that no codec shrinks, in partitions larger than any buffer and in
// small ones between them.
func largePartitions() (records []partfile.Record) {
	random := testkit.Rand(1)
	for partition, count := range []int{1: 5, 2: 500, 3: 70, 4: 70, 5: 300} {
		for i := range count {
			value := make([]byte, 1000)
			for j := range value {
				value[j] = byte(random.Uint64())
			}
			records = append(records, partfile.Record{Partition: partition, Key: fmt.Appendf(nil, "%05d", i), Value: value})
		}
	}
	return records
}

// remoteFS counts the bytes that are read of data files, which are not *os.File and may only read on.
type remoteFS struct {
	fs.FS
	forwardOnly bool
	fetched     *atomic.Int64
}

func (r remoteFS) Open(name string) (fs.File, error) {
	file, err := r.FS.Open(name)
	switch {
	case err != nil || !strings.HasSuffix(name, ".data"):
		return file, err
	case r.forwardOnly:
		return struct{ fs.File }{remoteFile{file, r.fetched}}, nil
	}
	return remoteFile{file, r.fetched}, nil
}

type remoteFile struct {
	fs.File
	fetched *atomic.Int64
}

func (r remoteFile) Read(p []byte) (int, error) {
	n, err := r.File.Read(p)
	r.fetched.Add(int64(n))
	return n, err
}

func (r remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.File.(io.ReaderAt).ReadAt(p, offset)
	r.fetched.Add(int64(n))
	return n, err
}

// readings are the ways to get all the records of a file.
func readings(t *testing.T, file *partfile.File) map[string]iter.Seq2[partfile.Record, error] {
	files := []*partfile.File{file}
	return map[string]iter.Seq2[partfile.Record, error]{
		"Records":       file.Records(t.Context(), 0, partitions),
		"concatenation": mergespill.Records(t.Context(), files, 0, partitions, mergespill.Options{Memory: 4 << 20, Workers: 1}),
		"merge by key":  mergespill.Records(t.Context(), files, 0, partitions, mergespill.Options{Memory: 4 << 20, ByKey: true}),
	}
}

func forEachCodecAndFences(t *testing.T, test func(t *testing.T, prefix string, records []partfile.Record)) {
	records := largePartitions()
	for _, codec := range testkit.Sample(codecs, 2) {
		for _, fences := range []bool{false, true} {
			t.Run(fmt.Sprint(codec, ", fences=", fences), func(t *testing.T) {
				t.Cleanup(testkit.Leaks(t))
				opts := unsafesort.KeyOptions{Options: unsafesort.Options{Partitions: partitions, Codec: codec}}
				test(t, newOutput(t, opts, partfile.CommitOptions{Seekable: fences}, records), records)
			})
		}
	}
}

func TestNoDamagedRecordIsYielded(t *testing.T) {
	forEachCodecAndFences(t, func(t *testing.T, prefix string, records []partfile.Record) {
		sound, index := readFile(t, prefix+".data"), open(t, prefix).Index()
		start, size := int(index.Offset(2)), int(index.Size(2))
		for _, harm := range []func(data []byte){
			func(data []byte) { data[start+500]++ },
			func(data []byte) { data[start+size/2]++ },
			func(data []byte) { data[index.Offset(4)+500]++ }, // in a partition that one buffer's end cuts
			func(data []byte) { clear(data[start:][:4096]) },  // which hides the codec
		} {
			data := bytes.Clone(sound)
			harm(data)
			testkit.Must(t, os.WriteFile(prefix+".data", data, 0o600))
			remote := remoteFS{FS: os.DirFS(filepath.Dir(prefix)), fetched: new(atomic.Int64)}
			for _, file := range []*partfile.File{open(t, prefix), openFS(t, remote)} {
				for name, reading := range readings(t, file) {
					got, err := collect(reading)
					if !errors.Is(err, partfile.ErrCorrupt) || !sameRecords(got, records[:min(len(got), len(records))]) {
						t.Errorf("%s: not all of %d records are right; error %v", name, len(got), err)
					}
				}
			}
		}
	})
}

// The blocks of the next partition are sound, and LZ4 alone would pass them.
func TestADamagedIndexYieldsNoRecordOfAnotherPartition(t *testing.T) {
	forEachCodecAndFences(t, func(t *testing.T, prefix string, records []partfile.Record) {
		index := readFile(t, prefix+".index")
		binary.BigEndian.PutUint64(index[3*8:], binary.BigEndian.Uint64(index[4*8:])-100)
		testkit.Must(t, os.WriteFile(prefix+".index", index, 0o600))
		for _, file := range []*partfile.File{open(t, prefix), openFS(t, forwardFS{os.DirFS(filepath.Dir(prefix))})} {
			got, err := collect(file.Records(t.Context(), 0, partitions))
			if !errors.Is(err, partfile.ErrCorrupt) || !sameRecords(got, records[:len(got)]) {
				t.Errorf("not all of %d records are right; error %v", len(got), err)
			}
		}
	})
}

func TestDamageToTheSpillFileOfAReaderIsFound(t *testing.T) {
	records := largePartitions()
	prefix := newOutput(t, inCodec(partfile.None), partfile.CommitOptions{}, records)
	var spill *sys.File
	ctx := sys.WithHook(t.Context(), func(call sys.Call) (err error) {
		if call.Op == sys.OpRead && spill == nil {
			spill = call.File
			_, err = spill.WriteAt([]byte("damage"), 200_000)
		}
		return err
	})
	got, err := collect(openFS(t, forwardFS{os.DirFS(filepath.Dir(prefix))}).Records(ctx, 0, partitions))
	corrupt, ok := errors.AsType[*partfile.CorruptError](err)
	if !ok || corrupt.Path != "spill file" || !sameRecords(got, records[:len(got)]) {
		t.Errorf("not all of %d records are right; error %v", len(got), err)
	}
}

func TestRemoteBytesAreFetchedOnce(t *testing.T) {
	forEachCodecAndFences(t, func(t *testing.T, prefix string, records []partfile.Record) {
		const probed = 4 + 4*21 // the codec's signature, and the end mark of each partition that a buffer may not hold
		size := int64(len(readFile(t, prefix+".data")))
		for _, forwardOnly := range []bool{false, true} {
			remote := remoteFS{os.DirFS(filepath.Dir(prefix)), forwardOnly, new(atomic.Int64)}
			for name, reading := range readings(t, openFS(t, remote)) {
				remote.fetched.Store(0)
				wantRecords(t, reading, records)
				if fetched := remote.fetched.Load(); fetched < size || fetched > size+probed {
					t.Errorf("%s has fetched %d bytes of %d", name, fetched, size)
				}
			}
		}
	})
}

func TestFencesAndLZ4SpareReadingAPartitionFirst(t *testing.T) {
	forEachCodecAndFences(t, func(t *testing.T, prefix string, _ []partfile.Record) {
		remote := remoteFS{FS: os.DirFS(filepath.Dir(prefix)), fetched: new(atomic.Int64)}
		file := openFS(t, remote)
		byBlock := file.Codec() == partfile.LZ4 || slices.Contains(testkit.Names(t, filepath.Dir(prefix)), "out"+fencesSuffix)
		for _, err := range file.Records(t.Context(), 2, 3) {
			testkit.Must(t, err)
			break
		}
		if fetched := remote.fetched.Load(); byBlock != (fetched < file.Index().Size(2)/2) {
			t.Errorf("%d bytes were read for the first record of %d", fetched, file.Index().Size(2))
		}
	})
}
