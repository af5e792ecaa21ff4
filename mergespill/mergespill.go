// Package mergespill merges committed outputs into one stream or one output, within a memory budget.
//
// By default it concatenates: partition 0 of each output in turn, then partition 1, and so on. Stored
// bytes that are in the right codec and checksum already are copied as they are, inside the kernel
// where it can. With ByKey it merges outputs that are sorted by key, and can combine equal keys.
// Either way, the records of an earlier output count as older.
//
// It is the merger that the sorters use for their runs. If the budget has no buffer for every output,
// it merges in passes, through a spill file.
//
// [WriteFences] makes an output that is sorted already seekable, without rewriting it.
package mergespill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

// ErrMismatch means that outputs differ in their partition counts or in having keys, that typed files differ
// in their serializers, that tables of the tungsort command differ in their headers in a [Commit], or that keys
// are out of order in a merge by key or in [WriteFences].
var ErrMismatch = errMismatch

var errMismatch = errs.ErrMismatch

// Options are a merge's settings. The zero value concatenates. Where nothing else is said, each
// means what it does in [unsafesort.KeyOptions].
type Options struct {
	// ByKey merges each partition by key. Compare and Combine imply it.
	ByKey   bool
	Compare func(a, b []byte) int
	Combine func(dst, key, older, newer []byte) ([]byte, error)

	// Memory is set aside in a Pool as a whole, and 0 then means the least that will do.
	Memory   int64
	Pool     *pagealloc.Pool
	TempDir  string
	Disk     *spilldisk.Disk
	Observer unsafesort.Observer
	Codec    partfile.Codec
	Checksum partfile.Checksum
	Workers  int
	Sync     bool
	// Seekable makes Commit write fences too, as in [partfile.CommitOptions]. It needs a merge by key.
	Seekable bool
}

// Records yields the merged records of partitions from to to-1, and stops after an error. A record's
// bytes are valid until the next step.
func Records(ctx context.Context, files []*partfile.File, from, to int, opts Options) iter.Seq2[partfile.Record, error] {
	return func(yield func(partfile.Record, error) bool) {
		if len(files) == 0 {
			return
		}
		m, err := open(ctx, files, from, to, opts)
		if err != nil {
			yield(partfile.Record{}, err)
			return
		}
		defer m.close()
		runset.Each(m.Set.Read(ctx), yield)
	}
}

// Commit writes the merged records as an output under prefix: all of its files, or none. If one is
// there already, the error matches fs.ErrExist. It has the meta of the files if that is the same in all.
// A merge by key of typed files is one too, with its fences, for tungsort.Open. Tables that the tungsort
// command has written must have the same columns, delimiter and kind of line break, and keep the first header.
//
// The index has partitions only if the output is committed. It comes with an error only if the observer has
// panicked at that news, which no later call could report.
func Commit(ctx context.Context, prefix string, files []*partfile.File, opts Options) (partfile.Index, error) {
	if len(files) == 0 {
		return partfile.Index{}, errors.New("no outputs to merge")
	}
	m, err := open(ctx, files, 0, files[0].Index().Partitions(), opts)
	if err != nil {
		return partfile.Index{}, err
	}
	defer m.close()
	meta := m.meta
	if meta == nil {
		if meta, err = mergedHeader(files); err != nil {
			return partfile.Index{}, err
		}
	}
	index, err := m.Set.Commit(ctx, store.Target{Prefix: prefix, Meta: meta, Sync: opts.Sync, Seekable: opts.Seekable || m.typed && opts.byKey()})
	if err != nil {
		return partfile.Index{}, err
	}
	if panicked, ok := errors.AsType[*errs.PanicError](m.close()); ok {
		err = fmt.Errorf("%s is committed, and then: %w", prefix, panicked)
	}
	return opaque.Wrap[partfile.Index](index), err
}

// A merger is a run set whose runs are committed outputs.
type merger struct {
	*runset.Owner
	spools []*store.Spool // one for each output
	meta   []byte
	typed  bool
}

func (m *merger) close() error {
	err := m.Close()
	for _, spool := range m.spools {
		spool.Drop()
	}
	return err
}

func open(ctx context.Context, files []*partfile.File, from, to int, opts Options) (*merger, error) {
	config, err := opts.config(files)
	if err != nil {
		return nil, err
	}
	meta, isTyped, err := mergedMeta(files, opts)
	if err != nil {
		return nil, err
	}
	outputs, spools := make([]run.Run, len(files)), make([]*store.Spool, len(files))
	for i, f := range files {
		spools[i] = config.NewSpool()
		outputs[i], err = run.NewOutput(opaque.Get(f).Output(), from, to, assumedLargest(config, len(files)), spools[i])
		if err != nil {
			return nil, err
		}
	}
	least := config.MinMemory(outputs...)
	if opts.Pool != nil {
		// A merge has nothing to spill, so it sets aside all that it will use: no new sorter waits for it.
		least = max(least, runset.SmallestBudget, opts.Memory)
		config.Memory = cmp.Or(opts.Memory, least)
	}
	owner, err := runset.New(ctx, config, least, nil)
	if err != nil {
		return nil, err
	}
	for _, output := range outputs {
		owner.Set.Add(output, 0)
	}
	return &merger{owner, spools, meta, isTyped}, nil
}

// assumedLargest is the size of record that a merge by key plans for, since outputs do not record
// theirs. If it meets a larger one, it measures the outputs and plans again. A concatenation holds one
// record at a time, and needs no plan.
func assumedLargest(config runset.Config, outputs int) int {
	const least, most = 4 << 10, 1 << 20
	if !config.ByKey {
		return 0
	}
	memory := config.Memory
	if memory == 0 && config.Pool == nil {
		memory = runset.DefaultBudget
	}
	return int(min(max(memory/8/int64(outputs), least), most))
}

func (o Options) byKey() bool { return o.ByKey || o.Compare != nil || o.Combine != nil }

func (o Options) config(files []*partfile.File) (runset.Config, error) {
	first := files[0].Index()
	config := runset.Config{
		Order:      merge.Order{ByKey: o.byKey(), Compare: o.Compare, Combine: o.Combine},
		Partitions: first.Partitions(), Keyed: first.Keyed(),
		Codec: serde.Codec(o.Codec), Checksum: serde.Checksum(o.Checksum),
		Memory: o.Memory, Pool: o.Pool, TempDir: o.TempDir, Disk: o.Disk, Workers: o.Workers,
		Observer: runset.Observing(o.Observer),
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
