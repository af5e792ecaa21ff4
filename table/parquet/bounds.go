package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/table/cell"
)

// maxBound is the size that a least or greatest string is cut to.
const maxBound = 64

// pageBounds gathers the least and greatest value of each page of a chunk, for its statistics and its column index.
type pageBounds struct {
	leaf     *node
	index    format.ColumnIndex
	min, max bound
	unknown  bool // some page has values, but no bounds that can be written
}

// A bound is PLAIN, and nil if there is none.
type bound struct {
	value []byte
	exact bool
}

func (b *pageBounds) reset(leaf *node) { *b = pageBounds{leaf: leaf, unknown: leaf.unordered} }

func (b *pageBounds) addPage(rows []byte, values []value, nulls int) {
	least, most := bound{value: []byte{}}, bound{value: []byte{}}
	if len(values) > 0 && !b.unknown {
		least, most = b.leaf.boundsOf(rows, values)
		b.unknown = least.value == nil || most.value == nil
	}
	if len(values) > 0 && !b.unknown {
		if b.min.value == nil || b.leaf.compare(least.value, b.min.value) < 0 || least.exact && bytes.Equal(least.value, b.min.value) {
			b.min = least
		}
		if b.max.value == nil || b.leaf.compare(most.value, b.max.value) > 0 || most.exact && bytes.Equal(most.value, b.max.value) {
			b.max = most
		}
	}
	b.index.NullPages = append(b.index.NullPages, len(values) == 0)
	b.index.NullCounts = append(b.index.NullCounts, int64(nulls))
	b.index.MinValues = append(b.index.MinValues, least.value)
	b.index.MaxValues = append(b.index.MaxValues, most.value)
}

// finish returns the marshalled statistics, and the column index or nil.
func (b *pageBounds) finish() (statistics, columnIndex []byte) {
	var all format.Statistics
	for _, nulls := range b.index.NullCounts {
		all.NullCount += nulls
	}
	if b.unknown {
		return marshal(&all), nil
	}
	if b.min.value != nil {
		all.MinValue, all.IsMinValueExact = b.min.value, thrift.New(b.min.exact)
		all.MaxValue, all.IsMaxValueExact = b.max.value, thrift.New(b.max.exact)
	}
	b.index.BoundaryOrder = b.order()
	return marshal(&all), marshalIndex(&b.index)
}

// marshalIndex writes the list of booleans that an index starts with as Java and C++ do: with the type 1, and false
// as 2. Thrift allows the library's way too, but DataFusion and other readers in Rust refuse it.
func marshalIndex(index *format.ColumnIndex) []byte {
	const fieldSize, shortList = 1, 14
	data, start := marshal(index), fieldSize+1
	data[fieldSize] = data[fieldSize]&0xf0 | byte(thrift.TRUE)
	if len(index.NullPages) > shortList {
		_, size := binary.Uvarint(data[start:])
		start += size
	}
	for i, isNull := range index.NullPages {
		if !isNull {
			data[start+i] = byte(thrift.FALSE)
		}
	}
	return data
}

func (b *pageBounds) order() format.BoundaryOrder {
	ascends, descends, last := true, true, -1
	for page, isNull := range b.index.NullPages {
		if isNull {
			continue
		}
		for _, bounds := range [...][][]byte{b.index.MinValues, b.index.MaxValues} {
			if last >= 0 {
				order := b.leaf.compare(bounds[last], bounds[page])
				ascends, descends = ascends && order <= 0, descends && order >= 0
			}
		}
		last = page
	}
	switch {
	case ascends:
		return format.Ascending
	case descends:
		return format.Descending
	}
	return format.Unordered
}

// isNumeric reports whether a leaf's values are ordered as little-endian words.
func (n *node) isNumeric() bool { return n.cell.Kind >= cell.Bool && n.cell.Kind != cell.BigEndianInt }

// A wordOrder turns a numeric value into a word of the same order, and back.
type wordOrder struct {
	sign     uint64 // is flipped
	negative uint64 // are flipped too in a negative value
}

func (n *node) wordOrder() wordOrder {
	sign := uint64(1) << (8*n.cell.Size - 1)
	switch n.cell.Kind {
	case cell.Bool, cell.Uint:
		return wordOrder{}
	case cell.Float:
		return wordOrder{sign, sign - 1}
	}
	return wordOrder{sign: sign}
}

func (o wordOrder) rank(word uint64) uint64 {
	if word&o.sign != 0 {
		word ^= o.negative
	}
	return word ^ o.sign
}

func (o wordOrder) word(rank uint64) uint64 { return o.rank(rank^o.sign) ^ o.sign }

