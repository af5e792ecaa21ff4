package parquet

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/unsafesort"
)

// smallFile has an integer, and a list of strings. Its pages are edited as they are written.
func smallFile(codec format.CompressionCodec, editPage func(*pageHeader, []byte) []byte) *otherFile {
	s := mustSchema([]schemaElement{leafOf("n", format.Optional, format.Int32, 0, nil)},
		[]schemaElement{leafOf("list", format.Repeated, format.ByteArray, 0, &format.StringType{})})
	random := rand.New(rand.NewPCG(1, 1))
	f := newOtherFile(random, s, codec)
	f.editPage = editPage
	f.addGroup(s, randomRows(random, s, 50))
	return f
}

// mostAllocated is far more than a job on a small file needs of the heap, and far less than a forged size asks for.
const mostAllocated = 32 << 20

// checkSurvives wants a file to be read, or refused as bad input, within that much.
func checkSurvives(t *testing.T, file []byte) (err error) {
	for _, job := range []table.Job{toJSON, {Verb: table.Sort}} {
		allocated := testkit.Allocated(func() {
			_, _, err = runOn(t.Context(), job, unsafesort.Options{Memory: 1 << 20, Workers: 1}, inputsOf(file))
		})
		if err != nil && !errors.Is(err, table.ErrInput) || allocated > mostAllocated {
			t.Fatalf("%v, after %d bytes were allocated", err, allocated)
		}
	}
	return err
}

