// Package convert carries rows from one format to another.
//
// A [Decoder] tells a [Visitor] the values of a row, and an [Encoder] is a visitor that makes a row of them. No
// tree of a row is built, so a large one takes no more memory than its bytes. An encoder that needs the columns
// of all rows before it makes the first gets them from a [Survey].
package convert

import "time"

// A Kind is a kind of value.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Bool
	Number
	String
	Date
	Time
	Object
	Array
)

// A Value is anything but an object or an array. Its text is valid during the call that it is passed to.
type Value struct {
	Kind Kind
	// Text is that of a Bool or a Number as in JSON, but for Infinity, -Infinity and NaN. A String's may be any bytes.
	Text    []byte
	IsFloat bool      // a Number is the shortest text of a float
	Time    time.Time // of a Date or a Time, in UTC
}

// A Visitor is told the members of a row in their order. The elements of an array have no name.
type Visitor interface {
	Value(name []byte, v *Value)
	// Open starts an Object or an Array, which has all that follows until its Close.
	Open(name []byte, kind Kind)
	Close()
}

// A Source has rows that can be converted.
type Source interface {
	// Shape returns a new one, with the columns that are known without a row. It is complete if no row can add one.
	Shape() (_ *Shape, complete bool)
	NewDecoder() Decoder
}

// A Decoder visits a row. It is used by one goroutine at a time.
type Decoder func(row []byte, v Visitor) error

// An Encoder makes one row after another.
type Encoder interface {
	Visitor
	// AppendRow appends the row of all that was visited since the last call. No call may follow an error.
	AppendRow(dst []byte) ([]byte, error)
}

// isFinite takes the text of a Number.
func isFinite(number []byte) bool { return number[len(number)-1] <= '9' }

// appendText appends nothing for a Null.
func (v *Value) appendText(dst []byte) []byte {
	switch v.Kind {
	case Null:
		return dst
	case Date:
		return v.Time.AppendFormat(dst, time.DateOnly)
	case Time:
		return v.Time.AppendFormat(dst, time.RFC3339Nano)
	}
	return append(dst, v.Text...)
}
