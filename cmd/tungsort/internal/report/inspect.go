package report

import (
	"context"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table"
)

// Sizes sum up the stored sizes of an output's partitions.
type Sizes struct {
	Bytes             int64
	Smallest, Largest int64
	Empty             int
	Skew              float64 // the largest over the mean; 1 if all are empty
}

// Measure sums up an index.
func Measure(index partfile.Index) Sizes {
	s := Sizes{Smallest: index.Size(0), Skew: 1}
	for p := range index.Partitions() {
		size := index.Size(p)
		s.Bytes, s.Smallest, s.Largest = s.Bytes+size, min(s.Smallest, size), max(s.Largest, size)
		if size == 0 {
			s.Empty++
		}
	}
	if s.Bytes > 0 {
		s.Skew = float64(s.Largest) * float64(index.Partitions()) / float64(s.Bytes)
	}
	return s
}

// An Inspection describes an output that has been read to its end and found sound.
type Inspection struct {
	Prefix      string
	Codec       partfile.Codec
	Index       partfile.Index
	Sizes       Sizes
	Records     int64
	RecordBytes int64 // of keys and values, unframed and uncompressed
}

// Inspect verifies the output of which name is the prefix or one of the files.
func Inspect(ctx context.Context, name string, progress func(table.Phase)) (*Inspection, error) {
	prefix := partfile.PrefixOf(name)
	file, err := partfile.Open(prefix)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	index := file.Index()
	found := &Inspection{Prefix: prefix, Codec: file.Codec(), Index: index, Sizes: Measure(index)}

	var verified atomic.Int64
	progress(table.Phase{Name: "verifying", Total: found.Sizes.Bytes, Done: verified.Load})
	partition := 0
	err = run.Verify(ctx, opaque.Get(file).Output(), func(record store.Record) {
		for ; partition < record.Partition; partition++ {
			verified.Add(index.Size(partition))
		}
		found.Records++
		found.RecordBytes += int64(len(record.Key) + len(record.Value))
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}
