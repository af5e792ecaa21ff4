package parquet

import (
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/internal/compose"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// pairs makes the rows of a join: the left fields, then the right ones but for the keys that the left ones stand for.
//
// A half is the entries of its side's columns. In a full join, a right one starts with a slot that has the left half
// of a row with no match.
type pairs struct {
	*layout
	left, right side
	keyOf       map[int]*node // in a full join, the right key that stands in for each left leaf
}

// A side says what becomes of each leaf of one input.
type side struct {
	leaves   []*node
	dropped  []bool
	deepened []bool // its field is required, but in the output may be absent
	rewrites bool   // some leaf is dropped or deepened
	absent   []byte // the half of no row
}

// Pairs implements table.Joiner.
func (r *reader) Pairs(other table.Reader, kind table.JoinKind) (table.Pairs, error) {
	right, ok := other.(*reader)
	if !ok {
		return nil, diag.Jobf("the left input is Parquet, and joins only with Parquet: convert the right one first")
	}
	p, dropped := &pairs{layout: r.layout}, map[*node]bool{}
	if kind == table.FullJoin {
		p.keyOf = map[int]*node{}
	}
	for i, key := range right.wanted {
		switch left := r.wanted[i]; {
		case key.parent != right.root, right.scan.Columns[i].Period:
		case kind != table.FullJoin:
			dropped[key] = true
		case left.parent == r.root && left.hasTypeOf(key) && p.keyOf[left.first] == nil:
			dropped[key], p.keyOf[left.first] = true, key
		}
	}
	for _, field := range right.root.children {
		dropped[field] = dropped[field] || kind == table.AntiJoin
	}
	leftFields := p.left.plan(r.schema, nil, kind == table.FullJoin)
	rightFields := p.right.plan(right.schema, dropped, kind != table.InnerJoin)
	if kind == table.AntiJoin {
		return p, nil
	}
	return p, p.setLayout(r.layout, right.layout, leftFields, rightFields)
}

// plan returns the output's fields.
func (s *side) plan(from *schema, dropped map[*node]bool, mayBeAbsent bool) (fields [][]schemaElement) {
	s.leaves = from.leaves
	for _, field := range from.root.children {
		deepened := mayBeAbsent && field.Repetition.V == format.Required
		for _, leaf := range from.leaves[field.first:field.end] {
			s.dropped, s.deepened = append(s.dropped, dropped[field]), append(s.deepened, deepened)
			s.rewrites = s.rewrites || dropped[field] || deepened
			if !dropped[field] {
				s.absent = appendAbsent(s.absent, leaf)
			}
		}
		if elements := slices.Clone(field.elements); !dropped[field] {
			if deepened {
				elements[0].Repetition = thrift.New(format.Optional)
			}
			fields = append(fields, elements)
		}
	}
	return fields
}

func appendAbsent(dst []byte, leaf *node) []byte {
	if leaf.rep > 0 {
		return append(dst, 0, 0)
	}
	return append(dst, 0)
}

// setLayout leaves out the key-value metadata, which describes other schemas, and the right field ids, which may
// be the left ones again.
func (p *pairs) setLayout(left, right *layout, leftFields, rightFields [][]schemaElement) error {
	var taken compose.NameSet
	taken.AddAll(left.root.names())
	for _, field := range rightFields {
		field[0].Name = taken.Add(field[0].Name)
		for i := range field {
			field[i].FieldID = thrift.Null[int32]{}
		}
	}
	s, err := schemaOf(slices.Concat(leftFields, rightFields))
	if err != nil {
		return err
	}
	p.layout = &layout{schema: s, sortable: left.sortable}
	for _, c := range left.columns {
		p.columns = append(p.columns, columnLayout{codec: c.codec, hasBloom: c.hasBloom})
	}
	for i, c := range right.columns {
		if !p.right.dropped[i] {
			p.columns = append(p.columns, columnLayout{codec: left.columns[0].codec, hasBloom: c.hasBloom})
		}
	}
	return nil
}

func (s *side) appendHalf(dst, row []byte) []byte {
	row, _ = slot.Cut(row)
	if !s.rewrites {
		return append(dst, row...)
	}
	for i, leaf := range s.leaves {
		var entries []byte
		switch entries, row = leaf.cutColumn(row); {
		case s.dropped[i]:
		case s.deepened[i]:
			dst = leaf.appendDeeper(dst, entries)
		default:
			dst = append(dst, entries...)
		}
	}
	return dst
}

func (p *pairs) AppendLeft(dst, row []byte) ([]byte, error) { return p.left.appendHalf(dst, row), nil }

func (p *pairs) AppendRight(dst, row []byte) ([]byte, error) {
	if p.keyOf != nil {
		var start int
		dst, start = slot.Open(dst)
		dst = slot.Close(p.appendKeysAsLeft(dst, row), start)
	}
	return p.right.appendHalf(dst, row), nil
}

func (p *pairs) appendKeysAsLeft(dst, right []byte) []byte {
	for i, leaf := range p.left.leaves {
		key := p.keyOf[i]
		if key == nil {
			dst = appendAbsent(dst, leaf)
			continue
		}
		row, _ := slot.Cut(right)
		for _, before := range p.right.leaves[:key.first] {
			_, row = before.cutColumn(row)
		}
		_, value, _ := key.cutEntry(row)
		dst = p.leaves[i].appendOptional(dst, value)
	}
	return dst
}

func (p *pairs) AppendRow(dst, left, right []byte) []byte {
	if right == nil {
		right = p.right.absent
	} else if p.keyOf != nil {
		var keys []byte
		if keys, right = slot.Cut(right); left == nil {
			left = keys
		}
	}
	dst, start := slot.Open(dst)
	return slot.Close(append(append(dst, left...), right...), start)
}
