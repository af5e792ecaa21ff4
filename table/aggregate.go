package table

import (
	"encoding/binary"
	"strconv"

	"github.com/tungsort/tungsort/sortkey"
	"github.com/tungsort/tungsort/table/internal/decimal"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// The state of a function over some rows is empty if all their values are absent. Otherwise:
//
//	Count     8 bytes, big-endian
//	Sum       a decimal.Sum
//	Mean      Count's state, of the values that are not absent, then their decimal.Sum
//	Min, Max  a slot with the best value's key and its split's number, then its spelling

const countSize = 8

var countOfOne = binary.BigEndian.AppendUint64(nil, 1)

func countIn(state []byte) uint64 { return binary.BigEndian.Uint64(state) }

// appendState appends the state over a task's current row.
func (a *boundAggregate) appendState(dst []byte, t *task) ([]byte, error) {
	if a.column < 0 {
		return append(dst, countOfOne...), nil
	}
	v := t.Value(a.column)
	switch {
	case v.Absent():
		return dst, nil
	case a.Function == Sum:
		return v.AppendSum(dst)
	case a.Function == Mean:
		return v.AppendSum(append(dst, countOfOne...))
	}
	dst, start := slot.Open(dst)
	dst = t.appendSplitNumber(v.AppendKey(dst, sortkey.Direction(a.Function == Max)))
	return append(slot.Close(dst, start), t.cell(a.column)...), nil
}

// appendMerged appends the state over the rows of two states.
func (f Function) appendMerged(dst, older, newer []byte) ([]byte, error) {
	switch {
	case len(older) == 0 || len(newer) == 0:
		return append(append(dst, older...), newer...), nil
	case f == Count:
		return binary.BigEndian.AppendUint64(dst, countIn(older)+countIn(newer)), nil
	case f == Sum:
		return decimal.Add(dst, older, newer)
	case f == Mean:
		dst = binary.BigEndian.AppendUint64(dst, countIn(older)+countIn(newer))
		return decimal.Add(dst, older[countSize:], newer[countSize:])
	}
	return append(dst, better(older, newer)...), nil
}

// result returns the cell of a state, which is empty for no value. A number is built in *scratch.
func (f Function) result(state []byte, scratch *[]byte) (text []byte, err error) {
	switch {
	case len(state) == 0:
		return nil, nil
	case f == Count:
		text = strconv.AppendUint((*scratch)[:0], countIn(state), 10)
	case f == Sum:
		text, err = decimal.Sum(state).AppendText((*scratch)[:0])
	case f == Mean:
		text, err = decimal.Sum(state[countSize:]).AppendMean((*scratch)[:0], int64(countIn(state)))
	default:
		_, spelling := slot.Cut(state)
		return spelling, nil
	}
	*scratch = text
	return text, err
}
