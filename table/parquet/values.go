package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/alp"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/internal/unchecked"
)

// An entry is one of a row's, before it is copied there: its tag, and where its value is in some buffer.
type entry struct{ tag, offset uint32 }

const entrySize = 8

// size is that of its value, given the leaf's greatest definition level.
func (e entry) size(def uint32) int { return int(max(e.tag, def) - def) }

// A valueDecoder turns the values of a page into entries.
type valueDecoder interface {
	// read sets at least one of some entries, and returns those and the padded buffer of their values.
	read(entries []entry) (set []entry, buffer []byte, err error)
}

// newValueDecoder takes what follows a page's levels.
func (c *columnReader) newValueDecoder(encoding format.Encoding, data []byte) (valueDecoder, error) {
	physical, size := c.leaf.Type.V, c.leaf.cell.Size
	switch {
	case encoding == format.Plain && physical == format.Boolean:
		return &booleans{def: c.leaf.def, hybrid: hybrid{data: data, width: 1, packed: 8 * int64(len(data))}, room: c.indexes}, nil
	case encoding == format.Plain:
		return &plainValues{leaf: c.leaf, data: data}, nil
	case encoding == format.RLE && physical == format.Boolean:
		return &booleans{def: c.leaf.def, hybrid: hybrid{data: data[min(4, len(data)):], width: 1}, room: c.indexes}, nil
	case isIndexed(encoding) && len(data) > 0:
		return &indexedValues{c, hybrid{data: data[1:], width: uint(data[0])}}, nil
	case encoding == format.DeltaBinaryPacked && (physical == format.Int32 || physical == format.Int64):
		d := &deltaValues{leaf: c.leaf}
		return d, d.start(data)
	case (encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray) && physical >= format.ByteArray:
		d := &deltaBytes{leaf: c.leaf, hasPrefixes: encoding == format.DeltaByteArray}
		return d, d.start(data)
	case encoding == format.ByteStreamSplit && size > 0 && len(data)%size == 0:
		return &splitValues{leaf: c.leaf, data: data}, nil
	case encoding == format.ALP && (physical == format.Float || physical == format.Double):
		return &alpValues{plainValues: plainValues{leaf: c.leaf}, page: data}, nil
	case len(data) == 0:
		return nil, errShortPage
	}
	return nil, unsupportedf("a page of %s in the encoding %s (%d) cannot be read", physical, encoding, encoding)
}

func isIndexed(e format.Encoding) bool {
	return e == format.RLEDictionary || e == format.PlainDictionary //nolint:staticcheck // DuckDB and Spark write it.
}

func padded(data []byte) []byte { return data[:len(data)+padding] }

// A sizer makes the entries of values that all have one size. It is copied, so that a loop keeps it in registers.
type sizer struct {
	tag  uint32 // of a value with no bytes in the mask
	mask uint64 // keeps a value that is a word, and is 0 for any other
}

func (n *node) sizer() sizer {
	if n.isWord() {
		return sizer{n.def, wordMasks[n.cell.Size]}
	}
	return sizer{tag: n.def + uint32(n.cell.Size)}
}

// entry takes an offset that has been checked, in a padded buffer.
func (s sizer) entry(buffer []byte, offset int) entry {
	return entry{s.tag + uint32(bits.Len64(unchecked.To(buffer).Add(offset).Word()&s.mask)+7)/8, uint32(offset)}
}

type plainValues struct {
	leaf *node
	data []byte
	at   int
}

func (p *plainValues) read(entries []entry) ([]entry, []byte, error) {
	buffer, at, size := padded(p.data), p.at, p.leaf.cell.Size
	if size > 0 && len(entries) > (len(p.data)-at)/size {
		return nil, nil, errShortPage
	}
	if sized := p.leaf.sizer(); size > 0 {
		for i := range entries {
			entries[i] = sized.entry(buffer, at+i*size)
		}
		p.at += len(entries) * size
		return entries, buffer, nil
	}
	for i := range entries {
		length := binary.LittleEndian.Uint32(buffer[at:])
		if at += 4; int64(length) > int64(len(p.data)-at) {
			return nil, nil, errShortPage
		}
		entries[i] = entry{p.leaf.def + length, uint32(at)}
		at += int(length)
	}
	p.at = at
	return entries, buffer, nil
}

type booleans struct {
	hybrid
	def  uint32
	room []uint32
}

var trueAndFalse = append([]byte{1, 0}, make([]byte, padding)...)

func (b *booleans) read(entries []entry) ([]entry, []byte, error) {
	for rest := entries; len(rest) > 0; { // A dictionary may have more than there is room for.
		values := b.room[:min(len(rest), len(b.room))]
		if err := b.hybrid.read(values); err != nil {
			return nil, nil, err
		}
		for i, value := range values {
			rest[i] = entry{tag: b.def + min(value, 1), offset: 1 - min(value, 1)}
		}
		rest = rest[len(values):]
	}
	return entries, trueAndFalse, nil
}

type indexedValues struct {
	column *columnReader
	hybrid
}

func (v *indexedValues) read(entries []entry) ([]entry, []byte, error) {
	c, indexes := v.column, v.column.indexes[:len(entries)]
	if err := v.hybrid.read(indexes); err != nil {
		return nil, nil, err
	}
	dictionary, values, sized, size := c.dictionary, c.dictionaryValues, c.leaf.sizer(), c.leaf.cell.Size
	for i, index := range indexes {
		switch {
		case uint(index) < uint(len(dictionary)):
			entries[i] = dictionary[index]
		case int64(index) < c.dictionarySize:
			entries[i] = sized.entry(values, int(index)*size)
		default:
			return nil, nil, damagef("a page has the index %d, in a dictionary of %d", index, c.dictionarySize)
		}
	}
	return entries, values, nil
}

