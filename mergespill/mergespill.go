// Package mergespill merges committed outputs into one stream or one output, within a memory budget.
//
// By default it concatenates: partition 0 of each output in turn, then partition 1, and so on. Stored
// bytes that are in the right codec and checksum already are copied as they are, inside the kernel
// where it can. With ByKey it merges outputs that are sorted by key, and can combine equal keys.
// Either way, the records of an earlier output count as older.
//
// It is the merger that the sorters use for their runs. If the budget has no buffer for every output,
// it merges in passes, through a spill file.
package mergespill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
)

// ErrMismatch means that outputs differ in their partition counts or in having keys, or that keys are
// out of order in a merge by key.
var ErrMismatch = errs.ErrMismatch

// Options are a merge's settings. The zero value concatenates. Where nothing else is said, each
// means what it does in [github.com/tungsort/tungsort/unsafesort.KeyOptions].
type Options struct {
	// ByKey merges each partition by key. Compare and Combine imply it.
	ByKey   bool
	Compare func(a, b []byte) int
	Combine func(dst, key, older, newer []byte) ([]byte, error)

	// Memory is set aside in a Pool as a whole, and 0 then means the least that will do.
	Memory   int64
	Pool     *pagealloc.Pool
	TempDir  string
	Codec    partfile.Codec
	Checksum partfile.Checksum
	Workers  int
	Sync     bool
}

// Records yields the merged records of partitions from to to-1, and stops after an error. A record's
// bytes are valid until the next step.
func Records(ctx context.Context, files []*partfile.File, from, to int, opts Options) iter.Seq2[partfile.Record, error] {
	return func(yield func(partfile.Record, error) bool) {
		if len(files) == 0 {
			return
		}
		runs, done, err := open(ctx, files, from, to, opts)
		if err != nil {
			yield(partfile.Record{}, err)
			return
		}
		defer done()
		merge.All(ctx, runs, merge.Resident{}, yield)
	}
}

// Commit writes the merged records as an output under prefix: all of its files, or none. If one is
// there already, the error matches fs.ErrExist.
func Commit(ctx context.Context, prefix string, files []*partfile.File, opts Options) (partfile.Index, error) {
	if len(files) == 0 {
		return partfile.Index{}, errors.New("no outputs to merge")
	}
	runs, done, err := open(ctx, files, 0, files[0].Index().Partitions(), opts)
	if err != nil {
		return partfile.Index{}, err
	}
	defer done()
	index, err := runs.Commit(ctx, merge.Resident{}, store.Target{Prefix: prefix, Sync: opts.Sync})
	return partfile.Index(index), err
}

func open(ctx context.Context, files []*partfile.File, from, to int, opts Options) (_ *merge.Runs, done func(), err error) {
	config, err := opts.config(files)
	if err != nil {
		return nil, nil, err
	}
	codecs := make([]serde.Codec, len(files))
	for i, f := range files {
		codecs[i] = serde.Codec(f.Codec())
	}
	terms := pagealloc.AccountOptions{Min: config.MinMemory(codecs...)}
	if opts.Pool != nil {
		// A merge cannot be made to spill, so it sets aside all that it will use: no new sorter waits for it.
		terms.Min = max(terms.Min, merge.SmallestBudget, opts.Memory)
		opts.Memory = cmp.Or(opts.Memory, terms.Min)
	}
	account, closeAccount, err := merge.OpenAccount(ctx, opts.Memory, opts.Pool, terms)
	if err != nil {
		return nil, nil, err
	}
	runs := merge.NewRuns(account, config)
	for _, f := range files {
		runs.AddOutput((*store.Output)(f), from, to)
	}
	return runs, func() { runs.Close(); closeAccount() }, nil
}

func (o Options) config(files []*partfile.File) (merge.Config, error) {
	first := files[0].Index()
	config := merge.Config{
		Order:      merge.Order{ByKey: o.ByKey || o.Compare != nil || o.Combine != nil, Compare: o.Compare, Combine: o.Combine},
		Partitions: first.Partitions(), Keyed: first.Keyed(),
		Codec: serde.Codec(o.Codec), Checksum: serde.Checksum(o.Checksum), TempDir: o.TempDir, Workers: o.Workers,
	}
	for i, f := range files {
		switch index := f.Index(); {
		case index.Partitions() != config.Partitions:
			return config, fmt.Errorf("%w: output %d has %d partitions, and the first has %d", ErrMismatch, i+1, index.Partitions(), config.Partitions)
		case index.Keyed() != config.Keyed:
			return config, fmt.Errorf("%w: of output %d and the first, only one has keys", ErrMismatch, i+1)
		}
	}
	if config.ByKey && !config.Keyed {
		return config, fmt.Errorf("%w: they have no keys to merge by", ErrMismatch)
	}
	return config, config.Check()
}
