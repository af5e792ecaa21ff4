package partfile_test

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/murmur"
	"github.com/tungsort/tungsort/partfile"
)

// testdata/spark/make.sh says how Spark wrote these outputs.
const (
	sparkFolder     = "testdata/spark"
	sparkPartitions = 37
)

// sparkInput returns the records that Spark was given, in their order of arrival.
func sparkInput(t *testing.T) (records []partfile.Record) {
	for line := range bytes.Lines(readFile(t, filepath.Join(sparkFolder, "input.txt"))) {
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
			s.check(t, open(t, filepath.Join(sparkFolder, name)))
		})
	}
}

func TestReadingSparksEmptyOutputs(t *testing.T) {
	for _, name := range []string{"empty", "empty-bypass"} {
		file := open(t, filepath.Join(sparkFolder, name))
		if n := file.Index().Partitions(); n != sparkPartitions {
			t.Fatalf("%s has %d partitions", name, n)
		}
		wantRecords(t, file.Records(t.Context(), 0, sparkPartitions), nil)
	}
}
