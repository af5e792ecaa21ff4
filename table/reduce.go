package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/table/internal/slot"
	"github.com/tungsort/tungsort/unsafesort"
)

type reduceVerb struct {
	*run
	grouping *grouping
	reading  readPlan
}

func planReduce(r *run) (verb, error) {
	g, err := newGrouping(&r.Job)
	if err != nil {
		return nil, err
	}
	rules := rows.Options{ByValue: true, WholeRows: g.wholeRows, AddsFields: true, Totals: r.SkipLast == nil || *r.SkipLast > 0}
	reading, err := r.planWhole(g.columns, textRules{Options: rules})
	return &reduceVerb{r, g, reading}, err
}

func (v *reduceVerb) do() error {
	g := v.grouping
	opts := unsafesort.KeyOptions{Options: v.opts.Sorter, Combine: g.combine}
	if g.bareCount {
		opts.Combine = unsafesort.SumInt64
	}
	sorter, err := v.newKeySorter(opts)
	if err != nil {
		return err
	}
	s, err := v.openAndCheck(v.reading)
	if err != nil {
		return err
	}
	g.bind(s.selection)
	grouper, ok := s.Reader.(Grouper)
	if !ok {
		return diag.Jobf("%s cannot be reduced", v.reading.format.Name())
	}
	groups, err := grouper.Groups(g.outputColumns(s.selection.Labels))
	if err != nil {
		return err
	}
	if err := v.load(s, inAnyOrder(sorter), g.mapRows); err != nil {
		return err
	}
	if err := v.startOutput(s, groups, Phase{}); err != nil {
		return err
	}
	if v.Total && sorter.Stats().Records == 0 {
		if err := sorter.Add(0, nil, g.valueOfNoRows()); err != nil {
			return err
		}
	}
	if err := v.write(sorter, groups); err != nil {
		return err
	}
	return v.commit(sorter.Stats())
}

func (v *reduceVerb) write(sorter *unsafesort.KeySorter, groups Groups) error {
	return v.writeRows(sorter.All(v.ctx), func() formatter {
		w := &groupWriter{grouping: v.grouping, groups: groups}
		return w.appendRow
	})
}

// A grouping is how the rows of a key become one record. The record's key is the encoded key columns, or the whole
// row. If it is spelled, its value starts with a slot that has the split's number and each column's spelling. A slot
// for the state of each aggregate follows. So the first spelling wins, whichever worker has read it.
type grouping struct {
	keys       int
	wholeRows  bool            // the row is the key
	columns    []column.Column // the keys, then those of the aggregates
	aggregates []boundAggregate
	spelled    bool // a key does not give back the cells that it is made of
	bareCount  bool // whole rows are only counted, so a value is Count's state with no slot around it
}

type boundAggregate struct {
	Function
	column int // in columns; -1 for Count
}

func newGrouping(j *Job) (*grouping, error) {
	keys, err := parseKeys(j.Keys)
	if err != nil {
		return nil, err
	}
	g := &grouping{keys: len(keys), wholeRows: len(keys) == 0 && !j.Total, columns: keys}
	for _, a := range j.Aggregates {
		c, err := a.parse(column.Number, Count, Sum, Mean, Min, Max)
		if err != nil {
			return nil, err
		}
		g.aggregates = append(g.aggregates, boundAggregate{a.Function, g.include(c)})
	}
	g.bareCount = g.wholeRows && len(g.columns) == 0 && len(g.aggregates) == 1
	return g, nil
}

// include returns the index of a column. One that several functions share is parsed once.
func (g *grouping) include(c *column.Column) int {
	if c == nil {
		return -1
	}
	if !slices.Contains(g.columns, *c) {
		g.columns = append(g.columns, *c)
	}
	return slices.Index(g.columns, *c)
}

// outputColumns takes the names of the grouping's columns.
func (g *grouping) outputColumns(names []string) (columns []GroupColumn) {
	if g.wholeRows {
		columns = append(columns, GroupColumn{Name: "row", Column: -1})
	}
	for i := range g.keys {
		columns = append(columns, GroupColumn{Name: names[i], Column: i})
	}
	for _, a := range g.aggregates {
		c := GroupColumn{Name: string(a.Function), Column: a.column, Computed: a.Function != Min && a.Function != Max}
		if a.column >= 0 {
			c.Name += "_" + strings.TrimSpace(names[a.column])
		}
		columns = append(columns, c)
	}
	return columns
}

