package parquet

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// dictionaryLimit is the most values for which a dictionary pays, in a row group of that many rows. Beyond it,
// the indexes save little that the codec would not, and cost more time than that.
func dictionaryLimit(rows int) int {
	return min(max(rows/16, min(rows/2, 4096), 1), maxDictionaryValues)
}

const maxDictionaryValues, maxDictionarySize = 1 << 15, 1 << 20

// A dictionary has the distinct values of a chunk.
type dictionary struct {
	values []value
	limit  int
	size   int
	slots  []uint16 // by hash: an index in values plus 1, or 0
	seenIn []uint32 // the last page that had each value, from 1
	page   uint32
	shift  uint // leaves a slot of a hash

	indexes []int32 // of the last page
	used    []value
}

// The hashes are random, so that no input can make them collide. The output does not depend on them.
var dictionarySeed, dictionaryFactor = maphash.MakeSeed(), rand.Uint64() | 1

func (d *dictionary) reset(limit int) {
	d.values, d.seenIn, d.limit, d.size, d.page = d.values[:0], d.seenIn[:0], limit, 0, 0
	slotBits := bits.Len(uint(2 * limit))
	d.slots, d.shift = append(d.slots[:0], make([]uint16, 1<<slotBits)...), uint(64-slotBits)
}

// add takes the values of a page, and reports whether the dictionary is still within its limits.
func (d *dictionary) add(rows []byte, values []value) bool {
	d.page++
	d.indexes = slices.Grow(d.indexes[:0], len(values))[:len(values)]
	for i := d.findShort(values, d.indexes); i < len(values); i += 1 + d.findShort(values[i+1:], d.indexes[i+1:]) {
		v := &values[i]
		hash := v.shortHash()
		if v.size > wordSize {
			hash = maphash.Bytes(dictionarySeed, rows[v.offset:][:v.size])
		}
		at := d.slotOf(hash)
		for d.slots[at] != 0 && !equal(rows, &d.values[d.slots[at]-1], v) {
			at = (at + 1) & (len(d.slots) - 1)
		}
		if d.slots[at] == 0 {
			d.size += int(v.size)
			if len(d.values) == d.limit || d.size > maxDictionarySize {
				return false
			}
			d.values, d.seenIn = append(d.values, *v), append(d.seenIn, 0)
			d.slots[at] = uint16(len(d.values))
		}
		d.indexes[i] = int32(d.slots[at] - 1)
		d.seenIn[d.indexes[i]] = d.page
	}
	return true
}

// findShort does what add does for the first values, as long as each is one word and lies in its own slot.
func (d *dictionary) findShort(values []value, indexes []int32) int {
	slots, known, page := d.slots, d.values, d.page
	indexes, seenIn := indexes[:len(values)], d.seenIn[:len(known)]
	for i := range values {
		v := &values[i]
		index := int(slots[d.slotOf(v.shortHash())]) - 1
		if uint(index) >= uint(len(known)) || known[index].word != v.word || known[index].size != v.size || v.size > wordSize {
			return i
		}
		indexes[i], seenIn[index] = int32(index), page
	}
	return len(values)
}

func (v *value) shortHash() uint64 { return v.word ^ uint64(v.size)<<60 }

func (d *dictionary) slotOf(hash uint64) int {
	high, low := bits.Mul64(hash, dictionaryFactor)
	return int((high ^ low) * dictionaryFactor >> (d.shift & 63))
}

// usedAfter returns the values that later pages have had. They are valid until the next call.
func (d *dictionary) usedAfter(page uint32) []value {
	d.used = d.used[:0]
	for i, v := range d.values {
		if d.seenIn[i] > page {
			d.used = append(d.used, v)
		}
	}
	return d.used
}

func equal(rows []byte, a, b *value) bool {
	return a.word == b.word && a.size == b.size && (a.size <= wordSize || bytes.Equal(rows[a.offset:][:a.size], rows[b.offset:][:a.size]))
}
