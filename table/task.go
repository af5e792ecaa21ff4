package table

import (
	"encoding/binary"
	"errors"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/unsafesort"
)

// A task goes through the rows of one split after another, on one goroutine.
type task struct {
	*column.Parser // has the values of the current row
	source         *source
	batch          Batch
	index          int    // of the current row in the batch
	position       uint64 // grows with each row, also from one task's splits to another's

	key, value []byte // room in which to make the row's record
}

func (s *source) newTask() *task {
	parser := s.selection.NewParser()
	s.parsers = append(s.parsers, parser)
	return &task{Parser: parser, source: s}
}

// read takes the next batch, and returns what follows its rows: nil, io.EOF or an error.
func (t *task) read(split InputSplit) error {
	t.batch.Rows = t.batch.Rows[:0]
	err := split.Read(&t.batch)
	size := 0
	for _, row := range t.batch.Rows {
		size += len(row)
	}
	t.source.rowBytes.Add(int64(size))
	t.Place = t.source.places[t.batch.Input]
	return err
}

// moveTo makes a row of the batch the current one.
func (t *task) moveTo(index int) error {
	t.index = index
	t.position++
	t.Place.Line = t.batch.Lines[index]
	return t.Parse(t.batch.Cells, index)
}

func (t *task) row() []byte { return t.batch.Rows[t.index] }

func (t *task) cell(column int) []byte { return t.batch.Cells[column][t.index] }

const positionSize = 8

// appendPosition appends bytes that sort as the rows stand in the input.
func (t *task) appendPosition(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(dst, t.position)
}

// equalsNothing reports whether the row has a key of that many columns, and none of them has a value.
func (t *task) equalsNothing(keys int) bool {
	return keys > 0 && !t.HasKey(keys) && !t.source.isPlainLines()
}

// blame adds the row's place to a sorter's error, if the row is its cause.
func (t *task) blame(err error) error {
	if errors.Is(err, unsafesort.ErrRecordTooLarge) {
		return t.Place.Refuse(err)
	}
	return err
}

// release lets go of a split's rows, and of the room that a long one took.
func (t *task) release() {
	const kept = 64 << 10
	clear(t.batch.Rows[:cap(t.batch.Rows)])
	for _, cells := range t.batch.Cells {
		clear(cells[:cap(cells)])
	}
	t.batch.Rows = t.batch.Rows[:0]
	t.Release()
	if cap(t.key) > kept || cap(t.value) > kept {
		t.key, t.value = nil, nil
	}
}
