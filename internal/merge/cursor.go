package merge

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// checkEvery is how many bytes a cursor passes over between two looks at its context.
const checkEvery = 1 << 20

// input is one run of a cursor.
type input struct {
	leaf
	lead int64 // decoded bytes to drop before its next record
}

// A Cursor returns merged frames one by one. Whoever calls it defers errs.Contain.
type Cursor struct {
	ctx    context.Context
	job    Job
	inputs []input
	walker walker

	partition int
	open      []int // the inputs that are at partition, and so not in the walker
	kept      int64 // records of the partition or the prefix so far, with a Limit
	prefix    []byte
	unchecked int // bytes since the last look at ctx

	tree        tree
	stop        *leaf // holds the key of To, and ends the merge when it wins
	accumulator accumulator
	largest     int // of the frames that it has combined

	reader serde.Reader // of a concatenation, whose inputs take turns

	// undo leads from the inputs' offsets back to the start of the latest frame.
	undo   []step
	filler filler
}

type step struct {
	input int
	bytes int64
}

// NewCursor returns a cursor, which is ready once it has been sought. It reads through buffers, which has
// at least the bytes that the planner gives for frames up to that size of record.
func NewCursor(runs []run.Run, byKey bool, buffers []byte, record int) *Cursor {
	c := &Cursor{inputs: make([]input, len(runs)), walker: make(walker, 0, len(runs)), undo: make([]step, 1)}
	spare, onDisk, largest := 0, 0, 0
	for i, r := range runs {
		info := r.Info()
		room := plan.Room(info, record)
		if byKey {
			c.inputs[i].reader.SetRoom(cut(&buffers, room))
		}
		largest = max(largest, room)
		spare -= info.Buffer
		onDisk += min(info.Buffer, 1)
	}
	c.tree.room = cut(&buffers, largest)
	c.reader.SetRoom(c.tree.room)
	spare += len(buffers)
	for i, r := range runs {
		size := r.Info().Buffer
		if size > 0 {
			size += spare / onDisk
		}
		c.inputs[i].source = r.NewSource(cut(&buffers, size))
		c.inputs[i].index = i
	}
	return c
}

// Seek starts on a job, whose runs are the cursor's. The keys of its bounds must stay as they are.
func (c *Cursor) Seek(ctx context.Context, job Job) error {
	c.ctx = ctx
	c.job = job
	c.tree.compare = job.Compare
	c.accumulator.use(&job.Order)
	c.filler = filler{}
	c.walker = c.walker[:0]
	c.open = c.open[:0]
	c.leavePartition()
	c.partition = -1
	for i := range c.inputs {
		if err := c.seekInput(i, job.span(i)); err != nil {
			return err
		}
	}
	for skip := job.Position.Skip; skip > 0; {
		frame, err := c.Next()
		if err != nil {
			return unlessEOF(err)
		}
		if !job.Combines() {
			skip -= int64(len(frame))
		} else {
			skip--
		}
	}
	if job.ByKey && c.tree.done() { // the offsets are exact only once the records before From are passed
		return unlessEOF(c.startTree())
	}
	return nil
}

func (c *Cursor) seekInput(i int, span run.Span) (err error) {
	in := &c.inputs[i]
	in.offset, in.lead, err = in.source.Seek(c.ctx, span)
	if err != nil {
		return err
	}
	return c.advanceInput(i)
}

// advanceInput moves an input to its next range, at which it waits in the walker.
func (c *Cursor) advanceInput(i int) error {
	partition, err := c.inputs[i].source.Next()
	if err == nil {
		c.walker.push(partition, i)
	}
	return unlessEOF(err)
}

func (c *Cursor) leavePartition() {
	c.tree.clear()
	c.reader.ResetFrames(nil)
}

// recycle ends the cursor. It may be called twice.
func (c *Cursor) recycle() {
	for i := range c.inputs {
		c.inputs[i].reader.Recycle()
	}
	c.reader.Recycle()
	serde.Recycle(c.tree.kept)
	c.tree.kept = nil
}

