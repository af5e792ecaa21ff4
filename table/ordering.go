package table

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tungsort/tungsort/sortkey"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/table/internal/slot"
	"github.com/tungsort/tungsort/table/internal/stream"
)

// An ordering is how a row becomes a record whose key sorts as the row should, and a row again.
//
// With key columns, the record's key is their encoding and its value is the row. With none, the row is stored once,
// as its own key, and the value is its line end, or nothing for LF. Where one row of each key is kept, the value
// starts with a slot that ranks the row, so the choice does not depend on which worker has read it. Whole rows
// that are equal can differ only in their line ends, so until one of those is not LF, they need no rank and no value.
type ordering struct {
	columns []column.Column // the keys, then the one that picks the row to keep, if any
	keys    int
	reverse bool
	keep    Function // "" keeps every row
	isText  bool     // an empty value stands for LF
	arrival bool     // rows keep their order, so a record has no key
	byCells bool     // there are no key columns, and the key is a task's rowKey
}

func newOrdering(j *Job) (*ordering, error) {
	keys, err := parseKeys(j.Keys)
	if err != nil {
		return nil, err
	}
	for i := range keys {
		keys[i].Direction = keys[i].Direction != sortkey.Direction(j.Reverse)
	}
	o := &ordering{columns: keys, keys: len(keys), reverse: j.Reverse, arrival: j.Verb == Convert || j.Verb == Split}
	if !j.Unique && j.Verb != Uniq {
		return o, nil
	}
	o.keep = cmp.Or(j.Keep.Function, First)
	by, err := Aggregate{o.keep, j.Keep.Column}.parse(column.NumberOrText, First, Last, Min, Max)
	switch {
	case err != nil || by == nil:
		return o, err
	case o.keys == 0:
		return nil, diag.Jobf("--keep with min: or max: chooses among rows that differ, so it needs -k")
	}
	o.columns = append(o.columns, *by)
	return o, nil
}

// bind notes what is known once the table is open.
func (o *ordering) bind(s *source) { o.isText, o.byCells = s.text != nil, s.ordersByCells() }

// keyIsRow reports whether a row is stored as its own key.
func (o *ordering) keyIsRow() bool { return o.keys == 0 && !o.arrival && !o.byCells }

// combine returns nil if every row is kept.
func (o *ordering) combine() func(dst, key, older, newer []byte) ([]byte, error) {
	if o.keep == "" {
		return nil
	}
	last := o.keep == Last
	return func(dst, _, older, newer []byte) ([]byte, error) {
		unranked := len(older) == 0 || len(newer) == 0 // and so before all ranked rows
		switch {
		case unranked && last:
			return append(append(dst, older...), newer...), nil
		case unranked:
			return dst, nil
		case compareRanks(newer, older) < 0:
			return append(dst, newer...), nil
		}
		return append(dst, older...), nil
	}
}

// combineInPlace goes with combine, and is nil where that is.
func (o *ordering) combineInPlace() func(older, newer []byte) bool {
	if o.keep == "" {
		return nil
	}
	return func(older, newer []byte) bool {
		if len(newer) > 0 && compareRanks(newer, older) < 0 {
			copy(older, newer)
		}
		return true
	}
}

// compareRanks compares the first slots of two values.
func compareRanks(a, b []byte) int {
	rankA, _ := slot.Cut(a)
	rankB, _ := slot.Cut(b)
	return bytes.Compare(rankA, rankB)
}

// record returns the record of a task's current row, which is valid until the next batch.
func (o *ordering) record(t *task) (key, value []byte) {
	value = t.row()
	switch {
	case o.keyIsRow():
		key, value = o.wholeRow(t)
	case o.byCells:
		key, value = t.rowKey(), nil
	default:
		room := t.AppendKey(t.room, o.keys)
		if o.keep != "" && t.equalsNothing(o.keys) {
			room = t.appendPosition(room)
		}
		key = t.keep(room)
	}
	if o.keep == "" || t.onlyLF {
		return key, value
	}
	return key, t.keep(append(o.appendRank(t.room, t), value...))
}

func (o *ordering) wholeRow(t *task) (key, lineEnd []byte) {
	row := t.row()
	key = t.source.body(row)
	if lineEnd = row[len(key):]; string(lineEnd) == rows.LF {
		lineEnd = nil
	}
	if o.reverse {
		key = t.keep(sortkey.AppendBytes(slices.Grow(t.room, len(key)+2), key, sortkey.Descending))
	}
	return key, lineEnd
}

func (o *ordering) appendRank(dst []byte, t *task) []byte {
	dst, start := slot.Open(dst)
	switch o.keep {
	case Last:
		return slot.Close(binary.BigEndian.AppendUint64(dst, ^t.positionOf(t.Row)), start)
	case Min, Max:
		dst = t.Value(o.keys).AppendRank(dst, sortkey.Direction(o.keep == Max))
	}
	return slot.Close(t.appendPosition(dst), start)
}

// mapRows is record for each row. It takes the commonest kinds of record a batch at a time.
func (o *ordering) mapRows(t *task) error {
	records := t.records[:t.rows]
	switch {
	case (o.keys > 0 || o.arrival) && o.keep == "":
		t.setKeys(o.keys)
		for i, row := range t.batch.Rows[:len(records)] {
			records[i].Value = row
		}
		t.Row = t.rows
	case o.keyIsRow() && !o.reverse && (o.keep == "" || t.onlyLF) && t.source.setBodies(records, t.batch.Rows, nil):
		t.Row = t.rows
	}
	for ; t.Row < t.rows; t.Row++ {
		key, value := o.record(t)
		t.emit(0, key, value)
	}
	return nil
}

// put writes the row that a record stands for.
func (o *ordering) put(out *stream.Output, key, value []byte) {
	if o.keep != "" && len(value) > 0 {
		_, value = slot.Cut(value)
	}
	switch {
	case o.byCells:
		out.Put(rowInKey(key))
	case !o.keyIsRow():
	case o.reverse:
		putDescending(out, key)
	default:
		out.Put(key)
	}
	if len(value) > 0 {
		out.Put(value)
	} else if o.isText {
		out.PutByte('\n')
	}
}

// appendRow is put as a formatter.
func (o *ordering) appendRow(dst, key, value []byte) (_ []byte, err error) {
	if o.keep != "" && len(value) > 0 {
		_, value = slot.Cut(value)
	}
	switch {
	case o.byCells:
		key = rowInKey(key)
	case !o.keyIsRow():
		key = nil
	case o.reverse:
		key, _, err = sortkey.Bytes(key, sortkey.Descending)
	}
	dst = append(dst, key...)
	if len(value) == 0 && o.isText {
		return append(dst, '\n'), err
	}
	return append(dst, value...), err
}

// putDescending decodes a descending sortkey field straight into the output. Unlike sortkey.Bytes, it
// allocates nothing.
func putDescending(out *stream.Output, key []byte) {
	const flippedZero = 0xff // followed by one more byte, for a zero as for the end
	for {
		end := bytes.IndexByte(key, flippedZero)
		for _, c := range key[:end] {
			out.PutByte(^c)
		}
		if key = key[end+2:]; len(key) == 0 {
			return
		}
		out.PutByte(0)
	}
}
