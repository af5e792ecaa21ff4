package parquet

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/tungsort/tungsort/table"
)

// A footer is a file's metadata. Its row groups are decoded one at a time, since there may be millions of chunks.
type footer struct {
	file      table.File
	dataEnd   int64
	schema    *schema
	keyValues []keyValue

	rows, rowsSeen int64
	groups         cursor
	groupsLeft     int
}

var errEncrypted = unsupportedf("it is encrypted, which cannot be read")

func readFooter(file table.File) (*footer, error) {
	c, err := locateFooter(file)
	if err != nil {
		return nil, err
	}
	f := &footer{file: file, dataEnd: c.at, groupsLeft: -1}
	for id := int16(0); err == nil; {
		var field thrift.Field
		_, err = c.next(func(r thrift.BytesReader) (err error) {
			field, err = r.ReadField()
			return err
		})
		if err != nil || field.Type == thrift.STOP {
			break
		}
		if !field.Delta {
			id = 0
		}
		id += field.ID
		err = f.readField(c, id, field.Type)
	}
	if err == nil && (f.schema == nil || f.groupsLeft < 0) {
		err = damagef("its footer lacks the schema or the row groups")
	}
	return f, err
}

// tailSize is that of the footer's length and the magic.
const tailSize = 4 + len(magic)

// readEnds returns zeros for a file that is too short to have both.
func readEnds(file table.File) (head, tail string, err error) {
	var ends [len(magic) + tailSize]byte
	if file.Size() >= int64(len(ends)) {
		err = errors.Join(readAt(file, ends[:len(magic)], 0), readAt(file, ends[len(magic):], file.Size()-int64(tailSize)))
	}
	return string(ends[:len(magic)]), string(ends[len(magic):]), err
}

func locateFooter(file table.File) (*cursor, error) {
	head, tail, err := readEnds(file)
	end := file.Size() - int64(tailSize)
	switch start := end - int64(binary.LittleEndian.Uint32([]byte(tail))); {
	case err != nil:
		return nil, err
	case head == encryptedMagic:
		return nil, errEncrypted
	case head != magic:
		return nil, unsupportedf("it is not a Parquet file")
	case !strings.HasSuffix(tail, magic):
		return nil, damagef("it has no footer, so it may be cut off or still being written")
	case start < int64(len(head)):
		return nil, damagef("its footer would be larger than the file")
	default:
		return &cursor{file: file, at: start, end: end, readAhead: 64 << 10}, nil
	}
}

func (f *footer) readField(c *cursor, id int16, t thrift.Type) (err error) {
	switch {
	case id == fieldEncryption:
		return errEncrypted
	case id == fieldRows && t == thrift.I64:
		_, err = c.next(func(r thrift.BytesReader) (err error) {
			f.rows, err = r.ReadInt64()
			return err
		})
	case id == fieldSchema && t == thrift.LIST:
		var elements []schemaElement
		if elements, err = decodeList[schemaElement](c); err == nil {
			f.schema, err = newSchema(elements)
		}
	case id == fieldKeyValues && t == thrift.LIST:
		f.keyValues, err = decodeList[keyValue](c)
	case id == fieldRowGroups && t == thrift.LIST:
		f.groupsLeft, err = c.list()
		f.groups = *c
		for i := 0; i < f.groupsLeft && err == nil; i++ {
			_, err = c.skip(thrift.STRUCT)
		}
	case !isBool(t):
		_, err = c.skip(t)
	}
	return err
}

// maxElements bounds the fields of a schema, and the keys of the metadata.
const maxElements = 100_000

func decodeList[T any](c *cursor) ([]T, error) {
	list := []T{}
	count, err := c.list()
	for start := c.at; err == nil && len(list) < count; {
		if count > maxElements || c.at-start > maxPiece {
			return nil, unsupportedf("its schema or key-value metadata is over the limit of %d entries or %d MiB", maxElements, maxPiece>>20)
		}
		var element T
		element, err = decode[T](c)
		list = append(list, element)
	}
	return list, err
}

// nextGroup returns nil after the last.
func (f *footer) nextGroup() (*rowGroup, error) {
	if f.groupsLeft == 0 {
		if f.rows != f.rowsSeen && f.rows != 0 { // Some writers leave the count out.
			return nil, damagef("it claims %d rows, and its row groups %d", f.rows, f.rowsSeen)
		}
		return nil, nil
	}
	f.groupsLeft--
	g, err := decode[rowGroup](&f.groups)
	if err != nil {
		return nil, err
	}
	f.rowsSeen += g.Rows
	return &g, f.checkGroup(&g)
}

func (f *footer) checkGroup(g *rowGroup) error {
	switch {
	case g.Rows < 0 || g.Rows > math.MaxInt32:
		return damagef("a row group claims %d rows", g.Rows)
	case len(g.Columns) != len(f.schema.leaves):
		return damagef("a row group has %d columns, and the schema %d", len(g.Columns), len(f.schema.leaves))
	case len(g.Columns) == 0 && g.Rows > 0:
		return unsupportedf("it has rows but no columns")
	}
	for i, leaf := range f.schema.leaves {
		switch chunk, meta := &g.Columns[i], &g.Columns[i].Meta; {
		case chunk.FilePath != "":
			return unsupportedf("it only lists the row groups of other files: name those")
		case meta.Type != leaf.Type.V:
			return damagef("column %q has another type in a row group than in the schema", leaf.path())
		case meta.Values < g.Rows || meta.Values != g.Rows && (leaf.rep == 0 || g.Rows == 0):
			return damagef("column %q claims %d values in a row group of %d rows", leaf.path(), meta.Values, g.Rows)
		case g.Rows == 0:
		case meta.start() < int64(len(magic)) || meta.StoredSize < 0 || meta.StoredSize > f.dataEnd-meta.start() || meta.Size < 0:
			return damagef("column %q lies outside its data", leaf.path())
		}
	}
	return nil
}

// start is the offset of the first page. Writers differ in what they say of a dictionary's.
func (m *columnMeta) start() int64 {
	if m.DictionaryOffset > 0 && m.DictionaryOffset < m.DataOffset {
		return m.DictionaryOffset
	}
	return m.DataOffset
}