// bind notes whether keys need their spelling, which is known once the table is open.
func (g *grouping) bind(s *column.Selection) {
	g.spelled = slices.ContainsFunc(g.columns[:g.keys], func(c column.Column) bool { return !s.KeepsText(&c) || bool(c.Direction) })
}

func (g *grouping) mapRows(t *task) error {
	if g.bareCount {
		for i, row := range t.batch.Rows {
			r := &t.records[i]
			r.Key, r.Value = t.source.body(row), countOfOne
		}
		t.Row = t.rows
		return nil
	}
	for ; t.Row < t.rows; t.Row++ {
		var key []byte
		if g.wholeRows {
			key = t.source.body(t.row())
		} else {
			key = t.keep(t.AppendKey(t.room, g.keys))
		}
		room, err := g.appendValue(t.room, t)
		if err != nil {
			return err
		}
		t.emit(0, key, t.keep(room))
	}
	return nil
}

// appendValue appends the value of a task's current row.
func (g *grouping) appendValue(dst []byte, t *task) (_ []byte, err error) {
	start := 0
	if g.spelled {
		dst, start = slot.Open(dst)
		dst = t.appendSplitNumber(append(dst, splitNumberSize))
		for i := range g.keys {
			dst = slot.Append(dst, t.cell(i))
		}
		dst = slot.Close(dst, start)
	}
	for i := range g.aggregates {
		a := &g.aggregates[i]
		dst, start = slot.Open(dst)
		if dst, err = a.appendState(dst, t); err != nil {
			return nil, t.ErrorIn(a.column, fmt.Errorf("%s is %w", diag.Excerpt(t.cell(a.column)), err))
		}
		dst = slot.Close(dst, start)
	}
	return dst, nil
}

// valueOfNoRows has a count of 0 and no other results.
func (g *grouping) valueOfNoRows() (value []byte) {
	for _, a := range g.aggregates {
		var state []byte
		if a.Function == Count {
			state = make([]byte, countSize)
		}
		value = slot.Append(value, state)
	}
	return value
}

func (g *grouping) combine(dst, _, older, newer []byte) ([]byte, error) {
	var olderSlot, newerSlot []byte
	if g.spelled {
		olderSlot, older = slot.Cut(older)
		newerSlot, newer = slot.Cut(newer)
		dst = slot.Append(dst, better(olderSlot, newerSlot))
	}
	for _, a := range g.aggregates {
		olderSlot, older = slot.Cut(older)
		newerSlot, newer = slot.Cut(newer)
		merged, start := slot.Open(dst)
		merged, err := a.appendMerged(merged, olderSlot, newerSlot)
		if err != nil {
			return nil, diag.Inputf("a sum of column %q is %w", g.columns[a.column].Name, err)
		}
		dst = slot.Close(merged, start)
	}
	return dst, nil
}

// A groupWriter turns a grouping's records into rows, on one goroutine.
type groupWriter struct {
	*grouping
	groups  Groups
	cells   [][]byte
	numbers [][]byte // room for each aggregate's result
}

func (w *groupWriter) appendRow(dst, key, value []byte) ([]byte, error) {
	w.cells = w.cells[:0]
	if w.wholeRows {
		w.cells = append(w.cells, key)
	} else if !w.spelled {
		for range w.keys {
			var cell []byte
			cell, key = column.CutText(key)
			w.cells = append(w.cells, cell)
		}
	} else {
		var spellings, cell []byte
		spellings, value = slot.Cut(value)
		for spellings = slot.Skip(spellings, 1); len(spellings) > 0; {
			cell, spellings = slot.Cut(spellings)
			w.cells = append(w.cells, cell)
		}
	}
	if w.numbers == nil {
		w.numbers = make([][]byte, len(w.aggregates))
	}
	for i, a := range w.aggregates {
		state := value
		if !w.bareCount {
			state, value = slot.Cut(value)
		}
		cell, err := a.result(state, &w.numbers[i])
		if err != nil {
			return nil, err
		}
		w.cells = append(w.cells, cell)
	}
	return w.groups.AppendRow(dst, w.cells), nil
}
