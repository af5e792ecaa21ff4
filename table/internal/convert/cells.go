package convert

import (
	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/scalar"
)

// A CellDecoder visits cells of any type. The zero value is ready.
type CellDecoder struct {
	JSON  JSONDecoder
	value Value
	room  []byte
}

// KindOf returns what the cells of a type are visited as. A time is a String, since no format needs more of it.
func KindOf(t cell.Type) Kind {
	switch {
	case t.Kind == cell.JSON:
		return Null
	case t.Kind == cell.Bool:
		return Bool
	case scalar.IsNumber(t):
		return Number
	}
	return String
}

// Decode visits a cell, which is nil if it has no value.
func (d *CellDecoder) Decode(name []byte, t cell.Type, c []byte, v Visitor) {
	switch {
	case c == nil:
		d.value.Kind = Null
	case t.Kind == cell.JSON:
		d.JSON.Decode(name, c, v)
		return
	case t.Kind <= cell.String:
		d.value.Kind, d.value.Text = String, c
	default:
		d.room = scalar.AppendText(d.room[:0], t, c)
		d.value = Value{Kind: KindOf(t), Text: d.room, IsFloat: t.Kind == cell.Float}
	}
	v.Value(name, &d.value)
}
