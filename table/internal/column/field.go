package column

import (
	"bytes"

	"github.com/tungsort/tungsort/internal/numeral"
	"github.com/tungsort/tungsort/sortkey"
	"github.com/tungsort/tungsort/table/internal/decimal"
)

// FieldsSize returns how many of a key's first bytes are the fields of some columns.
func FieldsSize(key []byte, columns []Column) (size int) {
	for i := range columns {
		size += fieldSize(key[size:], columns[i].Direction)
	}
	return size
}

// AppendMeanOfFields appends the mean of two numbers, given their ascending fields. It is exact.
func AppendMeanOfFields(dst, fields []byte) (_ []byte, err error) {
	var room [3][decimal.SmallSize]byte
	var digits [32]byte
	var terms [2]decimal.Sum
	for i := range terms {
		n := numeral.ParseKey(fields[1:], digits[:0])
		if terms[i], err = decimal.AppendSum(room[i][:0], &n); err != nil {
			return nil, err
		}
		fields = fields[fieldSize(fields, sortkey.Ascending):]
	}
	sum, err := decimal.Add(room[2][:0], terms[0], terms[1])
	if err != nil {
		return nil, err
	}
	return decimal.Sum(sum).AppendMean(dst, 2)
}

// fieldSize measures what Value.AppendKey has appended.
func fieldSize(field []byte, dir sortkey.Direction) int {
	if field[0] == markAbsent {
		return 1
	}
	k, flip := kind(field[0]), byte(0)
	if dir == sortkey.Descending {
		k, flip = kindText-k, 0xff
	}
	switch bare := field[1:]; k {
	case kindBool:
		return 2
	case kindNumber:
		return 1 + numeral.KeySize(bare)
	case kindTime:
		return 1 + timeSize(bare, flip)
	default:
		return 1 + bytes.Index(bare, []byte{flip, 1 ^ flip}) + 2 // sortkey ends text with 0 and 1
	}
}

// timeSize measures what appendTime has appended.
func timeSize(field []byte, flip byte) int {
	const headSize, farSize, nanosSize = 5, 12, 4
	var head int64
	for _, c := range field[:headSize] {
		head = head<<8 | int64(c^flip)
	}
	switch {
	case isFar(head>>1 - timeReach):
		return headSize + farSize
	case head&1 != 0:
		return headSize + nanosSize
	}
	return headSize
}
