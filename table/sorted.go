package table

import (
	"bytes"
	"errors"
	"io"

	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/stream"
	"github.com/tungsort/tungsort/unsafesort"
)

// This file has the work on inputs that should be sorted already: checking them, and merging them.

var (
	errDisorder  = errors.New("the row is out of order: it sorts before the one above it")
	errDuplicate = errors.New("the row is out of order for -u: it has the key of the one above it")
)

// A sortedInput makes records of a table's rows, one after another, and fails at the first that is out of order.
type sortedInput struct {
	*task
	order     *ordering
	stats     *unsafesort.Stats // counts the records
	unique    bool              // equal keys are out of order too
	eachAlone bool              // the order starts afresh with each of the table's inputs

	split     InputSplit // nil between two
	nextRow   int
	afterRows error // what follows the batch
	lastKey   []byte
	lastInput int // -1 before the first row
}

func (v *sortVerb) newSortedInput(s *source) *sortedInput {
	in := &sortedInput{task: s.newTask(), order: v.order, stats: &v.result.Stats, lastInput: -1}
	in.position = uint64(s.places[0].Input) << 40
	v.atEnd(in.closeSplit)
	return in
}

func (in *sortedInput) closeSplit() {
	if in.split != nil {
		in.release()
		in.split.Close()
		in.split, in.nextRow, in.afterRows = nil, 0, nil
	}
}

// advance moves to the next row, or returns io.EOF.
func (in *sortedInput) advance() error {
	for in.nextRow == len(in.batch.Rows) {
		switch {
		case in.afterRows == io.EOF:
			in.closeSplit()
		case in.afterRows != nil:
			return in.afterRows
		case in.split == nil:
			split, err := in.source.Next()
			if err != nil {
				return err
			}
			in.split = split
		default:
			in.nextRow, in.afterRows = 0, in.read(in.split)
		}
	}
	in.nextRow++
	return in.moveTo(in.nextRow - 1)
}

// next returns a record that is valid until the next call, or io.EOF.
func (in *sortedInput) next() (key, value []byte, err error) {
	if err := in.advance(); err != nil {
		return nil, nil, err
	}
	key, value = in.order.record(in.task)
	switch order := bytes.Compare(in.lastKey, key); {
	case in.lastInput < 0 || in.eachAlone && in.batch.Input != in.lastInput:
	case order > 0:
		return nil, nil, in.Place.Refuse(errDisorder)
	case order == 0 && in.unique:
		return nil, nil, in.Place.Refuse(errDuplicate)
	}
	in.lastKey, in.lastInput = append(in.lastKey[:0], key...), in.batch.Input
	in.stats.Records++
	in.stats.BytesIn += int64(len(key) + len(value))
	return key, value, nil
}

// each calls use with every record, and then reviews the table.
func (in *sortedInput) each(use func(key, value []byte) error) error {
	for {
		key, value, err := in.next()
		if err == io.EOF {
			return in.source.review()
		}
		if err != nil {
			return err
		}
		if err := use(key, value); err != nil {
			return in.blame(err)
		}
	}
}

// checkOrder takes the inputs one after another.
func (v *sortVerb) checkOrder() error {
	s, err := v.open(v.reading)
	if err != nil {
		return err
	}
	in := v.newSortedInput(s)
	in.unique = v.Unique
	return in.each(func(key, _ []byte) error {
		if in.stats.Records > 1 {
			return nil
		}
		return v.checkHeader(s, key)
	})
}

// loadSorted is for a merge of more inputs than can be open at once. A stable sort gives the same rows.
func (v *sortVerb) loadSorted(s *source, sorter *unsafesort.KeySorter) error {
	in := v.newSortedInput(s)
	in.eachAlone = true
	return in.each(func(key, value []byte) error { return sorter.Add(0, key, value) })
}

const (
	// mergeInputMemory bounds what an open input holds, apart from a long row and a decompressor.
	mergeInputMemory = 288 << 10
	mergeSplitSize   = 32 << 10
	// mergeSlack is the heap that a sort would take for its splits, and a merge has beside its budget.
	mergeSlack = 12 << 20
	// spareDescriptors are for the standard streams, the output and the runtime.
	spareDescriptors = 12
)

// canOpenAll reports whether there are memory and descriptors for all inputs at once, and reserves the memory.
// Only text can tell whether inputs that were opened apart fit together.
func (v *sortVerb) canOpenAll() bool {
	if _, isText := v.reading.format.(textFormat); !isText || len(v.inputs)+spareDescriptors > descriptorLimit() {
		return false
	}
	var memory int64
	for _, in := range v.inputs {
		memory += mergeInputMemory + stream.MemoryToDecompress(in.Name, in.Reader)
	}
	if budget := v.opts.Sorter.Memory; budget > 0 && memory-mergeSlack > budget {
		return false
	}
	return v.reserve(memory) == nil
}

// merge reads all inputs side by side.
func (v *sortVerb) merge() error {
	if file, ok := v.out.WrittenInPlace(); ok && v.isInput(file) {
		return diag.Inputf("a merge writes while it reads, so it cannot write into an input: name that file with -o")
	}
	first, err := v.openEach()
	if err != nil {
		return err
	}
	var inputs []func() (key, value []byte, err error)
	for _, s := range v.sources {
		in := v.newSortedInput(s)
		inputs = append(inputs, in.next)
		if s != first {
			first.parsers = append(first.parsers, in.Parser) // A row of any input can settle an ambiguity.
		}
	}
	if err := v.write(first, unsafesort.Merge(v.ctx, inputs, v.order.combine()), Phase{Total: v.inputSize, Done: v.bytesRead.Load}); err != nil {
		return err
	}
	if err := first.review(); err != nil {
		return err
	}
	return v.commit(v.result.Stats)
}

// openEach opens every input as a table of its own. It returns the one whose layout and top stand for all.
func (v *sortVerb) openEach() (first *source, err error) {
	p := v.reading
	p.scan.SplitSize = min(p.scan.SplitSize, mergeSplitSize)
	for i := range v.inputs {
		p.first, p.end = i, i+1
		s, err := v.open(p)
		if err != nil {
			return nil, err
		}
		if first == nil || first.text.Empty && !s.text.Empty {
			first = s
		}
		if !first.text.Empty {
			p.scan.text.Like = first.text.Reader
		}
	}
	return first, v.checkOutputName(p, first)
}
