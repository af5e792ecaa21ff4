package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/testkit"
)

// These set typed files beside Pebble's tables. Both get the same bytes, compress and sum them, and sync nothing.

const (
	benchPairs, benchFiles = 4_000_000, 100
	keySize, valueSize     = 20, 100
)

type (
	bytePair = tungsort.Pair[[]byte, []byte]
	pairs    = iter.Seq2[bytePair, error]
)

// sample is pairs in order, one after another. Half of each value is random.
type sample []byte

func newSample() sample {
	random, s := testkit.Rand(1), make(sample, 0, benchPairs*(keySize+valueSize))
	for i := range uint64(benchPairs) {
		s = binary.BigEndian.AppendUint64(fmt.Appendf(s, "user%08d", i/40), 1<<60+i%40<<40+random.Uint64N(1<<40))
		s = fmt.Appendf(s, "/shop/section-%02d/item?from=search&currency=EUR&session=", random.IntN(100))[:len(s)+valueSize-48]
		for range 6 {
			s = binary.BigEndian.AppendUint64(s, random.Uint64())
		}
	}
	return s
}

func (s sample) pair(i int) bytePair {
	pair := s[i*(keySize+valueSize):][:keySize+valueSize]
	return bytePair{Key: pair[:keySize], Value: pair[keySize:]}
}

// ofFile yields the pairs that fall to one of some files by chance.
func (s sample) ofFile(file, files int) pairs {
	return func(yield func(bytePair, error) bool) {
		for i := range benchPairs {
			if (files == 1 || int(crc32.ChecksumIEEE(s.pair(i).Key))%files == file) && !yield(s.pair(i), nil) {
				return
			}
		}
	}
}

// A contestant keeps sorted pairs in files.
type contestant interface {
	write(ctx context.Context, path string, content pairs) error
	compact(ctx context.Context, path string, inputs []string) error
	// open returns a function that gives the first pair at or after a key.
	open(b *testing.B, path string) (seek func(key []byte) bytePair)
}

// forEachContestant gives Pebble its defaults, and also the settings with which it writes fastest.
func forEachContestant(b *testing.B, run func(b *testing.B, c contestant, dir string)) {
	for _, c := range []struct {
		name string
		contestant
	}{
		{"tungsort", typedFiles{}},
		{"pebble", tables{TableFormat: sstable.TableFormatPebblev4}},
		{"pebble-32K", tables{TableFormat: sstable.TableFormatPebblev4, BlockSize: 32 << 10}},
		{"pebble-32K-columnar", tables{TableFormat: sstable.TableFormatPebblev6, BlockSize: 32 << 10, Compression: sstable.FastestCompression}},
	} {
		b.Run(c.name, func(b *testing.B) { run(b, c.contestant, b.TempDir()) })
	}
}

// timeOutputs times the making of a file that must hold all of s, and reports its size.
func timeOutputs(b *testing.B, c contestant, s sample, dir string, produce func(path string) error) {
	b.SetBytes(int64(len(s)))
	dir = filepath.Join(dir, "out")
	for b.Loop() {
		b.StopTimer()
		testkit.Must(b, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)))
		b.StartTimer()
		testkit.Must(b, produce(filepath.Join(dir, "file")))
	}
	var size int64
	for _, name := range testkit.Names(b, dir) {
		info, err := os.Stat(filepath.Join(dir, name))
		testkit.Must(b, err)
		size += info.Size()
	}
	b.ReportMetric(float64(size)/1e6, "MB")
	seek := c.open(b, filepath.Join(dir, "file"))
	for i := range benchPairs {
		checkSeek(b, seek, s.pair(i))
	}
}

func checkSeek(b *testing.B, seek func([]byte) bytePair, want bytePair) {
	if got := seek(want.Key); !bytes.Equal(got.Key, want.Key) || !bytes.Equal(got.Value, want.Value) {
		b.Fatalf("the key %q has led to %q", want.Key, got.Key)
	}
}

func BenchmarkWrite(b *testing.B) {
	s := newSample()
	forEachContestant(b, func(b *testing.B, c contestant, dir string) {
		timeOutputs(b, c, s, dir, func(path string) error { return c.write(b.Context(), path, s.ofFile(0, 1)) })
	})
}

