package arrowsort

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tungsort/tungsort/table"
)

// An encoder appends the i'th value of an array. It is safe from any goroutine.
type encoder func(dst []byte, i int) []byte

// newEncoder also notes the array's dictionaries, so it is called on one goroutine.
func (f *field) newEncoder(a arrow.Array) (encoder, error) {
	encode, err := f.encoderOfPresent(a)
	if err != nil || len(a.NullBitmapBytes()) == 0 {
		return encode, err
	}
	return func(dst []byte, i int) []byte {
		if a.IsNull(i) {
			return append(dst, null)
		}
		return encode(dst, i)
	}, nil
}

func (f *field) encoderOfPresent(a arrow.Array) (encoder, error) {
	switch a := a.(type) {
	case array.ExtensionArray:
		return f.children[0].newEncoder(a.Storage())
	case *array.Dictionary:
		value, err := f.children[0].newEncoder(a.Dictionary())
		if err == nil {
			err = f.note(a.Dictionary(), value)
		}
		return func(dst []byte, i int) []byte { return value(dst, a.GetValueIndex(i)) }, err
	case *array.RunEndEncoded:
		value, err := f.children[0].newEncoder(a.Values())
		return func(dst []byte, i int) []byte { return value(dst, a.GetPhysicalIndex(i)) }, err
	case *array.Struct:
		members, err := newEncoders(f.children, a.Field)
		return encoderOfStruct(members), err
	case array.ListLike:
		element, err := f.children[0].newEncoder(a.ListValues())
		return func(dst []byte, i int) []byte {
			dst, start := openValue(dst)
			for at, end := a.ValueOffsets(i); at < end; at++ {
				dst = element(dst, int(at))
			}
			return closeValue(dst, start)
		}, err
	case array.Union:
		members, err := newEncoders(f.children, a.Field)
		return func(dst []byte, i int) []byte {
			dst, start := openValue(dst)
			member := a.ChildID(i)
			if dense, ok := a.(*array.DenseUnion); ok {
				i = int(dense.ValueOffset(i))
			}
			return closeValue(members[member](append(dst, byte(member)), i), start)
		}, err
	}
	return encoderOfLeaf(a)
}

func newEncoders(fields []*field, arrayOf func(int) arrow.Array) (encoders []encoder, err error) {
	encoders = make([]encoder, len(fields))
	for i := 0; i < len(fields) && err == nil; i++ {
		encoders[i], err = fields[i].newEncoder(arrayOf(i))
	}
	return encoders, err
}

func encoderOfStruct(members []encoder) encoder {
	return func(dst []byte, i int) []byte {
		dst, start := openValue(dst)
		for _, member := range members {
			dst = member(dst, i)
		}
		return closeValue(dst, start)
	}
}

func encoderOfLeaf(a arrow.Array) (encoder, error) {
	switch a := a.(type) {
	case *array.Null:
		return func(dst []byte, _ int) []byte { return append(dst, null) }, nil
	case *array.Boolean:
		return func(dst []byte, i int) []byte {
			if a.Value(i) {
				return appendValue(dst, []byte{1})
			}
			return appendValue(dst, []byte{0})
		}, nil
	case interface{ Value(int) string }:
		return encoderOfText(a.Value), nil
	case interface{ Value(int) []byte }:
		return encoderOfText(a.Value), nil
	}
	fixed, ok := a.DataType().(arrow.FixedWidthDataType)
	if !ok {
		return nil, fmt.Errorf("%w: the type %s is not known", table.ErrInput, a.DataType())
	}
	data, size := a.Data(), fixed.BitWidth()/8
	return func(dst []byte, i int) []byte {
		return appendValue(dst, data.Buffers()[1].Bytes()[(data.Offset()+i)*size:][:size])
	}, nil
}

func encoderOfText[T string | []byte](value func(int) T) encoder {
	return func(dst []byte, i int) []byte {
		text := value(i)
		return append(binary.AppendUvarint(dst, uint64(len(text))+1), text...)
	}
}