func TestAForgedOrDamagedFileIsRefused(t *testing.T) {
	footer := func(edit func(*otherFile)) []byte {
		f := smallFile(format.Snappy, nil)
		edit(f)
		return f.bytes()
	}
	pages := func(codec format.CompressionCodec, edit func(*pageHeader)) []byte {
		return smallFile(codec, func(h *pageHeader, stored []byte) []byte {
			edit(h)
			return stored
		}).bytes()
	}
	// onePage has 50 integers, after a dictionary of one.
	onePage := func(encoding format.Encoding, values string) []byte {
		f := smallFile(format.Uncompressed, nil)
		meta := columnMeta{Type: format.Int32, Values: 50, DataOffset: int64(len(f.body))}
		f.addPage(&meta, pageHeader{Type: format.DictionaryPage, Dictionary: thrift.New(format.DictionaryPageHeader{NumValues: 1})}, nil, []byte("abcd"))
		f.addPage(&meta, pageHeader{Data: thrift.New(dataPageHeader{50, encoding, format.RLE, format.RLE})}, nil, []byte("\x02\x00\x00\x00\x64\x01"+values))
		f.Groups[0].Columns[0].Meta = meta
		return f.bytes()
	}
	sound := footer(func(*otherFile) {})
	for _, c := range []struct {
		file []byte
		says string
	}{
		{nil, "not a Parquet file"},
		{sound[:len(sound)-1], "cut off"},
		{slices.Concat(sound[:len(sound)-tailSize], []byte("\xff\xff\xff\x7f"+magic)), "footer would be larger"},
		{bytes.ReplaceAll(sound, []byte(magic), []byte(encryptedMagic)), "encrypted"},
		{withFooter([]byte(magic), bytes.Repeat([]byte{0xfc}, 4<<20)), "nested too deeply"},
		{withFooter([]byte(magic), []byte("\x29\xfc\xff\xff\xff\xff\x07")), "a list of 2147483647"},
		{footer(func(f *otherFile) { f.Groups[0].Columns[0].Meta.Path = make([]string, 200_000) }), "lists are too long"},
		{withFooter([]byte(magic), []byte("\x68\xff\xff\xff\xff\x07")), "ends too early"},
		{footer(func(f *otherFile) { f.Algorithm = rawStruct{0} }), "encrypted"},
		{footer(func(f *otherFile) { f.Rows++ }), "claims 51 rows"},
		{footer(func(f *otherFile) { f.Groups[0].Rows = 1 << 40 }), "claims 1099511627776 rows"},
		{footer(func(f *otherFile) { f.Schema[0].Children.V = math.MaxInt32 }), "lacks fields"},
		{footer(func(f *otherFile) {
			f.Schema[1] = leafOf("n", format.Optional, format.FixedLenByteArray, math.MaxInt32, nil)
		}), "no valid type"},
		{footer(func(f *otherFile) { f.Groups[0].Columns = f.Groups[0].Columns[:1] }), "has 1 columns"},
		{footer(func(f *otherFile) { f.Groups[0].Columns[1].Meta.Values = 1 << 50 }), "damaged"},
		{footer(func(f *otherFile) { f.Groups[0].Columns[0].Meta.StoredSize = 1 << 50 }), "outside its data"},
		{footer(func(f *otherFile) { f.Groups[0].Columns[0].Meta.Codec = format.LZO }), "LZO"},
		{footer(func(f *otherFile) { f.Groups[0].Columns[0].FilePath = "other" }), "other files"},
		{footer(func(f *otherFile) { f.Groups[0].Columns[1].Meta = f.Groups[0].Columns[0].Meta }), "another type"},
		{footer(func(f *otherFile) { f.body[40] ^= 1 }), "checksum"},
		{pages(format.Snappy, func(h *pageHeader) { h.StoredSize = math.MaxInt32 }), "does not fit"},
		{pages(format.Snappy, func(h *pageHeader) { h.Size = math.MaxInt32 }), "claims to hold"},
		{pages(format.Snappy, func(h *pageHeader) { h.Size++ }), "not the one that its header gives"},
		{pages(format.Zstd, func(h *pageHeader) { h.Size = h.StoredSize << 15 }), "not the one that its header gives"},
		{pages(format.Brotli, func(h *pageHeader) { h.Size = min(h.StoredSize, 1) << 29 }), "BROTLI does not hold"},
		{pages(format.Gzip, func(h *pageHeader) { h.Size = max(h.Size-1, 0) }), "not the one that its header gives"},
		{pages(format.Snappy, func(h *pageHeader) { h.Data.V.Values, h.DataV2.V.NumValues = math.MaxInt32, math.MaxInt32 }), "claims 2147483647 values"},
		{pages(format.Snappy, func(h *pageHeader) { h.Dictionary.V.NumValues = math.MaxInt32 }), "claims 2147483647 values"},
		{pages(format.Snappy, func(h *pageHeader) { h.DataV2.V.DefinitionLevelsByteLength = math.MaxInt32 }), "levels do not fit"},
		{onePage(format.Plain, "abcd"), "fewer values"},
		{onePage(format.RLEDictionary, "\x08\x64\xff"), "the index 255"},
		{onePage(format.RLEDictionary, "\x40\xff\xff\xff\xff\x0f"), "fewer values"},
		{onePage(format.DeltaBinaryPacked, "\x80\x01\x04\xff\xff\xff\xff\x07\x00"), "fewer values"},
		{onePage(format.DeltaBinaryPacked, "\x80\x01\x04\x32\x00\x00\xff\x00\x00\x00"), "deltas are malformed"},
		{onePage(99, "abcd"), "cannot be read"},
	} {
		if err := checkSurvives(t, c.file); err == nil || !strings.Contains(err.Error(), c.says) || !strings.HasPrefix(err.Error(), "0.parquet") {
			t.Errorf("%v, want %q", err, c.says)
		}
	}
}

func FuzzFooter(f *testing.F) {
	file := smallFile(format.Snappy, nil)
	f.Add(marshal(&file.otherFooter))
	file.Schema[2] = leafOf("list", format.Repeated, format.ByteArray, 0, &format.DecimalType{Scale: 1, Precision: 9})
	file.KeyValues = []keyValue{{Key: "geo", Value: thrift.New("{}")}}
	f.Add(marshal(&file.otherFooter))
	f.Fuzz(func(t *testing.T, footer []byte) { _ = checkSurvives(t, withFooter(file.body, footer)) })
}

