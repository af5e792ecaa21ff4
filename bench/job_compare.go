package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// compareJobs measure a sort in memory whose order is the caller's function. Short keys are the hard
// case: with long ones, cache misses slow slices.SortFunc too.
func (l lab) compareJobs() []job {
	const wordSize = 8
	compare := func(a, b []byte) int { return bytes.Compare(a, b) } //nolint:gocritic // the sorter must not recognize it
	var sortFunc batchSort = func(_ context.Context, _ *pagealloc.Pool, batch []partfile.Record, use func(partfile.Record)) error {
		keys := make([][]byte, len(batch)) // quicker to sort than whole records
		for i, r := range batch {
			keys[i] = r.Key
		}
		slices.SortFunc(keys, compare)
		for _, key := range keys {
			use(partfile.Record{Key: key})
		}
		return nil
	}
	// MaxDisk makes a spill an error.
	ours := sorterByKey(unsafesort.KeyOptions{Compare: compare, Options: unsafesort.Options{Workers: 1, TempDir: l.tempDir(), MaxDisk: 1}})
	sized := func(count int) job {
		sorting := func(name string, sort batchSort) side {
			return side{name: name, threads: 1, resident: true, prepare: func(ctx context.Context) (run, error) {
				return batchRun(ctx, smallRecords(l.input("words", 1e6), wordSize, 1, l.scaled(count)), l.scaled(count), sort)
			}}
		}
		return job{
			name:    fmt.Sprint("compare/", count),
			title:   fmt.Sprintf("sort %d words by a Compare function: NewKeySorter, Add, All and Close on a warm pool", count),
			columns: timesAnd(), cost: cost{wallTime, "slices.SortFunc"},
			sides: []side{sorting("slices.SortFunc", sortFunc), sorting("tungsort", ours).withTwin()},
		}
	}
	return []job{sized(10e3), sized(1e6)}
}
