package table

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/internal/unchecked"
	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/decimal"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/scalar"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// A grouping is how the rows of a key become one record. The record's key is the encoded key columns, or the whole
// row. Its value has a slot for the state of each aggregate. Where the key does not give back its cells, the split's
// number and each cell follow, so that the first spelling wins whichever worker has read it.
type grouping struct {
	keys       int
	wholeRows  bool            // the row is the key
	columns    []column.Column // the keys, then those of the aggregates
	aggregates []boundAggregate
	lists      []valueList
	smallSize  int  // of the slots of small states
	spelled    bool // values end in the key's cells
	byCells    bool // the key of a whole row is a task's rowKey
	output     []GroupColumn
	bareCount  bool // whole rows are only counted, so a value is Count's state with no slot around it
}

func newGrouping(j *Job) (*grouping, error) {
	keys, err := parseKeys(j.Keys)
	if err != nil {
		return nil, err
	}
	g := &grouping{keys: len(keys), wholeRows: len(keys) == 0 && !j.Total, columns: keys}
	for _, a := range j.Aggregates {
		untyped := column.Number
		if a.Function == Distinct {
			untyped = column.Text
		}
		c, err := a.parse(untyped, Count, Sum, Mean, Min, Max, Distinct, Median, anyPercentile)
		if err != nil {
			return nil, err
		}
		g.addAggregate(a.Function, c)
	}
	g.bareCount = g.wholeRows && len(g.columns) == 0 && len(g.aggregates) == 1
	return g, firstBroken(rule{g.wholeRows && g.lists != nil, "--distinct, --median and --percentile need -k COL, or --total for the whole input"})
}

// addAggregate takes nil for no column. Functions share a column or a list, so that it is parsed and sorted once.
func (g *grouping) addAggregate(f Function, c *column.Column) {
	index := -1
	if c != nil {
		index = include(&g.columns, *c)
	}
	a := bindAggregate(f, index, g.smallSize)
	if a.picks != picksNothing {
		a.list = include(&g.lists, valueList{index, a.picks == picksDistinct})
	}
	g.aggregates = append(g.aggregates, a)
	g.smallSize += 1 + a.size
}

// include returns the index of an element, which it appends unless it is there.
func include[T comparable](all *[]T, element T) int {
	if !slices.Contains(*all, element) {
		*all = append(*all, element)
	}
	return slices.Index(*all, element)
}

// bind notes what is known once the table is open. Exact results stay text if the rows are to be converted.
func (g *grouping) bind(s *source, converts, toText bool) error {
	read := s.selection
	g.byCells = s.ordersByCells()
	g.spelled = slices.ContainsFunc(read.Columns[:g.keys], func(c column.Column) bool { return !read.KeepsText(&c) || bool(c.Direction) })
	if g.wholeRows {
		g.output = append(g.output, GroupColumn{Name: "row", Column: -1})
	}
	for i := range g.keys {
		g.output = append(g.output, s.spelledColumn(read.Labels[i], i))
	}
	for i := range g.aggregates {
		a := &g.aggregates[i]
		c := GroupColumn{Name: string(a.Function), Column: a.column, Computed: true}
		if a.column >= 0 {
			c.Name += "_" + strings.TrimSpace(read.Labels[a.column])
			a.cells = s.types[a.column]
		}
		switch {
		case a.picks == picksDistinct:
			c.Column = -1
		case a.op >= opMin || a.picks == picksRank:
			c = s.spelledColumn(c.Name, a.column)
		case scalar.IsTyped(a.cells) && read.Holds(a.column) != "numbers":
			return diag.Jobf("column %q holds %s, and only numbers have a %s; to read text as numbers, add :num",
				read.Labels[a.column], read.Holds(a.column), a.Function)
		case !converts && scalar.IsTyped(a.cells), a.cells.Kind == cell.Float, converts && !toText && a.op == opMean:
			c.Type = resultType(a.Function, a.cells)
		}
		g.output = append(g.output, c)
	}
	return nil
}

// spelledColumn describes an output whose cells are a task's spelling of the i'th column.
func (s *source) spelledColumn(name string, i int) GroupColumn {
	if s.selection.Columns[i].Period != 0 {
		return GroupColumn{Name: name, Column: i, Computed: true, Type: cell.Type{Kind: cell.String}}
	}
	return GroupColumn{Name: name, Column: i, Type: s.types[i]}
}

// mapRows makes the small states a column at a time. Most values are no more than those.
func (g *grouping) mapRows(t *task) error {
	records := t.records[:t.rows]
	switch {
	case g.byCells:
		for t.Row = range records {
			t.emit(0, t.rowKey(), countOfOne)
		}
	case g.wholeRows:
		t.source.setBodies(records, t.batch.Rows, countOfOne)
	default:
		t.setKeys(g.keys)
	}
	if g.bareCount || t.rows == 0 { // A batch of no rows may have no columns either.
		t.Row = t.rows
		return nil
	}
	if t.groups.find(records) && g.mapGroups(t) {
		return nil
	}
	t.large = append(t.large[:0], make([]bool, t.rows)...)
	g.layOutValues(t)
	for i := range g.aggregates {
		g.aggregates[i].putSmall(t)
	}
	for row, large := range t.large {
		if large {
			t.Row = row
			room, err := g.appendLarge(t.room, records[row].Value, t)
			if err != nil {
				return err
			}
			records[row].Value = t.keep(room)
		}
	}
	t.Row = t.rows
	return nil
}

