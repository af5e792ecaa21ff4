package parquet

import (
	"encoding/binary"
	"io"
)

// lists are the next rows of a column that repeats, as a row has their entries. They are copied here first, since
// a row may go on in the next page.
type lists struct {
	data []byte
	ends []int // of each row in data, after a first one of 0
	next int
}

func (l *lists) reset() {
	if cap(l.data) > batchBytes { // A large row has been through.
		l.data = nil
	}
	l.data, l.ends, l.next = l.data[:0], append(l.ends[:0], 0), 0
}

func (l *lists) ready() int { return len(l.ends) - 1 - l.next }

// row returns the i'th of those that are ready.
func (l *lists) row(i int) []byte { return l.data[l.ends[l.next+i]:l.ends[l.next+i+1]] }

var errLargeRow = unsupportedf("a row is over the limit of %d MiB", maxRowSize>>20)

// refillLists makes from one to that many rows ready, or returns io.EOF.
func (c *columnReader) refillLists(most int64) error {
	l := &c.lists
	l.reset()
	for room := len(c.entryRoom); int64(l.ready()) < min(most, int64(room)) && len(l.data) < enoughValues*room; {
		if c.next == len(c.entries) {
			if err := c.refill(); err != nil {
				return err
			}
		}
		if c.reps[c.next] != 0 {
			return damagef("a column starts in the middle of a list")
		}
		if err := c.appendList(); err != nil {
			return err
		}
		l.ends = append(l.ends, len(l.data))
	}
	return nil
}

// appendList adds the entries of a row, of which the first is ready.
func (c *columnReader) appendList() error {
	for l := &c.lists; ; {
		e := c.entries[c.next]
		value := c.buffer[e.offset:][:e.size(c.def)]
		if len(value) > maxRowSize-len(l.data) {
			return errLargeRow
		}
		l.data = append(binary.AppendUvarint(l.data, uint64(e.tag)), value...)
		c.next++
		var err error
		if c.next == len(c.entries) {
			err = c.refill()
		}
		if err != nil && err != io.EOF {
			return err
		}
		if err == io.EOF || c.reps[c.next] == 0 {
			l.data = append(l.data, 0)
			return nil
		}
		l.data = append(l.data, byte(c.reps[c.next]))
	}
}
