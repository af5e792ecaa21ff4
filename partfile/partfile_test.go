package partfile_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
)

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func TestEveryStretchOfPartitionsIsReadAndServed(t *testing.T) {
	forEachSample(t, 500, func(t *testing.T, s sample) {
		s = s.withLongRecord()
		file := open(t, s.commit(t))
		s.check(t, file)
		testkit.Must(t, file.Verify(t.Context()))
		for to := range partitions + 1 {
			for from := range to + 1 {
				wantRecords(t, file.Records(t.Context(), from, to), s.between(from, to))

				var wire bytes.Buffer
				if n, err := file.CopyTo(t.Context(), &wire, from, to); err != nil || n != int64(wire.Len()) {
					t.Fatalf("copied %d bytes, and reported %d; error %v", wire.Len(), n, err)
				}
				wire.WriteString("next")
				wantRecords(t, partfile.Decode(t.Context(), iotest.HalfReader(&wire), file.Index(), from, to), s.between(from, to))
				if wire.String() != "next" {
					t.Fatalf("Decode left %d bytes of the stream", wire.Len())
				}
			}
		}
	})
}

func TestOpenFS(t *testing.T) {
	forEachSample(t, 50, func(t *testing.T, s sample) {
		files := s.files(t)
		var packed bytes.Buffer
		packer := zip.NewWriter(&packed)
		testkit.Must(t, errors.Join(packer.AddFS(files), packer.Close()))
		archive, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
		testkit.Must(t, err)

		for _, fsys := range []fs.FS{files, archive, os.DirFS(filepath.Dir(s.commit(t)))} {
			file, err := partfile.OpenFS(fsys, "out")
			testkit.Must(t, err)
			s.check(t, file)
			var readers sync.WaitGroup
			for p := range partitions {
				readers.Go(func() {
					wantRecords(t, file.Records(t.Context(), p, p+1), s.between(p, p+1))
					if n, err := file.CopyTo(t.Context(), io.Discard, p, p+1); n != file.Index().Size(p) || err != nil {
						t.Errorf("copied %d bytes of partition %d; error %v", n, p, err)
					}
				})
			}
			readers.Wait()
			testkit.Must(t, file.Close())
		}
	})
}

func TestACutStreamIsAnError(t *testing.T) {
	forEachSample(t, 4, func(t *testing.T, s sample) {
		prefix := s.commit(t)
		index, data := open(t, prefix).Index(), readFile(t, prefix+".data")
		for size := range data {
			got, err := collect(partfile.Decode(t.Context(), bytes.NewReader(data[:size]), index, 0, partitions))
			if cut, ok := errors.AsType[*partfile.CorruptError](err); !ok || cut.Partition != partitionAt(index, size) || !sameRecords(got, s.records[:len(got)]) {
				t.Fatalf("cut at %d of %d: error %v", size, len(data), err)
			}

			broken := io.MultiReader(bytes.NewReader(data[:size]), iotest.ErrReader(syscall.ECONNRESET))
			if _, err := collect(partfile.Decode(t.Context(), broken, index, 0, partitions)); !errors.Is(err, syscall.ECONNRESET) || errors.Is(err, partfile.ErrCorrupt) {
				t.Fatalf("broken at %d of %d: error %v", size, len(data), err)
			}
		}
	})
}

func partitionAt(index partfile.Index, offset int) (p int) {
	for p+1 < index.Partitions() && index.Offset(p+1) <= int64(offset) {
		p++
	}
	return p
}

// failures returns the error of each way to read a stretch of partitions.
func failures(ctx context.Context, file *partfile.File, from, to int) []error {
	_, reading := collect(file.Records(ctx, from, to))
	_, copying := file.CopyTo(ctx, io.Discard, from, to)
	return []error{reading, copying}
}

func TestMisuseIsAnError(t *testing.T) {
	prefix := newSample(partfile.LZ4, partfile.CRC32, false, 3).commit(t)
	file := open(t, prefix)
	for _, stretch := range [][2]int{{-1, 1}, {2, 1}, {0, partitions + 1}} {
		_, decoding := collect(partfile.Decode(t.Context(), nil, file.Index(), stretch[0], stretch[1]))
		for _, err := range append(failures(t.Context(), file, stretch[0], stretch[1]), decoding) {
			wantError(t, err, partfile.ErrPartition)
		}
	}
	_, err := collect(partfile.Decode(t.Context(), nil, partfile.Index{}, 0, 0))
	wantError(t, err, partfile.ErrPartition)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range failures(ctx, file, 0, partitions) {
		wantError(t, err, context.Canceled)
	}
	testkit.Must(t, file.Close())
	for _, err := range failures(t.Context(), file, 0, partitions) {
		wantError(t, err, partfile.ErrClosed)
	}
	for _, missing := range []string{prefix + "2", filepath.Join(prefix, "out")} {
		_, err = partfile.Open(missing)
		wantError(t, err, fs.ErrNotExist)
	}
}

