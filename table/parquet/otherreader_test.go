package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math/big"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/bloom/xxhash"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/scalar"
)

// This file reads our files with parquet-go's structs, decoders and codecs, and checks all that they say of their values.

func decodeAt[T any](t testing.TB, file []byte, offset int64) (v T, size int64) {
	r := protocol.NewReaderFromBytes(file[offset:])
	testkit.Must(t, thrift.NewDecoder(r).Decode(&v))
	return v, int64(r.BytesRead())
}

func footerOf[T any](t testing.TB, file []byte) T {
	end := len(file) - tailSize
	footer, _ := decodeAt[T](t, file, int64(end)-int64(binary.LittleEndian.Uint32(file[end:])))
	return footer
}

func readBack(t *testing.T, file []byte, s *schema) (rows []modelRow) {
	footer := footerOf[format.FileMetaData](t, file)
	for _, g := range footer.RowGroups {
		group := make([]modelRow, g.NumRows)
		for i, leaf := range s.leaves {
			row := -1
			for _, triple := range readChunk(t, file, leaf, &g.Columns[i]) {
				if triple.rep == 0 {
					row++
					group[row].leaves = append(group[row].leaves, nil)
				}
				group[row].leaves[i] = append(group[row].leaves[i], triple)
			}
		}
		rows = append(rows, group...)
	}
	if footer.NumRows != int64(len(rows)) {
		t.Errorf("the footer counts %d of %d rows", footer.NumRows, len(rows))
	}
	return rows
}

func readChunk(t *testing.T, file []byte, leaf *node, chunk *format.ColumnChunk) (all []triple) {
	meta := &chunk.MetaData
	locations, _ := decodeAt[format.OffsetIndex](t, file, chunk.OffsetIndexOffset)
	start := cmp.Or(meta.DictionaryPageOffset, meta.DataPageOffset)
	var dictionary [][]byte
	var page, rows int64
	for at := start; at < start+meta.TotalCompressedSize; {
		h, size := decodeAt[format.PageHeader](t, file, at)
		stored := file[at+size:][:h.CompressedPageSize]
		data := must(otherCodecs[meta.Codec].Decode(nil, stored))
		if uint32(h.CRC) != crc32.ChecksumIEEE(stored) || len(data) != int(h.UncompressedPageSize) {
			t.Fatalf("%s: %+v", leaf.path(), h)
		}
		location := format.PageLocation{Offset: at, CompressedPageSize: int32(size) + h.CompressedPageSize, FirstRowIndex: rows}
		if at += int64(location.CompressedPageSize); h.Type == format.DictionaryPage {
			dictionary = cutPlain(leaf, data, int(h.DictionaryPageHeader.V.NumValues))
			continue
		}
		triples := readPage(leaf, &h.DataPageHeader.V, data, dictionary)
		if location != locations.PageLocations[page] || triples[0].rep != 0 || page == 0 && location.Offset != meta.DataPageOffset {
			t.Fatalf("%s: page %d is at %+v, and not %+v", leaf.path(), page, location, locations.PageLocations[page])
		}
		if chunk.ColumnIndexOffset > 0 {
			index, _ := decodeAt[format.ColumnIndex](t, file, chunk.ColumnIndexOffset)
			if file[chunk.ColumnIndexOffset+1]&15 != 1 || len(index.NullPages) < 15 && file[chunk.ColumnIndexOffset+2+page] == 0 {
				t.Errorf("readers in Rust refuse the booleans of %x", file[chunk.ColumnIndexOffset:][:chunk.ColumnIndexLength])
			}
			checkIndex(t, leaf, &index, int(page), triples)
		}
		for _, triple := range triples {
			rows += int64(1 - min(triple.rep, 1))
		}
		all, page = append(all, triples...), page+1
	}
	if int64(len(all)) != meta.NumValues || !slices.Equal(meta.PathInSchema, leaf.steps()) {
		t.Errorf("%s has %d values: %+v", leaf.path(), len(all), meta)
	}
	checkBounds(t, leaf, meta.Statistics.MinValue, meta.Statistics.MaxValue, meta.Statistics.NullCount, all)
	checkFilter(t, file, leaf, meta, all)
	return all
}

func readPage(leaf *node, h *format.DataPageHeader, data []byte, dictionary [][]byte) (triples []triple) {
	levels := [2][]uint8{make([]uint8, h.NumValues), make([]uint8, h.NumValues)}
	for i, most := range []uint32{leaf.rep, leaf.def} {
		if most > 0 {
			size := binary.LittleEndian.Uint32(data)
			levels[i], data = must((&rle.Encoding{BitWidth: int(levelWidth(most))}).DecodeLevels(nil, data[4:][:size])), data[4+size:]
		}
	}
	var values [][]byte
	if h.Encoding == format.Plain {
		values = cutPlain(leaf, data, bytes.Count(levels[1][:h.NumValues], []byte{byte(leaf.def)}))
	} else {
		for _, index := range must(new(rle.DictionaryEncoding).DecodeInt32(nil, data)) {
			values = append(values, dictionary[index])
		}
	}
	for i := range h.NumValues {
		if triples = append(triples, triple{rep: levels[0][i], def: levels[1][i]}); uint32(levels[1][i]) == leaf.def {
			triples[i].value, values = values[0], values[1:]
		}
	}
	return triples
}

