package parquet

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/table"
)

// createdBy has the form that parquet-java wants before it trusts statistics of strings.
const createdBy = "tungsort version 1"

// A fileWriter writes encoded row groups, and then their indexes and the footer. Those wait in temporary files,
// since a table of many columns has gigabytes of them.
type fileWriter struct {
	*layout
	out    io.Writer
	offset int64
	order  []format.SortingColumn
	rows   int64
	groups int32
	err    error

	columnIndexes, offsetIndexes, metadata table.Scratch
}

func newFileWriter(out io.Writer, l *layout, opts table.WriteOptions) fileWriter {
	f := fileWriter{layout: l, out: out, offset: int64(len(magic))}
	f.columnIndexes, f.offsetIndexes, f.metadata = opts.NewScratch(), opts.NewScratch(), opts.NewScratch()
	for _, by := range opts.Order {
		if by.Column >= len(l.sortable) || l.sortable[by.Column] < 0 || l.leaves[l.sortable[by.Column]].unordered {
			break
		}
		f.order = append(f.order, format.SortingColumn{ColumnIdx: int32(l.sortable[by.Column]), Descending: by.Descending})
	}
	return f
}

// Write keeps its first error.
func (f *fileWriter) Write(p []byte) (n int, _ error) {
	if f.err == nil {
		n, f.err = f.out.Write(p)
		f.offset += int64(n)
	}
	return n, f.err
}

// addGroup follows the bytes of a row group, whose offsets count from start.
func (f *fileWriter) addGroup(start int64, rows int, chunks []encodedChunk) error {
	g := rowGroup{Rows: int64(rows), SortingColumns: f.order, Offset: start, Columns: make([]columnChunk, len(chunks))}
	for i := range chunks {
		from, to := &chunks[i], &g.Columns[i]
		to.Meta = from.meta
		g.Size += to.Meta.Size
		g.StoredSize += to.Meta.StoredSize
		if to.Meta.DataOffset += start; from.hasDictionary {
			to.Meta.DictionaryOffset += start
		}
		if to.Meta.BloomLength > 0 {
			to.Meta.BloomOffset += start
		}
		for page := range from.pages {
			from.pages[page].Offset += start
		}
		var columnErr, offsetErr error
		if from.columnIndex != nil {
			to.ColumnIndexOffset, to.ColumnIndexLength, columnErr = appendTo(f.columnIndexes, from.columnIndex)
		}
		to.OffsetIndexOffset, to.OffsetIndexLength, offsetErr = appendTo(f.offsetIndexes, marshal(&format.OffsetIndex{PageLocations: from.pages}))
		if err := errors.Join(columnErr, offsetErr); err != nil {
			return err
		}
	}
	return f.keep(&g)
}

func (f *fileWriter) keep(g *rowGroup) error {
	f.rows += g.Rows
	f.groups++
	_, err := f.metadata.Write(marshal(g))
	return err
}

func appendTo(s table.Scratch, data []byte) (offset thrift.Null[int64], length int32, err error) {
	offset = thrift.New(s.Size())
	_, err = s.Write(data)
	return offset, int32(len(data)), err
}

// keepEmptyGroup gives a file with no rows a place for its columns' key-value metadata.
func (f *fileWriter) keepEmptyGroup(codecs []format.CompressionCodec) error {
	g := rowGroup{Columns: make([]columnChunk, len(f.leaves))}
	for i := range g.Columns {
		g.Columns[i].Meta = f.newMeta(i, codecs[i])
		g.Columns[i].Meta.DataOffset = f.offset
	}
	return f.keep(&g)
}

func (l *layout) newMeta(leaf int, codec format.CompressionCodec) columnMeta {
	n := l.leaves[leaf]
	return columnMeta{Type: n.Type.V, Path: n.steps(), Codec: codec, KeyValues: l.columns[leaf].keyValues, Encodings: []format.Encoding{format.Plain, format.RLE}}
}

func (f *fileWriter) finish(codecs []format.CompressionCodec) error {
	if f.groups == 0 && slices.ContainsFunc(f.columns, func(c columnLayout) bool { return c.keyValues != nil }) {
		if err := f.keepEmptyGroup(codecs); err != nil {
			return err
		}
	}
	columnIndexes := f.offset
	for _, indexes := range []table.Scratch{f.columnIndexes, f.offsetIndexes} {
		if _, err := io.Copy(f, io.NewSectionReader(indexes, 0, indexes.Size())); err != nil {
			return err
		}
	}
	start, footer := f.offset, bufio.NewWriter(f)
	if err := errors.Join(f.writeFooter(protocol.NewWriter(footer), columnIndexes), footer.Flush()); err != nil {
		return cmp.Or(f.err, err)
	}
	if f.offset-start > math.MaxInt32 {
		return errors.New("the output's footer is over Parquet's limit of 2 GiB: raise --row-group-size, or split the output")
	}
	_, err := f.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(f.offset-start)), magic...))
	return err
}

// writeFooter takes a writer that keeps its first error for the caller.
func (f *fileWriter) writeFooter(w thrift.Writer, columnIndexes int64) error {
	var last int16
	field := func(id int16, t thrift.Type) {
		_ = w.WriteField(thrift.Field{ID: id - last, Type: t, Delta: true})
		last = id
	}
	field(fieldVersion, thrift.I32)
	_ = w.WriteInt32(1)
	field(fieldSchema, thrift.LIST)
	_ = thrift.NewEncoder(w).Encode(f.elements)
	field(fieldRows, thrift.I64)
	_ = w.WriteInt64(f.rows)
	field(fieldRowGroups, thrift.LIST)
	_ = w.WriteList(thrift.List{Size: f.groups, Type: thrift.STRUCT})
	kept := &cursor{file: f.metadata, end: f.metadata.Size(), readAhead: 64 << 10}
	for range f.groups {
		g, err := decode[rowGroup](kept)
		if err != nil {
			return blame("the output", err)
		}
		for i := range g.Columns {
			g.Columns[i].ColumnIndexOffset.V += columnIndexes
			g.Columns[i].OffsetIndexOffset.V += columnIndexes + f.columnIndexes.Size()
		}
		_ = thrift.NewEncoder(w).Encode(&g)
	}
	if f.keyValues != nil {
		field(fieldKeyValues, thrift.LIST)
		_ = thrift.NewEncoder(w).Encode(f.keyValues)
	}
	field(fieldCreatedBy, thrift.BINARY)
	_ = w.WriteString(createdBy)
	field(fieldColumnOrders, thrift.LIST)
	_ = thrift.NewEncoder(w).Encode(slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, len(f.leaves)))
	return w.WriteField(thrift.Field{Type: thrift.STOP})
}

func (f *fileWriter) close() {
	f.columnIndexes.Close()
	f.offsetIndexes.Close()
	f.metadata.Close()
}
