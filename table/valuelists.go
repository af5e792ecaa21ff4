package table

import (
	"slices"

	"github.com/tungsort/tungsort/sortkey"
	"github.com/tungsort/tungsort/table/internal/decimal"
)

// Distinct, Median and percentiles need a group's values in order, so their column becomes a further column of the
// key. With several such columns, a row has a record for each. Its key is the group's, the number of the column's
// list, and the value's field, if it has a value. Its value ends in that number too.
//
// The records of the first list also carry the group's other states, which rollup.go combines.

// maxLists lets a list's number be one byte.
const maxLists = 256

// A valueList is the values of one column, in each group.
type valueList struct {
	number   byte
	column   int
	distinct bool      // its values are only told apart, and an empty field is none
	states   *grouping // lays out its records' values

	// These are indexes in states.aggregates, or -1 where no function needs one.
	count    int // of a value's rows
	spelling int // a Min, which among equal values keeps the first one's cell

	hasMedian bool
}

// A pick is a function that takes its result from a list.
type pick struct {
	Function
	list    *valueList
	percent decimal.Fixed // of a percentile
}

// addPick lets functions share a list where they can.
func (g *grouping) addPick(f Function, column int) {
	i := slices.IndexFunc(g.lists, func(l *valueList) bool { return l.column == column && l.distinct == (f == Distinct) })
	if i < 0 {
		i = len(g.lists)
		list := &valueList{number: byte(i), column: column, distinct: f == Distinct, states: g, count: -1, spelling: -1}
		if i > 0 {
			list.states = &grouping{keys: g.keys}
		}
		list.states.list = list
		g.lists = append(g.lists, list)
	}
	p := pick{Function: f, list: g.lists[i]}
	if f != Distinct {
		p.list.count = p.list.states.include(Count, -1)
	}
	if f == Median {
		p.list.hasMedian = true
	} else if f != Distinct {
		p.percent, _ = f.percent()
		p.list.spelling = p.list.states.include(Min, column)
	}
	g.picks = append(g.picks, p)
}

// extendKeys takes records whose keys are their groups'.
func (l *valueList) extendKeys(t *task) {
	emptyIsNone := l.distinct && !t.source.isPlainLines()
	for t.Row = range t.rows {
		record := &t.records[t.Row]
		room := append(append(t.room, record.Key...), l.number)
		if v := t.Value(l.column); !v.Absent() && (!emptyIsNone || !t.IsEmpty(l.column)) {
			room = v.AppendKey(room, sortkey.Ascending)
		}
		record.Key = t.keep(room)
	}
}

// mapRows is that of the list's grouping, with the number after each value.
func (l *valueList) mapRows(t *task) error {
	err := l.states.mapRows(t)
	number := func(row int) {
		t.records[row].Value = t.keep(append(append(t.room, t.records[row].Value...), l.number))
	}
	for _, row := range t.only {
		number(row)
	}
	for row := 0; t.only == nil && row < t.Row; row++ {
		number(row)
	}
	return err
}

// cutList returns the list that a record's value is of, and the rest of that value.
func (g *grouping) cutList(value []byte) (*valueList, []byte) {
	last := len(value) - 1
	return g.lists[value[last]], value[:last]
}

func (g *grouping) combineListed(dst, key, older, newer []byte) ([]byte, error) {
	list, older := g.cutList(older)
	dst, err := list.states.combine(dst, key, older, newer[:len(newer)-1])
	return append(dst, list.number), err
}

func (g *grouping) combineListedInPlace(older, newer []byte) bool {
	list, older := g.cutList(older)
	return list.states.combineInPlace(older, newer[:len(older)])
}
