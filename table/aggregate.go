package table

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/tungsort/tungsort/sortkey"
	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/decimal"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/scalar"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// The state of a function over some rows is a slot. Most states are small: they have a fixed size, and two of them
// are combined in place with machine integers.
//
//	Count     a count: 8 bytes, big-endian
//	Sum       a decimal.Sum
//	Mean      a decimal.Sum, then the count of the values that are not absent
//	Min, Max  the best value as a decimal.Fixed, then its row's position; or, if that would not spell it
//	          as the input does, decimal.MarkLarge, a slot with its key and its position, and its spelling

const countSize = 8

var countOfOne = binary.BigEndian.AppendUint64(nil, 1)

func countIn(state []byte) uint64 { return binary.BigEndian.Uint64(state) }

// An operation is a Function that is quick to tell from the others.
type operation uint8

const (
	opCount operation = iota
	opSum
	opMean
	opMin
	opMax
)

var operations = map[Function]operation{Count: opCount, Sum: opSum, Mean: opMean, Min: opMin, Max: opMax}

type boundAggregate struct {
	Function
	op     operation
	column int       // in the grouping's columns; -1 for Count
	size   int       // of a small state
	offset int       // of its slot, in a value whose states are all small
	cells  cell.Type // of the column
}

func bindAggregate(f Function, column, offset int) boundAggregate {
	op := operations[f]
	sizes := [...]int{
		opCount: countSize, opSum: decimal.SmallSize, opMean: decimal.SmallSize + countSize,
		opMin: decimal.FixedSize + positionSize, opMax: decimal.FixedSize + positionSize,
	}
	return boundAggregate{Function: f, op: op, column: column, size: sizes[op], offset: offset}
}

// putSmall writes the slot of each row's state into its record, and marks the rows whose state is not small.
func (a *boundAggregate) putSmall(t *task) {
	records, offset := t.records[:t.rows], a.offset
	if a.op == opCount {
		for row := range records {
			putCount(records[row].Value[offset:], 1)
		}
		return
	}
	values, large := t.Values(a.column)[:len(records)], t.large[:len(records)]
	if a.op == opSum { // in a loop with no call, which would cost it its registers
		for row := range records {
			f, ok := values[row].Fixed()
			if putSum(records[row].Value[offset:], f.Widen()); !ok {
				large[row] = true
			}
		}
		return
	}
	for row := range records {
		f, ok := values[row].Fixed()
		if !ok || !a.isSmall(f, t.batch.Cells[a.column][row]) {
			large[row] = true
		}
		switch slot := records[row].Value[offset:]; {
		case a.op >= opMin:
			putBest(slot, f, t.positionOf(row))
		case values[row].Absent():
			putMean(slot, f.Widen(), 0)
		default:
			putMean(slot, f.Widen(), 1)
		}
	}
}

// These write the slot of a small state.

func putCount(slot []byte, count uint64) {
	slot[0] = countSize
	binary.BigEndian.PutUint64(slot[1:], count)
}

func putSum(slot []byte, sum decimal.Wide) {
	slot[0] = decimal.SmallSize
	sum.Put((*[decimal.SmallSize]byte)(slot[1:]))
}

func putMean(slot []byte, sum decimal.Wide, count uint64) {
	putSum(slot, sum)
	slot[0] += countSize
	binary.BigEndian.PutUint64(slot[1+decimal.SmallSize:], count)
}

func putBest(slot []byte, best decimal.Fixed, position uint64) {
	slot[0] = decimal.FixedSize + positionSize
	best.Put((*[decimal.FixedSize]byte)(slot[1:]))
	binary.BigEndian.PutUint64(slot[1+decimal.FixedSize:], position)
}

// A summary is the small state of any function, before it is written.
type summary struct {
	count    uint64 // of the values that are not absent
	sum      decimal.Wide
	best     decimal.Fixed
	position uint64 // of the best
}

// put writes the slot of a summary.
func (a *boundAggregate) put(slot []byte, s summary) {
	if s.count == 0 {
		s.best = decimal.Fixed{Scale: decimal.MarkEmpty}
		s.sum = s.best.Widen()
	}
	switch a.op {
	case opCount:
		putCount(slot, s.count)
	case opSum:
		putSum(slot, s.sum)
	case opMean:
		putMean(slot, s.sum, s.count)
	default:
		putBest(slot, s.best, s.position)
	}
}

func (a *boundAggregate) isSmall(f decimal.Fixed, c []byte) bool {
	return a.op < opMin || f.Scale == decimal.MarkEmpty || a.restores(f, c)
}

// restores reports whether a cell can be made again from the number that was read in it.
func (a *boundAggregate) restores(f decimal.Fixed, c []byte) bool {
	return scalar.IsInteger(a.cells) && a.cells.Scale >= 0 || scalar.IsText(a.cells) && f.IsSpelledAs(c)
}

