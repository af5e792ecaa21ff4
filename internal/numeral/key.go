package numeral

import (
	"bytes"
	"encoding/binary"
)

// A key's first byte holds the sign and, for all ordinary numbers, the point. That leaves most of a
// sorter's key prefix to the digits.
const (
	HeadZero     = 0x80
	headTiny     = 0x81 // the point follows in two bytes
	HeadOrdinary = 0xc0 // plus the point
	headHuge     = 0xff // the point follows in two bytes
	maxOrdinary  = 60
)

// AppendKey appends n as a field in the manner of package sortkey: byte order is numeric order, equal
// numbers have equal bytes, and no key is a prefix of another. Shuffles hash these bytes, so they
// never change.
func (n *Number) AppendKey(dst []byte, descending bool) []byte {
	start := len(dst)
	switch {
	case n.Count == 0:
		dst = append(dst, HeadZero)
	case n.Point < -maxOrdinary:
		dst = binary.BigEndian.AppendUint16(append(dst, headTiny), uint16(n.Point+MaxDigits))
	case n.Point > maxOrdinary:
		dst = binary.BigEndian.AppendUint16(append(dst, headHuge), uint16(n.Point+MaxDigits))
	default:
		dst = append(dst, byte(HeadOrdinary+n.Point))
	}
	dst = appendPairs(dst, n.Digits)
	if n.Negative != descending {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}

// flipOf is all ones if a key's bytes are inverted, which shows since every head has its top bit set.
func flipOf(key []byte) byte { return ^byte(int8(key[0]) >> 7) }

// KeySize returns the size of the field that key starts with, in either direction. It is more than len(key) if the
// field is cut. key must not be empty.
func KeySize(key []byte) int {
	flip, size := flipOf(key), 1
	switch key[0] ^ flip {
	case HeadZero:
		return size
	case headTiny, headHuge:
		size += 2
	}
	for size < len(key) && (key[size]^flip)&1 != 0 {
		size++
	}
	return size + 1
}

// ParseKey returns the number of the ascending field that key starts with, in its fewest places. It appends the
// digits to room.
func ParseKey(key, room []byte) Number {
	flip := flipOf(key)
	n, pairs := Number{Point: int(key[0]^flip) - HeadOrdinary, Negative: flip != 0}, key[1:KeySize(key)]
	switch key[0] ^ flip {
	case HeadZero:
		return Number{}
	case headTiny, headHuge:
		n.Point, pairs = int(pairs[0]^flip)<<8+int(pairs[1]^flip)-MaxDigits, pairs[2:]
	}
	for _, c := range pairs {
		pair := (c ^ flip) >> 1
		room = append(room, '0'+pair/10, '0'+pair%10)
	}
	n.Digits = bytes.TrimSuffix(room, []byte{'0'})
	n.Count = len(n.Digits)
	n.Scale = max(n.Count-n.Point, 0)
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
