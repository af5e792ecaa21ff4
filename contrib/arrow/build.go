package arrowsort

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// build makes an array of the contents of some values, in memory of the garbage collector's.
func (f *field) build(values [][]byte) (arrow.ArrayData, error) {
	validity, nulls := validityOf(values)
	newData := func(children []arrow.ArrayData, own ...[]byte) arrow.ArrayData {
		return array.NewData(f.Type, len(values), buffers(append([][]byte{validity}, own...)...), children, nulls, 0)
	}
	switch t := f.Type.(type) {
	case arrow.ExtensionType:
		storage, err := f.children[0].build(values)
		if err != nil {
			return nil, err
		}
		return array.NewExtensionArrayWithStorage(t, array.MakeFromData(storage)).Data(), nil
	case *arrow.DictionaryType:
		return f.buildDictionary(t, values)
	case *arrow.RunEndEncodedType:
		return f.buildRuns(t, values)
	case arrow.UnionType:
		return f.buildUnion(t, values)
	case *arrow.StructType:
		members, err := buildMembers(f.children, values)
		if err != nil {
			return nil, err
		}
		return newData(members), nil
	case arrow.ListLikeType:
		elements, own := cutLists(t, values)
		data, err := f.children[0].build(elements)
		if err != nil {
			return nil, err
		}
		return newData([]arrow.ArrayData{data}, own...), nil
	case *arrow.NullType:
		return array.NewNull(len(values)).Data(), nil
	case *arrow.BooleanType:
		bits, _ := bitsOf(values, func(content []byte) bool { return content != nil && content[0] != 0 })
		return newData(nil, bits), nil
	case arrow.BinaryViewDataType:
		return buildText(t, array.NewBinaryViewBuilder(memory.NewGoAllocator()), values), nil
	case arrow.BinaryDataType:
		return buildText(t, array.NewBinaryBuilder(memory.NewGoAllocator(), t), values), nil
	}
	size := f.Type.(arrow.FixedWidthDataType).BitWidth() / 8 // as the encoder has found it to be
	data := memory.NewGoAllocator().Allocate(len(values) * size)
	for i, content := range values {
		copy(data[i*size:], content)
	}
	return newData(nil, data), nil
}

func buffers(all ...[]byte) []*memory.Buffer {
	wrapped := make([]*memory.Buffer, len(all))
	for i, b := range all {
		if b != nil {
			wrapped[i] = memory.NewBufferBytes(b)
		}
	}
	return wrapped
}

func bitsOf(values [][]byte, isSet func([]byte) bool) (bits []byte, unset int) {
	bits = make([]byte, (len(values)+63)/64*8)
	for i, content := range values {
		if isSet(content) {
			bitutil.SetBit(bits, i)
		} else {
			unset++
		}
	}
	return bits, unset
}

func validityOf(values [][]byte) (bits []byte, nulls int) {
	return bitsOf(values, func(content []byte) bool { return content != nil })
}

// integers are a buffer of offsets, indexes or run ends.
type integers struct {
	bytes []byte
	size  int
	most  uint64
}

func newIntegers(t arrow.DataType, count int) *integers {
	bits := t.(arrow.FixedWidthDataType).BitWidth()
	n := &integers{bytes: memory.NewGoAllocator().Allocate(count*bits/8 + 8)[:0], size: bits / 8, most: 1<<bits - 1}
	if arrow.IsSignedInteger(t.ID()) {
		n.most /= 2
	}
	return n
}

// add reports whether the type holds the value.
func (n *integers) add(value int) bool {
	n.bytes = binary.LittleEndian.AppendUint64(n.bytes, uint64(value))[:len(n.bytes)+n.size]
	return uint64(value) <= n.most
}

func buildMembers(fields []*field, structs [][]byte) (members []arrow.ArrayData, err error) {
	rests, values := append([][]byte(nil), structs...), make([][]byte, len(structs))
	members = make([]arrow.ArrayData, len(fields))
	for i := 0; i < len(fields) && err == nil; i++ {
		for row := range rests {
			values[row], rests[row] = cutValue(rests[row])
		}
		members[i], err = fields[i].build(values)
	}
	return members, err
}

