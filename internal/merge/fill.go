package merge

import (
	"io"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// filler is what a cursor carries from one batch to the next. An item is a frame, some frames of a
// page, or a stored block. One that is larger than a batch starts in an empty batch, and the batch
// that ends it takes no other. So every other batch starts at a place from which a merge can go on.
type filler struct {
	// The item that the cursor has moved past, and that no batch has ended: frames or a block.
	frames []byte
	block  *store.Block
	done   int64 // bytes of it that are in earlier batches

	ranged []byte // what follows it of a page's range
	direct bool   // the current range is taken without the cursor's reader
	lent   bool   // a batch points at the cursor's memory, so the cursor must stay where it is
}

func (f *filler) pending() bool { return f.frames != nil || f.block != nil }

// fill puts the next records into an empty batch. It returns io.EOF with the last of them.
func (c *Cursor) fill(b *Batch) (err error) {
	if c.filler.lent {
		return nil
	}
	if err := errs.Cause(c.ctx); err != nil {
		return err
	}
	defer func() {
		b.End = c.offsets(b.End[:0])
		b.Largest = c.largest
	}()
	if c.filler.pending() {
		if goOn, err := c.place(b); !goOn {
			return err
		}
	}
	if c.job.ByKey || c.job.Limit > 0 {
		return c.fillFrames(b, c.Next)
	}
	return c.fillRanges(b)
}

// offsets appends the place in each run of the first record that no batch has ended.
func (c *Cursor) offsets(dst []int64) []int64 {
	for i := range c.inputs {
		dst = append(dst, c.inputs[i].offset)
	}
	if c.filler.pending() {
		for _, step := range c.undo {
			dst[step.input] -= step.bytes
		}
	}
	return dst
}

// place adds the pending item, or as much of it as it may, and reports whether more can follow.
func (c *Cursor) place(b *Batch) (goOn bool, err error) {
	f := &c.filler
	size := int64(len(f.frames))
	if f.block != nil {
		size = f.block.Size
	}
	fits := f.done == 0 && size <= int64(b.Room())
	added := 0
	switch {
	case f.block != nil && c.job.Tails && f.block.File != nil && size >= store.KernelCopyMin:
		err = c.copySource().CheckRest()
		b.Tail = *f.block
		f.done = size
		fits = false
	case !fits && len(b.Spans) > 0:
		return false, nil
	case f.block != nil:
		added, err = b.Copy(f.block, f.done, c.copySource())
	case !fits && !c.job.encodes():
		b.Borrow(c.partition, f.frames)
		f.lent = true
		f.done = size
	default:
		added = b.Add(c.partition, f.frames[f.done:], f.done > 0)
	}
	if err != nil {
		return false, c.inputs[c.open[0]].source.Locate(err)
	}
	f.done += int64(added)
	if f.done == size {
		f.frames = nil
		f.block = nil
		f.done = 0
	}
	return fits, nil
}

// copySource is the scanner that is at the pending block.
func (c *Cursor) copySource() *store.Scanner {
	return c.inputs[c.open[0]].source.(run.Stored).Scanner()
}

// fillFrames adds frames until the batch is full. It returns the first error of next, even io.EOF.
func (c *Cursor) fillFrames(b *Batch, next func() ([]byte, error)) error {
	plain := c.job.ByKey && c.job.Compare == nil && c.job.Limit == 0
	frame, err := next()
	for filled := false; err == nil; filled = true {
		if c.job.Seeks && filled { // its batch is one block
			c.filler.frames = frame
			return nil
		}
		if len(frame) > b.Room() {
			c.filler.frames = frame
			_, err = c.place(b)
			return err
		}
		partition := c.partition
		space := b.Space(partition, len(frame))
		for err == nil && c.partition == partition && len(frame) <= cap(space)-len(space) {
			space = append(space, frame...)
			var from *leaf
			if plain {
				space, frame, from = c.tree.popInto(space, c.job.Combines())
			}
			if from == nil {
				frame, err = next()
			} else {
				frame, err = c.combine(frame, from)
			}
		}
		b.Keep(space)
	}
	return err
}

// fillRanges concatenates. It decodes only the ranges that are not in the batch's format already.
func (c *Cursor) fillRanges(b *Batch) error {
	f := &c.filler
	for {
		switch {
		case f.pending():
			if goOn, err := c.place(b); !goOn {
				return err
			}
		case len(f.ranged) > 0:
			size := wholeFrames(f.ranged, c.job.BlockSize)
			f.frames = f.ranged[:size]
			f.ranged = f.ranged[size:]
			c.take(&c.inputs[c.open[0]], int64(size))
		default:
			if !f.direct {
				if err := c.fillFrames(b, c.nextOfRange); err != io.EOF {
					return err
				}
			}
			if err := c.enterRange(); err != nil {
				return err
			}
		}
	}
}

// enterRange moves to the next range, in the cheapest way that it allows.
func (c *Cursor) enterRange() error {
	c.filler.direct = true
	if err := c.nextRanges(1); err != nil {
		return err
	}
	in := &c.inputs[c.open[0]]
	c.filler.ranged = in.source.Frames()
	if c.filler.ranged != nil {
		return nil
	}
	if stored, ok := in.source.(run.Stored); ok && in.lead == 0 {
		if block := stored.Block(); block != nil && block.Format == c.job.Format {
			if c.job.Tails && block.File != nil {
				stored.Stretch()
			}
			c.filler.block = block
			c.take(in, block.Raw)
			return nil
		}
	}
	c.filler.direct = false
	return in.open(&c.reader)
}

// wholeFrames is the size of as many first frames as fit limit, or of the very first.
func wholeFrames(frames []byte, limit int) int {
	if len(frames) <= limit {
		return len(frames)
	}
	size := serde.FrameSize(frames)
	for size < limit {
		next := size + serde.FrameSize(frames[size:])
		if next > limit {
			break
		}
		size = next
	}
	return size
}
