package parquet

import (
	"encoding/binary"

	"github.com/tungsort/tungsort/internal/unchecked"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// A row is a slot with the entries of each column in turn. An entry is a uvarint tag, and then a value. A tag below
// the column's greatest definition level is the level of an entry with no value. Any other is that greatest level
// plus the value's size. A value is its PLAIN bytes with no length, and a boolean is one byte. If all of a column's
// values have one size of up to 8 bytes, the zeros at their ends are left out, which makes most rows a third smaller.
//
// In a column that repeats, a byte follows each entry: the repetition level of the next one, or 0 after the last.
// Equal rows have equal bytes.

const (
	wordSize   = 8
	maxRowSize = partfile.MaxRecord
	// padding follows a buffer whose values are loaded as whole words.
	padding = 64
)

// isWord reports whether a leaf's values have their zeros left out.
func (n *node) isWord() bool { return n.cell.Size > 0 && n.cell.Size <= wordSize }

// copyPadding copies as many bytes as the padding has. Going through a variable keeps the compiler from calling memmove.
func copyPadding(to, from unchecked.Pointer) {
	block := [padding]byte(from.Slice(padding))
	*(*[padding]byte)(to.Slice(padding)) = block
}

// wordMasks keep the first bytes of a word, for each size of a value that has a short tag.
var wordMasks = func() (masks [slot.Short + 1]uint64) {
	for size := range masks {
		masks[size] = 1<<(8*size) - 1
	}
	return masks
}()

// appendOptional appends the entry of a column at the root, which is null if the value is nil.
func (n *node) appendOptional(dst, value []byte) []byte {
	if value == nil {
		return append(dst, 0)
	}
	return n.appendValue(dst, value)
}

// appendValue appends the entry of a leaf's value.
func (n *node) appendValue(dst, value []byte) []byte {
	for n.isWord() && len(value) > 0 && value[len(value)-1] == 0 {
		value = value[:len(value)-1]
	}
	return append(binary.AppendUvarint(dst, uint64(n.def)+uint64(len(value))), value...)
}

// cutEntry returns the definition level and the value of a leaf's entry, and what follows it.
func (n *node) cutEntry(row []byte) (def uint32, value, rest []byte) {
	tag, size := binary.Uvarint(row)
	if row = row[size:]; tag < uint64(n.def) {
		return uint32(tag), nil, row
	}
	return n.def, row[:tag-uint64(n.def)], row[tag-uint64(n.def):]
}

// cutColumn returns all of a leaf's entries, and what follows them.
func (n *node) cutColumn(row []byte) (entries, rest []byte) {
	_, _, rest = n.cutEntry(row)
	for more := n.rep > 0; more; {
		if more, rest = rest[0] != 0, rest[1:]; more {
			_, _, rest = n.cutEntry(rest)
		}
	}
	return row[:len(row)-len(rest)], rest
}

// appendDeeper appends all of a leaf's entries with their definition levels raised by one.
func (n *node) appendDeeper(dst, entries []byte) []byte {
	for len(entries) > 0 {
		def, value, rest := n.cutEntry(entries)
		dst = append(binary.AppendUvarint(dst, uint64(def)+1+uint64(len(value))), value...)
		if entries = rest; n.rep > 0 {
			dst, entries = append(dst, rest[0]), rest[1:]
		}
	}
	return dst
}

// appendCell appends a value of a leaf with the zeros that its entry lacks.
func (n *node) appendCell(dst, value []byte) []byte {
	return append(append(dst, value...), make([]byte, max(n.cell.Size-len(value), 0))...)
}