// cutLists returns the elements of all lists, and the buffers of their type after the validity. A batch is too small
// for an offset to overflow.
func cutLists(t arrow.ListLikeType, lists [][]byte) (elements, own [][]byte) {
	offsetType := arrow.PrimitiveTypes.Int32
	if t.ID() == arrow.LARGE_LIST || t.ID() == arrow.LARGE_LIST_VIEW {
		offsetType = arrow.PrimitiveTypes.Int64
	}
	offsets, sizes := newIntegers(offsetType, len(lists)+1), newIntegers(offsetType, len(lists))
	fixed, isFixed := t.(*arrow.FixedSizeListType)
	for _, rest := range lists {
		start := len(elements)
		for len(rest) > 0 || isFixed && len(elements)-start < int(fixed.Len()) { // which a null one has too
			var element []byte
			element, rest = cutValue(rest)
			elements = append(elements, element)
		}
		offsets.add(start)
		sizes.add(len(elements) - start)
	}
	switch t.ID() {
	case arrow.FIXED_SIZE_LIST:
		return elements, nil
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		return elements, [][]byte{offsets.bytes, sizes.bytes}
	}
	offsets.add(len(elements))
	return elements, [][]byte{offsets.bytes}
}

type textBuilder interface {
	array.Builder
	Append([]byte)
}

func buildText(t arrow.DataType, b textBuilder, values [][]byte) arrow.ArrayData {
	b.Reserve(len(values))
	for _, content := range values {
		if content == nil {
			b.AppendNull()
		} else {
			b.Append(content)
		}
	}
	data := b.NewArray().Data()
	return array.NewData(t, len(values), data.Buffers(), nil, data.NullN(), 0)
}

func (f *field) buildRuns(t *arrow.RunEndEncodedType, values [][]byte) (arrow.ArrayData, error) {
	var runs [][]byte
	ends := newIntegers(t.RunEnds(), len(values))
	for i, content := range values {
		if next := i + 1; next < len(values) && bytes.Equal(content, values[next]) && (content == nil) == (values[next] == nil) {
			continue
		}
		if runs = append(runs, content); !ends.add(i + 1) {
			return nil, errFull
		}
	}
	data, err := f.children[0].build(runs)
	if err != nil {
		return nil, err
	}
	endData := array.NewData(t.RunEnds(), len(runs), buffers(nil, ends.bytes), nil, 0, 0)
	return array.NewData(t, len(values), buffers(nil), []arrow.ArrayData{endData, data}, 0, 0), nil
}

// buildUnion gives a null, which a union lacks, to its first field.
func (f *field) buildUnion(t arrow.UnionType, values [][]byte) (_ arrow.ArrayData, err error) {
	codes, offsets := make([]byte, len(values)), newIntegers(arrow.PrimitiveTypes.Int32, len(values))
	byMember := make([][][]byte, len(f.children))
	for i, content := range values {
		member := 0
		if content != nil {
			member = int(content[0])
			content, _ = cutValue(content[1:])
		}
		codes[i] = byte(t.TypeCodes()[member])
		offsets.add(len(byMember[member]))
		for other := range byMember {
			if other == member {
				byMember[other] = append(byMember[other], content)
			} else if t.Mode() == arrow.SparseMode {
				byMember[other] = append(byMember[other], nil)
			}
		}
	}
	members := make([]arrow.ArrayData, len(byMember))
	for i := range members {
		if members[i], err = f.children[i].build(byMember[i]); err != nil {
			return nil, err
		}
	}
	own := buffers(nil, codes, offsets.bytes)
	if t.Mode() == arrow.SparseMode {
		own = own[:2]
	}
	return array.NewData(t, len(values), own, members, 0, 0), nil
}