// Next returns a frame, which is valid until the next call, or io.EOF.
func (c *Cursor) Next() (frame []byte, err error) {
	switch {
	case c.job.Prefix != nil:
		err = c.skipFullPrefix()
	case c.job.Limit > 0 && c.kept == c.job.Limit:
		err = c.skipPartition()
	}
	if err != nil {
		return nil, err
	}
	if !c.job.ByKey {
		frame, err = c.nextInTurn()
		c.kept++
		return frame, err
	}
	for c.tree.done() {
		if err := c.startTree(); err != nil {
			return nil, err
		}
	}
	c.kept++
	winner := c.tree.leaves[c.tree.winner.leaf]
	c.undo = append(c.undo[:0], step{winner.index, int64(len(winner.frame))})
	if c.kept == c.job.Limit && c.job.AtLimit != nil {
		c.job.AtLimit(winner.key)
	}
	frame, err = c.tree.pop()
	if err != nil || c.tree.winner.code != duplicate || !c.job.Combines() {
		return frame, err
	}
	return c.combine(frame, winner)
}

// NextRecord is Next for a merge by key, and returns a panic as an error.
func (c *Cursor) NextRecord() (_ Record, err error) {
	defer errs.Contain(&err)
	frame, err := c.Next()
	if err != nil {
		return Record{}, err
	}
	key, value, _ := serde.SplitKeyed(frame) // the tree has read its key
	return Record{Partition: c.partition, Key: key, Value: value}, nil
}

// First returns the frame that a merge by key that does not combine starts with, or nil if it has none in its
// first partition. It must follow Seek directly. Unlike Next, it does not read the record after that one.
func (c *Cursor) First() []byte {
	if c.tree.done() {
		return nil
	}
	return c.tree.leaves[c.tree.winner.leaf].frame
}

// skipFullPrefix moves to the first record whose prefix has not reached the Limit.
func (c *Cursor) skipFullPrefix() error {
	for {
		for c.tree.done() {
			if err := c.startTree(); err != nil {
				return err
			}
		}
		if prefix := c.job.Prefix.of(c.tree.leaves[c.tree.winner.leaf].key); !bytes.Equal(prefix, c.prefix) {
			c.prefix = append(c.prefix[:0], prefix...)
			c.kept = 0
		}
		if c.kept < c.job.Limit {
			return nil
		}
		frame, err := c.tree.pop()
		if err := cmp.Or(err, c.passOver(frame)); err != nil {
			return err
		}
	}
}

// passOver looks at the context now and then, while frames are consumed and none is returned.
func (c *Cursor) passOver(frame []byte) error {
	if c.unchecked += len(frame); c.unchecked <= checkEvery {
		return nil
	}
	c.unchecked = 0
	return errs.Cause(c.ctx)
}

// skipPartition passes over what the Limit leaves out.
func (c *Cursor) skipPartition() error {
	if !c.wants(c.partition + 1) {
		return io.EOF
	}
	for _, i := range c.open {
		in := &c.inputs[i]
		r := &c.reader
		if c.job.ByKey {
			r = &in.reader
			in.offset += int64(len(in.frame))
		}
		if err := c.skipRange(in, r); err != nil {
			return err
		}
	}
	c.open = c.open[:0]
	for len(c.walker) > 0 {
		partition, i := c.walker.top()
		if partition > c.partition {
			break
		}
		c.walker.pop()
		if err := c.inputs[i].open(&c.reader); err != nil {
			return err
		}
		if err := c.skipRange(&c.inputs[i], &c.reader); err != nil {
			return err
		}
	}
	c.kept = 0
	c.leavePartition()
	return nil
}

// skipRange moves an input past the range that r reads. It reads through a short one, since a seek would
// cost more, and seeks the next partition otherwise.
func (c *Cursor) skipRange(in *input, r *serde.Reader) error {
	const short = 8 << 10
	most := int64(len(r.Rest())) + short
	left, err := r.Discard(most)
	if err != nil {
		return in.source.Locate(err)
	}
	if left > 0 {
		in.offset += most - left
		return c.advanceInput(in.index)
	}
	span := c.job.span(in.index)
	span.From = run.Bound{Partition: c.partition + 1}
	span.Offset = in.offset
	return c.seekInput(in.index, span)
}

// wants reports whether any record of a partition is before To.
func (c *Cursor) wants(partition int) bool {
	return partition < c.job.To.Partition || partition == c.job.To.Partition && c.job.To.Key != nil
}