func TestStoppingInTheMiddleOfARead(t *testing.T) {
	prefix := newSample(partfile.None, partfile.CRC32, false, 3).withLongRecord().commit(t)
	for _, want := range []error{context.Canceled, partfile.ErrClosed} {
		file := open(t, prefix)
		ctx, cancel := context.WithCancel(t.Context())
		var last error
		for _, last = range file.Records(ctx, 0, partitions) {
			if errors.Is(want, context.Canceled) {
				cancel()
			} else {
				file.Close()
			}
		}
		cancel()
		wantError(t, last, want)
	}
}

func TestEveryFailedCallIsReported(t *testing.T) {
	defer testkit.Leaks(t)()
	prefix := newSample(partfile.Zstd, partfile.Adler32, true, 3).withLongRecord().commit(t)
	for n := 1; ; n++ {
		calls := 0
		ctx := sys.WithHook(t.Context(), func(sys.Call) error {
			if calls++; calls == n {
				return syscall.EIO
			}
			return nil
		})
		file, err := partfile.OpenUnder(ctx, prefix)
		if err == nil {
			err = errors.Join(append(failures(ctx, file, 0, partitions), file.Close())...)
		}
		if calls < n {
			testkit.Must(t, err)
			return
		}
		if !errors.Is(err, syscall.EIO) || errors.Is(err, partfile.ErrCorrupt) {
			t.Errorf("call %d failed: error %v", n, err)
		}
	}
}

func TestRecordsAllocateNothingEach(t *testing.T) {
	forEachSample(t, 5000, func(t *testing.T, s sample) {
		file := open(t, s.commit(t))
		if n := testing.AllocsPerRun(1, func() { testkit.Must(t, file.Verify(t.Context())) }); n > float64(len(s.records)/50) {
			t.Errorf("%v allocations for %d records", n, len(s.records))
		}
	})
}

func TestRemove(t *testing.T) {
	prefix := newSample(partfile.LZ4, partfile.CRC32C, true, 3).commit(t)
	dir := filepath.Dir(prefix)
	testkit.Must(t, os.WriteFile(prefix+".txt", nil, 0o600))

	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op == sys.OpRemove && call.Path == prefix+".data" {
			return syscall.EIO
		}
		return nil
	})
	wantError(t, partfile.Remove(ctx, prefix), syscall.EIO)
	testkit.Must(t, verify(t.Context(), prefix))

	for _, prefix := range []string{prefix, prefix, filepath.Join(dir, "missing", "out")} {
		testkit.Must(t, partfile.Remove(t.Context(), prefix))
		if names := testkit.Names(t, dir); !slices.Contains(names, "out.txt") || slices.ContainsFunc(names, func(name string) bool { return partfile.PrefixOf(name) != name }) {
			t.Errorf("left %q", names)
		}
	}
}

func TestRemoveWaitsForTheDirectory(t *testing.T) {
	prefix := newSample(partfile.LZ4, partfile.CRC32, false, 3).commit(t)
	lock, err := sys.LockDir(t.Context(), filepath.Dir(prefix))
	testkit.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, partfile.Remove(ctx, prefix), context.Canceled)
	testkit.Must(t, lock.Close())
	open(t, prefix)
}

func TestPrefixOf(t *testing.T) {
	for name, want := range map[string]string{
		"a.data": "a", "d/a.b.index": "d/a.b", "a.meta": "a", "a.checksum.ADLER32": "a", "a.tungsort-fences": "a", "a.data.index": "a.data",
		"a.tungsort-work": "a",
		"a":               "a", "a.csv": "a.csv", "a.checksum.MD5": "a.checksum.MD5",
	} {
		if got := partfile.PrefixOf(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestConstantsAreThoseOfTheFormat(t *testing.T) {
	got := fmt.Sprint(partfile.DefaultCodec, codecs, checksums, partfile.MaxPartitions, partfile.MaxRecord)
	if want := fmt.Sprint("default [none lz4 zstd snappy] [crc32 crc32c adler32] ", store.MaxPartitions, serde.MaxRecord); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNames(t *testing.T) {
	var codec partfile.Codec
	var checksum partfile.Checksum
	for _, want := range codecs {
		if text, _ := want.MarshalText(); codec.UnmarshalText(bytes.ToUpper(text)) != nil || codec != want {
			t.Errorf("%s came back as %v", text, codec)
		}
	}
	for _, want := range checksums {
		if text, _ := want.MarshalText(); checksum.UnmarshalText(text) != nil || checksum != want {
			t.Errorf("%s came back as %v", text, checksum)
		}
	}
	if codec.UnmarshalText([]byte("lzf")) == nil || checksum.UnmarshalText(nil) == nil || partfile.Codec(9).String() != "codec(9)" {
		t.Error("an unknown name or number passes for a known one")
	}
}

func TestTheContextOfOpenBoundsOnlyThatCall(t *testing.T) {
	s := newSample(partfile.LZ4, partfile.CRC32, true, 3)
	prefix := s.commit(t)
	ctx, cancel := context.WithCancel(t.Context())
	file, err := partfile.OpenContext(ctx, prefix)
	testkit.Must(t, err)
	defer file.Close()
	cancel()
	s.check(t, file)
	_, err = partfile.OpenContext(ctx, prefix)
	wantError(t, err, context.Canceled)
}
