package run

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/store"
)

// This file reads an output from front to back, with what help its fences give.

// Scan is like the output's own, but checks a large partition block by block if the output has fences.
// Where those cannot be used, for whatever reason, the rest of the partition is checked as a whole.
func Scan(ctx context.Context, output *store.Output, from, to int, buffer []byte, spool *store.Spool) (*store.Scanner, error) {
	scanner, err := output.Scan(ctx, from, to, buffer, spool)
	if err == nil && output.HasRandomAccessFences() {
		scanner.LZ4 = store.CheckLZ4 // the fences also show that a block is in its place
		scanner.BlockAt = (&blockFinder{ctx: ctx, output: output}).at
	}
	return scanner, err
}

// blockFinder looks blocks up by their offsets, which mostly follow each other.
type blockFinder struct {
	ctx    context.Context
	output *store.Output
	fences treeCursor
	fence  Fence // the latest that was found
	err    error // sticks
}

func (f *blockFinder) at(offset int64) (store.Range, bool) {
	if f.err == nil {
		f.err = f.moveTo(offset)
	}
	return f.fence.Range, f.err == nil && f.fence.Offset == offset
}

func (f *blockFinder) moveTo(offset int64) error {
	if f.fences.tree == nil {
		blocks, _, err := openFences(f.ctx, f.output)
		if err != nil {
			return err
		}
		f.fences = treeCursor{ctx: f.ctx, tree: &blocks.Tree, buffer: make([]byte, NodeSize)}
	} else if f.fence.Offset+f.fence.Size == offset {
		return f.fences.next(&f.fence)
	}
	if err := f.fences.seek(func(fence *Fence) (bool, error) { return fence.Offset <= offset, nil }); err != nil {
		return err
	}
	return f.fences.next(&f.fence)
}

// Verify reads a whole output and its fences, and passes each record to count before it has been checked.
func Verify(ctx context.Context, output *store.Output, count func(store.Record)) error {
	index := output.Index()
	start := func() (*store.Scanner, error) { return output.ScanLate(ctx, 0, index.Partitions()) }
	for record, err := range store.Records[store.Record](start, index.Keyed()) {
		if err != nil {
			return err
		}
		count(record)
	}
	return verifyFences(ctx, output)
}

// verifyFences reads all of an output's fence file, if it has one, and checks that its blocks add up to the
// partitions and their checksums. It reads none of the data.
func verifyFences(ctx context.Context, output *store.Output) error {
	if index := output.Index(); !index.Keyed() || errors.Is(output.FencesErr(), fs.ErrNotExist) {
		return nil
	}
	blocks, _, err := openFences(ctx, output)
	if err != nil {
		return err
	}
	fences := treeCursor{ctx: ctx, tree: &blocks.Tree, buffer: make([]byte, NodeSize)}
	if err := fences.seek(func(*Fence) (bool, error) { return false, nil }); err != nil {
		return err
	}
	index, checksum := output.Index(), blocks.Format.Checksum
	var fence Fence
	var covered, whole store.Range // of the latest fence's partition
	for raw := int64(0); ; raw += fence.Raw {
		if err := errs.Cause(ctx); err != nil {
			return err
		}
		err := fences.next(&fence)
		switch {
		case err == io.EOF && covered == whole && raw == blocks.Size:
			return nil
		case err != nil && err != io.EOF:
			return err
		case err == nil && covered == whole && fence.Partition < index.Partitions():
			whole = index.Range(fence.Partition)
			covered = store.Range{Partition: whole.Partition, Offset: whole.Offset, Sum: checksum.Empty()}
		}
		if err == io.EOF || fence.Partition != covered.Partition || fence.Offset != covered.Offset+covered.Size || fence.First != raw {
			return fences.damaged("the blocks do not add up to the data")
		}
		covered.Size += fence.Size
		covered.Sum = checksum.Join(covered.Sum, fence.Sum, fence.Size)
	}
}
