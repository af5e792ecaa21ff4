package typed

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/tungsort/tungsort/sortkey"
)

// Custom makes a serializer of a user's functions. decode gets a copy of the bytes, since the
// sorter's own may be mapped memory that it must not keep.
func Custom[T any](appendValue func([]byte, T) ([]byte, error), decode func([]byte) (T, error)) Serializer[T] {
	if appendValue == nil || decode == nil {
		return unusable[T](errNilFunction("Custom"))
	}
	s := unordered(Encoding[T]{Append: appendValue, Decode: func(src []byte) (T, error) { return decode(bytes.Clone(src)) }})
	s.forms.describe = describeByType[T]("Custom")
	return s
}

// Unmarshaler is a pointer to a T that marshals itself, both ways.
type Unmarshaler[T any] interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// Binary uses AppendBinary where T has it, and otherwise MarshalBinary.
func Binary[T any, P Unmarshaler[T]]() Serializer[T] {
	boxes := new(boxes[T])
	s := Custom(func(dst []byte, v T) ([]byte, error) {
		box := boxes.put(v)
		defer boxes.release(box)
		if appender, ok := encoding.BinaryMarshaler(P(box)).(encoding.BinaryAppender); ok {
			return appender.AppendBinary(dst)
		}
		marshaled, err := P(box).MarshalBinary()
		return append(dst, marshaled...), err
	}, func(src []byte) (v T, err error) {
		err = P(&v).UnmarshalBinary(src)
		return v, err
	})
	s.forms.describe = describeByType[T]("Binary")
	return s
}

// JSON uses package encoding/json.
func JSON[T any]() Serializer[T] {
	boxes := new(boxes[T])
	appenders := &sync.Pool{New: func() any { return newJSONAppender() }}
	s := Custom(func(dst []byte, v T) ([]byte, error) {
		box, a := boxes.put(v), appenders.Get().(*jsonAppender)
		defer boxes.release(box)
		defer appenders.Put(a)
		a.dst = dst
		err := a.encoder.Encode(box)
		dst, a.dst = a.dst, nil
		if err != nil {
			return dst, err
		}
		return bytes.TrimSuffix(dst, []byte("\n")), nil
	}, func(src []byte) (v T, err error) {
		err = json.Unmarshal(src, &v)
		return v, err
	})
	s.forms.value.Loss = jsonLoss(s.Value(), boxes)
	s.forms.describe = func(d *describer, _ bool) nodeID {
		return d.around(node{Kind: "JSON"}, d.jsonType(reflect.TypeFor[T]()))
	}
	return s
}

// A jsonAppender encodes onto a caller's slice, where json.Marshal would make a new one.
type jsonAppender struct {
	encoder *json.Encoder
	dst     []byte
}

func newJSONAppender() *jsonAppender {
	a := new(jsonAppender)
	a.encoder = json.NewEncoder(a)
	a.encoder.SetEscapeHTML(false)
	return a
}

func (a *jsonAppender) Write(p []byte) (int, error) {
	a.dst = append(a.dst, p...)
	return len(p), nil
}

// unordered makes a field of an encoding by putting its length first.
func unordered[T any](e Encoding[T]) Serializer[T] {
	const lengthSize = 4
	e.prefix = func(dst []byte, _ T, _ int) ([]byte, error) { return dst, errNoFields }
	return Serializer[T]{&forms[T]{key: e, value: e, keyLimits: keyLimits{noByteOrder: ErrUnordered}, field: field[T]{
		append: func(dst []byte, v T, _ sortkey.Direction) ([]byte, error) {
			start := len(dst)
			dst, err := e.Append(binary.BigEndian.AppendUint32(dst, 0), v)
			if err == nil {
				binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthSize))
			}
			return dst, err
		},
		decode: func(src []byte, _ sortkey.Direction) (v T, rest []byte, err error) {
			length, rest, err := sortkey.Uint32(src, sortkey.Ascending)
			if err != nil {
				return v, nil, err
			}
			if int64(length) > int64(len(rest)) {
				return v, nil, fmt.Errorf("%w: a field of %d bytes has only %d", sortkey.ErrMalformed, length, len(rest))
			}
			v, err = e.Decode(rest[:length])
			return v, rest[length:], err
		},
		prefix: func(dst []byte, _ T, _ int, _ sortkey.Direction) ([]byte, error) { return dst, errNoFields },
	}}}
}