func (n *node) compare(a, b []byte) int {
	switch {
	case n.isNumeric():
		var x, y [wordSize]byte
		copy(x[:], a)
		copy(y[:], b)
		return cmp.Compare(n.wordOrder().rank(binary.LittleEndian.Uint64(x[:])), n.wordOrder().rank(binary.LittleEndian.Uint64(y[:])))
	case n.cell.Kind == cell.BigEndianInt:
		return compareSigned(a, b)
	}
	return bytes.Compare(a, b)
}

// compareSigned takes big-endian integers of any sizes.
func compareSigned(a, b []byte) int {
	signOf := func(n []byte) int8 {
		if len(n) == 0 {
			return 0
		}
		return int8(n[0]) >> 7
	}
	sign := signOf(a)
	if order := cmp.Compare(sign, signOf(b)); order != 0 {
		return order
	}
	for ; len(a) > len(b); a = a[1:] {
		if a[0] != byte(sign) {
			return cmp.Compare(a[0], byte(sign))
		}
	}
	for ; len(b) > len(a); b = b[1:] {
		if b[0] != byte(sign) {
			return cmp.Compare(byte(sign), b[0])
		}
	}
	return bytes.Compare(a, b)
}

// boundsOf returns those of some values. One may be nil.
func (n *node) boundsOf(rows []byte, values []value) (least, most bound) {
	if n.isNumeric() {
		return n.numericBounds(values)
	}
	var rooms [2][wordSize]byte
	plain := func(v *value, room int) []byte { return n.plain(rows, v, &rooms[room]) }
	low, high, byPrefix := &values[0], &values[0], n.cell.Kind != cell.BigEndianInt
	for i := range values {
		v := &values[i]
		prefix := bits.ReverseBytes64(v.word)
		if (!byPrefix || prefix <= bits.ReverseBytes64(low.word)) && n.compare(plain(v, 0), plain(low, 1)) < 0 {
			low = v
		}
		if (!byPrefix || prefix >= bits.ReverseBytes64(high.word)) && n.compare(plain(v, 0), plain(high, 1)) > 0 {
			high = v
		}
	}
	return n.lowerBound(plain(low, 0)), n.upperBound(plain(high, 1))
}

// numericBounds has none for values with a NaN: readers that take it for the greatest value would skip it by them.
func (n *node) numericBounds(values []value) (least, most bound) {
	order := n.wordOrder()
	low, high := order.rank(values[0].word), order.rank(values[0].word)
	for i := range values {
		rank := order.rank(values[i].word)
		low, high = min(low, rank), max(high, rank)
	}
	low, high = order.word(low), order.word(high)
	if sign, infinity := floatBits(n.cell.Size); n.cell.Kind == cell.Float {
		if low&^sign > infinity || high&^sign > infinity {
			return least, most
		}
		if low == 0 { // The format wants bounds that take in both zeros.
			low = sign
		}
		if high == sign {
			high = 0
		}
	}
	plain := func(word uint64) bound { return bound{binary.LittleEndian.AppendUint64(nil, word)[:n.cell.Size], true} }
	return plain(low), plain(high)
}

// cut returns the start of a long value that is still one of the leaf's type, or nil.
func (n *node) cut(long []byte) []byte {
	size := maxBound
	for n.cell.Kind == cell.String && size > 0 && !utf8.RuneStart(long[size]) {
		size--
	}
	if n.cell.Size > 0 || n.isJSON || n.cell.Kind != cell.String && n.logical != "" {
		return nil
	}
	return append([]byte{}, long[:size]...)
}

func (n *node) lowerBound(least []byte) bound {
	if len(least) <= maxBound {
		return bound{append([]byte{}, least...), true}
	}
	return bound{value: n.cut(least)}
}

// upperBound raises the last character or byte of a cut value that can be raised.
func (n *node) upperBound(most []byte) bound {
	if len(most) <= maxBound {
		return bound{append([]byte{}, most...), true}
	}
	for start := n.cut(most); len(start) > 0; {
		last, size := utf8.DecodeLastRune(start)
		isCharacter := n.cell.Kind == cell.String && (last != utf8.RuneError || size > 1)
		switch {
		case isCharacter && utf8.ValidRune(last+1):
			return bound{value: utf8.AppendRune(start[:len(start)-size], last+1)}
		case isCharacter:
			start = start[:len(start)-size]
		case start[len(start)-1] < 0xff:
			start[len(start)-1]++
			return bound{value: slices.Clip(start)}
		default:
			start = start[:len(start)-1]
		}
	}
	return bound{}
}
