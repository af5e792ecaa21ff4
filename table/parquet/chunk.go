package parquet

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A page ends after the row that brings it to one of these.
const pageValues, pageSize = 16 << 10, 512 << 10

// A value is one of a column's, in the rows of a group.
type value struct {
	word         uint64 // its first 8 bytes, with zeros after its end
	offset, size uint32
}

// plain returns a value with all its bytes, which may be put in room.
func (n *node) plain(rows []byte, v *value, room *[wordSize]byte) []byte {
	if !n.isWord() {
		return rows[v.offset:][:v.size]
	}
	binary.LittleEndian.PutUint64(room[:], v.word)
	return room[:n.cell.Size]
}

// A chunkEncoder encodes one column of some rows after another.
type chunkEncoder struct {
	compressor
	rows         []byte
	starts, ends []uint32 // of the column in each row
	leaf         *node

	// These are of the current page.
	defs, reps   []uint8
	values       []value
	page, stored []byte
	levels       []byte

	dictionary dictionary
	heldPages  []byte // of indexes, which the dictionary must precede
	bounds     pageBounds
	filter     bloomFilter
}

// An encodedChunk has offsets from the start of its row group.
type encodedChunk struct {
	meta          columnMeta
	hasDictionary bool
	pages         []format.PageLocation
	columnIndex   []byte // nil if the pages have no bounds
}

// An emitter takes the bytes of a row group, and returns their offset.
type emitter interface {
	emit(p []byte) (offset int64)
}

type heldPages struct{ *chunkEncoder }

func (h heldPages) emit(p []byte) int64 {
	h.heldPages = append(h.heldPages, p...)
	return int64(len(h.heldPages) - len(p))
}

var errManyValues = errors.New("too many values for a dictionary")

// encode writes the chunk of the column that starts points to, and sets ends. It tries a dictionary first.
func (e *chunkEncoder) encode(leaf *node, meta columnMeta, c *columnLayout, to emitter) (encodedChunk, error) {
	e.leaf = leaf
	e.filter.reset(leaf, 0)
	if leaf.Type.V != format.Boolean {
		if chunk, err := e.encodeIndexed(meta, c, to); !errors.Is(err, errManyValues) {
			return chunk, err
		}
	}
	if c.hasBloom {
		e.filter.reset(leaf, e.mostValues())
	}
	chunk := encodedChunk{meta: meta}
	err := e.encodePages(&chunk, format.Plain, to, func() ([]value, error) {
		e.filter.add(e.rows, e.values)
		e.appendPlain(e.values)
		return e.values, nil
	})
	if err == nil {
		chunk.meta.DataOffset = chunk.pages[0].Offset
	}
	return chunk, err
}

func (e *chunkEncoder) encodeIndexed(meta columnMeta, c *columnLayout, to emitter) (encodedChunk, error) {
	chunk, d := encodedChunk{meta: meta, hasDictionary: true}, &e.dictionary
	chunk.meta.Encodings = append(chunk.meta.Encodings, format.RLEDictionary)
	defer func(size int) { e.rows = e.rows[:size] }(len(e.rows))
	e.startDictionary(c.categories.values)
	categoriesPage := d.page
	e.heldPages = e.heldPages[:0]
	err := e.encodePages(&chunk, format.RLEDictionary, heldPages{e}, func() (_ []value, err error) {
		if !d.add(e.rows, e.values) {
			return nil, errManyValues
		}
		e.levels, err = new(rle.DictionaryEncoding).EncodeInt32(e.levels, d.indexes)
		e.page = append(e.page, e.levels...)
		return d.inPage, err
	})
	if err == nil && len(d.values) == 0 {
		err = errManyValues // Some readers take an empty dictionary for damage.
	}
	if err != nil {
		return chunk, err
	}
	e.page = e.page[:0]
	e.appendPlain(d.values)
	header := pageHeader{Type: format.DictionaryPage, Dictionary: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(d.values))})}
	if chunk.meta.DictionaryOffset, _, err = e.writePage(&chunk.meta, header, to); err != nil {
		return chunk, err
	}
	chunk.meta.EncodingStats = slices.Insert(chunk.meta.EncodingStats, 0, format.PageEncodingStats{PageType: format.DictionaryPage, Count: 1})
	chunk.meta.DataOffset = to.emit(e.heldPages)
	for i := range chunk.pages {
		chunk.pages[i].Offset += chunk.meta.DataOffset
	}
	if c.hasBloom {
		used := d.usedAfter(categoriesPage)
		e.filter.reset(e.leaf, len(used))
		e.filter.add(e.rows, used)
	}
	return chunk, nil
}

// startDictionary puts any categories after the rows, since that is where a value lies.
func (e *chunkEncoder) startDictionary(categories []string) {
	if len(categories) == 0 {
		e.dictionary.reset(dictionaryLimit(len(e.starts)))
		return
	}
	e.values = e.values[:0]
	for _, category := range categories {
		var word [wordSize]byte
		copy(word[:], category)
		e.values = append(e.values, value{binary.LittleEndian.Uint64(word[:]), uint32(len(e.rows)), uint32(len(category))})
		e.rows = append(e.rows, category...)
	}
	e.dictionary.reset(min(len(categories)+dictionaryLimit(len(e.starts)), maxDictionaryValues))
	e.dictionary.add(e.rows, e.values) // They are within its limits.
}

