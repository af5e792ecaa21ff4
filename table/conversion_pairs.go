package table

import (
	"github.com/tungsort/tungsort/table/internal/compose"
	"github.com/tungsort/tungsort/table/internal/convert"
)

// newPairsToConvert is called once all halves are made.
func newPairsToConvert(text textPairs) Pairs {
	fields, ok := text.Pairs.(*compose.FieldPairs)
	if !ok {
		return struct {
			Pairs
			convert.JSONLines
		}{Pairs: text}
	}
	return &fieldsToConvert{text, text.left.sourceOf(fields.Layout()), fields.LeftWidth()}
}

// fieldsToConvert are joined fields, in which those of a side with no row are null and not empty. A byte after each
// row says which side that is.
type fieldsToConvert struct {
	Pairs
	convert.Source
	leftWidth int
}

const (
	lacksNone byte = iota
	lacksLeft
	lacksRight
)

func (f *fieldsToConvert) AppendRow(dst, left, right []byte) []byte {
	switch dst = f.Pairs.AppendRow(dst, left, right); {
	case left == nil:
		return append(dst, lacksLeft)
	case right == nil:
		return append(dst, lacksRight)
	}
	return append(dst, lacksNone)
}

func (f *fieldsToConvert) NewDecoder() convert.Decoder {
	decode, nulls := f.Source.NewDecoder(), new(sideNuller)
	return func(row []byte, v convert.Visitor) error {
		last := len(row) - 1
		*nulls = sideNuller{Visitor: v, lacks: row[last], leftFields: f.leftWidth}
		return decode(row[:last], nulls)
	}
}

type sideNuller struct {
	convert.Visitor
	lacks      byte
	leftFields int // that have not been visited
}

// Value keeps the keys that a right row gives to the left side.
func (n *sideNuller) Value(name []byte, v *convert.Value) {
	if isLeft := n.leftFields > 0; len(v.Text) == 0 && (isLeft && n.lacks == lacksLeft || !isLeft && n.lacks == lacksRight) {
		v = &convert.Value{Kind: convert.Null}
	}
	n.leftFields--
	n.Visitor.Value(name, v)
}
