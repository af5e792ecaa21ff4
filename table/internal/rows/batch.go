package rows

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/tungsort/tungsort/table/internal/bytemask"
)

// A Batch is some rows of one input, and their cells. Package table documents it.
type Batch struct {
	Input int
	Rows  [][]byte
	Lines []int64
	Cells [][][]byte
}

// A batch is small enough that its rows are still in cache when their cells are parsed.
const (
	batchRows  = 256
	batchBytes = bytemask.MaxOffsets / 2 // which its last row may pass
)

// A cutter turns rows into a batch.
type cutter struct {
	*input
	line    int64    // of the row being cut
	cells   [][]byte // of that row, one for each column
	picked  [][]byte // its fields that have one of the indexes
	scratch []byte   // what is not a part of the rows: unquoted cells and rewritten rows

	// The offsets in these are from the start of text, which holds the batch's rows.
	text       []byte
	stops      []uint16         // just before the first field, and then at the end of each field of a plain row
	firstStops [batchRows]int32 // for each row, the stop before its first field, or -1 if it is cut alone
	json       jsonWalker
}

func (c *cutter) begin(in *input, b *Batch) {
	c.input = in
	c.scratch = c.scratch[:0]
	c.cells = slices.Grow(c.cells[:0], len(in.Columns))[:len(in.Columns)]
	b.Input, b.Rows, b.Lines = in.index, slices.Grow(b.Rows[:0], batchRows), slices.Grow(b.Lines[:0], batchRows)
	b.Cells = slices.Grow(b.Cells[:0], len(in.Columns))[:len(in.Columns)]
	for i := range b.Cells {
		b.Cells[i] = slices.Grow(b.Cells[i][:0], batchRows)
	}
}

// fill makes the empty batch b of a segment's next lines, of which there must be one. They may all be no rows.
func (c *cutter) fill(b *Batch, g *segment) error {
	start := g.pos
	g.take(b, start+batchBytes)
	if !c.cutsRows && !c.hasNonRows {
		return nil
	}
	base := start / bytemask.Size * bytemask.Size
	c.text = g.data[base:g.pos]
	c.findStops(g.stops, base)
	count, err := c.sift(b, g, start, base)
	b.Rows, b.Lines = b.Rows[:count], b.Lines[:count]
	for i := range b.Cells {
		b.Cells[i] = b.Cells[i][:count]
		if len(c.stops) > 0 {
			c.cutColumn(b.Cells[i], c.fields[i])
		}
	}
	return err
}

// findStops leaves none if every row is to be cut alone.
func (c *cutter) findStops(stops bitset, base int) {
	c.stops = c.stops[:0]
	switch {
	case c.dialect.Format == JSONL:
		c.json.begin(c.text)
	case !c.dialect.findsFields || len(c.text) >= math.MaxUint16:
	case c.decoded && bytes.Contains(c.text, replacement):
	default:
		c.stops = append(c.stops, math.MaxUint16) // which wraps to 0 when 1 is added
		c.stops = bytemask.AppendOffsets(c.stops, stops[base/bytemask.Size:][:bytemask.Words(len(c.text))])
	}
}

// sift moves the lines that are rows to the batch's front, and returns their count. It sets the cells of those that
// need care, and the first stops of the others. The lines start at an offset in the segment, and text does at base.
func (c *cutter) sift(b *Batch, g *segment, start, base int) (count int, err error) {
	stops, next, end := c.stops, 1, start-base
	for next < len(stops) && int(stops[next]) < end {
		next++
	}
	for i, row := range b.Rows {
		first, from := next-1, end
		end += len(row)
		next = c.stopAfter(next, end)
		c.line = b.Lines[i]
		if c.mayStartNonRow[row[0]] {
			if keep, err := c.admit(row); err != nil {
				return count, err
			} else if !keep {
				continue
			}
		}
		if fields := next - 1 - first; fields >= c.leastFields && fields <= c.mostFields && stops[first]+1 == uint16(from) {
			c.firstStops[count] = int32(first)
		} else if c.firstStops[count] = -1; c.cutsRows {
			if row, err = c.cut(row, base+end, g); err != nil {
				return count, err
			}
			for column, cell := range c.cells {
				b.Cells[column][:batchRows][count] = cell
			}
		}
		b.Rows[count], b.Lines[count] = row, c.line
		count++
	}
	return count, nil
}