// layOutValues gives the record of each row a value that lacks only its small states. A long row is marked as large
// and gets its spelling then, so that it is never held twice.
func (g *grouping) layOutValues(t *task) {
	const longRow = 4 << 10
	records, size := t.records[:t.rows], g.smallSize
	if !g.spelled {
		room := t.keep(grown(t.room, t.rows*size))
		for row := range records {
			records[row].Value = room[row*size:][:size]
		}
		return
	}
	for t.Row = range records {
		room := grown(t.room, size)
		if t.large[t.Row] = len(t.row()) > longRow; !t.large[t.Row] {
			room = g.appendSpelling(room, t)
		}
		records[t.Row].Value = t.keep(room)
	}
}

// grown returns room with that many more bytes, of any value.
func grown(room []byte, bytes int) []byte { return slices.Grow(room, bytes)[:len(room)+bytes] }

// mapGroups emits one record for each of a batch's groups, in its first row, unless a state would be large.
func (g *grouping) mapGroups(t *task) bool {
	used := len(t.room)
	for _, t.Row = range t.groups.firsts {
		t.records[t.Row].Value = t.keep(g.appendSpelling(grown(t.room, g.smallSize), t))
	}
	for i := range g.aggregates {
		if !g.aggregates[i].putGroups(t) {
			t.room = t.room[:used]
			return false
		}
	}
	t.Row, t.only = t.rows, t.groups.firsts
	return true
}

// appendLarge appends the value of a task's current row anew, given its small states. Some may be large instead.
func (g *grouping) appendLarge(dst, value []byte, t *task) (_ []byte, err error) {
	for i := range g.aggregates {
		var small []byte
		var start int
		small, value = slot.Cut(value)
		dst, start = slot.Open(dst)
		if dst, err = g.aggregates[i].appendState(dst, small, t); err != nil {
			return nil, err
		}
		dst = slot.Close(dst, start)
	}
	return g.appendSpelling(dst, t), nil
}

func (g *grouping) appendSpelling(dst []byte, t *task) []byte {
	if g.spelled {
		dst = t.appendSplitNumber(dst)
		for i := range g.keys {
			dst = slot.AppendOptional(dst, t.spelling(i))
		}
	}
	return dst
}

// valueOfNoRows has a count of 0 and no other results.
func (g *grouping) valueOfNoRows() (value []byte) {
	for _, a := range g.aggregates {
		value = append(value, make([]byte, 1+a.size)...)
		a.put(value[len(value)-1-a.size:], summary{}, 0)
	}
	return value
}

// combineInPlace takes two values of one size. If it meets states that it cannot combine, it takes what it has
// added by then out of the newer value, and leaves the rest to combine.
func (g *grouping) combineInPlace(older, newer []byte) bool {
	const sumSize = decimal.SmallSize
	if g.isListed(older) {
		combineListed(older[:0], older, newer)
		return true
	}
	at := 0
	for i := range g.aggregates {
		a, size := &g.aggregates[i], int(older[at])
		ok := size == int(newer[at]) && size <= slot.Short
		switch x, y := unchecked.To(older).Add(at+1), unchecked.To(newer).Add(at+1); {
		case !ok: // Otherwise both have a state of that size here.
		case a.op == opCount:
			addCount(x, y)
		case a.op >= opMin:
			ok = a.keepBest(x.Slice(size), y.Slice(size))
		default:
			ok = size == a.size && decimal.AddInPlace((*[sumSize]byte)(x.Slice(sumSize)), (*[sumSize]byte)(y.Slice(sumSize)))
			if ok && a.op == opMean {
				addCount(x.Add(sumSize), y.Add(sumSize))
			}
		}
		if !ok {
			g.emptyTotals(newer, i)
			return false
		}
		at += 1 + size
	}
	if g.spelled && isEarlier(newer[at:], older[at:]) {
		copy(older[at:], newer[at:])
	}
	return true
}

// emptyTotals empties the counts and sums among a value's first states, which are small. A Min or a Max can be
// combined twice with no harm.
func (g *grouping) emptyTotals(value []byte, states int) {
	for _, a := range g.aggregates[:states] {
		if a.op < opMin {
			a.put(value, summary{}, 0)
		}
		value = slot.Skip(value, 1)
	}
}

func addCount(to, count unchecked.Pointer) {
	to.SetWord(bits.ReverseBytes64(bits.ReverseBytes64(to.Word()) + bits.ReverseBytes64(count.Word())))
}

// isEarlier compares the splits' numbers that a and b start with.
func isEarlier(a, b []byte) bool { return binary.BigEndian.Uint32(a) < binary.BigEndian.Uint32(b) }

func (g *grouping) combine(dst, _, older, newer []byte) ([]byte, error) {
	if g.isListed(older) {
		return combineListed(dst, older, newer), nil
	}
	for i := range g.aggregates {
		a := &g.aggregates[i]
		var olderSlot, newerSlot []byte
		olderSlot, older = slot.Cut(older)
		newerSlot, newer = slot.Cut(newer)
		merged, start := slot.Open(dst)
		merged, err := a.appendMerged(merged, olderSlot, newerSlot)
		if err != nil {
			return nil, diag.Inputf("a sum of column %q is %w", g.columns[a.column].Name, err)
		}
		dst = slot.Close(merged, start)
	}
	if g.spelled && isEarlier(newer, older) {
		older = newer
	}
	return append(dst, older...), nil
}
