package parquet

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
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

	// These are of the last page.
	indexes []int32
	inPage  []value
}

// The hashes are random, so that no input can make them collide. The output does not depend on them.
var dictionarySeed, dictionaryFactor = maphash.MakeSeed(), rand.Uint64() | 1

func (d *dictionary) reset(limit int) {
	d.values, d.seenIn, d.limit, d.size, d.page = d.values[:0], d.seenIn[:0], limit, 0, 0
	d.slots = append(d.slots[:0], make([]uint16, 1<<bits.Len(uint(2*limit)))...)
}

// add takes the values of a page, and reports whether the dictionary is still within its limits.
func (d *dictionary) add(rows []byte, values []value) bool {
	d.page++
	d.indexes, d.inPage = append(d.indexes[:0], make([]int32, len(values))...), d.inPage[:0]
	slots, indexes := d.slots, d.indexes[:len(values)]
	mask, shift := uint64(len(slots)-1), uint(64-bits.Len(uint(len(slots)-1)))&63
	for i, v := range values {
		hash := v.word ^ uint64(v.size)<<60
		if v.size > wordSize {
			hash = maphash.Bytes(dictionarySeed, rows[v.offset:][:v.size])
		}
		hash *= dictionaryFactor
		at := (hash ^ hash>>32) * dictionaryFactor >> shift
		for slots[at] != 0 && !equal(rows, &d.values[slots[at]-1], &v) {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			if d.size += int(v.size); len(d.values) == d.limit || d.size > maxDictionarySize {
				return false
			}
			d.values, d.seenIn = append(d.values, v), append(d.seenIn, 0)
			slots[at] = uint16(len(d.values))
		}
		index := slots[at] - 1
		if indexes[i] = int32(index); d.seenIn[index] != d.page {
			d.seenIn[index], d.inPage = d.page, append(d.inPage, v)
		}
	}
	return true
}

// usedAfter returns the values that later pages have had. It overwrites inPage.
func (d *dictionary) usedAfter(page uint32) []value {
	d.inPage = d.inPage[:0]
	for i, v := range d.values {
		if d.seenIn[i] > page {
			d.inPage = append(d.inPage, v)
		}
	}
	return d.inPage
}

func equal(rows []byte, a, b *value) bool {
	return a.word == b.word && a.size == b.size && (a.size <= wordSize || bytes.Equal(rows[a.offset:][:a.size], rows[b.offset:][:a.size]))
}
