package rows

import (
	"errors"
	"slices"
)

// A Batch is some rows of one input, and their cells. Package table documents it.
type Batch struct {
	Input int
	Rows  [][]byte
	Lines []int64
	Cells [][][]byte
}

// batchRows is few enough that a batch's rows are still in cache when their cells are parsed.
const batchRows = 256

// A cutter turns rows into a batch.
type cutter struct {
	*input
	line    int64    // of the row being cut
	cells   [][]byte // of that row, one for each column
	fields  [][]byte
	seen    []bool // for each step of the JSON paths
	scratch []byte // what is not a part of the rows: unquoted cells and rewritten rows
}

func (c *cutter) begin(in *input, b *Batch) {
	c.input = in
	c.scratch = c.scratch[:0]
	c.cells = slices.Grow(c.cells[:0], len(in.Columns))[:len(in.Columns)]
	b.Input, b.Rows, b.Lines = in.index, b.Rows[:0], b.Lines[:0]
	b.Cells = slices.Grow(b.Cells[:0], len(in.Columns))[:len(in.Columns)]
	for i := range b.Cells {
		b.Cells[i] = b.Cells[i][:0]
	}
}

// fill adds a segment's rows to b until that is full.
func (c *cutter) fill(b *Batch, g *segment) (err error) {
	for g.pos < g.limit && len(b.Rows) < batchRows {
		var row []byte
		row, c.line = g.next()
		if c.mayStartNonRow[row[0]] {
			if keep, err := c.admit(row); err != nil {
				return err
			} else if !keep {
				continue
			}
		}
		if c.cutsRows {
			if row, err = c.cut(row, g.irregular.has(g.pos-1)); err != nil {
				return err
			}
		}
		b.Rows = append(b.Rows, row)
		b.Lines = append(b.Lines, c.line)
		for i, cell := range c.cells {
			b.Cells[i] = append(b.Cells[i], cell)
		}
	}
	return nil
}

// cut checks a row and sets its cells. It returns the row, rewritten if the job wants that.
func (c *cutter) cut(row []byte, irregular bool) ([]byte, error) {
	d := &c.dialect
	body := d.Body(row)
	if c.decoded {
		if err := c.checkDecoding(body); err != nil {
			return nil, err
		}
	}
	if d.Format == JSONL {
		return row, c.cutJSON(body)
	}
	if irregular {
		if d = d.Of(body); d == &c.dialect {
			if err := c.noteOpenQuote(); err != nil {
				return nil, err
			}
		}
	}
	var rest []byte
	c.fields, rest = d.pick(c.fields[:0], body, c.indexes)
	if c.checksFields {
		if err := c.checkFields(d, body, rest); err != nil {
			return nil, err
		}
	}
	for i, pick := range c.picks {
		c.cells[i] = nil
		if pick < len(c.fields) {
			c.cells[i] = d.Unquote(c.fields[pick], &c.scratch)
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
	c.fields = c.fields[:0]
	for body != nil && len(c.fields) < len(c.order) {
		var field []byte
		field, body = d.Cut(body)
		c.fields = append(c.fields, field)
	}
	order := c.order
	for len(order) > 0 && order[len(order)-1] >= len(c.fields) {
		order = order[:len(order)-1] // A short row stays short where it can.
	}
	row, start := c.scratch, len(c.scratch)
	for _, from := range order {
		if from < len(c.fields) {
			row = append(row, c.fields[from]...)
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
