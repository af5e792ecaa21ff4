package parquet

import (
	"encoding/binary"
	"time"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/convert"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/scalar"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// This file takes the rows of another format apart into columns.

// EncodersFor lets package table convert rows to Parquet.
func (parquetFormat) EncodersFor(shape *convert.Shape, sorted [][]string) (table.Encoder, func() convert.Encoder, error) {
	if len(shape.Members) == 0 {
		return nil, nil, diag.Inputf("the output would have no columns, as when no row is left to show them, and readers of Parquet refuse such a file")
	}
	var fields [][]schemaElement
	for _, member := range shape.Members {
		field, err := appendField(nil, member.Name, member, 0)
		if err != nil {
			return nil, nil, err
		}
		fields = append(fields, field)
	}
	s, err := schemaOf(fields)
	if err != nil {
		return nil, nil, err
	}
	l := newLayout(s)
	for _, path := range sorted {
		leaf := s.root.descend(path)
		if leaf == nil || !leaf.isLeaf() || leaf.rep > 0 || leaf.isJSON {
			break
		}
		l.sortable = append(l.sortable, leaf.first)
	}
	return l, func() convert.Encoder { return newShredder(s, shape) }, nil
}

// appendField appends the elements of an optional field that holds all that a shape stands for. Values of several
// kinds, and those nested more deeply than readers go, are kept as the text of JSON.
func appendField(dst []schemaElement, name string, s *convert.Shape, depth int) (_ []schemaElement, err error) {
	const deepest = 24
	kind, isOne := s.Kind()
	switch {
	case isOne && kind < convert.Object:
		t, err := typeOf(s, kind)
		return append(dst, newLeaf(name, t)), err
	case isOne && depth < deepest && kind == convert.Array:
		list, inner := newElement(name, &format.ListType{}), schemaElement{Name: "list", Repetition: thrift.New(format.Repeated)}
		list.Children, inner.Children = thrift.New[int32](1), thrift.New[int32](1)
		if s.Element == nil {
			return append(dst, list, inner, newLeaf("element", cell.Type{Kind: cell.String})), nil
		}
		return appendField(append(dst, list, inner), "element", s.Element, depth+1)
	case isOne && depth < deepest && len(s.Members) > 0:
		group := newElement(name, nil)
		group.Children = thrift.New(int32(len(s.Members)))
		dst = append(dst, group)
		for i := 0; i < len(s.Members) && err == nil; i++ {
			dst, err = appendField(dst, s.Members[i].Name, s.Members[i], depth+1)
		}
		return dst, err
	}
	text := newElement(name, &format.JsonType{})
	text.Type = thrift.New(format.ByteArray)
	return append(dst, text), nil
}

// typeOf returns the plainest type that holds all of a shape's values exactly.
func typeOf(s *convert.Shape, kind convert.Kind) (cell.Type, error) {
	const wordDigits, mostDigits = 18, 38
	numbers, digits := s.Numbers, s.Numbers.Whole+s.Numbers.Places
	if err := convert.CheckUTF8([]byte(s.Path())); err != nil {
		return cell.Type{}, err
	}
	switch {
	case kind == convert.Bool:
		return cell.Type{Kind: cell.Bool, Size: 1}, nil
	case kind == convert.Date:
		return cell.Type{Kind: cell.Date, Size: 4}, nil
	case kind == convert.Time && !s.Times.HasNanos:
		return cell.Type{Kind: cell.Timestamp, Size: wordSize, Scale: 6}, nil
	case kind == convert.Time && !s.Times.Far:
		return cell.Type{Kind: cell.Timestamp, Size: wordSize, Scale: 9}, nil
	case kind != convert.Time && kind != convert.Number:
		return cell.Type{Kind: cell.String}, nil
	case kind == convert.Time:
	case numbers.AreFloats:
		return cell.Type{Kind: cell.Float, Size: wordSize}, nil
	case !numbers.NotInt64:
		return cell.Type{Kind: cell.Int, Size: wordSize}, nil
	case !numbers.NotFinite && digits <= wordDigits:
		return cell.Type{Kind: cell.Int, Size: wordSize, Scale: numbers.Places, Precision: wordDigits}, nil
	case !numbers.NotFinite && digits <= mostDigits:
		return cell.Type{Kind: cell.BigEndianInt, Size: 16, Scale: numbers.Places, Precision: mostDigits}, nil
	case !numbers.NotFloat64:
		return cell.Type{Kind: cell.Float, Size: wordSize}, nil
	}
	return cell.Type{}, diag.Inputf("no type of Parquet holds all the values of column %s exactly: to round them, pass --type %s:float, and to keep them as text, --type %[2]s:text",
		diag.Excerpt(s.Path()), s.Path())
}

// A shredder is a convert.Encoder.
type shredder struct {
	*schema
	columns [][]byte // the entries of each leaf
	open    []openField
	seen    []bool // for each open group, which of its fields have come
	json    convert.JSONEncoder
	inJSON  *node // the leaf that an object or an array is being written for, or nil
	room    []byte
	err     error
}

// An openField is a group or a list.
type openField struct {
	*node
	shape *convert.Shape
	count int // of a list's elements, or the likeliest field of a group
}

func newShredder(s *schema, shape *convert.Shape) *shredder {
	e := &shredder{schema: s, columns: make([][]byte, len(s.leaves)), json: convert.JSONEncoder{Bare: true}, room: []byte{}}
	e.push(s.root, shape)
	return e
}

func (e *shredder) push(n *node, shape *convert.Shape) {
	e.open = append(e.open, openField{node: n, shape: shape})
	e.seen = append(e.seen, make([]bool, len(n.children))...)
}

// enter returns the field of the next value.
func (e *shredder) enter(name []byte) (*node, *convert.Shape) {
	parent := &e.open[len(e.open)-1]
	if !parent.isList {
		i := parent.shape.Find(name, parent.count)
		parent.count, e.seen[len(e.seen)-len(parent.children)+i] = i+1, true
		return parent.children[i], parent.shape.Members[i]
	}
	inner := parent.children[0]
	if parent.count++; parent.count > 1 {
		e.putByte(inner, inner.rep)
	}
	e.seen[len(e.seen)-1] = true
	return inner.children[0], parent.shape.Element
}

// putByte adds a repetition level, or the entry of a definition level, to each of a field's columns.
func (e *shredder) putByte(n *node, level uint32) {
	for i := n.first; i < n.end; i++ {
		e.columns[i] = append(e.columns[i], byte(level))
	}
}

func (e *shredder) put(leaf *node, value []byte, err error) {
	if e.columns[leaf.first] = leaf.appendValue(e.columns[leaf.first], value); err != nil && e.err == nil {
		e.err = diag.Inputf("column %s: %w", diag.Excerpt(leaf.path()), err)
	}
}

func (e *shredder) putJSON(leaf *node) {
	var err error
	e.room, err = e.json.AppendRow(e.room[:0])
	e.put(leaf, e.room, err)
}

func (e *shredder) Value(name []byte, v *convert.Value) {
	if e.inJSON != nil {
		e.json.Value(name, v)
		return
	}
	var err error
	switch n, _ := e.enter(name); {
	case v.Kind == convert.Null:
		e.putByte(n, n.def-1)
	case n.isJSON:
		e.json.Value(nil, v)
		e.putJSON(n)
	case v.Kind == convert.String:
		e.put(n, v.Text, convert.CheckUTF8(v.Text))
	case v.Kind == convert.Bool && v.Text[0] == 't':
		e.put(n, trueAndFalse[:1], nil)
	case v.Kind == convert.Bool:
		e.put(n, nil, nil)
	case v.Kind == convert.Number:
		e.room, err = scalar.AppendNumber(e.room[:0], n.cell, v.Text)
		e.put(n, e.room, err)
	default:
		e.room = binary.LittleEndian.AppendUint64(e.room[:0], uint64(ticksOf(v.Time, n.cell)))
		e.put(n, e.room[:n.cell.Size], nil)
	}
}

func ticksOf(at time.Time, t cell.Type) int64 {
	switch {
	case t.Kind == cell.Date:
		return at.Unix() / scalar.SecondsPerDay
	case t.Scale == 6:
		return at.UnixMicro()
	}
	return at.UnixNano()
}

func (e *shredder) Open(name []byte, kind convert.Kind) {
	if e.inJSON == nil {
		n, shape := e.enter(name)
		if !n.isJSON {
			e.push(n, shape)
			return
		}
		e.inJSON = n
	}
	e.json.Open(name, kind)
}

func (e *shredder) Close() {
	if e.inJSON == nil {
		e.pop()
		return
	}
	if e.json.Close(); e.json.Depth() == 0 {
		e.putJSON(e.inJSON)
		e.inJSON = nil
	}
}

// pop gives an entry to each column of the fields that have not come, or of a list with no elements.
func (e *shredder) pop() {
	closed := e.open[len(e.open)-1]
	start := len(e.seen) - len(closed.children)
	for i, child := range closed.children {
		if !e.seen[start+i] {
			e.putByte(child, closed.def)
		}
	}
	e.open, e.seen = e.open[:len(e.open)-1], e.seen[:start]
}

func (e *shredder) AppendRow(dst []byte) ([]byte, error) {
	root := e.open[0]
	e.pop()
	e.push(root.node, root.shape)
	dst, start := slot.Open(dst)
	for i, leaf := range e.leaves {
		if dst = append(dst, e.columns[i]...); leaf.rep > 0 {
			dst = append(dst, 0)
		}
		e.columns[i] = e.columns[i][:0]
	}
	return slot.Close(dst, start), e.err
}