// FuzzPages takes the pages of one chunk. They have no checksums, which would keep the fuzzer out.
func FuzzPages(f *testing.F) {
	schemaFor := func(kind uint8) *schema {
		return mustSchema([]schemaElement{randomLeaf(rand.New(rand.NewPCG(uint64(kind), 0)), "c", format.FieldRepetitionType(kind%3))})
	}
	for kind := range uint8(42) {
		random, s := rand.New(rand.NewPCG(uint64(kind), 1)), schemaFor(kind)
		file := newOtherFile(random, s, allCodecs[max(int(kind)-35, 0)])
		file.editPage = func(h *pageHeader, stored []byte) []byte {
			h.CRC.Reset()
			return stored
		}
		file.addGroup(s, randomRows(random, s, 12))
		f.Add(kind, uint8(file.codec), uint8(file.Groups[0].Columns[0].Meta.Values), file.body[len(magic):])
	}
	f.Fuzz(func(t *testing.T, kind, codec, values uint8, pages []byte) {
		s := schemaFor(kind)
		meta := columnMeta{Type: s.leaves[0].Type.V, Codec: format.CompressionCodec(codec % 8), Values: int64(values), DataOffset: int64(len(magic))}
		footer := otherFooter{Schema: s.elements, Groups: []rowGroup{{Rows: 12, Columns: []columnChunk{{Meta: meta}}}}}
		_ = checkSurvives(t, withFooter(append([]byte(magic), pages...), marshal(&footer)))
	})
}

func TestColumnsThatDisagreeOnAListAreRefusedInAConversion(t *testing.T) {
	one := binary.LittleEndian.AppendUint32(nil, 1)
	s := mustSchema([]schemaElement{
		groupOf("list", format.Repeated, 2, nil), leafOf("a", format.Required, format.Int32, 0, nil), leafOf("b", format.Required, format.Int32, 0, nil),
	})
	short, long := []triple{{0, 1, one}}, []triple{{0, 1, one}, {1, 1, one}}
	for _, leaves := range [][][]triple{{short, long}, {long, short}, {short, {{}}}, {{{}}, short}} {
		f := newOtherFile(testkit.Rand(1), s, format.Snappy)
		f.addGroup(s, []modelRow{{leaves: leaves}})
		if got, _, err := runOn(t.Context(), toJSON, unsafesort.Options{}, inputsOf(f.bytes())); !errors.Is(err, errLevels) {
			t.Errorf("%v: %s, %v", leaves, got, err)
		}
	}
}

// arrowSample is pyarrow's schema of a duration in seconds, and of an ordered category with indexes of 8 bits.
const arrowSample = "/////9gAAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAIAAAB8AAAAFAAAABAAGAAIAAYABwAMABAAFAAQAAAAAAABBRQA" +
	"AABEAAAAHAAAAAQAAAAAAAAAAQAAAGMACgAMAAAACAAHAAoAAAAAAAABDAAAAAgADAAIAAcACAAAAAAAAAEIAAAABAAEAAQAAAAQABQACAAGAAcADAAAABAAEAAAAAAAAR" +
	"IQAAAAGAAAAAQAAAAAAAAAAQAAAGQABgAIAAYABgAAAAAAAAA="

func FuzzArrowSchema(f *testing.F) {
	f.Add(must(base64.StdEncoding.DecodeString(arrowSample)))
	f.Fuzz(func(t *testing.T, message []byte) {
		s := parseArrowSchema(base64.StdEncoding.EncodeToString(message), 2)
		for leaf := range s.columns {
			if s.fit(leaf, math.MaxInt32, false); s.fit(leaf, math.MaxInt32, false) {
				t.Errorf("column %d is changed twice", leaf)
			}
		}
	})
}
