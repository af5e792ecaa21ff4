package parquet

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/internal/numeral"
	"github.com/tungsort/tungsort/table/cell"
)

// An annotation is what a field's logical type, or else its converted type, says of it.
type annotation struct {
	logical       string // is the same wherever the type is
	cell          cell.Type
	isList, isMap bool
	isJSON        bool
	unordered     bool // the format defines no order, so the column has no least and greatest value
}

var physicalTypes = map[format.Type]cell.Type{
	format.Boolean:           {Kind: cell.Bool, Size: 1},
	format.Int32:             {Kind: cell.Int, Size: 4},
	format.Int64:             {Kind: cell.Int, Size: 8},
	format.Int96:             {Kind: cell.JulianTime, Size: 12},
	format.Float:             {Kind: cell.Float, Size: 4},
	format.Double:            {Kind: cell.Float, Size: 8},
	format.ByteArray:         {Kind: cell.Bytes},
	format.FixedLenByteArray: {Kind: cell.Bytes},
}

var (
	millis = format.TimeUnit{Value: &format.MilliSeconds{}}
	micros = format.TimeUnit{Value: &format.MicroSeconds{}}
	nanos  = format.TimeUnit{Value: &format.NanoSeconds{}}
)

// convertedTypes has the logical type that each stands for. A decimal's needs its element too.
var convertedTypes = map[deprecated.ConvertedType]format.LogicalTypeValue{
	deprecated.UTF8: &format.StringType{}, deprecated.Enum: &format.EnumType{},
	deprecated.Json: &format.JsonType{}, deprecated.Bson: &format.BsonType{},
	deprecated.List: &format.ListType{}, deprecated.Map: &format.MapType{},
	deprecated.Date:            &format.DateType{},
	deprecated.TimeMillis:      &format.TimeType{IsAdjustedToUTC: true, Unit: millis},
	deprecated.TimeMicros:      &format.TimeType{IsAdjustedToUTC: true, Unit: micros},
	deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: millis},
	deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true, Unit: micros},
	deprecated.Uint8:           &format.IntType{BitWidth: 8},
	deprecated.Uint16:          &format.IntType{BitWidth: 16},
	deprecated.Uint32:          &format.IntType{BitWidth: 32},
	deprecated.Uint64:          &format.IntType{BitWidth: 64},
	deprecated.Int8:            &format.IntType{BitWidth: 8, IsSigned: true},
	deprecated.Int16:           &format.IntType{BitWidth: 16, IsSigned: true},
	deprecated.Int32:           &format.IntType{BitWidth: 32, IsSigned: true},
	deprecated.Int64:           &format.IntType{BitWidth: 64, IsSigned: true},
}

func annotationOf(e *schemaElement, isLeaf bool) (a annotation, err error) {
	if e.Repetition.V < format.Required || e.Repetition.V > format.Repeated || e.Children.V < 0 {
		return a, errors.New("it has no valid repetition or count of fields")
	}
	if isLeaf {
		var known bool
		if a.cell, known = physicalTypes[e.Type.V]; e.Type.V == format.FixedLenByteArray {
			a.cell.Size = int(e.TypeLength.V)
			known = a.cell.Size > 0 && a.cell.Size <= maxRowSize
		}
		if !known {
			return a, errors.New("it has no valid type")
		}
		a.unordered = e.Type.V == format.Int96
	}
	var logical format.LogicalType
	switch {
	case e.Logical != nil:
		if err := thrift.Unmarshal(protocol, e.Logical, &logical); err != nil {
			return a, err
		}
		a.logical = fmt.Sprintf("%x", e.Logical)
	case !e.Converted.Valid:
		return a, nil
	case e.Converted.V == deprecated.Decimal:
		logical.Value = &format.DecimalType{Scale: e.Scale.V, Precision: e.Precision.V}
	case e.Converted.V == deprecated.MapKeyValue: // Old writers put it on a map, and others on the map's pairs.
		a.isMap = e.Repetition.V != format.Repeated
		return a, nil
	default:
		logical.Value = convertedTypes[e.Converted.V]
		a.logical = fmt.Sprint("converted type ", int(e.Converted.V))
	}
	if logical.Value != nil {
		a.logical = logical.String()
	}
	if !a.apply(logical.Value, e.Type.V) && isLeaf {
		a.unordered = true
	}
	return a, nil
}

