package table

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/cpu"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/unsafesort"
)

// A task goes through the rows of one split after another, on one goroutine.
type task struct {
	*column.Parser // has the values of the current row
	source         *source
	batch          Batch
	index          int    // of the current row in the batch
	onlyLF         bool   // no row up to the batch's last has another line end
	position       uint64 // grows with each row; its upper half is the split's number

	key, value []byte // room in which to make the row's record

	_ cpu.CacheLinePad // Each worker writes to its task for every row.
}

// recordRoom is large enough that two workers' buffers share no cache line.
const recordRoom = 256

func (s *source) newTask() *task {
	parser := s.selection.NewParser()
	s.parsers = append(s.parsers, parser)
	return &task{Parser: parser, source: s, key: make([]byte, 0, recordRoom), value: make([]byte, 0, recordRoom)}
}

// read takes the next batch, and returns what follows its rows: nil, io.EOF or an error.
func (t *task) read(split InputSplit) error {
	t.batch.Rows = t.batch.Rows[:0]
	err := split.Read(&t.batch)
	text, isText := split.(textSplit)
	t.onlyLF = isText && text.OnlyLF()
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

const splitNumberSize = 4

func (t *task) splitNumber() uint32 { return uint32(t.position >> 32) }

// appendSplitNumber appends bytes that sort as the splits do. That is enough to tell which of two rows came first
// in a Combine, since one adder takes all the rows of a split and keeps their order.
func (t *task) appendSplitNumber(dst []byte) []byte {
	return binary.BigEndian.AppendUint32(dst, t.splitNumber())
}

// appendPosition appends bytes that sort as the rows stand in the input.
func (t *task) appendPosition(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(dst, t.position)
}

// equalsNothing reports whether the row has a key of that many columns, and none of them has a value.
func (t *task) equalsNothing(keys int) bool {
	return keys > 0 && !t.HasKey(keys) && !t.source.isPlainLines()
}

// withPlace adds the row's place to a sorter's error, if the row is its cause.
func (t *task) withPlace(err error) error {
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
		t.key, t.value = make([]byte, 0, recordRoom), make([]byte, 0, recordRoom)
	}
}