// stopAfter returns the first stop at or past the end of a row, given the row's first.
func (c *cutter) stopAfter(next, end int) int {
	stops := c.stops
	// A stop at the row's last byte is its last stop, and most rows have it where the header does.
	if last := next + max(c.dialect.width, 1) - 1; last < len(stops) && int(stops[last]) == end-1 {
		return last + 1
	}
	for next < len(stops) && int(stops[next]) < end {
		next++
	}
	return next
}

// cutColumn sets a column's cells in the rows that have a first stop.
func (c *cutter) cutColumn(cells [][]byte, field int) {
	d, text, stops := &c.dialect, c.text, c.stops[min(field, len(c.stops)):]
	for i, first := range c.firstStops[:len(cells)] {
		if first < 0 {
			continue
		}
		start, end := int(stops[first]+1), int(stops[first+1])
		cell := text[start:end]
		if len(cell) > 0 && cell[len(cell)-1] == '\r' && text[end] == '\n' {
			cell = d.Body(text[start : end+1])
		}
		if text[start] == '"' {
			cell = d.Unquote(cell, &c.scratch)
		}
		cells[i] = cell
	}
}

// cut checks a row that ends at an offset in a segment, and sets its cells. It returns the row, rewritten if the job
// wants that.
func (c *cutter) cut(row []byte, end int, g *segment) ([]byte, error) {
	d := &c.dialect
	body := d.Body(row)
	if c.decoded {
		if err := c.checkDecoding(body); err != nil {
			return nil, err
		}
	}
	if d.Format == JSONL {
		return row, c.cutJSON(len(c.text)-(g.pos-end)-len(row), body)
	}
	if g.irregular.has(end - 1) {
		if d = d.Of(body); d == &c.dialect {
			if err := c.noteOpenQuote(); err != nil {
				return nil, err
			}
		}
	}
	var rest []byte
	c.picked, rest = d.pick(c.picked[:0], body, c.indexes)
	if c.checksFields {
		if err := c.checkFields(d, body, rest); err != nil {
			return nil, err
		}
	}
	for i, pick := range c.picks {
		c.cells[i] = nil
		if pick < len(c.picked) {
			c.cells[i] = d.Unquote(c.picked[pick], &c.scratch)
		}
	}
	if c.rewrites {
		return c.rewrite(d, body, row[len(body):])
	}
	return row, nil
}

var errNoPlaceholder = errors.New("the row lacks a field, so its others cannot be put in the first input's order")

// rewrite makes a row anew from its fields, in the first input's order and with no padding.
func (c *cutter) rewrite(d *Dialect, body, lineEnd []byte) ([]byte, error) {
	c.picked = c.picked[:0]
	for body != nil && len(c.picked) < len(c.order) {
		var field []byte
		field, body = d.Cut(body)
		c.picked = append(c.picked, field)
	}
	order := c.order
	for len(order) > 0 && order[len(order)-1] >= len(c.picked) {
		order = order[:len(order)-1] // A short row stays short where it can.
	}
	row, start := c.scratch, len(c.scratch)
	for _, from := range order {
		if from < len(c.picked) {
			row = append(row, c.picked[from]...)
		} else if d.Blanks {
			return nil, c.here().Refuse(errNoPlaceholder)
		}
		row = append(row, d.Delimiter)
	}
	for field := range d.Fields(body) {
		row = append(append(row, field...), d.Delimiter)
	}
	c.scratch = row[:max(len(row)-1, start)]
	c.scratch = append(c.scratch, lineEnd...)
	return c.scratch[start:], nil
}