// apply reports whether a logical type is known, has an order and suits the physical one. The values of any other
// are carried all the same, and compared as their physical type.
func (a *annotation) apply(logical format.LogicalTypeValue, physical format.Type) bool {
	t := &a.cell
	isInt, isBytes := t.Kind == cell.Int, t.Kind == cell.Bytes
	become := func(suits bool, kind cell.Kind, scale int) bool {
		if suits {
			t.Kind, t.Scale = kind, scale
		}
		return suits
	}
	switch l := logical.(type) {
	case *format.ListType:
		a.isList = t.Kind == cell.Text
	case *format.MapType:
		a.isMap = t.Kind == cell.Text
	case *format.StringType, *format.EnumType:
		return become(isBytes, cell.String, 0)
	case *format.JsonType:
		a.isJSON = isBytes
		return become(isBytes, cell.String, 0)
	case *format.BsonType:
		return isBytes
	case *format.UUIDType:
		return become(isBytes && t.Size == 16, cell.UUID, 0)
	case *format.Float16Type:
		return become(isBytes && t.Size == 2, cell.Float, 0)
	case *format.DateType:
		return become(physical == format.Int32, cell.Date, 0)
	case *format.TimeType:
		return l.Unit.Value != nil && become(isInt, cell.TimeOfDay, scaleOf(l.Unit))
	case *format.TimestampType:
		t.Local = !l.IsAdjustedToUTC
		return l.Unit.Value != nil && become(isInt || isBytes && t.Size == 12, cell.Timestamp, scaleOf(l.Unit)) && isInt
	case *format.IntType:
		if l.IsSigned && int(l.BitWidth) == 8*t.Size {
			a.logical = "" // It says no more than the physical type does.
		}
		return isInt && (l.IsSigned || become(true, cell.Uint, 0))
	case *format.DecimalType:
		suits := l.Scale >= 0 && l.Scale <= numeral.MaxDigits && l.Precision > 0
		if become(suits && isInt, cell.Int, int(l.Scale)) || become(suits && isBytes, cell.BigEndianInt, int(l.Scale)) {
			t.Precision = int(l.Precision)
			return true
		}
	}
	return false
}

func scaleOf(unit format.TimeUnit) int {
	return int(math.Round(math.Log10(float64(time.Second / unit.Value.Duration()))))
}

// newElement returns an optional field. It has a converted type too where there is one, for old readers.
func newElement(name string, logical format.LogicalTypeValue) schemaElement {
	e := schemaElement{Name: name, Repetition: thrift.New(format.Optional)}
	if logical == nil {
		return e
	}
	e.Logical = marshal(&format.LogicalType{Value: logical})
	if d, ok := logical.(*format.DecimalType); ok {
		e.Converted, e.Scale, e.Precision = thrift.New(deprecated.Decimal), thrift.New(d.Scale), thrift.New(d.Precision)
	}
	for converted, same := range convertedTypes {
		if same.String() == logical.String() {
			e.Converted = thrift.New(converted)
		}
	}
	return e
}

// newLeaf returns an optional column for new values: a String, a Bool, a Date, a Float or a Timestamp of 8 bytes,
// or an integer, which must be big-endian if it has more than 8.
func newLeaf(name string, t cell.Type) schemaElement {
	var logical format.LogicalTypeValue
	physical := format.Int64
	switch {
	case t.Kind == cell.String:
		physical, logical = format.ByteArray, &format.StringType{}
	case t.Kind == cell.Bool:
		physical = format.Boolean
	case t.Kind == cell.Float:
		physical = format.Double
	case t.Kind == cell.Date:
		physical, logical = format.Int32, &format.DateType{}
	case t.Kind == cell.Timestamp:
		logical = &format.TimestampType{IsAdjustedToUTC: true, Unit: map[int]format.TimeUnit{6: micros, 9: nanos}[t.Scale]}
	case t.Precision > 0:
		logical = &format.DecimalType{Scale: int32(t.Scale), Precision: int32(t.Precision)}
	}
	e := newElement(name, logical)
	if e.Type = thrift.New(physical); t.Size > wordSize {
		e.Type, e.TypeLength = thrift.New(format.FixedLenByteArray), thrift.New(int32(t.Size))
	}
	return e
}

// schemaOf takes the elements of each of the root's fields.
func schemaOf(fields [][]schemaElement) (*schema, error) {
	elements := []schemaElement{{Name: "schema", Children: thrift.New(int32(len(fields)))}}
	for _, field := range fields {
		elements = append(elements, field...)
	}
	s, err := newSchema(elements)
	return s, blame("the output", err)
}