// encodePages writes all data pages. appendValues appends those of one to page, and returns them or the distinct ones.
func (e *chunkEncoder) encodePages(chunk *encodedChunk, encoding format.Encoding, to emitter, appendValues func() ([]value, error)) error {
	e.bounds.reset(e.leaf)
	for row := 0; row < len(e.starts); {
		location := format.PageLocation{FirstRowIndex: int64(row)}
		row, e.page = e.gather(row), e.page[:0]
		if err := errors.Join(e.appendLevels(e.reps, e.leaf.rep), e.appendLevels(e.defs, e.leaf.def)); err != nil {
			return err
		}
		values, err := appendValues()
		if err != nil {
			return err
		}
		e.bounds.addPage(e.rows, values, len(e.defs)-len(e.values))
		data := dataPageHeader{Values: int32(len(e.defs)), Encoding: encoding, DefEncoding: format.RLE, RepEncoding: format.RLE}
		location.Offset, location.CompressedPageSize, err = e.writePage(&chunk.meta, pageHeader{Type: format.DataPage, Data: thrift.New(data)}, to)
		if err != nil {
			return err
		}
		chunk.meta.Values += int64(len(e.defs))
		chunk.pages = append(chunk.pages, location)
	}
	chunk.meta.EncodingStats = []format.PageEncodingStats{{PageType: format.DataPage, Encoding: encoding, Count: int32(len(chunk.pages))}}
	chunk.meta.Statistics, chunk.columnIndex = e.bounds.finish()
	return nil
}

// gather sets the levels and values of the page that starts at a row, and returns the row after it.
func (e *chunkEncoder) gather(row int) int {
	rows, greatest, repeats := e.rows[:len(e.rows)+padding], e.leaf.def, e.leaf.rep > 0
	defs, reps, values := e.defs[:0], e.reps[:0], e.values[:0]
	for size := uint32(0); row < len(e.starts) && len(defs) < pageValues && size < pageSize; row++ {
		at := e.starts[row]
		for rep := uint8(0); ; {
			tag := uint32(rows[at])
			if at++; tag >= 0x80 {
				long, n := binary.Uvarint(rows[at-1:])
				tag, at = uint32(long), at+uint32(n)-1
			}
			if defs = append(defs, uint8(min(tag, greatest))); tag >= greatest {
				length := tag - greatest
				values = append(values, value{binary.LittleEndian.Uint64(rows[at:]) & lowBytes[min(length, wordSize)&15], at, length})
				at, size = at+length, size+length
			}
			if !repeats {
				break
			}
			reps, rep, at = append(reps, rep), rows[at], at+1
			if rep == 0 {
				break
			}
		}
		e.ends[row] = at
	}
	e.defs, e.reps, e.values = defs, reps, values
	return row
}

// mostValues is at least the count of the column's values.
func (e *chunkEncoder) mostValues() (count int) {
	if e.leaf.rep == 0 {
		return len(e.starts)
	}
	for row := 0; row < len(e.starts); count += len(e.values) {
		row = e.gather(row)
	}
	return count
}

func (e *chunkEncoder) appendLevels(levels []uint8, greatest uint32) (err error) {
	if greatest > 0 {
		e.levels, err = (&rle.Encoding{BitWidth: int(levelWidth(greatest))}).EncodeLevels(e.levels, levels)
		e.page = append(binary.LittleEndian.AppendUint32(e.page, uint32(len(e.levels))), e.levels...)
	}
	return err
}

func (e *chunkEncoder) appendPlain(values []value) {
	page, size := e.page, e.leaf.cell.Size
	switch start := len(page); {
	case e.leaf.Type.V == format.Boolean:
		page = append(page, make([]byte, (len(values)+7)/8)...)
		for i, v := range values {
			page[start+i/8] |= byte(v.word) << (i % 8)
		}
	case e.leaf.isWord():
		page = slices.Grow(page, len(values)*size+wordSize)[:start+len(values)*size]
		for i, v := range values {
			binary.LittleEndian.PutUint64(page[start+i*size:][:wordSize], v.word)
		}
	default:
		for _, v := range values {
			if size == 0 {
				page = binary.LittleEndian.AppendUint32(page, v.size)
			}
			page = append(page, e.rows[v.offset:][:v.size]...)
		}
	}
	e.page = page
}

// writePage compresses page, and counts it in a chunk's sizes.
func (e *chunkEncoder) writePage(meta *columnMeta, h pageHeader, to emitter) (offset int64, size int32, err error) {
	if len(e.page) > math.MaxInt32/8*6 { // which leaves room for any codec's overhead
		return 0, 0, errors.New("the values of one row are too large for a page of Parquet")
	}
	stored, err := e.compress(meta.Codec, e.stored, e.page)
	if err != nil {
		return 0, 0, err
	}
	h.Size, h.StoredSize, h.CRC = int32(len(e.page)), int32(len(stored)), thrift.New(int32(crc32.ChecksumIEEE(stored)))
	header := marshal(&h)
	offset = to.emit(header)
	to.emit(stored)
	meta.Size += int64(len(header) + len(e.page))
	meta.StoredSize += int64(len(header) + len(stored))
	return offset, int32(len(header) + len(stored)), nil
}
