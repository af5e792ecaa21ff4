package parquet

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/compress/brotli"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/compress/lz4"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/compress/uncompressed"
	"github.com/parquet-go/parquet-go/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/alp"
	"github.com/parquet-go/parquet-go/encoding/bitpacked"
	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	deltas "github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// This file writes files as other programs may, with parquet-go's encoders and codecs.

var otherCodecs = map[format.CompressionCodec]compress.Codec{
	format.Uncompressed: &uncompressed.Codec{}, format.Snappy: &snappy.Codec{}, format.Gzip: &gzip.Codec{Level: gzip.BestSpeed},
	format.Brotli: &brotli.Codec{}, format.Zstd: &zstd.Codec{Level: zstd.SpeedFastest}, format.Lz4Raw: &lz4.Codec{Level: lz4.Fastest},
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type otherFooter struct {
	Version   int32           `thrift:"1,required"`
	Schema    []schemaElement `thrift:"2,required"`
	Rows      int64           `thrift:"3,required"`
	Groups    []rowGroup      `thrift:"4,required"`
	KeyValues []keyValue      `thrift:"5,optional"`
	Algorithm rawStruct       `thrift:"8,optional"`
}

// An otherFile can be changed before it is finished.
type otherFile struct {
	random   *rand.Rand
	codec    format.CompressionCodec
	editPage func(h *pageHeader, stored []byte) []byte // may be nil
	body     []byte
	otherFooter
}

func newOtherFile(random *rand.Rand, s *schema, codec format.CompressionCodec) *otherFile {
	return &otherFile{random: random, codec: codec, body: []byte(magic), otherFooter: otherFooter{Schema: slices.Clone(s.elements)}}
}

func (f *otherFile) bytes() []byte { return withFooter(f.body, marshal(&f.otherFooter)) }

func withFooter(body, footer []byte) []byte {
	return slices.Concat(body, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
}

func (f *otherFile) addGroup(s *schema, rows []modelRow) {
	g := rowGroup{Rows: int64(len(rows))}
	for i, leaf := range s.leaves {
		var triples []triple
		for _, row := range rows {
			triples = append(triples, row.leaves[i]...)
		}
		g.Columns = append(g.Columns, columnChunk{Meta: f.addChunk(leaf, triples)})
	}
	f.Groups, f.Rows = append(f.Groups, g), f.Rows+g.Rows
}

// addChunk gives each page an encoding of its own, and cuts pages anywhere, even in a row.
func (f *otherFile) addChunk(leaf *node, triples []triple) columnMeta {
	meta := columnMeta{Type: leaf.Type.V, Codec: f.codec, Values: int64(len(triples)), DataOffset: int64(len(f.body)), BloomOffset: int64(leaf.first % 3)}
	var dictionary [][]byte
	indexes := map[string]int32{}
	for _, t := range triples {
		if _, found := indexes[string(t.value)]; !found && t.value != nil {
			indexes[string(t.value)], dictionary = int32(len(dictionary)), append(dictionary, t.value)
		}
	}
	header := pageHeader{Type: format.DictionaryPage, Dictionary: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(dictionary))})}
	f.addPage(&meta, header, nil, plainOf(leaf, dictionary))
	for len(triples) > 0 {
		count := f.random.IntN(min(len(triples), 1500) + 1)
		f.addDataPage(&meta, leaf, triples[:count], indexes)
		triples = triples[count:]
	}
	return meta
}

func (f *otherFile) addDataPage(meta *columnMeta, leaf *node, triples []triple, indexes map[string]int32) {
	var levels [2][]uint8
	var values [][]byte
	for _, t := range triples {
		if levels[0], levels[1] = append(levels[0], t.rep), append(levels[1], t.def); t.value != nil {
			values = append(values, t.value)
		}
	}
	encoding, data := f.encodeValues(leaf, values, indexes)
	meta.Encodings = append(meta.Encodings, encoding)
	version, levelEncoding := f.random.IntN(2), []format.Encoding{format.RLE, format.RLE, format.BitPacked}[f.random.IntN(3)]
	for i, most := range []uint32{leaf.rep, leaf.def} {
		runs := must((&rle.Encoding{BitWidth: int(levelWidth(most))}).EncodeLevels(nil, levels[i]))
		switch {
		case most == 0:
			levels[i] = nil
		case version == 1:
			levels[i] = runs
		case levelEncoding == format.RLE:
			levels[i] = append(binary.LittleEndian.AppendUint32(nil, uint32(len(runs))), runs...)
		default:
			levels[i] = must((&bitpacked.Encoding{BitWidth: int(levelWidth(most))}).EncodeLevels(nil, levels[i]))
		}
	}
	if version == 0 {
		header := dataPageHeader{int32(len(triples)), encoding, levelEncoding, levelEncoding}
		f.addPage(meta, pageHeader{Type: format.DataPage, Data: thrift.New(header)}, nil, slices.Concat(levels[0], levels[1], data))
		return
	}
	header := format.DataPageHeaderV2{
		NumValues: int32(len(triples)), Encoding: encoding,
		RepetitionLevelsByteLength: int32(len(levels[0])), DefinitionLevelsByteLength: int32(len(levels[1])),
	}
	f.addPage(meta, pageHeader{Type: format.DataPageV2, DataV2: thrift.New(header)}, slices.Concat(levels[0], levels[1]), data)
}

