package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/scalar"
)

// This file makes random schemas and rows. A row is the triples of each leaf, as the Dremel paper has them.

type triple struct {
	rep, def uint8
	value    []byte // PLAIN with no length, or a byte for a boolean; nil below the leaf's level
}

type modelRow struct {
	leaves [][]triple
	json   string
}

func leafOf(name string, repetition format.FieldRepetitionType, physical format.Type, size int, logical format.LogicalTypeValue) schemaElement {
	e := newElement(name, logical)
	if e.Repetition, e.Type = thrift.New(repetition), thrift.New(physical); physical == format.FixedLenByteArray {
		e.TypeLength = thrift.New(int32(size))
	}
	return e
}

func groupOf(name string, repetition format.FieldRepetitionType, children int, logical format.LogicalTypeValue) schemaElement {
	e := newElement(name, logical)
	e.Repetition, e.Children = thrift.New(repetition), thrift.New(int32(children))
	return e
}

func randomLeaf(random *rand.Rand, name string, repetition format.FieldRepetitionType) schemaElement {
	leaves := []schemaElement{
		leafOf(name, repetition, format.Boolean, 0, nil),
		leafOf(name, repetition, format.Int32, 0, nil),
		leafOf(name, repetition, format.Int32, 0, &format.IntType{BitWidth: 32}),
		leafOf(name, repetition, format.Int64, 0, &format.DecimalType{Precision: 18, Scale: 2}),
		leafOf(name, repetition, format.Int96, 0, nil),
		leafOf(name, repetition, format.Float, 0, nil),
		leafOf(name, repetition, format.Double, 0, nil),
		leafOf(name, repetition, format.ByteArray, 0, &format.StringType{}),
		leafOf(name, repetition, format.ByteArray, 0, nil),
		leafOf(name, repetition, format.FixedLenByteArray, 3, nil),
		leafOf(name, repetition, format.FixedLenByteArray, 5, &format.DecimalType{Precision: 11}),
		leafOf(name, repetition, format.FixedLenByteArray, 16, &format.DecimalType{Precision: 38, Scale: 5}),
	}
	leaf := leaves[random.IntN(len(leaves))]
	if random.IntN(2) == 0 {
		leaf.FieldID = thrift.New(random.Int32N(3))
	}
	return leaf
}

func randomField(random *rand.Rand, name string, repetitions, depth int) []schemaElement {
	repetition := format.FieldRepetitionType(random.IntN(repetitions))
	switch choice := random.IntN(4); {
	case depth == 0 || choice == 0:
		return []schemaElement{randomLeaf(random, name, repetition)}
	case choice == 1:
		list := []schemaElement{groupOf(name, repetition%2, 1, &format.ListType{}), groupOf("list", format.Repeated, 1, nil)}
		return append(list, randomField(random, "element", 2, depth-1)...)
	}
	count := 1 + random.IntN(3)
	group := []schemaElement{groupOf(name, repetition, count, nil)}
	for i := range count {
		group = append(group, randomField(random, fmt.Sprint("f", i), 3, depth-1)...)
	}
	return group
}

// randomSchema starts with the column key, an optional int32.
func randomSchema(random *rand.Rand) *schema {
	fields := [][]schemaElement{{leafOf("key", format.Optional, format.Int32, 0, nil)}}
	for i := range 1 + random.IntN(3) {
		fields = append(fields, randomField(random, fmt.Sprint("c", i), 3, 3))
	}
	return mustSchema(fields...)
}

func mustSchema(fields ...[]schemaElement) *schema {
	s, err := schemaOf(fields)
	if err != nil {
		panic(err)
	}
	return s
}

// randomValue is one of a few in every other column, so that both dictionaries and plain pages are written.
func randomValue(random *rand.Rand, leaf *node) []byte {
	if leaf.first%2 == 0 {
		random = rand.New(rand.NewPCG(random.Uint64N(20), 0))
	}
	size := leaf.cell.Size
	switch leaf.cell.Kind {
	case cell.Bool:
		return []byte{byte(random.IntN(2))}
	case cell.Float:
		f := []float64{0, math.Copysign(0, -1), math.Inf(-1), random.NormFloat64(), random.NormFloat64() * 1e30}[random.IntN(5)]
		if size == 4 {
			return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(f)))
		}
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(f))
	case cell.String:
		return []byte(strings.Repeat([]string{"é\"", "\U0010ffff", "a"}[random.IntN(3)], random.IntN(3)*random.IntN(40)) + fmt.Sprint(random.IntN(99))[1:])
	}
	if size == 0 {
		size = random.IntN(3) * random.IntN(70)
	}
	value := make([]byte, size)
	for i := range value {
		value[i] = []byte{0, 0, 0xff, byte(random.Uint32())}[random.IntN(4)]
	}
	if leaf.cell.Precision == 38 {
		value[0] = byte(int8(value[0]) >> 2) // which keeps it within that many digits
	}
	return value
}

// A rowMaker makes a row's triples and its JSON side by side.
type rowMaker struct {
	random *rand.Rand
	*schema
	modelRow
}

func (m *rowMaker) row() modelRow {
	m.modelRow.leaves = make([][]triple, len(m.schema.leaves))
	m.json = m.present(m.root, 0)
	return m.modelRow
}

func (m *rowMaker) field(n *node, rep uint8) string {
	count := 1
	if n.Repetition.V != format.Required {
		count = min(m.random.IntN(5), 1)
	}
	if n.repeats() {
		count *= 1 + m.random.IntN(3)
	}
	for i := n.first; i < n.end && count == 0; i++ {
		m.modelRow.leaves[i] = append(m.modelRow.leaves[i], triple{rep: rep, def: uint8(n.def - 1)})
	}
	var values []string
	for ; count > 0; count, rep = count-1, uint8(n.rep) {
		values = append(values, m.present(n, rep))
	}
	switch {
	case n.repeats():
		return "[" + strings.Join(values, ",") + "]"
	case values == nil:
		return "null"
	}
	return values[0]
}

func (m *rowMaker) present(n *node, rep uint8) string {
	switch {
	case n.isLeaf():
		value := randomValue(m.random, n)
		m.modelRow.leaves[n.first] = append(m.modelRow.leaves[n.first], triple{rep, uint8(n.def), value})
		return jsonOf(n, value)
	case n.isList || n.Name == "list":
		return m.field(n.children[0], rep)
	}
	var members []string
	for _, child := range n.children {
		members = append(members, fmt.Sprintf("%q:%s", child.Name, m.field(child, rep)))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func randomRows(random *rand.Rand, s *schema, count int) (rows []modelRow) {
	m := &rowMaker{random: random, schema: s}
	for range count {
		rows = append(rows, m.row())
	}
	return rows
}

// jsonOf leaves the text of values to package scalar, which has its own tests.
func jsonOf(leaf *node, value []byte) string {
	text := scalar.AppendText(nil, leaf.cell, value)
	if scalar.IsNumber(leaf.cell) && json.Valid(text) || leaf.cell.Kind == cell.Bool {
		return string(text)
	}
	quoted := new(bytes.Buffer)
	encoder := json.NewEncoder(quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(text))
	return strings.TrimSpace(quoted.String())
}

func sameRow(a, b modelRow) bool {
	sameTriple := func(x, y triple) bool { return x.rep == y.rep && x.def == y.def && bytes.Equal(x.value, y.value) }
	return slices.EqualFunc(a.leaves, b.leaves, func(x, y []triple) bool { return slices.EqualFunc(x, y, sameTriple) })
}
