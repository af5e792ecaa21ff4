package job

import (
	"context"

	"github.com/tungsort/tungsort/internal/builder"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

// A sorterPair is the two sorters of a join, which share one budget. They are the engine behind
// unsafesort's, since a join pulls its records, and the public sorters only yield theirs.
type sorterPair struct {
	pool        *pagealloc.Pool
	left, right *builder.Sorter
}

func newSorterPair(ctx context.Context, opts unsafesort.Options) (*sorterPair, error) {
	opts, err := shareDisk(opts)
	if err != nil {
		return nil, err
	}
	pool, err := pagealloc.NewPool(opts.Memory)
	if err != nil {
		return nil, err
	}
	config := runset.Config{
		Order: merge.Order{ByKey: true}, Partitions: 1, Keyed: true, ReadOnce: opts.ReadOnce, Codec: serde.Codec(opts.Codec),
		Memory: opts.Memory, Pool: pool, TempDir: opts.TempDir, Disk: opts.Disk, Workers: opts.Workers,
		Observer: runset.Observing(opts.Observer),
	}
	p := &sorterPair{pool: pool}
	p.left, err = builder.New(ctx, config)
	if err == nil {
		p.right, err = builder.New(ctx, config)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// shareDisk returns options whose MaxDisk holds for all their sorters together.
func shareDisk(opts unsafesort.Options) (_ unsafesort.Options, err error) {
	if opts.Disk != nil || opts.MaxDisk == 0 {
		return opts, nil
	}
	shared := spilldisk.Options{Limit: opts.MaxDisk}
	if opts.TempDir != "" {
		shared.Dirs = []string{opts.TempDir}
	}
	opts.TempDir = ""
	opts.Disk, err = spilldisk.New(shared)
	return opts, err
}

func (p *sorterPair) stats() unsafesort.Stats {
	sum, right := unsafesort.Stats(p.left.Stats()), p.right.Stats()
	sum.Records += right.Records
	sum.BytesIn += right.BytesIn
	sum.Spills += right.Spills
	sum.SpilledBytes += right.SpilledBytes
	sum.SpilledMemory += right.SpilledMemory
	sum.MergePasses += right.MergePasses
	sum.SortTime += right.SortTime
	sum.SpillTime += right.SpillTime
	sum.MergeTime += right.MergeTime
	sum.WaitTime += right.WaitTime
	sum.PeakMemory = p.pool.Stats().Peak
	return sum
}

func (p *sorterPair) close() {
	for _, sorter := range []*builder.Sorter{p.left, p.right} {
		if sorter != nil {
			sorter.Close()
		}
	}
	p.pool.Close()
}
