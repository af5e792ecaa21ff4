package convert

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
)

// JSONLines is the Source of rows that are valid JSON. A row that is no object has its positions for names.
type JSONLines struct{}

// Shape implements Source.
func (JSONLines) Shape() (*Shape, bool) { return NewShape(), false }

// NewDecoder implements Source.
func (JSONLines) NewDecoder() Decoder {
	var d JSONDecoder
	return func(row []byte, v Visitor) error {
		d.start(row, v)
		if d.rest[0] == '{' || d.rest[0] == '[' {
			d.members(true)
		} else {
			d.value([]byte("1"))
		}
		return nil
	}
}

// A JSONDecoder visits valid JSON.
type JSONDecoder struct {
	rest    []byte // starts with no blank
	visitor Visitor
	room    []byte // for a name and a value with escapes
	scalar  Value
}

// Decode visits one value under a name.
func (d *JSONDecoder) Decode(name, text []byte, v Visitor) {
	d.start(text, v)
	d.value(name)
}

func (d *JSONDecoder) start(text []byte, v Visitor) {
	d.rest, d.visitor, d.room = text, v, d.room[:0]
	d.take(0)
}

// take returns the next bytes, and passes them and any blanks.
func (d *JSONDecoder) take(size int) (token []byte) {
	token, d.rest = d.rest[:size], d.rest[size:]
	for len(d.rest) > 0 && d.rest[0] <= ' ' {
		d.rest = d.rest[1:]
	}
	return token
}

func (d *JSONDecoder) takeString() []byte {
	return column.UnquoteJSON(d.take(rows.StringEnd(d.rest)), &d.room)
}

func (d *JSONDecoder) members(isRow bool) {
	isObject := d.take(1)[0] == '{'
	for position := int64(1); d.rest[0] != '}' && d.rest[0] != ']'; position++ {
		var name []byte
		switch d.room = d.room[:0]; {
		case isObject:
			name = d.takeString()
			d.take(len(":"))
		case isRow:
			d.room = strconv.AppendInt(d.room, position, 10)
			name = d.room
		}
		if d.value(name); d.rest[0] == ',' {
			d.take(1)
		}
	}
	d.take(1)
}

var kindsByFirstByte = [256]Kind{'{': Object, '[': Array, '"': String, 't': Bool, 'f': Bool, '-': Number,
	'0': Number, Number, Number, Number, Number, Number, Number, Number, Number, Number}

func (d *JSONDecoder) value(name []byte) {
	switch d.scalar.Kind = kindsByFirstByte[d.rest[0]]; d.scalar.Kind {
	case Object, Array:
		d.visitor.Open(name, d.scalar.Kind)
		d.members(false)
		d.visitor.Close()
		return
	case String:
		d.scalar.Text = d.takeString()
	default:
		end := 1
		for end < len(d.rest) && d.rest[end] > ' ' && d.rest[end] != ',' && d.rest[end] != '}' && d.rest[end] != ']' {
			end++
		}
		d.scalar.Text = d.take(end)
	}
	d.visitor.Value(name, &d.scalar)
}

// A JSONEncoder makes JSON Lines, or single values. The zero value is ready.
type JSONEncoder struct {
	Bare bool // a row is one value, with no name and no line end

	text    []byte
	closers []byte // of what is open
	err     error
}

// Depth is how many objects and arrays are open.
func (e *JSONEncoder) Depth() int { return len(e.closers) }

// Value implements Visitor.
func (e *JSONEncoder) Value(name []byte, v *Value) {
	switch e.begin(name); {
	case v.Kind == Null:
		e.text = append(e.text, "null"...)
	case v.Kind == Bool || v.Kind == Number && isFinite(v.Text):
		e.text = append(e.text, v.Text...)
	case v.Kind == String:
		e.putString(v.Text)
	default:
		e.text = append(v.appendText(append(e.text, '"')), '"')
	}
}

// Open implements Visitor.
func (e *JSONEncoder) Open(name []byte, kind Kind) {
	brackets := "{}"
	if kind == Array {
		brackets = "[]"
	}
	e.begin(name)
	e.text = append(e.text, brackets[0])
	e.closers = append(e.closers, brackets[1])
}

// Close implements Visitor.
func (e *JSONEncoder) Close() {
	last := len(e.closers) - 1
	e.text = append(e.text, e.closers[last])
	e.closers = e.closers[:last]
}

func (e *JSONEncoder) begin(name []byte) {
	if size := len(e.text); size > 0 && e.text[size-1] != '{' && e.text[size-1] != '[' {
		e.text = append(e.text, ',')
	}
	if depth := len(e.closers); depth == 0 && !e.Bare || depth > 0 && e.closers[depth-1] == '}' {
		e.putString(name)
		e.text = append(e.text, ':')
	}
}

func (e *JSONEncoder) putString(text []byte) {
	if e.err == nil {
		e.err = CheckUTF8(text)
	}
	if !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c == '"' || c == '\\' }) {
		e.text = append(append(append(e.text, '"'), text...), '"')
		return
	}
	escaped := bytes.NewBuffer(e.text)
	encoder := json.NewEncoder(escaped)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(text)) // A string always encodes.
	e.text = bytes.TrimSuffix(escaped.Bytes(), []byte(rows.LF))
}

// AppendRow implements Encoder.
func (e *JSONEncoder) AppendRow(dst []byte) ([]byte, error) {
	text := e.text
	if e.text = e.text[:0]; e.Bare {
		return append(dst, text...), e.err
	}
	return append(append(append(dst, '{'), text...), "}\n"...), e.err
}

// CheckUTF8 is for the formats whose strings must be that.
func CheckUTF8(text []byte) error {
	if utf8.Valid(text) {
		return nil
	}
	return diag.Inputf("%s is not UTF-8, which the output's text must be; if the input is text in another encoding, name it with --encoding",
		diag.Excerpt(text))
}