func plainOf(leaf *node, values [][]byte) (data []byte) {
	for i, value := range values {
		switch {
		case leaf.Type.V == format.Boolean && i%8 > 0:
			data[i/8] |= value[0] << (i % 8)
		case leaf.Type.V == format.ByteArray:
			data = append(binary.LittleEndian.AppendUint32(data, uint32(len(value))), value...)
		default:
			data = append(data, value...)
		}
	}
	return data
}

func (f *otherFile) encodeValues(leaf *node, values [][]byte, indexes map[string]int32) (format.Encoding, []byte) {
	all, offsets, numbers := slices.Grow(slices.Concat(values...), 64), []uint32{0}, []int32{}
	for i, value := range values {
		offsets, numbers = append(offsets, offsets[i]+uint32(len(value))), append(numbers, indexes[string(value)])
	}
	switch choice, physical := f.random.IntN(4), leaf.Type.V; {
	case choice == 0:
		return format.RLEDictionary, must(new(rle.DictionaryEncoding).EncodeInt32(nil, numbers))
	case choice == 1 && physical == format.Boolean:
		return format.RLE, must(new(rle.Encoding).EncodeBoolean(nil, plainOf(leaf, values)))
	case choice == 1 && physical == format.Int32:
		return format.DeltaBinaryPacked, must(new(deltas.BinaryPackedEncoding).EncodeInt32(nil, unsafecast.Slice[int32](all)))
	case choice == 1 && physical == format.Int64:
		return format.DeltaBinaryPacked, must(new(deltas.BinaryPackedEncoding).EncodeInt64(nil, unsafecast.Slice[int64](all)))
	case choice == 1 && physical == format.Float:
		return format.ALP, must(new(alp.Encoding).EncodeFloat(nil, unsafecast.Slice[float32](all)))
	case choice == 1 && physical == format.Double:
		return format.ALP, must(new(alp.Encoding).EncodeDouble(nil, unsafecast.Slice[float64](all)))
	case choice == 1 && physical >= format.ByteArray:
		return format.DeltaByteArray, must(new(deltas.ByteArrayEncoding).EncodeByteArray(nil, all, offsets))
	case choice == 2 && physical == format.ByteArray:
		return format.DeltaLengthByteArray, must(new(deltas.LengthByteArrayEncoding).EncodeByteArray(nil, all, offsets))
	case choice == 2 && physical != format.Boolean:
		return format.ByteStreamSplit, must(new(bytestreamsplit.Encoding).EncodeFixedLenByteArray(nil, all, leaf.cell.Size))
	}
	return format.Plain, plainOf(leaf, values)
}

func (f *otherFile) addPage(meta *columnMeta, h pageHeader, plain, data []byte) {
	var stored []byte
	if len(data) > 0 {
		stored = must(cmp.Or(otherCodecs[f.codec], otherCodecs[format.Lz4Raw]).Encode(nil, data))
	}
	if f.codec == format.Lz4 && f.random.IntN(2) == 0 { // Hadoop's frame
		stored = append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(data))), uint32(len(stored))), stored...)
	}
	stored = append(plain, stored...)
	h.Size, h.StoredSize, h.CRC = int32(len(plain)+len(data)), int32(len(stored)), thrift.New(int32(crc32.ChecksumIEEE(stored)))
	if f.editPage != nil {
		stored = f.editPage(&h, stored)
	}
	header := marshal(&h)
	f.body = append(append(f.body, header...), stored...)
	meta.Size += int64(len(header) + len(plain) + len(data))
	meta.StoredSize += int64(len(header) + len(stored))
}
