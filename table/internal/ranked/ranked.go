// Package ranked finds the item of a rank in a list that may be larger than memory.
package ranked

import (
	"encoding/binary"
	"slices"

	"github.com/tungsort/tungsort/table/internal/scratch"
	"github.com/tungsort/tungsort/table/internal/slot"
)

const (
	chunkSize = 64 << 10
	// headerSize is that of a chunk's size and its count of ranks, which precede it in the file.
	headerSize = 16
)

// A List is items in the order of their arrival, each of which takes some ranks. The latest are in a chunk in memory.
type List struct {
	NewFile func() *scratch.File

	chunk         []byte // a count and a slot for each item
	count, stored uint64 // of all ranks, and of those in the file
	file          *scratch.File
	read          []byte
}

// Count is how many ranks the items take.
func (l *List) Count() uint64 { return l.count }

// Append copies an item that comes count times.
func (l *List) Append(item []byte, count uint64) error {
	if len(l.chunk) >= chunkSize {
		if err := l.store(); err != nil {
			return err
		}
	}
	l.chunk = slot.Append(binary.AppendUvarint(l.chunk, count), item)
	l.count += count
	return nil
}

func (l *List) store() error {
	if l.file == nil {
		l.file = l.NewFile()
	}
	header := binary.LittleEndian.AppendUint64(nil, uint64(len(l.chunk)))
	header = binary.LittleEndian.AppendUint64(header, l.count-l.stored)
	for _, part := range [][]byte{header, l.chunk} {
		if _, err := l.file.Write(part); err != nil {
			return err
		}
	}
	l.chunk, l.stored = l.chunk[:0], l.count
	return nil
}

// At returns the item of a rank from 1 to Count. It is valid until the next call.
func (l *List) At(rank uint64) ([]byte, error) {
	if rank > l.stored {
		return itemIn(l.chunk, rank-l.stored), nil
	}
	header := make([]byte, headerSize)
	for offset := int64(0); ; {
		if _, err := l.file.ReadAt(header, offset); err != nil {
			return nil, err
		}
		size, count := int(binary.LittleEndian.Uint64(header)), binary.LittleEndian.Uint64(header[8:])
		if offset += headerSize; rank > count {
			offset, rank = offset+int64(size), rank-count
			continue
		}
		l.read = slices.Grow(l.read[:0], size)[:size]
		if _, err := l.file.ReadAt(l.read, offset); err != nil {
			return nil, err
		}
		return itemIn(l.read, rank), nil
	}
}

func itemIn(chunk []byte, rank uint64) (item []byte) {
	for passed := uint64(0); passed < rank; {
		count, size := binary.Uvarint(chunk)
		item, chunk = slot.Cut(chunk[size:])
		passed += count
	}
	return item
}

// Reset empties the list, and deletes its file.
func (l *List) Reset() {
	if l.file != nil {
		l.file.Close()
	}
	l.chunk, l.count, l.stored, l.file = l.chunk[:0], 0, 0, nil
}
