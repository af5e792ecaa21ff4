package parquet

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/table"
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

	rows  []byte
	sizes [batchRows]int // of each row of the batch, and then where its next entry goes
}

// entriesAtOnce is how many entries all columns have ready together.
const entriesAtOnce = 16 << 10

func (r *reader) newWorkspace() *workspace {
	s := &workspace{columns: make([]columnReader, len(r.needed))}
	count := min(max(entriesAtOnce/max(len(r.needed), 1), 8), 512) &^ 7
	for i, leaf := range r.needed {
		c := &s.columns[i]
		*c = columnReader{leaf: leaf, def: leaf.def, shared: s}
		c.entryRoom, c.defRoom, c.indexes = make([]entry, count), make([]uint32, count), make([]uint32, count)
		if leaf.rep > 0 {
			c.repRoom = make([]uint32, count)
		}
	}
	for _, leaf := range r.wanted {
		i, _ := slices.BinarySearchFunc(r.needed, leaf, func(a, b *node) int { return a.first - b.first })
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

// Read makes rows a column at a time. The cells are parts of the pages.
func (s *split) Read(b *table.Batch) error {
	b.Input, b.Rows, b.Lines = s.file.input, b.Rows[:0], b.Lines[:0]
	count, err := s.refill()
	if err != nil {
		return err
	}
	count = s.measureRows(count)
	if s.sizes[count-1] > maxRowSize {
		return blame(fmt.Sprintf("%s, row %d", s.file.name, s.line+int64(count)), errLargeRow)
	}
	b.Rows = s.makeRows(b.Rows, count)
	b.Cells = slices.Grow(b.Cells[:0], len(s.cellsOf))[:len(s.cellsOf)]
	for i, c := range s.cellsOf {
		b.Cells[i] = c.appendCells(b.Cells[i][:0], count)
	}
	for i := range s.columns {
		s.columns[i].pass(count)
	}
	for range count {
		s.line++
		b.Lines = append(b.Lines, s.line)
	}
	s.rowsLeft -= int64(count)
	return nil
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

// refill returns how many rows all columns have ready, or io.EOF.
func (s *split) refill() (count int, err error) {
	if err = errs.Cause(s.reader.ctx); err == nil && !s.started {
		err = s.start()
	}
	count = int(min(s.rowsLeft, batchRows))
	for i := 0; i < len(s.columns) && err == nil; i++ {
		c := &s.columns[i]
		switch {
		case s.rowsLeft == 0 && c.next < len(c.entries):
			err = damagef("a column has more rows than its row group")
		case s.rowsLeft == 0 || c.ready() > 0:
		case c.leaf.rep > 0:
			err = c.refillLists(s.rowsLeft)
		default:
			err = c.refill()
		}
		if err != nil {
			return 0, s.blame(c, err)
		}
		count = min(count, c.ready())
	}
	if err == nil && count == 0 {
		err = io.EOF
	}
	return count, err
}

func (s *split) blame(c *columnReader, err error) error {
	if err == io.EOF {
		err = damagef("a column has fewer rows than its row group")
	}
	return blame(fmt.Sprintf("%s, row group %d, column %q", s.file.name, s.number, c.leaf.path()), err)
}

// measureRows sets the sizes of the next rows, and returns how many of them make a batch. Only the last may be large.
func (s *split) measureRows(count int) int {
	sizes := s.sizes[:count]
	clear(sizes)
	for i := range s.columns {
		s.columns[i].addSizes(sizes)
	}
	total := 0
	for i, size := range sizes {
		if total += size; total >= batchBytes {
			return i + 1
		}
	}
	return count
}

// makeRows leaves padding after each row, so that its values can be copied with no regard to their size.
func (s *split) makeRows(rows [][]byte, count int) [][]byte {
	if s.reader.scan.CellsOnly {
		return append(rows, make([][]byte, count)...)
	}
	offsets, total := s.sizes[:count], 0
	for _, size := range offsets {
		total += binary.MaxVarintLen32 + size + padding
	}
	all := slices.Grow(s.rows[:0], total)
	for i, size := range offsets {
		start := len(all)
		all = binary.AppendUvarint(all, uint64(size))
		offsets[i] = len(all)
		rows, all = append(rows, all[start:len(all)+size]), all[:len(all)+size+padding]
	}
	for i := range s.columns {
		s.columns[i].copyTo(all, offsets)
	}
	s.rows = all
	return rows
}

func (s *split) Close() {
	if cap(s.rows) > 4*batchBytes { // A large row has been through.
		s.rows = nil
	}
	s.file.release()
	s.reader.idle <- s.workspace
}