// nextRanges leaves the open ranges, and opens at most limit of the next partition's.
func (c *Cursor) nextRanges(limit int) error {
	for _, i := range c.open {
		if err := c.advanceInput(i); err != nil {
			return err
		}
	}
	c.open = c.open[:0]
	for len(c.open) < limit && len(c.walker) > 0 {
		partition, i := c.walker.top()
		if partition != c.partition {
			if len(c.open) > 0 || !c.wants(partition) {
				break
			}
			c.partition = partition
			c.kept = 0
		}
		c.walker.pop()
		c.open = append(c.open, i)
	}
	if len(c.open) == 0 {
		return io.EOF
	}
	return nil
}

// open starts r on the input's current range.
func (in *input) open(r *serde.Reader) (err error) {
	in.inMemory = in.source.Frames() != nil
	in.source.Open(r)
	in.lead, err = r.Discard(in.lead)
	return in.source.Locate(err)
}

func (c *Cursor) nextInTurn() ([]byte, error) {
	for {
		frame, err := c.nextOfRange()
		if err != io.EOF {
			return frame, err
		}
		if err := c.nextRanges(1); err != nil {
			return nil, err
		}
		if err := c.inputs[c.open[0]].open(&c.reader); err != nil {
			return nil, err
		}
	}
}

// nextOfRange returns the next frame of a concatenation's open range, or io.EOF at that range's end.
func (c *Cursor) nextOfRange() ([]byte, error) {
	frame, err := c.reader.Next()
	if err == io.EOF {
		return nil, err
	}
	in := &c.inputs[c.open[0]]
	if err != nil {
		return nil, in.source.Locate(err)
	}
	c.take(in, int64(len(frame)))
	return frame, nil
}

// take moves an input of a concatenation past one item.
func (c *Cursor) take(in *input, bytes int64) {
	in.offset += bytes
	c.undo = append(c.undo[:0], step{in.index, bytes})
}

// startTree starts on the next partition.
func (c *Cursor) startTree() error {
	if c.partition == c.job.To.Partition {
		return io.EOF
	}
	if err := c.nextRanges(len(c.inputs)); err != nil {
		return err
	}
	c.tree.clear()
	if c.partition == c.job.To.Partition {
		if c.stop == nil {
			c.stop = new(leaf)
		}
		c.stop.key = c.job.To.Key
		c.tree.stopAt(c.stop)
	}
	for _, i := range c.open {
		switch err := c.openLeaf(&c.inputs[i]); {
		case err == nil:
			c.tree.leaves = append(c.tree.leaves, &c.inputs[i].leaf)
		case err != io.EOF:
			return err
		}
	}
	c.tree.start()
	return nil
}

// openLeaf reads an input's first record that is not before From, or returns io.EOF.
func (c *Cursor) openLeaf(in *input) error {
	if err := in.open(&in.reader); err != nil {
		return err
	}
	for {
		if err := in.read(); err != nil || !c.job.Compare.Before(c.partition, in.key, c.job.From) {
			return err
		}
		in.offset += int64(len(in.frame))
	}
}

// combine combines first, which has just been popped from a leaf, with all the records that have its key.
func (c *Cursor) combine(first []byte, from *leaf) (_ []byte, err error) {
	defer c.accumulator.combiner.Recover(&err)
	c.undo = append(c.undo[:0], step{from.index, int64(len(first))})
	if err := c.accumulator.start(first); err != nil {
		return nil, err
	}
	for c.tree.winner.code == duplicate {
		winner := c.tree.leaves[c.tree.winner.leaf]
		if c.undo[len(c.undo)-1].input != winner.index {
			c.undo = append(c.undo, step{input: winner.index})
		}
		c.undo[len(c.undo)-1].bytes += int64(len(winner.frame))
		frame, err := c.tree.pop()
		if err != nil {
			return nil, err
		}
		_, newer, _ := serde.SplitKeyed(frame)
		if err := c.accumulator.add(newer); err != nil {
			return nil, err
		}
		if err := c.passOver(frame); err != nil {
			return nil, err
		}
	}
	frame, err := c.accumulator.finish()
	c.largest = max(c.largest, len(frame))
	return frame, err
}