// appendState appends the state over a task's current row, given the small one that putSmall has made of it.
func (a *boundAggregate) appendState(dst, small []byte, t *task) (_ []byte, err error) {
	if a.op == opCount {
		return append(dst, small...), nil
	}
	v := t.Value(a.column)
	if f, ok := v.Fixed(); ok && a.isSmall(f, t.cell(a.column)) {
		return append(dst, small...), nil
	}
	if a.op >= opMin {
		dst, start := slot.Open(append(dst, decimal.MarkLarge))
		dst = t.appendPosition(v.AppendKey(dst, a.direction()))
		return append(slot.Close(dst, start), t.spelling(a.column)...), nil
	}
	if dst, err = v.AppendSum(dst); err != nil {
		return nil, t.ErrorIn(a.column, fmt.Errorf("%s is %w", diag.Excerpt(t.cell(a.column)), err))
	}
	return append(dst, small[decimal.SmallSize:]...), nil
}

func (a *boundAggregate) direction() sortkey.Direction { return a.op == opMax }

// order is negative if a Min or a Max prefers x, and 0 in a tie.
func (a *boundAggregate) order(x, y decimal.Fixed) int {
	if a.op == opMax {
		x, y = y, x
	}
	return x.Compare(y)
}

// keepBest combines two states of a Min or a Max, of one size, into the older. It reports false if just one is large.
func (a *boundAggregate) keepBest(older, newer []byte) bool {
	var order int
	switch {
	case older[0] == decimal.MarkLarge || newer[0] == decimal.MarkLarge:
		if older[0] != newer[0] {
			return false
		}
		order = compareRanks(newer[1:], older[1:])
	case newer[0] == decimal.MarkEmpty:
	case older[0] == decimal.MarkEmpty:
		order = -1
	default:
		order = a.order(decimal.FixedIn((*[decimal.FixedSize]byte)(newer)), decimal.FixedIn((*[decimal.FixedSize]byte)(older)))
		if order == 0 && isEarlier(newer[decimal.FixedSize:], older[decimal.FixedSize:]) {
			order = -1
		}
	}
	if order < 0 {
		copy(older, newer)
	}
	return true
}

// appendMerged appends the state over the rows of two states.
func (a *boundAggregate) appendMerged(dst, older, newer []byte) (_ []byte, err error) {
	switch {
	case a.op == opCount:
		return binary.BigEndian.AppendUint64(dst, countIn(older)+countIn(newer)), nil
	case newer[0] == decimal.MarkEmpty:
		return append(dst, older...), nil
	case older[0] == decimal.MarkEmpty:
		return append(dst, newer...), nil
	case a.op == opSum:
		return decimal.Add(dst, older, newer)
	case a.op == opMean:
		olderSum, olderCount := cutCount(older)
		newerSum, newerCount := cutCount(newer)
		dst, err = decimal.Add(dst, olderSum, newerSum)
		return binary.BigEndian.AppendUint64(dst, olderCount+newerCount), err
	}
	// The ranks are made past the end of dst, which the better state then overwrites.
	olderRank, room := a.rank(older, dst[len(dst):])
	if newerRank, _ := a.rank(newer, room); string(newerRank) < string(olderRank) {
		older = newer
	}
	return append(dst, older...), nil
}

func cutCount(state []byte) (sum decimal.Sum, count uint64) {
	end := len(state) - countSize
	return state[:end], countIn(state[end:])
}

// rank returns the key and the position of a Min's or Max's state, and what is left of some room.
func (a *boundAggregate) rank(state, room []byte) (rank, rest []byte) {
	if state[0] == decimal.MarkLarge {
		rank, _ = slot.Cut(state[1:])
		return rank, room
	}
	v := column.ValueOf(decimal.FixedIn((*[decimal.FixedSize]byte)(state)))
	rank = append(v.AppendKey(room, a.direction()), state[decimal.FixedSize:]...)
	return rank, rank[len(rank):]
}

// appendForResult appends as much of a Min's or Max's state as result needs.
func appendForResult(dst, state []byte) []byte {
	if state[0] != decimal.MarkLarge {
		return append(dst, state[:decimal.FixedSize]...)
	}
	return append(slot.Append(append(dst, decimal.MarkLarge), nil), slot.Skip(state[1:], 1)...)
}

// result returns the cell of a state, which is nil for no value, or the text of a number that it builds in *scratch.
func (a *boundAggregate) result(state []byte, scratch *[]byte) (text []byte, isNumber bool, err error) {
	switch {
	case a.op == opCount:
		text = strconv.AppendUint((*scratch)[:0], countIn(state), 10)
	case state[0] == decimal.MarkEmpty:
		return nil, false, nil
	case a.op == opMean:
		sum, count := cutCount(state)
		text, err = sum.AppendMean((*scratch)[:0], int64(count))
	case a.op == opSum:
		text, err = decimal.Sum(state).AppendText((*scratch)[:0])
	case state[0] != decimal.MarkLarge:
		text = decimal.FixedIn((*[decimal.FixedSize]byte)(state)).AppendText((*scratch)[:0])
	default:
		_, spelling := slot.Cut(state[1:])
		return spelling, false, nil
	}
	*scratch = text
	return text, true, err
}
