package parquet

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/internal/unchecked"
	"github.com/tungsort/tungsort/table/internal/slot"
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
		width := bits.Len(uint(max(len(d.values), 1) - 1))
		e.levels, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(e.levels, d.indexes)
		e.page = append(append(e.page, byte(width)), e.levels...)
		return d.usedAfter(d.page - 1), err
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
	e.defs, e.reps, e.values = slices.Grow(e.defs[:0], pageValues), e.reps[:0], slices.Grow(e.values[:0], pageValues)
	for size := 0; row < len(e.starts) && len(e.defs) < pageValues && size < pageSize; {
		count, bytes := 0, 0
		if e.leaf.rep == 0 {
			most := min(len(e.starts)-row, pageValues-len(e.defs), (pageSize-size)/slot.Short+1)
			count, bytes = e.gatherShort(row, most)
		}
		if count == 0 {
			count, bytes = 1, e.gatherRow(row)
		}
		row, size = row+count, size+bytes
	}
	return row
}

// gatherShort is gatherRow for up to count rows of a column that does not repeat, as long as their tags have one byte.
// Every value goes through it. The offsets are those of entries, and padding follows the last.
func (e *chunkEncoder) gatherShort(row, count int) (done, bytes int) {
	rows, greatest, starts := unchecked.To(e.rows), e.leaf.def, e.starts[row:][:count]
	ends, defs, values := e.ends[row:][:count], e.defs[len(e.defs):][:count], e.values[len(e.values):][:count]
	present := 0
	for ; done < len(starts); done++ {
		at := starts[done] + 1
		tag := uint32(*rows.Add(int(at) - 1).Byte())
		if tag > slot.Short {
			break
		}
		def := min(tag, greatest)
		size := tag - def
		defs[done], ends[done], bytes = uint8(def), at+size, bytes+int(size)
		values[present] = value{rows.Add(int(at)).Word() & wordMasks[size&slot.Short], at, size}
		if def == greatest {
			present++
		}
	}
	e.defs, e.values = e.defs[:len(e.defs)+done], e.values[:len(e.values)+present]
	return done, bytes
}

// gatherRow adds a row's entries to the page, and returns the size of their values.
func (e *chunkEncoder) gatherRow(row int) (bytes int) {
	rest := padded(e.rows)[e.starts[row]:]
	for rep := uint8(0); ; {
		def, found, after := e.leaf.cutEntry(rest)
		e.defs, bytes = append(e.defs, uint8(def)), bytes+len(found)
		if offset := len(e.rows) + padding - len(after) - len(found); def == e.leaf.def {
			word := binary.LittleEndian.Uint64(found[:wordSize]) & wordMasks[min(len(found), wordSize)]
			e.values = append(e.values, value{word, uint32(offset), uint32(len(found))})
		}
		if rest = after; e.leaf.rep > 0 {
			e.reps, rep, rest = append(e.reps, rep), rest[0], rest[1:]
		}
		if rep == 0 {
			e.ends[row] = uint32(len(e.rows) + padding - len(rest))
			return bytes
		}
	}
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
			if end := len(page); v.size <= padding && cap(page)-end >= padding {
				copyPadding(unchecked.To(page).Add(end), unchecked.To(e.rows).Add(int(v.offset)))
				page = page[:end+int(v.size)]
			} else {
				page = append(page, e.rows[v.offset:][:v.size]...)
			}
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
