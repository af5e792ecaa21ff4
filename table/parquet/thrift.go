package parquet

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/tungsort/tungsort/table/internal/diag"
)

// A damage is a way in which a file breaks the format, or uses a part of it that cannot be read.
type damage struct{ error }

func damagef(format string, args ...any) error {
	return damage{fmt.Errorf("the file is damaged: "+format, args...)}
}

func unsupportedf(format string, args ...any) error { return damage{fmt.Errorf(format, args...)} }

// blame makes a damage an error of the input at some place, and returns any other error as it is.
func blame(place string, err error) error {
	if d, ok := errors.AsType[damage](err); ok {
		return diag.Inputf("%s: %w", place, d.error)
	}
	return err
}

// readAt fills p.
func readAt(file io.ReaderAt, p []byte, offset int64) error {
	n, err := file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == io.EOF || err == nil:
		return damagef("it ends too early")
	}
	return err
}

var protocol = new(thrift.CompactProtocol)

// maxPiece bounds a page's header, a schema, a row group's metadata and the key-value metadata.
const maxPiece = 64 << 20

// A cursor reads a stretch of Thrift a piece at a time, so that a footer need not fit in memory.
type cursor struct {
	file      io.ReaderAt
	at, end   int64
	readAhead int
	window    []byte // starts at the cursor; decoded strings point into it, so it is never reused
}

// next passes the bytes that parse reads, and returns them. It may call parse again with more.
func (c *cursor) next(parse func(thrift.BytesReader) error) ([]byte, error) {
	for {
		r := protocol.NewReaderFromBytes(c.window)
		err := parse(r)
		if err == nil {
			piece := c.window[:r.BytesRead()]
			c.at, c.window = c.at+int64(len(piece)), c.window[len(piece):]
			return piece, nil
		}
		switch isShort := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
		case !isShort:
			return nil, damagef("its metadata: %v", err)
		case int64(len(c.window)) >= c.end-c.at:
			return nil, damagef("its metadata ends too early")
		case len(c.window) >= maxPiece:
			return nil, unsupportedf("a piece of its metadata is over the limit of %d MiB", maxPiece>>20)
		}
		c.window = make([]byte, min(int64(min(2*len(c.window)+c.readAhead, maxPiece)), c.end-c.at))
		if err := readAt(c.file, c.window, c.at); err != nil {
			return nil, err
		}
	}
}

func (c *cursor) skip(t thrift.Type) ([]byte, error) {
	return c.next(func(r thrift.BytesReader) error { return (&skipper{BytesReader: r}).skip(t, 0) })
}

// list reads the start of a list of structs, and returns their count.
func (c *cursor) list() (int, error) {
	var list thrift.List
	_, err := c.next(func(r thrift.BytesReader) (err error) {
		list, err = r.ReadList()
		return err
	})
	if err == nil && (list.Size > 0 && list.Type != thrift.STRUCT || int64(list.Size) > c.end-c.at) {
		return 0, damagef("its metadata has a list of %d that it cannot hold", list.Size)
	}
	return int(list.Size), err
}

// decode reads a struct.
func decode[T any](c *cursor) (v T, err error) {
	piece, err := c.skip(thrift.STRUCT)
	if err != nil {
		return v, err
	}
	if err := thrift.NewDecoder(protocol.NewReaderFromBytes(piece)).Decode(&v); err != nil {
		return v, damagef("its metadata: %v", err)
	}
	return v, nil
}

// A skipper passes values. The library's decoder has no limits, so it only gets what this has passed.
type skipper struct {
	thrift.BytesReader
	elements int // of all lists, each of which may take a byte here and dozens once it is decoded
}

func (r *skipper) skip(t thrift.Type, depth int) (err error) {
	const maxDepth, maxListed = 32, 12 * maxElements
	if depth > maxDepth {
		return errors.New("it is nested too deeply")
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = r.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = r.ReadInt64()
	case thrift.DOUBLE:
		_, err = r.ReadFloat64()
	case thrift.BINARY:
		_, err = r.ReadBytes()
	case thrift.LIST, thrift.SET:
		var list thrift.List
		list, err = r.ReadList()
		if r.elements += int(min(list.Size, maxListed)); list.Size > maxElements || r.elements > maxListed {
			return errors.New("its lists are too long")
		}
		for ; err == nil && list.Size > 0; list.Size-- {
			err = r.skip(list.Type, depth+1)
		}
	case thrift.MAP:
		var pairs thrift.Map
		for pairs, err = r.ReadMap(); err == nil && pairs.Size > 0; pairs.Size-- {
			err = errors.Join(r.skip(pairs.Key, depth+1), r.skip(pairs.Value, depth+1))
		}
	case thrift.STRUCT:
		return r.skipFields(depth)
	default:
		return fmt.Errorf("%d is no type of Thrift", t)
	}
	return err
}

func (r *skipper) skipFields(depth int) error {
	for {
		field, err := r.ReadField()
		if err != nil || field.Type == thrift.STOP && !field.Delta {
			return err
		}
		if isBool(field.Type) { // which the field's type has told
			continue
		}
		if err := r.skip(field.Type, depth+1); err != nil {
			return err
		}
	}
}

func isBool(t thrift.Type) bool { return t == thrift.TRUE || t == thrift.FALSE }

func marshal[T any](v *T) []byte {
	data, _ := thrift.Marshal(protocol, v) // Writing to memory cannot fail.
	return data
}

// A rawStruct is kept as it was read, so that fields which are newer than this package stay.
type rawStruct []byte

// Type implements thrift.Value, as do the next three.
func (rawStruct) Type() thrift.Type { return thrift.STRUCT }

func (rawStruct) NullFunc() thrift.NullFunc { return reflect.Value.IsNil }

func (rawStruct) EncodeFunc(thrift.EncodeFuncCache) thrift.EncodeFunc {
	return func(w thrift.Writer, v reflect.Value, _ thrift.Flags) error {
		_, err := w.Writer().Write(v.Bytes())
		return err
	}
}

func (rawStruct) DecodeFunc(thrift.DecodeFuncCache) thrift.DecodeFunc {
	return func(r thrift.Reader, v reflect.Value, _ thrift.Flags) error {
		rest, start := r.Reader(), r.BytesRead() // which is a view of what follows
		if err := (&skipper{BytesReader: r.(thrift.BytesReader)}).skipFields(0); err != nil {
			return err
		}
		v.SetBytes(make([]byte, r.BytesRead()-start))
		_, err := io.ReadFull(rest, v.Bytes())
		return err
	}
}
