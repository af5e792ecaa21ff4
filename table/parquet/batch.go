package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/tungsort/tungsort/internal/unchecked"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// This file has the loops that every value goes through, from a column's entries to a batch of rows.

// ready is how many rows need no refill.
func (c *columnReader) ready() int {
	if c.leaf.rep > 0 {
		return c.lists.ready()
	}
	return len(c.entries) - c.next
}

func (c *columnReader) pass(rows int) {
	if c.leaf.rep > 0 {
		c.lists.next += rows
	} else {
		c.next += rows
	}
}

// addSizes adds that of the column's entries to each row's. A size stops growing once it is too large.
func (c *columnReader) addSizes(sizes []int) {
	if c.leaf.rep > 0 {
		for i := range sizes {
			sizes[i] = min(sizes[i]+len(c.lists.row(i)), maxRowSize+1)
		}
		return
	}
	def := c.def
	for i, e := range c.entries[c.next:][:len(sizes)] {
		if e.tag <= slot.Short {
			sizes[i] += 1 + e.size(def)
		} else {
			sizes[i] = min(sizes[i]+(bits.Len32(e.tag)+6)/7+min(e.size(def), maxRowSize), maxRowSize+1)
		}
	}
}

// copyTo puts the column's entries at the offsets in padded rows, and moves those on.
func (c *columnReader) copyTo(rows []byte, offsets []int) {
	if c.leaf.rep > 0 {
		for i := range offsets {
			offsets[i] += copy(rows[offsets[i]:], c.lists.row(i))
		}
		return
	}
	entries := c.entries[c.next:][:len(offsets)]
	for i := 0; i < len(entries); i++ {
		i += c.copyShort(rows, offsets[i:], entries[i:])
		if i < len(entries) {
			e := entries[i]
			offsets[i] += binary.PutUvarint(rows[offsets[i]:], uint64(e.tag))
			offsets[i] += copy(rows[offsets[i]:], c.buffer[e.offset:][:e.size(c.def)])
		}
	}
}

// copyShort copies a word, or as much as the padding, for each of the first entries whose value that holds. It
// returns their count. The decoders have checked the offsets in the buffer, and addSizes has made room in rows.
func (c *columnReader) copyShort(rows []byte, offsets []int, entries []entry) int {
	to, from, def, isWord := unchecked.To(rows), unchecked.To(c.buffer), c.def, c.leaf.isWord()
	greatest := min(def+padding, slot.Short)
	offsets = offsets[:len(entries)]
	for i, e := range entries {
		if e.tag > greatest {
			return i
		}
		at, value := to.Add(offsets[i]), from.Add(int(e.offset))
		*at.Byte() = byte(e.tag)
		if isWord {
			at.Add(1).SetWord(value.Word())
		} else {
			copyPadding(at.Add(1), value)
		}
		offsets[i] += 1 + e.size(def)
	}
	return len(entries)
}

// appendCells appends the values of the next rows. The zeros that an entry leaves out are still in the buffer.
func (c *columnReader) appendCells(cells [][]byte, rows int) [][]byte {
	for _, e := range c.entries[c.next:][:rows] {
		var cell []byte
		if e.tag >= c.def {
			cell = c.buffer[e.offset:][:max(e.size(c.def), c.leaf.cell.Size)]
		}
		cells = append(cells, cell)
	}
	return cells
}
