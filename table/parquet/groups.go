package parquet

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/compose"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// groups makes the rows of a reduce.
type groups struct {
	*layout
	results []table.GroupColumn
}

// Groups implements table.Grouper. A key, a minimum and a maximum have their column's type.
func (r *reader) Groups(columns []table.GroupColumn) (table.Groups, error) {
	var fields [][]schemaElement
	var taken compose.NameSet
	var sortable []int
	for i, c := range columns {
		var leaf schemaElement
		switch {
		case c.Column < 0 && !c.Computed:
			for _, field := range r.root.children {
				fields = append(fields, field.elements)
				taken.Add(field.Name)
			}
			continue
		case c.Column < 0:
			leaf = newLeaf(c.Name, cell.Type{Kind: cell.Int, Size: wordSize})
		case c.Computed:
			leaf = newLeaf(c.Name, c.Type)
		default:
			leaf = r.wanted[c.Column].schemaElement
			leaf.Repetition, leaf.FieldID = thrift.New(format.Optional), thrift.Null[int32]{}
			sortable = append(sortable, i)
		}
		leaf.Name = taken.Add(c.Name)
		fields = append(fields, []schemaElement{leaf})
	}
	s, err := schemaOf(fields)
	if err != nil {
		return nil, err
	}
	g := &groups{newLayout(s), columns}
	g.sortable = sortable
	for i := 0; i < len(g.columns) && len(r.columns) > 0; i++ {
		g.columns[i].codec = r.columns[0].codec
	}
	return g, nil
}

func (g *groups) AppendRow(dst []byte, cells [][]byte) []byte {
	dst, start := slot.Open(dst)
	for i, c := range cells {
		result := &g.results[i]
		if result.Column < 0 && !result.Computed {
			entries, _ := slot.Cut(c)
			dst = append(dst, entries...)
			continue
		}
		var room [32]byte
		switch {
		case result.Column < 0:
			count, _ := strconv.ParseUint(string(c), 10, 64) // as the job has written it
			c = binary.LittleEndian.AppendUint64(room[:0], count)
		case result.Computed && len(c) > wordSize && result.Type.Kind == cell.Int:
			c = append(room[:0], c...)
			slices.Reverse(c)
		}
		dst = g.leaves[len(g.leaves)-len(cells)+i].appendOptional(dst, c)
	}
	return slot.Close(dst, start)
}
