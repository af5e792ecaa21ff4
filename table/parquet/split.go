package parquet

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// A batch stays in the processor's cache.
const batchRows, batchBytes = 256, 64 << 10

// A workspace is the memory that one split after another is read through.
type workspace struct {
	arena
	decompressor
	stored  []byte // a page of any column, as the file has it
	columns []columnReader
	cellsOf []*columnReader // each of the scan's columns

	rows, cells []byte
	ends        []int
}

// entriesAtOnce is how many entries all columns have ready together.
const entriesAtOnce = 16 << 10

func (r *reader) newWorkspace() *workspace {
	s := &workspace{columns: make([]columnReader, len(r.needed)), cells: []byte{}}
	count := min(max(entriesAtOnce/max(len(r.needed), 1), 8), 512) &^ 7
	for i, leaf := range r.needed {
		c := &s.columns[i]
		*c = columnReader{leaf: leaf, def: leaf.def, slowPath: leaf.rep > 0, shared: s}
		c.entryRoom, c.defRoom, c.indexes = make([]entry, count), make([]uint32, count), make([]uint32, count)
		if leaf.rep > 0 {
			c.repRoom = make([]uint32, count)
		}
	}
	for _, leaf := range r.wanted {
		i, _ := slices.BinarySearchFunc(r.needed, leaf, func(a, b *node) int { return a.first - b.first })
		s.columns[i].slowPath, s.columns[i].cells = true, [][]byte{}
		s.cellsOf = append(s.cellsOf, &s.columns[i])
	}
	return s
}

// A split is a row group.
type split struct {
	*workspace
	reader   *reader
	file     *openFile
	group    *rowGroup
	number   int   // of the row group, from 1
	line     int64 // of the last row that was read
	rowsLeft int64
	started  bool
}

func (s *split) Read(b *table.Batch) error {
	if err := errs.Cause(s.reader.ctx); err != nil {
		return err
	}
	err := s.readRows()
	b.Input, b.Rows, b.Lines, b.Cells = s.file.input, b.Rows[:0], b.Lines[:0], b.Cells[:0]
	start := 0
	for _, end := range s.ends {
		s.line++
		b.Rows, b.Lines, start = append(b.Rows, s.rows[start:end]), append(b.Lines, s.line), end
	}
	for _, c := range s.cellsOf {
		b.Cells = append(b.Cells, c.cells[:len(s.ends)])
	}
	return err
}

func (s *split) start() error {
	sizes, stored, total, err := s.reader.measure(s.file, s.group)
	if err == nil {
		err = s.reset(s.reader.ctx, total)
	}
	if err != nil {
		return err
	}
	s.started, s.stored = true, s.buffer(stored)
	for i := range s.columns {
		c := &s.columns[i]
		c.start(s.file.pagesOf(&s.group.Columns[c.leaf.first].Meta), sizes[i], &s.arena)
	}
	return nil
}

// readRows replaces rows, ends and the cells. It returns io.EOF with the last ones.
func (s *split) readRows() error {
	s.rows, s.ends, s.cells = s.rows[:0], s.ends[:0], s.cells[:0]
	for _, c := range s.cellsOf {
		c.cells = c.cells[:0]
	}
	if !s.started {
		if err := s.start(); err != nil {
			return err
		}
	}
	for ; s.rowsLeft > 0; s.rowsLeft-- {
		if len(s.ends) == batchRows || len(s.rows) >= batchBytes {
			return nil
		}
		if failed, err := s.appendRow(); err != nil {
			return s.blame(failed, err)
		}
		s.ends = append(s.ends, len(s.rows))
	}
	for i := range s.columns {
		if c := &s.columns[i]; c.next < len(c.entries) {
			return s.blame(c, damagef("a column has more rows than its row group"))
		}
	}
	return io.EOF
}

func (s *split) blame(c *columnReader, err error) error {
	if err == io.EOF {
		err = damagef("a column has fewer rows than its row group")
	}
	return blame(fmt.Sprintf("%s, row group %d, column %q", s.file.name, s.number, c.leaf.path()), err)
}

// shortValue is the most bytes that are copied with no regard to their count, out of one padding and into another.
const shortValue = padding

// appendRow is the loop that every value goes through.
func (s *split) appendRow() (failed *columnReader, err error) {
	row, start := slot.Open(s.rows)
	for i := range s.columns {
		c := &s.columns[i]
		if c.next == len(c.entries) {
			if err := c.refill(); err != nil {
				return c, err
			}
		}
		e := c.entries[c.next]
		size, at := int(max(e.tag, c.def)-c.def), len(row)
		if c.slowPath || size > shortValue || e.tag > slot.Short || cap(row)-at <= shortValue {
			if row, err = s.appendColumn(row, c); err == nil && len(row)-start > maxRowSize {
				err = errLargeRow
			}
			if err != nil {
				return c, err
			}
			continue
		}
		c.next++
		room := row[at : at+1+shortValue]
		room[0] = byte(e.tag)
		*(*[shortValue]byte)(room[1:]) = [shortValue]byte(c.buffer[e.offset:])
		row = row[:at+1+size]
	}
	s.rows = slot.Close(row, start)
	return nil, nil
}

var errLargeRow = unsupportedf("a row is over the limit of %d MiB", maxRowSize>>20)

// appendColumn appends a column's entries of one row, of which the first is ready.
func (s *split) appendColumn(row []byte, c *columnReader) ([]byte, error) {
	if c.leaf.rep > 0 && c.reps[c.next] != 0 {
		return nil, damagef("a column starts in the middle of a list")
	}
	for start := len(row); ; {
		e := c.entries[c.next]
		c.next++
		value := c.buffer[e.offset:][:max(e.tag, c.def)-c.def]
		if len(value) > maxRowSize-(len(row)-start) {
			return nil, errLargeRow
		}
		row = append(binary.AppendUvarint(row, uint64(e.tag)), value...)
		if c.cells != nil {
			s.addCell(c, value, e.tag >= c.def)
		}
		if c.leaf.rep == 0 {
			return row, nil
		}
		rep, err := c.peekRep()
		if row = append(row, byte(rep)); rep == 0 {
			return row, err
		}
	}
}

func (s *split) addCell(c *columnReader, value []byte, present bool) {
	var cell []byte
	if start := len(s.cells); present {
		s.cells = c.leaf.appendCell(s.cells, value)
		cell = s.cells[start:]
	}
	c.cells = append(c.cells, cell)
}

func (s *split) Close() {
	if cap(s.rows) > 4*batchBytes { // A large row has been through.
		s.rows, s.cells = nil, []byte{}
	}
	s.file.release()
	s.reader.idle <- s.workspace
}
