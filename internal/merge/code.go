package merge

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/tungsort/tungsort/internal/unchecked"
)

// A code is an offset-value code: it places a key relative to a base, which is a key that is not
// after it. Keys are cut into columns, and the code holds the first column that differs from the
// base's, under that column's position. Two keys with one base and different codes are in the order
// of their codes, and the later one has the same code relative to the earlier. So a merge looks at a
// prefix that keys share once per record, and not once per comparison.
type code uint64

const (
	columnSize = 6
	valueBits  = 8*columnSize + 3 // the bytes, then how many there are
	maxColumns = 1<<(64-valueBits) - 2

	duplicate code = 0 // equal to the base
	later     code = 1 // after the base, and no more is known
	exhausted code = math.MaxUint64
)

// codeAt is the code of a key that first differs from its base in the byte at position.
func codeAt(key []byte, position int) code {
	column := uint(position) / columnSize
	if column >= maxColumns {
		return later
	}
	rest := key[column*columnSize:]
	return codeOf(column, load(rest), uint(len(rest)))
}

// codeOf is the code of a key that first differs in a column, given its next 8 bytes from there and how many it has left.
func codeOf(column uint, bytes uint64, left uint) code {
	size := min(left, columnSize)
	value := bytes &^ (math.MaxUint64 >> (8 * size & 63))
	return code(uint64(maxColumns-column)<<valueBits | value>>(64-valueBits) | uint64(size))
}

// firstColumnCode is the code of a key relative to base, if their first columns are whole and show that
// the key is the later one.
func firstColumnCode(base, key []byte) (_ code, ok bool) {
	if len(base) < 8 || len(key) < 8 {
		return 0, false
	}
	const unused = 64 - 8*columnSize
	column := binary.BigEndian.Uint64(key) >> unused
	return code(maxColumns<<valueBits | column<<3 | columnSize), column > binary.BigEndian.Uint64(base)>>unused
}

// shared is how many bytes two keys with this code are known to share.
func (c code) shared() int {
	if c == later {
		return maxColumns * columnSize
	}
	return (maxColumns-int(c>>valueBits))*columnSize + int(c&7)
}

// load returns the first 8 bytes of b, big-endian. Those past its length are undefined.
func load(b []byte) uint64 {
	if cap(b) >= 8 {
		return binary.BigEndian.Uint64(b[:8])
	}
	var padded [8]byte
	copy(padded[:], b)
	return binary.BigEndian.Uint64(padded[:])
}

// commonPrefix is how many first bytes a and b share, given that they share at least from.
func commonPrefix(a, b []byte, from int) int {
	size := min(len(a), len(b))
	i := from
	// Whole words are read from the keys' spare capacity too, which they nearly always have.
	for end := min(size, cap(a)-7, cap(b)-7); i < end; i += 8 {
		if differing := binary.LittleEndian.Uint64(a[i:i+8]) ^ binary.LittleEndian.Uint64(b[i:i+8]); differing != 0 {
			return min(size, i+bits.TrailingZeros64(differing)/8)
		}
	}
	for i < size && a[i] == b[i] {
		i++
	}
	return min(size, i)
}

// orderBytes compares keys that share from bytes, and returns the later one's code relative to the other.
func orderBytes(a, b []byte, from int) (int, code) {
	size := min(len(a), len(b))
	if cap(a)-size < 8 || cap(b)-size < 8 {
		return orderAt(a, b, commonPrefix(a, b, from))
	}
	// A word can be read at any offset up to size. Either key is later as often, so that is chosen with no branch.
	x, y := unchecked.To(a), unchecked.To(b)
	for i := from; i < size; i += 8 {
		first, second := bits.ReverseBytes64(x.Add(i).Word()), bits.ReverseBytes64(y.Add(i).Word())
		if first == second {
			continue
		}
		position := uint(i + bits.LeadingZeros64(first^second)/8)
		if position >= min(uint(size), maxColumns*columnSize) {
			return orderAt(a, b, min(int(position), size))
		}
		order, length := -1, len(b)
		column := position / columnSize
		bytes, other := y.Add(int(column*columnSize)).Word(), x.Add(int(column*columnSize)).Word()
		if first > second {
			order, length, bytes = 1, len(a), other
		}
		return order, codeOf(column, bits.ReverseBytes64(bytes), uint(length)-column*columnSize)
	}
	return orderAt(a, b, size)
}

// orderAt is orderBytes for keys that share just that many bytes.
func orderAt(a, b []byte, shared int) (int, code) {
	switch {
	case shared == len(a) && shared == len(b):
		return 0, duplicate
	case shared == len(a) || shared < len(b) && a[shared] < b[shared]:
		return -1, codeAt(b, shared)
	}
	return 1, codeAt(a, shared)
}
