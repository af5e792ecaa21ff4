package job

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"runtime/debug"

	"github.com/tungsort/tungsort/cmd/tungsort/internal/rows"
	"github.com/tungsort/tungsort/cmd/tungsort/internal/stream"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/unsafesort"
)

// This file has the work on inputs that should be sorted already: checking them, and merging them.

var (
	errDisorder  = errors.New("the row is out of order: it sorts before the one above it")
	errDuplicate = errors.New("the row is out of order for -u: it has the key of the one above it")
)

// A sortedInput makes records of a cursor's rows, and fails at the first that is out of order.
type sortedInput struct {
	*ordering
	cursor    *cursor
	unique    bool              // equal keys are out of order too
	eachAlone bool              // the order starts afresh with each of the table's inputs
	stats     *unsafesort.Stats // counts the records

	inputsLeft    int // when the previous row was read
	started       bool
	key, previous []byte
	ranking       []byte // the value of a ranked row
	frames        []byte
}

// next returns a record that is valid until the next call, or io.EOF.
func (in *sortedInput) next() (key, value []byte, err error) {
	c := in.cursor
	if err := c.next(); err != nil {
		return nil, nil, err
	}
	if in.eachAlone && c.InputsLeft() != in.inputsLeft {
		in.inputsLeft = c.InputsLeft()
		in.key = in.key[:0]
	}
	body := rows.Body(c.row)
	in.key, in.previous = in.appendKey(in.previous[:0], c.scanner, body), in.key
	switch order := bytes.Compare(in.previous, in.key); {
	case order > 0:
		return nil, nil, c.errorAt(errDisorder)
	case order == 0 && in.unique && in.started:
		return nil, nil, c.errorAt(errDuplicate)
	}
	in.started = true
	switch {
	case in.ranked():
		in.ranking = append(in.appendRank(in.ranking[:0], c.scanner), c.row...)
		value = in.ranking
	case in.keys > 0:
		value = c.row
	default:
		value = lineEndValue(c.row, body)
	}
	in.stats.Records++
	in.stats.BytesIn += int64(len(in.key) + len(value))
	return in.key, value, nil
}

// each calls use with every record that is left.
func (in *sortedInput) each(use func(key, value []byte) error) error {
	for {
		key, value, err := in.next()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if err := use(key, value); err != nil {
			return in.cursor.batch.blame(in.cursor.offset, err)
		}
	}
}

// Check fails at the first row that is out of order in the inputs, taken one after another.
func (j *Sort) Check(ctx context.Context, env Env) (stats unsafesort.Stats, err error) {
	o, err := j.ordering()
	if err != nil {
		return stats, err
	}
	r, err := j.begin(ctx, env, purpose{})
	if err != nil {
		return stats, err
	}
	defer r.close()
	t, err := r.open(r.Input, o.columns)
	if err != nil {
		return stats, err
	}
	in := sortedInput{ordering: o, cursor: t.newCursor(), unique: j.Keep != KeepAll, stats: &stats}
	if err := in.each(func(_, _ []byte) error { return nil }); err != nil {
		return stats, err
	}
	return stats, r.settle()
}

const (
	chunkSize = 16 << 10
	// mergeSlack is the heap that a sort would take for its batches, and a merge has beside its budget.
	mergeSlack = 12 << 20
	// spareDescriptors are for the standard streams, the output and the runtime.
	spareDescriptors = 12
)

// canOpenAll reports whether there are memory and descriptors for all inputs at once.
func (j *Sort) canOpenAll() bool {
	if len(j.files())+spareDescriptors > descriptorLimit() {
		return false
	}
	memory := int64(-mergeSlack)
	for _, name := range j.files() {
		memory += cursorMemory + 2*chunkSize + stream.MemoryToUnpack(name)
		if memory > j.Sorter.Memory {
			return false
		}
	}
	return true
}

// merge reads all inputs side by side.
func (j *Sort) merge(ctx context.Context, env Env, o *ordering) (stats unsafesort.Stats, err error) {
	// With no sorter, the budget is spent on the Go heap.
	heapLimit := debug.SetMemoryLimit(-1)
	debug.SetMemoryLimit(heapLimit + min(j.Sorter.Memory, math.MaxInt64-heapLimit))
	defer debug.SetMemoryLimit(heapLimit)

	out, err := env.createOutput(ctx, j.Output, j.Sorter)
	if err != nil {
		return stats, err
	}
	defer out.Close()
	r, err := j.begin(ctx, env, j.purpose())
	if err != nil {
		return stats, err
	}
	defer r.close()
	if err := r.checkNotAppendingTo(out); err != nil {
		return stats, err
	}
	cursors, err := r.openEach(o.columns)
	if err != nil {
		return stats, err
	}
	inputs := make([]serde.Chunks, len(cursors))
	for i, c := range cursors {
		inputs[i] = &sortedInput{ordering: o, cursor: c, stats: &stats}
	}
	if !out.OnDisk() {
		env.Progress.End() // or the rows could land on top of it
	}
	out.Put(firstTable(cursors).top())
	if err := putRows(out, o, merge.Piped(ctx, inputs, nil, o.combine), j.Limit); err != nil {
		return stats, err
	}
	if err := r.settle(); err != nil {
		return stats, err
	}
	return commit(out, stats)
}

// checkNotAppendingTo refuses "sort --merge a b >> a", which would read its own rows.
func (r *reading) checkNotAppendingTo(out *stream.Output) error {
	if file, ok := out.WrittenInPlace(); ok && r.inputs.Include(r.files(), file) {
		return errors.New("a merge writes while it reads, so it cannot write into an input: name that file with -o")
	}
	return nil
}

// NextChunk returns the frames of the next records, for a merge.
func (in *sortedInput) NextChunk() ([]byte, error) {
	in.frames = in.frames[:0]
	for len(in.frames) < chunkSize {
		key, value, err := in.next()
		if err == io.EOF && len(in.frames) > 0 {
			break
		}
		if err != nil {
			return nil, err
		}
		record := serde.Record{Key: key, Value: value, Keyed: true}
		if _, err := record.FrameSize(); err != nil {
			return nil, in.cursor.errorAt(err)
		}
		in.frames = record.AppendFrame(in.frames)
	}
	return in.frames, nil
}

// loadSorted is for a merge of more inputs than can be open at once. A stable sort gives the same rows.
func loadSorted(t *table, o *ordering, sorter *unsafesort.KeySorter) error {
	in := sortedInput{ordering: o, cursor: t.newCursor(), eachAlone: true, stats: new(unsafesort.Stats)}
	return in.each(func(key, value []byte) error { return sorter.Add(0, key, value) })
}
