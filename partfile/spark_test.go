package partfile_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/murmur"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// testdata/spark/make.sh says how Spark wrote these outputs.
const (
	sparkDirectory  = "testdata/spark"
	sparkPartitions = 37
)

// sparkInput returns the records that Spark was given, in their order of arrival.
func sparkInput(t *testing.T) (records []partfile.Record) {
	for line := range bytes.Lines(readFile(t, filepath.Join(sparkDirectory, "input.txt"))) {
		line = line[:len(line)-1]
		records = append(records, partfile.Record{Partition: murmur.Partition(murmur.Hash(line, murmur.Seed), sparkPartitions), Value: line})
	}
	return records
}

func TestReadingSparksOutputs(t *testing.T) {
	records := sparkInput(t)
	slices.SortStableFunc(records, func(a, b partfile.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	for name, checksum := range map[string]partfile.Checksum{
		"none": partfile.CRC32C, "none-spilled": partfile.Adler32,
		"lz4": partfile.Adler32, "lz4-spilled": partfile.CRC32, "lz4-bypass": partfile.Adler32,
		"zstd": partfile.CRC32, "zstd-spilled": partfile.CRC32C,
		"snappy": partfile.CRC32C, "snappy-spilled": partfile.Adler32,
	} {
		t.Run(name, func(t *testing.T) {
			s := sample{checksum: checksum, records: records}
			if codec, _, _ := strings.Cut(name, "-"); s.codec.UnmarshalText([]byte(codec)) != nil {
				t.Fatal("unknown codec")
			}
			s.check(t, open(t, filepath.Join(sparkDirectory, name)))
		})
	}
}

// shuffle commits copies of Spark's input with no codec.
func shuffle(t *testing.T, copies int, opts unsafesort.Options) (prefix string, spills int64) {
	opts.Partitions, opts.Codec, opts.TempDir = sparkPartitions, partfile.None, t.TempDir()
	sorter, err := unsafesort.New(t.Context(), opts)
	testkit.Must(t, err)
	defer sorter.Close()
	for _, r := range slices.Repeat(sparkInput(t), copies) {
		testkit.Must(t, sorter.Add(r.Partition, r.Value))
	}
	prefix = filepath.Join(opts.TempDir, "out")
	_, err = sorter.Commit(t.Context(), prefix)
	testkit.Must(t, err)
	return prefix, sorter.Stats().Spills
}

func wantSparksBytes(t *testing.T, prefix, name string, suffixes ...string) {
	t.Helper()
	for _, suffix := range suffixes {
		if !bytes.Equal(readFile(t, prefix+suffix), readFile(t, filepath.Join(sparkDirectory, name+suffix))) {
			t.Errorf("ours differs from %s%s", name, suffix)
		}
	}
}

func TestUncompressedOutputsEqualSparks(t *testing.T) {
	prefix, _ := shuffle(t, 1, unsafesort.Options{Checksum: partfile.CRC32C})
	wantSparksBytes(t, prefix, "none", ".data", ".index", ".checksum.CRC32C")
	prefix, _ = shuffle(t, 1, unsafesort.Options{Checksum: partfile.Adler32})
	wantSparksBytes(t, prefix, "none-spilled", ".data", ".index", ".checksum.ADLER32")
	prefix, _ = shuffle(t, 0, unsafesort.Options{})
	wantSparksBytes(t, prefix, "empty", ".index")

	digest, _, _ := bytes.Cut(readFile(t, filepath.Join(sparkDirectory, "repeated.sha256")), []byte(" "))
	for _, memory := range []int64{1 << 20, 3 << 20, 64 << 20} {
		for workers := 1; workers <= 2; workers++ {
			prefix, spills := shuffle(t, 100, unsafesort.Options{Memory: memory, Workers: workers})
			wantSparksBytes(t, prefix, "repeated", ".index", ".checksum.CRC32")
			if got := fmt.Sprintf("%x", sha256.Sum256(readFile(t, prefix+".data"))); got != string(digest) || (spills > 0) != (memory < 4<<20) {
				t.Errorf("budget %d, %d workers: %d spills, and the data's digest is %s", memory, workers, spills, got)
			}
		}
	}
}

func TestReadingSparksEmptyOutputs(t *testing.T) {
	for _, name := range []string{"empty", "empty-bypass"} {
		file := open(t, filepath.Join(sparkDirectory, name))
		if n := file.Index().Partitions(); n != sparkPartitions {
			t.Fatalf("%s has %d partitions", name, n)
		}
		wantRecords(t, file.Records(t.Context(), 0, sparkPartitions), nil)
	}
}
