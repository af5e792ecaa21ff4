package rows

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/tungsort/tungsort/internal/unchecked"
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
	batchCells = 8 << 10                 // A row may have more.
	batchBytes = bytemask.MaxOffsets / 2 // which its last row may pass
)

// A cutter turns rows into a batch.
type cutter struct {
	*input
	mostRows int      // of a batch
	line     int64    // of the row being cut
	cells    [][]byte // of that row, one for each column
	picked   [][]byte // its fields that have one of the indexes
	scratch  []byte   // what is not a part of the rows: unquoted cells and rewritten rows

	// The offsets in these are from the start of text, which holds the batch's rows.
	text       []byte
	stops      []uint16         // just before the first field, and then at the end of each field of a plain row
	firstStops [batchRows]int32 // for each row, the stop before its first field, or -1 if it is cut alone
	regular    bool             // all rows have passed passRegular
	json       jsonWalker
}

func (c *cutter) begin(in *input, b *Batch) {
	c.input = in
	c.regular = false
	c.mostRows = min(max(batchCells/max(len(in.Columns), 1), 1), batchRows)
	c.scratch = c.scratch[:0]
	c.cells = slices.Grow(c.cells[:0], len(in.Columns))[:len(in.Columns)]
	b.Input, b.Rows, b.Lines = in.index, slices.Grow(b.Rows[:0], c.mostRows), slices.Grow(b.Lines[:0], c.mostRows)
	b.Cells = slices.Grow(b.Cells[:0], len(in.Columns))[:len(in.Columns)]
	for i := range b.Cells {
		b.Cells[i] = slices.Grow(b.Cells[i][:0], c.mostRows)
	}
}

// fill makes the empty batch b of a segment's next lines, of which there must be one. They may all be no rows.
func (c *cutter) fill(b *Batch, g *segment) error {
	start := g.pos
	g.take(b, c.mostRows, start+batchBytes)
	if !c.cutsRows && !c.hasNonRows {
		return nil
	}
	base := start / bytemask.Size * bytemask.Size
	c.text = g.data[base:g.pos]
	if c.findStops(g.stops, base); c.dialect.Format == JSONL {
		c.json.begin(c.text, start-base)
	}
	count, err := c.sift(b, g, start, base)
	b.Rows, b.Lines = b.Rows[:count], b.Lines[:count]
	for i := range b.Cells {
		b.Cells[i] = b.Cells[i][:count]
		if len(c.stops) > 0 {
			c.cutColumn(b.Cells[i], c.fields[i], g.hasDoubledQuotes)
		}
	}
	return err
}

// findStops leaves none if every row is to be cut alone.
func (c *cutter) findStops(stops bitset, base int) {
	c.stops = c.stops[:0]
	switch {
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
	count, next, end = c.passRegular(b.Rows, next, end)
	c.regular = count == len(b.Rows)
	for i := count; i < len(b.Rows); i++ {
		row, first, from := b.Rows[i], next-1, end
		end += len(row)
		if next < len(stops) {
			next = c.stopAfter(next, end)
		}
		c.line = b.Lines[i]
		if c.mayBeNoRow(row) {
			if keep, err := c.admit(row); err != nil {
				return count, err
			} else if !keep {
				continue
			}
		}
		c.firstStops[count] = -1
		switch fields := next - 1 - first; {
		case fields >= c.leastFields && fields <= c.mostFields && stops[first]+1 == uint16(from):
			c.firstStops[count] = int32(first)
		case c.json.fit(from, end, b.Cells, count): // Only JSON leaves a pattern, and all inputs have one format.
		case c.cutsRows:
			if row, err = c.cut(row, base+end, g); err != nil {
				return count, err
			}
			for column, cell := range c.cells {
				b.Cells[column][:c.mostRows][count] = cell
			}
		}
		b.Rows[count], b.Lines[count] = row, c.line
		count++
	}
	return count, nil
}

// passRegular does what sift does for the first rows, as long as they are plain and have the table's width. It takes
// the first row's offset and the stop after that, and returns those of the row that it has stopped at.
func (c *cutter) passRegular(rows [][]byte, next, start int) (count, _, _ int) {
	stops, width := c.stops, c.dialect.width
	if width < c.leastFields || len(stops) == 0 || stops[next-1]+1 != uint16(start) {
		return 0, next, start
	}
	for ; count < len(rows); count++ {
		row, last := rows[count], next+width-1
		if uint(last) >= uint(len(stops)) || int(stops[last]) != start+len(row)-1 || c.mayBeNoRow(row) {
			break
		}
		c.firstStops[count%batchRows] = int32(next - 1)
		next, start = last+1, start+len(row)
	}
	return count, next, start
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
func (c *cutter) cutColumn(cells [][]byte, field int, hasDoubledQuotes bool) {
	d, text, stops := &c.dialect, c.text, c.stops[min(field, len(c.stops)):]
	firstStops, needsCare := c.firstStops[:len(cells)], false
	for i, first := range firstStops { // with no call, which would cost it its registers
		if first >= 0 {
			start, end := int(stops[first]+1), int(stops[first+1])
			cells[i] = text[start:end]
			// Both bytes are in the row, or the second is the line break before it.
			if *unchecked.To(text).Add(start).Byte() == '"' || end > 0 && *unchecked.To(text).Add(end - 1).Byte() == '\r' {
				needsCare = true
			}
		}
	}
	for i := 0; needsCare && i < len(cells); i++ {
		if cell := cells[i]; firstStops[i] >= 0 && len(cell) > 0 {
			if withStop := cell[:len(cell)+1]; withStop[len(cell)] == '\n' {
				cell = d.Body(withStop)
			}
			switch {
			case len(cell) == 0 || cell[0] != '"':
			case !hasDoubledQuotes && d.Quotes() && cell[len(cell)-1] == '"':
				cell = cell[1 : len(cell)-1]
			default:
				cell = d.Unquote(cell, &c.scratch)
			}
			cells[i] = cell
		}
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
		return row, c.cutJSON(len(c.text)-(g.pos-end)-len(row), row, body)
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
