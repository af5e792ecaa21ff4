package table

import (
	"bytes"
	"hash/maphash"

	"github.com/tungsort/tungsort/partfile"
)

// This file combines the rows of a batch that has few keys, a column at a time, before they become records.

const (
	// rowsPerGroup is the fewest for which that pays.
	rowsPerGroup   = 4
	maxBatchGroups = 64
	// groupingPause is how many batches are not tried after one that had too many keys.
	groupingPause = 64
)

// batchGroups are the distinct keys of a batch.
type batchGroups struct {
	of     []uint8 // the group of each row
	firsts []int   // the first row of each group
	pause  int

	summaries [maxBatchGroups]summary // of one aggregate at a time
}

var batchSeed = maphash.MakeSeed()

// find groups records by their keys, and reports whether the groups are few.
func (b *batchGroups) find(records []partfile.Record) bool {
	if b.pause > 0 {
		b.pause--
		return false
	}
	var index [4 * maxBatchGroups]uint8 // a group's number plus 1, or 0
	b.of, b.firsts = append(b.of[:0], make([]uint8, len(records))...), b.firsts[:0]
	for row := range records {
		key := records[row].Key
		at := uint8(maphash.Bytes(batchSeed, key))
		for index[at] != 0 && !bytes.Equal(records[b.firsts[index[at]-1]].Key, key) {
			at++
		}
		if index[at] == 0 {
			if len(b.firsts) == maxBatchGroups {
				b.pause = groupingPause
				return false
			}
			b.firsts = append(b.firsts, row)
			index[at] = uint8(len(b.firsts))
		}
		b.of[row] = index[at] - 1
	}
	return len(b.firsts) <= len(records)/rowsPerGroup
}

// putGroups is putSmall for the state of each group. It reports false if one is not small.
func (a *boundAggregate) putGroups(t *task) bool {
	summaries := &t.groups.summaries
	clear(summaries[:len(t.groups.firsts)])
	if a.op == opCount {
		for _, group := range t.groups.of {
			summaries[group%maxBatchGroups].count++
		}
	} else if !a.summarize(t) {
		return false
	}
	for group, first := range t.groups.firsts {
		a.put(t.records[first].Value[a.offset:], summaries[group])
	}
	return true
}

// summarize finds the sum or the best of each group's values, and their count.
func (a *boundAggregate) summarize(t *task) bool {
	values, cells := t.Values(a.column)[:len(t.groups.of)], t.batch.Cells[a.column]
	for row, group := range t.groups.of {
		f, ok := values[row].Fixed()
		if !ok {
			return false
		}
		if values[row].Absent() {
			continue
		}
		s := &t.groups.summaries[group%maxBatchGroups]
		s.count++
		if a.op < opMin {
			s.sum, ok = s.sum.Plus(f.Widen())
		} else if s.count == 1 || a.order(f, s.best) < 0 {
			s.best, s.position, ok = f, t.positionOf(row), a.restores(f, cells[row])
		}
		if !ok {
			return false
		}
	}
	return true
}
