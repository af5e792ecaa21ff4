// Package slot puts several parts into one record's value. A slot is a uvarint length and that many bytes.
package slot

import (
	"encoding/binary"
	"slices"
)

// Short is the longest slot whose length takes one byte.
const Short = 0x7f

// Append appends a slot.
func Append(dst, content []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(content))), content...)
}

// Open starts a slot whose length is not yet known.
func Open(dst []byte) (_ []byte, start int) { return append(dst, 0), len(dst) }

// Close ends the slot that was opened at start.
func Close(dst []byte, start int) []byte {
	size := len(dst) - start - 1
	if size <= Short {
		dst[start] = byte(size)
		return dst
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Replace(dst, start, start+1, binary.AppendUvarint(length[:0], uint64(size))...)
}

// Cut returns the content of the first slot, and what follows it.
func Cut(src []byte) (content, rest []byte) {
	size, n := uint64(src[0]), 1
	if size > Short {
		size, n = binary.Uvarint(src)
	}
	return src[n : n+int(size)], src[n+int(size):]
}

// Skip returns what follows the first count slots.
func Skip(src []byte, count int) []byte {
	for range count {
		_, src = Cut(src)
	}
	return src
}

// AppendOptional is like Append, but keeps nil apart from an empty content. Only CutOptional reads it.
func AppendOptional(dst, content []byte) []byte {
	if content == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(content))+1), content...)
}

// CutOptional is Cut for what AppendOptional has appended.
func CutOptional(src []byte) (content, rest []byte) {
	size, n := binary.Uvarint(src)
	if size == 0 {
		return nil, src[n:]
	}
	return src[n:][:size-1], src[n:][size-1:]
}