type deltaValues struct {
	delta
	leaf *node
	room []byte
}

func (d *deltaValues) read(entries []entry) ([]entry, []byte, error) {
	d.room = slices.Grow(d.room[:0], len(entries)*wordSize+padding)
	for i := range entries {
		value, err := d.next()
		if err != nil {
			return nil, nil, err
		}
		d.room = binary.LittleEndian.AppendUint64(d.room, value)
		entries[i] = d.leaf.sizer().entry(d.room, i*wordSize)
	}
	return entries, padded(d.room), nil
}

// enoughValues is how many bytes a decoder puts together at once, for each entry that it is asked for.
const enoughValues = 32

// deltaBytes has the lengths of all values, and then their bytes. With prefixes, those are what each value does not
// share with the one before.
type deltaBytes struct {
	leaf              *node
	hasPrefixes       bool
	prefixes, lengths delta
	data              []byte
	room, last        []byte
}

func (d *deltaBytes) start(data []byte) (err error) {
	if d.hasPrefixes {
		if err := d.prefixes.start(data); err != nil {
			return err
		}
		if data, err = d.prefixes.rest(); err != nil {
			return err
		}
	}
	if err := d.lengths.start(data); err != nil {
		return err
	}
	d.data, err = d.lengths.rest()
	return err
}

func (d *deltaBytes) read(entries []entry) (_ []entry, _ []byte, err error) {
	d.room = d.room[:0]
	count := 0
	for ; count < len(entries) && len(d.room) <= enoughValues*len(entries); count++ {
		var prefix, length uint64
		if d.hasPrefixes {
			prefix, err = d.prefixes.next()
		}
		if err == nil {
			length, err = d.lengths.next()
		}
		if err != nil {
			return nil, nil, err
		}
		prefix, length = uint64(uint32(prefix)), uint64(uint32(length))
		if size := d.leaf.cell.Size; prefix > uint64(len(d.last)) || length > uint64(len(d.data)) || size > 0 && prefix+length != uint64(size) {
			return nil, nil, errDelta
		}
		start := len(d.room)
		d.room = append(append(d.room, d.last[:prefix]...), d.data[:length]...)
		d.room = slices.Grow(d.room, padding)
		d.last, d.data = d.room[start:], d.data[length:]
		if entries[count] = (entry{d.leaf.def + uint32(len(d.last)), uint32(start)}); d.leaf.isWord() {
			entries[count] = d.leaf.sizer().entry(d.room, start)
		}
	}
	return entries[:count], padded(d.room), nil
}

// splitValues has the first bytes of all values, then their second bytes, and so on.
type splitValues struct {
	leaf *node
	data []byte
	at   int
	room []byte
}

func (s *splitValues) read(entries []entry) ([]entry, []byte, error) {
	size := s.leaf.cell.Size
	count := len(s.data) / size
	if entries = entries[:min(len(entries), enoughValues*len(entries)/size+1)]; len(entries) > count-s.at {
		return nil, nil, errShortPage
	}
	s.room = slices.Grow(s.room[:0], len(entries)*size+padding)[:len(entries)*size]
	for place := range size {
		for i, b := range s.data[place*count+s.at:][:len(entries)] {
			s.room[i*size+place] = b
		}
	}
	for i := range entries {
		entries[i] = s.leaf.sizer().entry(s.room, i*size)
	}
	s.at += len(entries)
	return entries, padded(s.room), nil
}

// alpValues has a header, the offset of each vector of values, and those vectors.
type alpValues struct {
	plainValues // of the current vector
	page        []byte
	vector      int64 // the next one
}

func (a *alpValues) read(entries []entry) ([]entry, []byte, error) {
	if a.at == len(a.data) {
		if err := a.nextVector(); err != nil {
			return nil, nil, err
		}
	}
	return a.plainValues.read(entries[:min(len(entries), (len(a.data)-a.at)/a.leaf.cell.Size)])
}

// nextVector makes a page of one vector, since the library decodes only whole pages.
func (a *alpValues) nextVector() (err error) {
	const sizeOffset, countOffset, headerSize, mostSizeBits = 2, 3, 7, 15
	if len(a.page) < headerSize || a.page[sizeOffset] > mostSizeBits {
		return errShortPage
	}
	body, size := a.page[headerSize:], int64(1)<<a.page[sizeOffset]
	left := int64(binary.LittleEndian.Uint32(a.page[countOffset:])) - a.vector*size
	if left <= 0 || 4*a.vector+8 > int64(len(body)) {
		return errShortPage
	}
	start, end := int64(binary.LittleEndian.Uint32(body[4*a.vector:])), int64(len(body))
	if left > size {
		end = int64(binary.LittleEndian.Uint32(body[4*a.vector+4:]))
	}
	if start > end || end > int64(len(body)) {
		return errShortPage
	}
	page := binary.LittleEndian.AppendUint32(slices.Clone(a.page[:countOffset]), uint32(min(left, size)))
	page = append(binary.LittleEndian.AppendUint32(page, 4), body[start:end]...)
	if a.leaf.cell.Size == 4 {
		a.data, err = plainFloats(new(alp.Encoding).DecodeFloat(nil, page))
	} else {
		a.data, err = plainFloats(new(alp.Encoding).DecodeDouble(nil, page))
	}
	a.at, a.vector = 0, a.vector+1
	return err
}

func plainFloats[F float32 | float64](values []F, err error) ([]byte, error) {
	if err != nil {
		return nil, damagef("%v", err)
	}
	return binary.Append(make([]byte, 0, len(values)*wordSize+padding), binary.LittleEndian, values)
}
