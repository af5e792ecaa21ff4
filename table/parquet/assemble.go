package parquet

import (
	"encoding/json"

	"github.com/tungsort/tungsort/table/internal/compose"
	"github.com/tungsort/tungsort/table/internal/convert"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/scalar"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// This file puts the structs, lists and maps of a row together again, for another format.

// memberNames are those of a group's fields, kept apart.
func (n *node) memberNames() []string { return new(compose.NameSet).AddAll(n.names()) }

// Shape implements convert.Source.
func (l *layout) Shape() (*convert.Shape, bool) {
	shape := convert.NewShape()
	return shape, l.root.addMembers(shape)
}

func (n *node) addMembers(to *convert.Shape) (complete bool) {
	complete = true
	for i, name := range n.memberNames() {
		switch child := n.children[i]; {
		case child.first == child.end:
		case child.repeats() || child.isList || child.isMap || child.isJSON:
			to.Add(name, convert.Null)
			complete = false
		case child.isLeaf():
			to.Add(name, convert.KindOf(child.cell))
		default:
			complete = child.addMembers(to.Add(name, convert.Object)) && complete
		}
	}
	return complete
}

// An assembler has a cursor in each column of a row.
type assembler struct {
	convert.CellDecoder
	*schema
	names   map[*node][][]byte // of each group's fields
	columns []columnCursor
	visitor convert.Visitor
	room    []byte
	broken  bool // the columns' levels do not fit together
}

// A columnCursor is at an entry. Past the last one, ended is set and the levels are 0.
type columnCursor struct {
	def, rep    uint32
	value, rest []byte
	ended       bool
}

var errLevels = diag.Inputf("the input is damaged: the columns of a row disagree on its lists or structs")

// NewDecoder implements convert.Source.
func (l *layout) NewDecoder() convert.Decoder {
	a := &assembler{schema: l.schema, names: map[*node][][]byte{}, columns: make([]columnCursor, len(l.leaves)), room: []byte{}}
	return func(row []byte, v convert.Visitor) error {
		row, _ = slot.Cut(row)
		for i, leaf := range a.leaves {
			c := &a.columns[i]
			*c = columnCursor{}
			c.rest, row = leaf.cutColumn(row)
			c.def, c.value, c.rest = leaf.cutEntry(c.rest)
		}
		a.visitor = v
		a.members(a.root)
		for i := range a.columns {
			if a.broken || !a.columns[i].ended {
				return errLevels
			}
		}
		return nil
	}
}

// advance passes one entry in each of a field's columns.
func (a *assembler) advance(n *node) {
	for i := n.first; i < n.end; i++ {
		c := &a.columns[i]
		if a.broken = a.broken || c.ended; len(c.rest) <= 1 {
			*c = columnCursor{ended: true}
			continue
		}
		c.rep = uint32(c.rest[0])
		c.def, c.value, c.rest = a.leaves[i].cutEntry(c.rest[1:])
	}
}

// passAbsent passes the entries that say that a field has no value.
func (a *assembler) passAbsent(n *node) {
	for _, c := range a.columns[n.first:n.end] {
		a.broken = a.broken || c.def != n.parent.def || n.def == n.parent.def
	}
	a.advance(n)
}

func (a *assembler) isPresent(n *node) bool { return a.columns[n.first].def >= n.def }

func (a *assembler) members(n *node) {
	names := a.names[n]
	if names == nil {
		for _, name := range n.memberNames() {
			names = append(names, []byte(name))
		}
		a.names[n] = names
	}
	for i, child := range n.children {
		if child.first < child.end {
			a.field(child, names[i])
		}
	}
}

// field visits what a group has of one of its fields.
func (a *assembler) field(n *node, name []byte) {
	switch {
	case n.repeats():
		a.each(n, name, convert.Array, func() { a.value(n, nil) })
	case a.isPresent(n):
		a.value(n, name)
	default:
		a.passAbsent(n)
		a.Decode(name, n.cell, nil, a.visitor)
	}
}

// each visits all the values of a repeated field, as one array or object.
func (a *assembler) each(n *node, name []byte, kind convert.Kind, visit func()) {
	a.visitor.Open(name, kind)
	if a.isPresent(n) {
		for visit(); a.columns[n.first].rep == n.rep && !a.broken; {
			visit()
		}
	} else {
		a.passAbsent(n)
	}
	a.visitor.Close()
}

// value visits a field that is present.
func (a *assembler) value(n *node, name []byte) {
	switch inner := n.repeatedChild(); {
	case n.isLeaf():
		if c := a.cell(n); n.isJSON && json.Valid(c) {
			a.JSON.Decode(name, c, a.visitor)
		} else {
			a.Decode(name, n.cell, c, a.visitor)
		}
	case inner != nil && n.isMap && len(inner.children) == 2 && inner.children[0].isLeaf() && !inner.children[0].repeats() &&
		inner.children[1].first < inner.children[1].end:
		a.each(inner, name, convert.Object, func() {
			var key []byte
			if c := a.cell(inner.children[0]); c != nil {
				key = scalar.AppendText(nil, inner.children[0].cell, c)
			}
			a.field(inner.children[1], key)
		})
	case inner != nil && inner.wrapsElement():
		a.each(inner, name, convert.Array, func() { a.field(inner.children[0], nil) })
	case inner != nil:
		a.field(inner, name)
	default:
		a.visitor.Open(name, convert.Object)
		a.members(n)
		a.visitor.Close()
	}
}

// cell passes a leaf's entry, and returns its value or nil.
func (a *assembler) cell(leaf *node) []byte {
	c := a.columns[leaf.first]
	if a.advance(leaf); c.def < leaf.def || c.ended {
		return nil
	}
	if !leaf.isWord() {
		return c.value
	}
	a.room = leaf.appendCell(a.room[:0], c.value)
	return a.room
}

// repeatedChild returns the one field of a list or a map, or nil.
func (n *node) repeatedChild() *node {
	if (n.isList || n.isMap) && len(n.children) == 1 && n.children[0].repeats() {
		return n.children[0]
	}
	return nil
}

// wrapsElement reports whether the repeated field of a list only holds the element. In the forms that the format
// keeps for old files, it is the element.
func (n *node) wrapsElement() bool {
	return len(n.children) == 1 && !n.children[0].repeats() && n.Name != "array" && n.Name != n.parent.Name+"_tuple"
}
