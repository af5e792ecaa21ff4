package shuffle

import (
	"context"
	"fmt"
	"math"
	"os"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/unsafesort"
)

const (
	minPartitionBuffer = 512
	// partitionHeap is a partitionFile with its open file and its first block, and its buffer's slice.
	partitionHeap = 448
	// encryptedHeap is what an encrypted file takes besides.
	encryptedHeap = disk.SmallSector + 96
)

// partitionFile is the records of one partition that have left its buffer. They lie in one file, unless
// its directory has failed.
type partitionFile struct {
	files disk.Files
	// blocks grow until they are just large enough for the kernel to copy. So the list is short, and yet
	// a reader that must hold a block holds little.
	blocks []runset.FileBlock
}

func (p *partitionFile) add(block runset.FileBlock) {
	last := len(p.blocks) - 1
	if last < 0 || p.blocks[last].Size >= store.KernelCopyMin || !p.blocks[last].Extend(block) {
		p.blocks = append(p.blocks, block)
	}
}

// join extends a block over those that directly follow it in its file, and returns the others.
func join(whole *runset.FileBlock, rest []runset.FileBlock) []runset.FileBlock {
	for len(rest) > 0 && whole.Extend(rest[0]) {
		rest = rest[1:]
	}
	return rest
}

// partitionFiles is the builder of the bypass and hash writers: a buffer and a file for each partition.
// The set's turn guards it.
type partitionFiles struct {
	set *runset.Set

	partitions []partitionFile
	largest    int      // of the frames
	buffers    [][]byte // nil until Add takes them, and whenever they have been released
	memory     pagepool.Page
}

// ownedFiles is partitionFiles as a sink holds them. The set refers to its builder, so that cannot hold the Owner.
type ownedFiles struct {
	*partitionFiles
	owner *runset.Owner
}

// newPartitionFiles sets aside enough memory to read those runs too.
func newPartitionFiles(ctx context.Context, config runset.Config, read ...run.Info) (ownedFiles, error) {
	config.Workers = 1 // it has no work to share out
	heap := int64(config.Partitions) * partitionHeap
	if config.Encrypts() {
		heap += int64(config.Partitions) * encryptedHeap
	}
	buffers := int64(config.Partitions)*minPartitionBuffer + int64(os.Getpagesize())
	f := new(partitionFiles)
	owner, err := runset.New(ctx, config, config.MinMemoryFor(read...)+heap+buffers, f)
	if err != nil {
		return ownedFiles{}, err
	}
	set := owner.Set
	f.set = set
	f.partitions = make([]partitionFile, config.Partitions)
	if err := set.Account.Reserve(ctx, heap); err != nil {
		return ownedFiles{}, set.Fail(err)
	}
	return ownedFiles{f, owner}, nil
}

// Add takes a partition that is in range.
func (f *partitionFiles) Add(partition int, key, value []byte) error {
	record := serde.Record{Key: key, Value: value, Keyed: true}
	size, err := record.FrameSize()
	if err != nil {
		return err
	}
	return f.set.Build(func() error { return f.add(f.set.Life, partition, record, size) })
}

func (f *partitionFiles) add(ctx context.Context, partition int, record serde.Record, size int) error {
	if f.buffers == nil {
		if err := f.takeBuffers(ctx); err != nil {
			return err
		}
	}
	f.largest = max(f.largest, size)
	if buffer := f.buffers[partition]; size > cap(buffer)-len(buffer) {
		if err := f.spillBuffer(ctx, partition, runset.ForBudget); err != nil {
			return err
		}
		if size > cap(buffer) {
			return f.spillRecord(ctx, partition, record)
		}
	}
	f.buffers[partition] = record.AppendFrame(f.buffers[partition])
	return nil
}

// takeBuffers keeps to half of the account's share. It takes the smallest buffers first, since the
// workspace could otherwise use up the part of the minimum that is meant for them.
func (f *partitionFiles) takeBuffers(ctx context.Context) error {
	const maxPage = 1 << 30 // for 32-bit platforms
	if err := f.resizeBuffers(ctx, minPartitionBuffer); err != nil {
		return err
	}
	if err := f.set.Prepare(ctx, math.MaxInt64); err != nil {
		return err
	}
	each := int(min(f.set.Account.Usage().Share/2, maxPage)) / len(f.partitions)
	for size := min(each, f.set.MaxFrames()); size > minPartitionBuffer; size /= 2 {
		if err := f.resizeBuffers(ctx, size); err != pagepool.ErrRefused {
			return err
		}
	}
	return nil
}

// resizeBuffers replaces the buffers, which are empty.
func (f *partitionFiles) resizeBuffers(ctx context.Context, size int) error {
	memory, err := f.set.Account.Take(ctx, len(f.partitions)*size)
	if err != nil {
		return err
	}
	f.Drop()
	f.memory = memory
	f.buffers = make([][]byte, len(f.partitions))
	for i := range f.buffers {
		f.buffers[i] = memory.Bytes()[i*size:][:0:size]
	}
	return nil
}

// spillBuffer moves a partition's buffered frames to its file. If it fails, they stay.
func (f *partitionFiles) spillBuffer(ctx context.Context, partition int, why runset.Cause) error {
	p, frames := &f.partitions[partition], f.buffers[partition]
	if len(frames) == 0 {
		return nil
	}
	block, err := f.set.SpillFramesTo(ctx, &p.files, partition, frames, why)
	if err != nil {
		return f.locate(partition, err)
	}
	p.add(block)
	f.buffers[partition] = frames[:0]
	return nil
}

// spillRecord writes a record that is larger than a buffer.
func (f *partitionFiles) spillRecord(ctx context.Context, partition int, record serde.Record) error {
	p := &f.partitions[partition]
	block, err := f.set.SpillRecordTo(ctx, &p.files, partition, record)
	if err != nil {
		return f.locate(partition, err)
	}
	p.add(block)
	return nil
}

// locate gives the count of partitions, since too many of them are the usual cause of running out of files.
func (f *partitionFiles) locate(partition int, err error) error {
	return fmt.Errorf("write the file for partition %d of %d: %w", partition, len(f.partitions), err)
}

// Flush implements runset.Builder. It writes all buffers, and makes no run while the files can still grow.
func (f *partitionFiles) Flush(ctx context.Context, _ int64, why runset.Cause) error {
	for partition := range f.buffers {
		if err := errs.Cause(ctx); err != nil {
			return err
		}
		if err := f.spillBuffer(ctx, partition, why); err != nil {
			return err
		}
	}
	return nil
}

// EndAdding implements runset.Builder.
func (f *partitionFiles) EndAdding() error { return nil }

// Finish implements runset.Builder. The files become one run, and the buffers a newer one.
func (f *partitionFiles) Finish(context.Context) error {
	f.set.Add(newFilesRun(f.partitions, f.set.Config.Layout().Format, f.largest), 0)
	if r := newBuffersRun(f.set.Account, f.memory, f.buffers); r.Info().Size > 0 {
		f.set.Add(r, 0)
		f.memory = pagepool.Page{}
		f.buffers = nil
	}
	return nil
}

// Drop implements runset.Builder.
func (f *partitionFiles) Drop() {
	if f.buffers != nil {
		f.set.Account.Free(f.memory)
	}
	f.memory = pagepool.Page{}
	f.buffers = nil
}

// Stats counts each buffer or large record that goes to a file as a spill.
func (f *partitionFiles) Stats() unsafesort.Stats { return unsafesort.Stats(f.set.Stats()) }

// Close deletes the files that have no name.
func (f ownedFiles) Close() error { return f.owner.Close() }