func cutPlain(leaf *node, data []byte, count int) (values [][]byte) {
	for i := range count {
		size := leaf.cell.Size
		if leaf.Type.V == format.Boolean {
			values = append(values, []byte{data[i/8] >> (i % 8) & 1})
			continue
		}
		if size == 0 {
			size, data = int(binary.LittleEndian.Uint32(data)), data[4:]
		}
		values, data = append(values, data[:size]), data[size:]
	}
	return values
}

// order compares numbers by their text.
func order(leaf *node, a, b []byte) int {
	switch {
	case leaf.cell.Kind == cell.Float:
		return cmp.Compare(scalar.Float(a), scalar.Float(b))
	case !scalar.IsNumber(leaf.cell):
		return bytes.Compare(a, b)
	}
	x, _ := new(big.Rat).SetString(string(scalar.AppendText(nil, leaf.cell, a)))
	y, _ := new(big.Rat).SetString(string(scalar.AppendText(nil, leaf.cell, b)))
	return x.Cmp(y)
}

func checkIndex(t *testing.T, leaf *node, index *format.ColumnIndex, page int, triples []triple) {
	if index.NullPages[page] != (index.NullCounts[page] == int64(len(triples))) {
		t.Errorf("%s: page %d: %+v", leaf.path(), page, index)
	}
	if index.NullPages[page] {
		checkBounds(t, leaf, nil, nil, index.NullCounts[page], triples)
		return
	}
	checkBounds(t, leaf, index.MinValues[page], index.MaxValues[page], index.NullCounts[page], triples)
	if before := page - 1; before >= 0 && !index.NullPages[before] && index.BoundaryOrder != format.Unordered {
		wrong := map[format.BoundaryOrder]int{format.Ascending: 1, format.Descending: -1}[index.BoundaryOrder]
		if order(leaf, index.MinValues[before], index.MinValues[page]) == wrong || order(leaf, index.MaxValues[before], index.MaxValues[page]) == wrong {
			t.Errorf("%s: page %d is out of order: %+v", leaf.path(), page, index)
		}
	}
}

// checkBounds wants the very least and greatest values, unless those are long.
func checkBounds(t *testing.T, leaf *node, least, most []byte, nulls int64, triples []triple) {
	var values [][]byte
	for _, triple := range triples {
		if triple.value != nil {
			values = append(values, triple.value)
		}
	}
	if nulls != int64(len(triples)-len(values)) || (values == nil || leaf.Type.V == format.Int96) && (least != nil || most != nil) {
		t.Errorf("%s: %d nulls, from %x to %x, with %d values of %d", leaf.path(), nulls, least, most, len(values), len(triples))
	}
	if values == nil || leaf.Type.V == format.Int96 {
		return
	}
	byValue := func(a, b []byte) int { return order(leaf, a, b) }
	low, high := slices.MinFunc(values, byValue), slices.MaxFunc(values, byValue)
	if least == nil && leaf.Type.V == format.ByteArray && slices.ContainsFunc(values, func(v []byte) bool { return len(v) > maxBound }) {
		return // Some start cannot be raised.
	}
	lowOrder, highOrder := order(leaf, least, low), order(leaf, most, high)
	if lowOrder > 0 || highOrder < 0 || len(low) <= maxBound && lowOrder != 0 || len(high) <= maxBound && highOrder != 0 && len(most) < maxBound-8 ||
		leaf.cell.Kind == cell.String && (!utf8.Valid(least) || !utf8.Valid(most)) {
		t.Errorf("%s: from %x to %x, for values from %x to %x", leaf.path(), least, most, low, high)
	}
}

func checkFilter(t *testing.T, file []byte, leaf *node, meta *format.ColumnMetaData, triples []triple) {
	if (meta.BloomFilterOffset > 0) != (leaf.first%3 > 0) && leaf.Type.V != format.Boolean && meta.Statistics.NullCount < meta.NumValues {
		t.Errorf("%s has a bloom filter at %d", leaf.path(), meta.BloomFilterOffset)
	}
	if meta.BloomFilterOffset == 0 {
		return
	}
	header, size := decodeAt[format.BloomFilterHeader](t, file, meta.BloomFilterOffset)
	filter := bloom.MakeSplitBlockFilter(slices.Clone(file[meta.BloomFilterOffset+size:][:header.NumBytes]))
	lacks := func(triple triple) bool { return triple.value != nil && !filter.Check(xxhash.Sum64(triple.value)) }
	if slices.ContainsFunc(triples, lacks) || int64(meta.BloomFilterLength) != size+int64(header.NumBytes) {
		t.Errorf("%s: the bloom filter is wrong: %+v", leaf.path(), header)
	}
}
