package decimal

import (
	"bytes"
	"encoding/binary"

	"github.com/tungsort/tungsort/sortkey"
)

// A key's first byte holds the sign and, for all ordinary numbers, the point. That leaves most of a
// sorter's key prefix to the digits.
const (
	headZero     = 0x80
	headTiny     = 0x81 // the point follows in two bytes
	headOrdinary = 0xc0 // plus the point
	headHuge     = 0xff // the point follows in two bytes
	maxOrdinary  = 60
)

// AppendKey appends n as a field in the manner of package sortkey: byte order is numeric order, equal
// numbers have equal bytes, and no key is a prefix of another. Shuffles hash these bytes, so they
// never change.
func (n *Number) AppendKey(dst []byte, dir sortkey.Direction) []byte {
	start := len(dst)
	switch {
	case n.count == 0:
		dst = append(dst, headZero)
	case n.point < -maxOrdinary:
		dst = binary.BigEndian.AppendUint16(append(dst, headTiny), uint16(n.point+MaxDigits))
	case n.point > maxOrdinary:
		dst = binary.BigEndian.AppendUint16(append(dst, headHuge), uint16(n.point+MaxDigits))
	default:
		dst = append(dst, byte(headOrdinary+n.point))
	}
	dst = appendPairs(dst, n.digits)
	if n.negative != (dir == sortkey.Descending) {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}

// flipOf is all ones if a key's bytes are inverted, which shows since every head has its top bit set.
func flipOf(key []byte) byte { return ^byte(int8(key[0]) >> 7) }

// KeySize returns the size of the field that key starts with, in either direction.
func KeySize(key []byte) int {
	flip, size := flipOf(key), 1
	switch key[0] ^ flip {
	case headZero:
		return size
	case headTiny, headHuge:
		size += 2
	}
	for (key[size]^flip)&1 != 0 {
		size++
	}
	return size + 1
}

// ParseKey returns the number of the ascending field that key starts with, in its fewest places. It appends the
// digits to room.
func ParseKey(key, room []byte) Number {
	flip := flipOf(key)
	n, pairs := Number{point: int(key[0]^flip) - headOrdinary, negative: flip != 0}, key[1:KeySize(key)]
	switch key[0] ^ flip {
	case headZero:
		return Number{}
	case headTiny, headHuge:
		n.point, pairs = int(pairs[0]^flip)<<8+int(pairs[1]^flip)-MaxDigits, pairs[2:]
	}
	for _, c := range pairs {
		pair := (c ^ flip) >> 1
		room = append(room, '0'+pair/10, '0'+pair%10)
	}
	n.digits = bytes.TrimSuffix(room, []byte{'0'})
	n.count = len(n.digits)
	n.scale = max(n.count-n.point, 0)
	return n
}

// appendPairs packs two digits into a byte, whose lowest bit says that more follow.
func appendPairs(dst, digits []byte) []byte {
	for i := 0; i < len(digits); {
		if digits[i] < '0' {
			i++
		}
		pair := (digits[i] - '0') * 10
		if i++; i < len(digits) {
			if digits[i] < '0' {
				i++
			}
			pair += digits[i] - '0'
			i++
		}
		pair <<= 1
		if i < len(digits) {
			pair |= 1
		}
		dst = append(dst, pair)
	}
	return dst
}
