package column

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/tungsort/tungsort/internal/murmur"
	"github.com/tungsort/tungsort/internal/numeral"
	"github.com/tungsort/tungsort/internal/unchecked"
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

// A Value is one cell, read as its column's type. It is valid until the next batch is parsed.
type Value struct {
	kind   kind
	scale  uint8 // of a number in units
	noYear bool
	noDate bool
	nanos  int32
	units  int64           // of a number that is a decimal.Fixed, or a time's seconds since 1970
	number *numeral.Number // any other number
	text   []byte
}

// ValueOf returns that of a number.
func ValueOf(f decimal.Fixed) (v Value) {
	v.setFixed(f)
	return v
}

// Fixed returns the value if it is such a number, and 0 with the scale decimal.MarkEmpty if it is absent.
func (v *Value) Fixed() (_ decimal.Fixed, ok bool) {
	return v.fixed(), (1<<kindNumber|1<<kindAbsent)>>(v.kind&7)&1 != 0 && v.number == nil
}

func (v *Value) fixed() decimal.Fixed { return decimal.Fixed{Units: v.units, Scale: v.scale} }

func (v *Value) setFixed(f decimal.Fixed) {
	v.kind, v.units, v.scale, v.number = kindNumber, f.Units, f.Scale, nil
}

func (v *Value) setAbsent() {
	v.kind, v.units, v.scale, v.number = kindAbsent, 0, decimal.MarkEmpty, nil
}

func (v *Value) setTime(r *instant.Reading) {
	v.kind, v.units, v.nanos = kindTime, r.Time.Unix(), int32(r.Time.Nanosecond())
	v.noYear, v.noDate = r.NoYear, r.NoDate
}

func (v *Value) time() time.Time { return time.Unix(v.units, int64(v.nanos)).UTC() }

// Time returns the instant of a time, and whether its cell had a year.
func (v *Value) Time() (_ time.Time, hasYear bool) { return v.time(), !v.noYear }

// AppendNumber appends a number in its plainest spelling that has the same places.
func (v *Value) AppendNumber(dst []byte) []byte {
	if v.number != nil {
		return decimal.AppendText(dst, v.number)
	}
	return v.fixed().AppendText(dst)
}

// AppendSum appends the decimal.Sum of a number alone.
func (v *Value) AppendSum(dst []byte) ([]byte, error) {
	if v.number != nil {
		return decimal.AppendSum(dst, v.number)
	}
	return v.fixed().Widen().AppendSum(dst), nil
}

// Absent reports whether the cell holds no value.
func (v *Value) Absent() bool { return v.kind == kindAbsent }

// AppendKey appends v as one field of a key. Absent values come last in either direction. It may overwrite dst's
// spare capacity.
func (v *Value) AppendKey(dst []byte, dir sortkey.Direction) []byte {
	switch {
	case v.kind == kindAbsent:
		return append(dst, markAbsent)
	case dir == sortkey.Descending:
		return v.appendBare(append(dst, byte(kindText-v.kind)), dir)
	}
	return v.appendBare(append(dst, byte(v.kind)), dir)
}

// shortText is the most bytes of text that are copied into a key as two words.
const shortText = 16

// putShortText writes the ascending field of short text, which has that much capacity, and returns the field's size.
// If the text has a zero, which sortkey escapes, it returns 0.
func putShortText(field unchecked.Pointer, text []byte) int {
	first, second := unchecked.To(text).Word(), unchecked.To(text).Add(8).Word()
	wanted := &unchecked.FirstBytes[len(text)]
	if findByte(first, 0)&wanted[0]|findByte(second, 0)&wanted[1] != 0 {
		return 0
	}
	*field.Byte() = byte(kindText)
	field.Add(1).SetWord(first)
	field.Add(9).SetWord(second)
	field.Add(1 + len(text)).SetWord(1 << 8) // sortkey ends text with 0 and 1
	return len(text) + 3
}

// findByte sets the top bit of a word's lowest byte that is c, and maybe those of higher bytes. It is 0 if there is none.
func findByte(word uint64, c byte) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	word ^= uint64(c) * ones
	return (word - ones) &^ word & tops
}

// CutText returns the text of a key's first field, which is ascending and is text or absent, and the other fields.
// The text may be a part of key.
func CutText(key []byte) (text, rest []byte) {
	if key[0] == markAbsent {
		return nil, key[1:]
	}
	if end := 1 + bytes.IndexByte(key[1:], 0); key[end+1] == 1 {
		return key[1:end], key[end+2:]
	}
	text, rest, _ = sortkey.Bytes(key[1:], sortkey.Ascending) // AppendKey has made it.
	return text, rest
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
		if v.number != nil {
			return v.number.AppendKey(dst, dir == sortkey.Descending)
		}
		return v.fixed().AppendKey(dst, dir)
	case kindTime:
		return v.appendTime(dst, dir)
	}
	return sortkey.AppendBytes(dst, v.text, dir)
}

const timeReach = 1 << 38

func isFar(seconds int64) bool { return seconds <= -timeReach || seconds >= timeReach-1 }

// appendTime takes five bytes for most times, where sortkey takes twelve, since short keys sort faster. They hold
// the seconds, as far as those are within 8,000 years of 1970, and a bit that says whether more follows.
func (v *Value) appendTime(dst []byte, dir sortkey.Direction) []byte {
	head := uint64(min(max(v.units, -timeReach), timeReach-1)+timeReach) << 1
	if isFar(v.units) || v.nanos != 0 {
		head |= 1
	}
	if dir == sortkey.Descending {
		head = ^head
	}
	dst = binary.BigEndian.AppendUint32(append(dst, byte(head>>32)), uint32(head))
	switch {
	case isFar(v.units):
		return sortkey.AppendTime(dst, v.time(), dir)
	case v.nanos != 0:
		return sortkey.AppendUint32(dst, uint32(v.nanos), dir)
	}
	return dst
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
		return murmur.Hash(sortkey.AppendTime(key[:0], instant.Reading{Time: v.time(), NoYear: v.noYear}.HashTime(), sortkey.Ascending), seed)
	}
	return murmur.Hash(v.appendBare(key[:0], sortkey.Ascending), seed)
}
