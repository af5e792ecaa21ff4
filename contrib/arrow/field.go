package arrowsort

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/cell"
)

// A field is one of a schema's at any depth, with what the inputs have shown of its dictionaries.
type field struct {
	arrow.Field
	children   []*field // an extension has its storage, a dictionary its values, and a run-end encoding those too
	dictionary dictionary
}

func newField(f arrow.Field) *field {
	var children []arrow.Field
	switch t := f.Type.(type) {
	case arrow.ExtensionType:
		children = []arrow.Field{{Type: t.StorageType()}}
	case *arrow.DictionaryType:
		children = []arrow.Field{{Type: t.ValueType}}
	case *arrow.RunEndEncodedType:
		children = []arrow.Field{{Type: t.Encoded()}}
	case arrow.NestedType:
		children = t.Fields()
	}
	return &field{Field: f, children: newFields(children)}
}

func newFields(from []arrow.Field) (fields []*field) {
	for _, f := range from {
		fields = append(fields, newField(f))
	}
	return fields
}

// plain returns the field whose values this one's stand for.
func (f *field) plain() *field {
	for slices.Contains([]arrow.Type{arrow.EXTENSION, arrow.DICTIONARY, arrow.RUN_END_ENCODED}, f.Type.ID()) {
		f = f.children[0]
	}
	return f
}

// nullable returns the same field under another name, and with room for nulls. Its dictionaries stay the input's.
func (f *field) nullable(name string) column {
	c := column{f.Field, f}
	c.Name, c.Nullable = name, true
	return c
}

// A column is a field of an output.
type column struct {
	arrow.Field
	values *field
}

func columnsOf(fields []*field) (columns []column) {
	for _, f := range fields {
		columns = append(columns, column{f.Field, f})
	}
	return columns
}

// appendColumn adds _2 or the next free number to a name that is taken, as other formats do.
func appendColumn(columns []column, c column) []column {
	for base, n := c.Name, 2; slices.ContainsFunc(columns, func(other column) bool { return other.Name == c.Name }); n++ {
		c.Name = base + "_" + strconv.Itoa(n)
	}
	return append(columns, c)
}

// A key is a field that has one value in each row.
type key struct {
	*field
	name  string
	path  []int // through the row and its structs
	cells cell.Type

	isPeriod bool
}

func findKey(fields []*field, wanted table.Field) (k key, _ error) {
	named := func(name string) func(*field) bool { return func(f *field) bool { return f.Name == name } }
	path := wanted.Path
	switch {
	case wanted.Position > 0 && wanted.Position <= len(fields):
		k, path = key{field: fields[wanted.Position-1], name: fields[wanted.Position-1].Name, path: []int{wanted.Position - 1}}, nil
	case path == nil || slices.ContainsFunc(fields, named(wanted.Name)):
		path = []string{wanted.Name}
	}
	for _, name := range path {
		i := slices.IndexFunc(fields, named(name))
		if i < 0 || slices.ContainsFunc(fields[i+1:], named(name)) {
			return k, fmt.Errorf("%w: there is no column %q, or there are two", table.ErrJob, wanted.Name)
		}
		k = key{field: fields[i], name: wanted.Name, path: append(k.path, i)}
		fields = k.members()
	}
	var ok bool
	if k.cells, ok = cellType(k.plain().Type); !ok {
		return k, fmt.Errorf("%w: column %q is %s, which cannot be compared", table.ErrJob, k.name, k.Type)
	}
	return k, nil
}

// members returns the fields of a struct, and none for any other type.
func (f *field) members() []*field {
	if plain := f.plain(); plain.Type.ID() == arrow.STRUCT {
		return plain.children
	}
	return nil
}

// appendAllKeys appends every field that can be one.
func appendAllKeys(keys []key, fields []*field, path []int) []key {
	for i, f := range fields {
		at := append(slices.Clip(path), i)
		if cells, ok := cellType(f.plain().Type); ok {
			keys = append(keys, key{field: f, name: f.Name, path: at, cells: cells})
		}
		keys = appendAllKeys(keys, f.members(), at)
	}
	return keys
}

// cellIn returns the key's value in the content of a row.
func (k *key) cellIn(content []byte) []byte {
	for _, index := range k.path {
		rest := content
		for range index + 1 {
			content, rest = cutValue(rest)
		}
	}
	return content
}

var kinds = map[arrow.Type]cell.Kind{
	arrow.STRING: cell.String, arrow.LARGE_STRING: cell.String, arrow.STRING_VIEW: cell.String,
	arrow.BINARY: cell.Bytes, arrow.LARGE_BINARY: cell.Bytes, arrow.BINARY_VIEW: cell.Bytes, arrow.FIXED_SIZE_BINARY: cell.Bytes,
	arrow.NULL: cell.Bytes, arrow.BOOL: cell.Bool,
	arrow.INT8: cell.Int, arrow.INT16: cell.Int, arrow.INT32: cell.Int, arrow.INT64: cell.Int, arrow.DURATION: cell.Int,
	arrow.UINT8: cell.Uint, arrow.UINT16: cell.Uint, arrow.UINT32: cell.Uint, arrow.UINT64: cell.Uint,
	arrow.DECIMAL32: cell.Int, arrow.DECIMAL64: cell.Int, arrow.DECIMAL128: cell.Int, arrow.DECIMAL256: cell.Int,
	arrow.FLOAT16: cell.Float, arrow.FLOAT32: cell.Float, arrow.FLOAT64: cell.Float,
	arrow.DATE32: cell.Date, arrow.DATE64: cell.Timestamp, arrow.TIMESTAMP: cell.Timestamp,
	arrow.TIME32: cell.TimeOfDay, arrow.TIME64: cell.TimeOfDay,
}

// cellType reports false for a type that has no order.
func cellType(of arrow.DataType) (t cell.Type, ok bool) {
	t.Kind, ok = kinds[of.ID()]
	if fixed, isFixed := of.(arrow.FixedWidthDataType); isFixed {
		t.Size = (fixed.BitWidth() + 7) / 8
	}
	switch of := of.(type) {
	case arrow.DecimalType:
		t.Scale, t.Precision = int(of.GetScale()), int(of.GetPrecision())
	case arrow.TemporalWithUnit:
		t.Scale = 3 * int(of.TimeUnit())
	case *arrow.Date64Type:
		t.Scale = 3
	}
	return t, ok
}
