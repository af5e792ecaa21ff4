package run

import (
	"context"
	"slices"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/store"
)

const (
	spillName = "spill file"
	// discardStep is the least that is worth a system call to free.
	discardStep = 2 << 20
)

// An Extent is a run in a spill file: its blocks in order, with each node of its fences after the
// blocks that the node describes.
type Extent struct {
	Blocks
	spill      *disk.File
	start, end int64 // of what it still holds of the file
	freed      int64 // the offset in the run that FreeBefore last acted on
}

// FreeBefore implements Owned.
func (e *Extent) FreeBefore(ctx context.Context, offset int64) error {
	if offset-e.freed < min(discardStep, max(e.Size/8, 64<<10)) {
		return nil
	}
	var first Fence
	var buffer [NodeSize]byte
	fences := treeCursor{ctx: ctx, tree: &e.Tree, buffer: buffer[:]}
	if err := fences.seek(func(f *Fence) (bool, error) { return f.First <= offset, nil }); err != nil {
		return err
	}
	if err := fences.next(&first); err != nil {
		return err
	}
	needed := e.spill.AlignDown(first.Offset)
	e.spill.Discard(e.start, needed)
	e.start = needed
	e.freed = offset
	return nil
}

// Free implements Owned.
func (e *Extent) Free() {
	e.spill.Discard(e.start, e.end)
	e.start = e.end
}

// StoredSize is what the extent takes of its file.
func (e *Extent) StoredSize() int64 { return e.end - e.start }

// An ExtentWriter appends one run to a spill file, within a call of disk.Space.WriteRun.
type ExtentWriter struct {
	spill    *disk.File
	format   store.Format
	start    int64
	fencer   Fencer
	reserved []disk.Reservation
}

// NewExtentWriter starts a run.
func NewExtentWriter(spill *disk.File, format store.Format, byKey bool) *ExtentWriter {
	w := &ExtentWriter{spill: spill, format: format, start: spill.End()}
	reserveNode := func(node []byte) error { return w.reserve(slices.Clone(node)) }
	w.fencer = Fencer{Tree: TreeWriter{End: spill.End, Append: reserveNode}, Checksum: format.Checksum, ByKey: byKey}
	return w
}

func (w *ExtentWriter) reserve(p []byte) error {
	reserved, err := w.spill.Reserve(p)
	w.reserved = append(w.reserved, reserved)
	return err
}

// writes returns a function that writes all that has been reserved since the last call.
func (w *ExtentWriter) writes() func() error {
	all := w.reserved
	w.reserved = nil
	return func() error {
		for _, reserved := range all {
			if err := reserved.Write(); err != nil {
				return err
			}
		}
		return nil
	}
}

// Reserve gives an encoded batch, which has no tail, its place in the run. Any goroutine may then call write,
// before Finish. A node follows the batch that fills it, which never ends inside a block.
func (w *ExtentWriter) Reserve(b *store.Batch) (write func() error, err error) {
	offset := w.spill.End()
	err = w.reserve(b.Stored)
	for i := 0; i < len(b.Spans) && err == nil; i++ {
		span := &b.Spans[i]
		if fence := w.fencer.Note(b, span, offset+int64(span.StoredStart)); fence != nil {
			err = w.fencer.Tree.Add(fence)
		}
	}
	return w.writes(), err
}

// Write is Reserve with the write.
func (w *ExtentWriter) Write(b *store.Batch) error {
	write, err := w.Reserve(b)
	if err != nil {
		return err
	}
	return write()
}

// NoteBlockSize notes that blocks of several records have up to that many bytes.
func (w *ExtentWriter) NoteBlockSize(grain int) {
	w.fencer.Summary.Grain = max(w.fencer.Summary.Grain, grain)
}

// Finish returns the run, whose largest frame the caller knows.
func (w *ExtentWriter) Finish(largest int) (*Extent, error) {
	root, err := w.fencer.Tree.Finish()
	if err == nil {
		err = w.writes()()
	}
	if err == nil {
		err = w.spill.Flush()
	}
	if err != nil {
		return nil, err
	}
	e := &Extent{spill: w.spill, start: w.start, end: w.spill.End(), Blocks: Blocks{
		Summary: w.fencer.Summary, Tree: Tree{File: w.spill, Name: spillName, Root: root},
		Data: w.spill, File: w.spill.Plain(), Name: spillName, Format: w.format, ByKey: w.fencer.ByKey,
	}}
	e.Largest = largest
	e.Trusted = true
	return e, nil
}
