package table

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/compose"
	"github.com/tungsort/tungsort/table/internal/convert"
	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// groupsToConvert takes the place of a format's own Groups. A row has an optional slot for each cell.
type groupsToConvert struct {
	Encoder  // is never used
	columns  []GroupColumn
	rows     convert.Source // of a whole row
	lineEnd  string         // which such a row lacks
	notation *column.Notation
	spaced   []bool // for each column, a space before its cells belongs to the separator, as in "a, b"
	nested   bool   // its members are those of an object called row
}

func newGroupsToConvert(s *source, columns []GroupColumn) *groupsToConvert {
	g := &groupsToConvert{columns: slices.Clone(columns), rows: s.Reader.(convert.Source), notation: s.selection.Notation}
	if s.text != nil {
		g.lineEnd, g.nested = s.text.LineEnd, s.text.Format == rows.JSONL && len(columns) > 1
	}
	var taken compose.NameSet
	if shape, _ := g.rows.Shape(); columns[0].isRow() {
		for _, member := range shape.Members {
			taken.Add(member.Name)
		}
	}
	for i, c := range columns {
		spaced := c.Column >= 0 && s.text != nil && s.text.followsSpace(c.Column)
		if g.spaced = append(g.spaced, spaced); spaced {
			c.Name = strings.TrimPrefix(c.Name, " ")
		}
		g.columns[i].Name = taken.Add(c.Name)
	}
	return g
}

func (c *GroupColumn) isRow() bool { return c.Column < 0 && !c.Computed }

func (g *groupsToConvert) AppendRow(dst []byte, cells [][]byte) []byte {
	for i, c := range cells {
		if g.columns[i].isRow() {
			c = append(slices.Clip(c), g.lineEnd...)
		} else if g.spaced[i] {
			c = bytes.TrimPrefix(c, []byte(" "))
		}
		dst = slot.AppendOptional(dst, c)
	}
	return dst
}

func (g *groupsToConvert) Shape() (shape *convert.Shape, complete bool) {
	shape, complete = convert.NewShape(), true
	for _, c := range g.columns {
		switch {
		case c.isRow() && !g.nested:
			shape, complete = g.rows.Shape()
		case shape.Unnamed: // The results follow as many fields as the rows have.
		case c.isRow():
			shape.Add(c.Name, convert.Null)
			complete = false
		case c.Computed && !c.Period:
			shape.Add(c.Name, convert.Number)
		default:
			shape.Add(c.Name, convert.KindOf(c.Type))
			complete = complete && c.Type.Kind != cell.JSON
		}
	}
	return shape, complete
}

func (g *groupsToConvert) NewDecoder() convert.Decoder {
	decodeRow := g.rows.NewDecoder()
	var cells convert.CellDecoder
	var names [][]byte
	for _, c := range g.columns {
		names = append(names, []byte(c.Name))
	}
	return func(row []byte, v convert.Visitor) (err error) {
		for i := 0; i < len(g.columns) && err == nil; i++ {
			var text []byte
			switch text, row = slot.CutOptional(row); {
			case g.columns[i].isRow() && g.nested:
				cells.JSON.Decode(names[i], text, v)
			case g.columns[i].isRow():
				err = decodeRow(text, v)
			case g.columns[i].Type.Kind != cell.Text || text == nil:
				cells.Decode(names[i], g.columns[i].Type, text, v)
			case g.columns[i].Computed:
				v.Value(names[i], &convert.Value{Kind: convert.Number, Text: text})
			case g.notation.IsMissing(text):
				v.Value(names[i], &convert.Value{Kind: convert.Null})
			default:
				v.Value(names[i], &convert.Value{Kind: convert.String, Text: text})
			}
		}
		return err
	}
}
