package arrowsort

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/cell"
)

// This file makes the new rows of a reduce and of a join.

type groups struct {
	output
	results []table.GroupColumn
}

// Groups implements table.Grouper.
func (r *reader) Groups(results []table.GroupColumn) (table.Groups, error) {
	g := groups{output{result: r.result}, results}
	for _, c := range results {
		switch {
		case c.Computed:
			g.columns = appendColumn(g.columns, newField(arrow.Field{Type: resultType(c)}).nullable(c.Name))
		case c.Column < 0:
			g.columns = columnsOf(r.fields)
		default:
			g.columns = appendColumn(g.columns, r.keys[c.Column].nullable(c.Name))
		}
	}
	return g, nil
}

func resultType(c table.GroupColumn) arrow.DataType {
	switch t := c.Type; {
	case t.Kind == cell.String:
		return arrow.BinaryTypes.String
	case t.Kind == cell.Float:
		return arrow.PrimitiveTypes.Float64
	case t.Size == arrow.Decimal128SizeBytes:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case t.Size == arrow.Decimal256SizeBytes:
		return &arrow.Decimal256Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	}
	return arrow.PrimitiveTypes.Int64
}

func (g groups) AppendRow(dst []byte, cells [][]byte) []byte {
	dst, start := openValue(dst)
	for i, c := range cells {
		switch result := &g.results[i]; {
		case result.Column >= 0:
			dst = appendValue(dst, c)
		case result.Computed:
			count, _ := strconv.ParseUint(string(c), 10, 64) // as the job has written it
			dst = appendValue(dst, binary.LittleEndian.AppendUint64(make([]byte, 0, 8), count))
		default:
			fields, _ := cutValue(c)
			dst = append(dst, fields...)
		}
	}
	return closeValue(dst, start)
}

// pairs have the left fields, then the right ones but for the keys that the left ones stand for. A half is its
// row's content.
type pairs struct {
	output
	dropped []bool // for each right field
	keyOf   []*key // for each left field, the right key that stands in for it in a row with no left half, or nil
}

// Pairs implements table.Joiner.
func (r *reader) Pairs(other table.Reader, kind table.JoinKind) (table.Pairs, error) {
	right := other.(*reader) // Run allows no other format.
	p := &pairs{r.output, make([]bool, len(right.fields)), make([]*key, len(r.fields))}
	for i := range right.keys {
		switch from, to := &right.keys[i], &r.keys[i]; {
		case len(from.path) > 1, from.isPeriod:
		case kind != table.FullJoin:
			p.dropped[from.path[0]] = true
		case len(to.path) == 1 && p.keyOf[to.path[0]] == nil && arrow.TypeEqual(from.Type, to.Type) && !to.hasDictionary():
			p.dropped[from.path[0]], p.keyOf[to.path[0]] = true, from
		}
	}
	if kind == table.AntiJoin {
		p.dropped = slices.Repeat([]bool{true}, len(right.fields))
		return p, nil
	}
	p.columns, p.metadata = slices.Clone(p.columns), arrow.Metadata{}
	for i := range p.columns {
		p.columns[i].Nullable = p.columns[i].Nullable || kind == table.FullJoin
	}
	for i, c := range right.columns {
		if c.Nullable = c.Nullable || kind != table.InnerJoin; !p.dropped[i] {
			p.columns = appendColumn(p.columns, c)
		}
	}
	return p, nil
}

func (f *field) hasDictionary() bool {
	return f.Type.ID() == arrow.DICTIONARY || slices.ContainsFunc(f.children, (*field).hasDictionary)
}

func (*pairs) AppendLeft(dst, row []byte) ([]byte, error) {
	content, _ := cutValue(row)
	return append(dst, content...), nil
}

func (p *pairs) AppendRight(dst, row []byte) ([]byte, error) { return p.AppendLeft(dst, row) }

func (p *pairs) AppendRow(dst, left, right []byte) []byte {
	dst, start := openValue(dst)
	dst = append(dst, left...)
	for i := 0; left == nil && i < len(p.keyOf); i++ {
		var content []byte
		if p.keyOf[i] != nil {
			content = p.keyOf[i].cellIn(right)
		}
		dst = appendValue(dst, content)
	}
	for _, dropped := range p.dropped {
		var content []byte
		if content, right = cutValue(right); !dropped {
			dst = appendValue(dst, content)
		}
	}
	return closeValue(dst, start)
}
