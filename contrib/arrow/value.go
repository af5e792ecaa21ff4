package arrowsort

import (
	"encoding/binary"
	"slices"
)

// A value of any type is the byte 0 if it is null, and otherwise a uvarint of its size plus 1 and then its content:
//
//	fixed width, binary, string    its bytes; a boolean is one byte
//	struct, and a row              the value of each field
//	list of any kind, map          the value of each element
//	union                          the index of its field in a byte, and that field's value
//
// A dictionary, a run-end encoding and an extension have the value that they stand for. So equal rows have equal bytes.

const null = 0

// appendValue takes nil for null.
func appendValue(dst, content []byte) []byte {
	if content == nil {
		return append(dst, null)
	}
	return append(binary.AppendUvarint(dst, uint64(len(content))+1), content...)
}

// openValue starts one whose size is not yet known.
func openValue(dst []byte) (_ []byte, start int) { return append(dst, 0), len(dst) }

func closeValue(dst []byte, start int) []byte {
	var tag [binary.MaxVarintLen64]byte
	return slices.Replace(dst, start, start+1, binary.AppendUvarint(tag[:0], uint64(len(dst)-start))...)
}

// cutValue returns the content of the first value, which is nil for null, and what follows it. The fields of a null
// struct can be cut from nil, and are null.
func cutValue(src []byte) (content, rest []byte) {
	tag, size := binary.Uvarint(src)
	if src = src[size:]; tag == null {
		return nil, src
	}
	return src[:tag-1], src[tag-1:]
}