func BenchmarkCompact(b *testing.B) {
	s := newSample()
	forEachContestant(b, func(b *testing.B, c contestant, dir string) {
		inputs := make([]string, benchFiles)
		for i := range inputs {
			inputs[i] = filepath.Join(dir, fmt.Sprint(i))
			testkit.Must(b, c.write(b.Context(), inputs[i], s.ofFile(i, benchFiles)))
		}
		timeOutputs(b, c, s, dir, func(path string) error { return c.compact(b.Context(), path, inputs) })
	})
}

func BenchmarkSeek(b *testing.B) {
	s := newSample()
	forEachContestant(b, func(b *testing.B, c contestant, dir string) {
		testkit.Must(b, c.write(b.Context(), filepath.Join(dir, "file"), s.ofFile(0, 1)))
		seek := c.open(b, filepath.Join(dir, "file"))
		for _, stride := range []int{benchPairs, 40} {
			b.Run(fmt.Sprint("within-", stride), func(b *testing.B) {
				random, at := testkit.Rand(2), 0
				for b.Loop() {
					at = (at + 1 + random.IntN(stride)) % benchPairs
					checkSeek(b, seek, s.pair(at))
				}
			})
		}
	})
}

type typedFiles struct{}

func (typedFiles) write(ctx context.Context, path string, content pairs) error {
	return tungsort.Write(ctx, path, tungsort.Bytes, tungsort.Bytes, content, tungsort.WriteOptions{})
}

func (typedFiles) compact(ctx context.Context, path string, inputs []string) error {
	var files []tungsort.Sorted[[]byte, []byte]
	for _, input := range inputs {
		file, err := tungsort.Open(ctx, input, tungsort.Bytes, tungsort.Bytes, tungsort.OpenOptions{})
		if err != nil {
			return err
		}
		defer file.Close()
		files = append(files, file)
	}
	return tungsort.Compact(ctx, path, files, nil, tungsort.WriteOptions{})
}

func (typedFiles) open(b *testing.B, path string) func([]byte) bytePair {
	file, err := tungsort.Open(b.Context(), path, tungsort.Bytes, tungsort.Bytes, tungsort.OpenOptions{})
	testkit.Must(b, err)
	cursor, err := file.Cursor(b.Context())
	testkit.Must(b, err)
	b.Cleanup(func() { testkit.Must(b, errors.Join(cursor.Close(), file.Close())) })
	return func(key []byte) bytePair {
		cursor.Seek(key)
		return cursor.Pair()
	}
}

type tables sstable.WriterOptions

// unsynced is a file that Pebble's writer cannot flush to the device.
type unsynced struct{ vfs.File }

func (unsynced) Sync() error { return nil }

func (t tables) create(path string, fill func(*sstable.Writer) error) error {
	file, err := vfs.Default.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(unsynced{file}), sstable.WriterOptions(t))
	return errors.Join(fill(w), w.Close())
}

func (t tables) write(_ context.Context, path string, content pairs) error {
	return t.create(path, func(w *sstable.Writer) error {
		for pair := range content {
			if err := w.Set(pair.Key, pair.Value); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t tables) compact(_ context.Context, path string, inputs []string) error {
	var levels [][]sstable.ReadableFile
	for _, input := range inputs {
		file, err := vfs.Default.Open(input)
		if err != nil {
			return err
		}
		levels = append(levels, []sstable.ReadableFile{file})
	}
	merged, err := pebble.NewExternalIter(pebble.DefaultOptions(), &pebble.IterOptions{}, levels)
	if err != nil {
		return err
	}
	return errors.Join(t.create(path, func(w *sstable.Writer) error {
		for ok := merged.First(); ok; ok = merged.Next() {
			if err := w.Set(merged.Key(), merged.Value()); err != nil {
				return err
			}
		}
		return nil
	}), merged.Close())
}

// open goes through a database, for its cache of blocks, which gets as much as a typed file's fences may.
func (tables) open(b *testing.B, path string) func([]byte) bytePair {
	db, err := pebble.Open(b.TempDir(), &pebble.Options{FormatMajorVersion: pebble.FormatNewest, CacheSize: 32 << 20, Logger: quiet{pebble.DefaultLogger}})
	testkit.Must(b, err)
	testkit.Must(b, db.Ingest(b.Context(), []string{path}))
	cursor, err := db.NewIter(nil)
	testkit.Must(b, err)
	b.Cleanup(func() { testkit.Must(b, errors.Join(cursor.Close(), db.Close())) })
	return func(key []byte) bytePair {
		cursor.SeekGE(key)
		return bytePair{Key: cursor.Key(), Value: cursor.Value()}
	}
}

// quiet keeps Pebble's news out of the benchmarks' lines.
type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}
