package column

import (
	"github.com/tungsort/tungsort/internal/murmur"
	"github.com/tungsort/tungsort/sortkey"
	"github.com/tungsort/tungsort/table/internal/decimal"
	"github.com/tungsort/tungsort/table/internal/instant"
)

// The kinds of value, in the order of a JSON column that mixes them.
type kind uint8

const (
	kindBool kind = iota
	kindNumber
	kindTime
	kindText
	kindAbsent
)

// markAbsent sorts above the first byte of every other key field, in either direction.
const markAbsent = 0xff

// A Value is one cell, read as its column's type. It is valid until the column's next cell is read.
type Value struct {
	Number decimal.Number

	kind    kind
	text    []byte
	time    instant.Reading
	derived []byte // room for what text or Number is made from
}

// Absent reports whether the cell holds no value.
func (v *Value) Absent() bool { return v.kind == kindAbsent }

// AppendKey appends v as one field of a key. Absent values come last in either direction.
func (v *Value) AppendKey(dst []byte, dir sortkey.Direction) []byte {
	switch {
	case v.kind == kindAbsent:
		return append(dst, markAbsent)
	case dir == sortkey.Descending:
		return v.appendBare(append(dst, byte(kindText-v.kind)), dir)
	}
	return v.appendBare(append(dst, byte(v.kind)), dir)
}

// AppendRank is like AppendKey, but a number comes before text in either direction. In a column of numbers,
// the only text is a word that stands for no value.
func (v *Value) AppendRank(dst []byte, dir sortkey.Direction) []byte {
	if v.kind == kindAbsent {
		return append(dst, markAbsent)
	}
	return v.appendBare(append(dst, byte(v.kind)), dir)
}

func (v *Value) appendBare(dst []byte, dir sortkey.Direction) []byte {
	switch v.kind {
	case kindBool:
		return sortkey.AppendBool(dst, v.text[0] == 't', dir)
	case kindNumber:
		return v.Number.AppendKey(dst, dir)
	case kindTime:
		return sortkey.AppendTime(dst, v.time.Time, dir)
	}
	return sortkey.AppendBytes(dst, v.text, dir)
}

// Hash mixes v into the hash of the columns before it. Equal values hash alike.
func (v *Value) Hash(seed int32) int32 {
	var key [32]byte
	switch v.kind {
	case kindAbsent:
		return seed
	case kindText:
		return murmur.Hash(v.text, seed)
	case kindTime:
		return murmur.Hash(sortkey.AppendTime(key[:0], v.time.HashTime(), sortkey.Ascending), seed)
	}
	return murmur.Hash(v.appendBare(key[:0], sortkey.Ascending), seed)
}
