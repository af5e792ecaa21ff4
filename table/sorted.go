package table

import (
	"bytes"
	"errors"
	"io"

	"github.com/tungsort/tungsort/unsafesort"
)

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
	afterRows error      // what follows the batch
	lastKey   []byte
	lastInput int   // -1 before the first row
	ended     error // io.EOF, or why there are no more records
}

func (v *sortVerb) newSortedInput(s *source) *sortedInput {
	v.order.bind(s)
	in := &sortedInput{task: s.newTask(), order: v.order, stats: &v.result.Stats, lastInput: -1}
	in.position = uint64(s.places[0].Input)<<40 + 1 // A header that may be a row has 0.
	v.atEnd(in.closeSplit)
	return in
}

func (in *sortedInput) closeSplit() {
	if in.split != nil {
		in.release()
		in.split.Close()
		in.split, in.afterRows = nil, nil
	}
}

// advance moves to the next row, or returns io.EOF.
func (in *sortedInput) advance() error {
	for in.Row++; in.Row >= in.rows; {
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
			in.afterRows = in.read(in.split)
		}
	}
	return nil
}

// next returns a record that is valid until the next call, or io.EOF.
func (in *sortedInput) next() (key, value []byte, _ error) {
	if in.ended == nil {
		key, value, in.ended = in.nextInOrder()
	}
	return key, value, in.ended
}

func (in *sortedInput) nextInOrder() (key, value []byte, err error) {
	if err := in.advance(); err != nil {
		return nil, nil, err
	}
	key, value = in.order.record(in.task)
	switch order := bytes.Compare(in.lastKey, key); {
	case in.lastInput < 0 || in.eachAlone && in.batch.Input != in.lastInput:
	case order > 0:
		return nil, nil, in.Place().Refuse(errDisorder)
	case order == 0 && in.unique:
		return nil, nil, in.Place().Refuse(errDuplicate)
	}
	in.lastKey, in.lastInput = append(in.lastKey[:0], key...), in.batch.Input
	in.stats.Records++
	in.stats.BytesIn += int64(len(key) + len(value))
	return key, value, nil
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
			return in.withPlace(err)
		}
	}
}

// checkOrder takes the inputs one after another.
func (v *sortVerb) checkOrder() error {
	v.reading.scan.SplitSize = min(v.reading.scan.SplitSize, smallSplit)
	s, err := v.open(v.reading)
	if err != nil {
		return err
	}
	in := v.newSortedInput(s)
	in.unique = v.Unique
	err = in.each(func(key, _ []byte) error {
		if v.headerChecked {
			return nil
		}
		return v.checkHeader(s, key)
	})
	if err != nil {
		return err
	}
	return s.review()
}
