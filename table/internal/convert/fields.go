package convert

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/table/internal/compose"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
)

// Fields is the Source of rows that are fields of text. Those that no header names have their positions for names.
type Fields struct {
	Dialect rows.Dialect
	Header  []string // nil if there is none
	Ragged  bool     // rows may have more fields than the header
	Missing func(text []byte) bool
}

func (f *Fields) names() (names []string, taken *compose.NameSet) {
	names, taken = slices.Clone(f.Header), new(compose.NameSet)
	for i := range names {
		if f.FollowsSpace(i) {
			names[i] = names[i][1:]
		}
	}
	return taken.AddAll(names), taken
}

// FollowsSpace reports whether a space belongs to the separator before a field, as in "a, b, c".
func (f *Fields) FollowsSpace(i int) bool {
	return f.Dialect.Spaced() && i > 0 && i < len(f.Header) && strings.HasPrefix(f.Header[i], " ")
}

// Shape implements Source.
func (f *Fields) Shape() (*Shape, bool) {
	shape := NewShape()
	shape.Unnamed = f.Header == nil
	names, _ := f.names()
	for _, name := range names {
		shape.Add(name, String)
	}
	return shape, f.Header != nil && !f.Ragged
}

// NewDecoder implements Source.
func (f *Fields) NewDecoder() Decoder {
	var names [][]byte
	header, taken := f.names()
	for _, name := range header {
		names = append(names, []byte(name))
	}
	var room []byte
	var value Value
	return func(row []byte, v Visitor) error {
		rest := f.Dialect.Body(row)
		d := f.Dialect.Of(rest)
		for i := 0; rest != nil; i++ {
			if f.Header != nil && i == len(f.Header) {
				if d.IsFiller(rest) {
					break
				}
				if !f.Ragged {
					return diag.Inputf("the row %s has more fields than the header; if they come last, pass --ragged", diag.Excerpt(d.Body(row)))
				}
			}
			if i > len(f.Header)+maxPaths {
				return errPaths
			}
			if i == len(names) {
				names = append(names, []byte(taken.Add(strconv.Itoa(i+1))))
			}
			var field []byte
			field, rest = d.Cut(rest)
			room = room[:0]
			value.Kind, value.Text = String, d.Unquote(field, &room)
			if f.FollowsSpace(i) {
				value.Text = bytes.TrimPrefix(value.Text, []byte(" "))
			}
			if f.Missing != nil && f.Missing(value.Text) {
				value.Kind = Null
			}
			v.Value(names[i], &value)
		}
		return nil
	}
}

// A Table makes rows of fields, with a column for each path of a flat shape.
type Table struct {
	dialect rows.Dialect
	root    tableNode
	names   []string
}

type tableNode struct {
	*Shape
	column  int // or -1 if it only holds others
	members []tableNode
}

// NewTable takes rows.CSV or rows.TSV.
func NewTable(format rows.Format, shape *Shape) *Table {
	t := &Table{dialect: rows.StandardCSV(',')}
	if format == rows.TSV {
		t.dialect = rows.StandardCSV('\t')
		t.dialect.Format = rows.TSV
	}
	t.root = t.layOut(shape)
	t.names = new(compose.NameSet).AddAll(t.names)
	return t
}

func (t *Table) layOut(s *Shape) tableNode {
	n := tableNode{Shape: s, column: -1}
	if hasValues := s.kinds&^(1<<Null|1<<Object|1<<Array) != 0; s.parent != nil && (hasValues || len(s.Members) == 0) {
		n.column = len(t.names)
		t.names = append(t.names, s.Path())
	}
	for _, member := range s.Members {
		n.members = append(n.members, t.layOut(member))
	}
	return n
}

// Header returns the first row, or nil if there is none.
func (t *Table) Header() ([]byte, error) {
	if t.root.Unnamed || len(t.names) == 0 {
		return nil, nil
	}
	return t.appendRow(nil, func(i int) []byte { return []byte(t.names[i]) })
}

var errNoTSV = diag.Inputf("a TSV cannot hold a row of one empty field, or a carriage return with no line feed: convert to csv")

func (t *Table) appendRow(dst []byte, cell func(column int) []byte) ([]byte, error) {
	// In a TSV quotes are text, unless the row has no other way to hold a tab or a line feed.
	start, quotes := len(dst), t.dialect.Format == rows.CSV
	for i := 0; !quotes && i < len(t.names); i++ {
		quotes = bytes.ContainsAny(cell(i), "\t\n")
	}
	for i := range t.names {
		if i > 0 {
			dst = append(dst, t.dialect.Delimiter)
		}
		if quotes {
			dst = t.dialect.AppendField(dst, cell(i))
		} else {
			dst = append(dst, cell(i)...)
		}
	}
	switch isBlank := len(dst) == start; {
	case !quotes && (isBlank || bytes.IndexByte(dst[start:], '\r') >= 0):
		return dst, errNoTSV
	case isBlank: // which would be no row
		dst = append(dst, `""`...)
	}
	return append(dst, rows.LF...), nil
}

// NewEncoder returns one for rows that the shape was made from.
func (t *Table) NewEncoder() Encoder {
	return &tableEncoder{Table: t, open: []openNode{{tableNode: &t.root}}, spans: make([][2]int, len(t.names))}
}

type tableEncoder struct {
	*Table
	open  []openNode
	texts []byte
	spans [][2]int // of each column in texts
	name  []byte
}

type openNode struct {
	*tableNode
	isArray bool
	next    int // as in an openShape
}

func (e *tableEncoder) enter(name []byte) *tableNode {
	parent := &e.open[len(e.open)-1]
	if parent.isArray {
		e.name = strconv.AppendInt(e.name[:0], int64(parent.next), 10)
		name = e.name
	}
	i := parent.Find(name, parent.next)
	if parent.next++; !parent.isArray {
		parent.next = i + 1
	}
	return &parent.members[i]
}

func (e *tableEncoder) put(n *tableNode, v *Value) {
	if n.column >= 0 {
		start := len(e.texts)
		e.texts = v.appendText(e.texts)
		e.spans[n.column] = [2]int{start, len(e.texts)}
	}
}

func (e *tableEncoder) Value(name []byte, v *Value) { e.put(e.enter(name), v) }

func (e *tableEncoder) Open(name []byte, kind Kind) {
	e.open = append(e.open, openNode{tableNode: e.enter(name), isArray: kind == Array})
}

// Close writes an empty object or array only if its path has a column in any case.
func (e *tableEncoder) Close() {
	switch closed := e.open[len(e.open)-1]; {
	case closed.next > 0:
	case closed.isArray:
		e.put(closed.tableNode, &Value{Kind: String, Text: []byte("[]")})
	default:
		e.put(closed.tableNode, &Value{Kind: String, Text: []byte("{}")})
	}
	e.open = e.open[:len(e.open)-1]
}

func (e *tableEncoder) AppendRow(dst []byte) ([]byte, error) {
	dst, err := e.appendRow(dst, func(i int) []byte { return e.texts[e.spans[i][0]:e.spans[i][1]] })
	clear(e.spans)
	e.texts, e.open[0].next = e.texts[:0], 0
	return dst, err
}
