package column

import (
	"slices"

	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/decimal"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/scalar"
)

// This file reads the cells of columns that have types of their own.

// SetTypes takes the type of each column's cells, and checks it against the column's suffix.
func (s *Selection) SetTypes(types []cell.Type) error {
	s.JSON = slices.ContainsFunc(types, func(t cell.Type) bool { return t.Kind == cell.JSON })
	if !slices.ContainsFunc(types, scalar.IsTyped) {
		return nil
	}
	s.Types, s.Ragged = types, true
	for i, t := range types {
		switch c := &s.Columns[i]; {
		case scalar.IsText(t) && !c.Typed:
			c.Type = Text
		case scalar.IsText(t):
		case !c.Typed, c.Type == Number && scalar.IsNumber(t), c.Type == Time && scalar.IsTime(t):
			c.Type = Native
		default:
			return diag.Jobf("%s holds %s, and is compared so: leave out its type", s.title(i), holds(t))
		}
	}
	return nil
}

// Holds says in a word what the values of a column with a type are compared as.
func (s *Selection) Holds(i int) string {
	switch s.Columns[i].Type {
	case Number:
		return "numbers"
	case Time:
		return "times"
	}
	return holds(s.Types[i])
}

func holds(t cell.Type) string {
	switch {
	case scalar.IsNumber(t):
		return "numbers"
	case scalar.IsTime(t):
		return "times"
	case t.Kind == cell.Bool:
		return "booleans"
	}
	return "text"
}

var boolTexts = [2][]byte{[]byte("false"), []byte("true")}

// parseNative leaves the row of its error as the current one.
func (p *Parser) parseNative(i int, cells [][]byte) error {
	t, values := p.Types[i], p.vectors[i][:len(cells)]
	for row, c := range cells {
		switch v := &values[row]; {
		case c == nil:
			v.setAbsent()
		case scalar.IsTime(t):
			*v = Value{kind: kindTime, noDate: t.Kind == cell.TimeOfDay}
			v.units, v.nanos = scalar.Instant(t, c)
		case t.Kind == cell.Bool:
			*v = Value{kind: kindBool, text: boolTexts[c[0]&1]}
		default:
			if err := p.readNative(v, t, c); err != nil {
				p.Row = row
				return err
			}
		}
	}
	return nil
}

// readNative takes a float as the shortest decimal that tells it from all others, which keeps their order.
func (p *Parser) readNative(v *Value, t cell.Type, c []byte) error {
	if t.Kind != cell.Float {
		units, fits := scalar.Int(t, c)
		if f, ok := decimal.FixedOf(units, t.Scale); fits && ok {
			v.setFixed(f)
			return nil
		}
	}
	start := len(p.derived)
	p.derived = scalar.AppendText(p.derived, t, c)
	text := p.derived[start:]
	if f, ok := decimal.ParseFixed(text, '.'); ok {
		v.setFixed(f)
		return nil
	}
	n, err := decimal.ParseAny(text)
	if err == nil {
		p.setNumber(v, n)
	}
	return err
}
