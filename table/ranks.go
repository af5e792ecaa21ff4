package table

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/sortkey"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/decimal"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// This file has the functions that need a group's values in order: Distinct, Median and percentiles.
//
// Each value becomes a record of its own, in the groups' sorter. Its key is the group's, the number of its list and
// the value. So a group's record, which has counted them, is followed by its values in order, and one pass picks
// those of any rank, however many there are. Equal values are combined into their count, the first one's split
// number and its cell. That count starts with a zero byte, which no group's value does.

// A valueList is the values of one column in each group.
type valueList struct {
	column   int
	distinct bool // they are only told apart: no cell is kept, and an empty field is no value
}

// percent returns that of a percentile.
func (f Function) percent() (_ decimal.Fixed, ok bool) {
	const mostPlaces = 16 // so that 100 with as many fits a machine integer
	text, hasPrefix := strings.CutPrefix(string(f), "p")
	percent, ok := decimal.ParseFixed([]byte(text), '.')
	return percent, hasPrefix && ok && percent.Scale <= mostPlaces && percent.Units >= 0 && percent.Compare(decimal.Fixed{Units: 100}) <= 0
}

// Percentile returns the function that picks, of n values in order, number percent/100 × n, rounded up, and at least
// the first. Its name is such as "p99" or "p99.9".
func Percentile(percent float64) Function {
	return Function("p" + strconv.FormatFloat(percent, 'f', -1, 64))
}

// nearestRank counts from 1.
func nearestRank(percent decimal.Fixed, count uint64) uint64 {
	whole := uint64(100)
	for range percent.Scale {
		whole *= 10
	}
	high, low := bits.Mul64(uint64(percent.Units), count)
	rank, rest := bits.Div64(high, low, whole)
	return max(rank+min(rest, 1), 1)
}

// mapWithValues is mapRows, with a further record for each value of each list.
func (g *grouping) mapWithValues(t *task) error {
	if err := g.mapRows(t); err != nil {
		return err
	}
	for t.Row = range t.rows {
		for number, list := range g.lists {
			v := t.Value(list.column)
			if v.Absent() || list.distinct && t.IsEmpty(list.column) && !t.source.isPlainLines() {
				continue
			}
			room := binary.AppendUvarint(append(t.room, t.records[t.Row].Key...), uint64(number))
			key := t.keep(v.AppendKey(room, sortkey.Ascending))
			room = t.appendSplitNumber(append(t.room, countOfOne...))
			if !list.distinct {
				room = append(room, t.spelling(list.column)...)
			}
			t.emitMore(key, t.keep(room))
		}
	}
	t.Row = t.rows
	return nil
}

// isListed reports whether a record's value is of a list, and not of a group.
func (g *grouping) isListed(value []byte) bool { return g.lists != nil && value[0] == 0 }

func combineListed(dst, older, newer []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, countIn(older)+countIn(newer))
	if isEarlier(newer[countSize:], older[countSize:]) {
		older = newer
	}
	return append(dst, older[countSize:]...)
}

// A picker goes through the records of one group after another.
type picker struct {
	*grouping
	key, value []byte // of the group's own record; value is empty before the first
	picks      []pick // one for each aggregate
	list       int
	passed     uint64 // values of that list
	result     []byte
}

// A pick is what one aggregate takes from its list.
type pick struct {
	ranks    [2]uint64 // of the values that it wants, or 0
	cells    []byte    // a slot for each of those
	distinct uint64
}

// withPicks yields the groups' records alone. The state of a Distinct has become its count, and that of a Median or
// a percentile the slots of its cells.
func (g *grouping) withPicks(all records) records {
	return func(yield func(partfile.Record, error) bool) {
		p := &picker{grouping: g, picks: make([]pick, len(g.aggregates))}
		for record, err := range all {
			switch {
			case err != nil:
				yield(partfile.Record{}, err)
				return
			case g.isListed(record.Value):
				p.pass(record.Key, record.Value)
			case len(p.value) > 0 && !yield(p.finish(), nil):
				return
			default:
				p.start(record.Key, record.Value)
			}
		}
		if len(p.value) > 0 {
			yield(p.finish(), nil)
		}
	}
}

func (p *picker) start(key, value []byte) {
	p.key = append(p.key[:0], key...)
	p.value = append(p.value[:0], value...)
	p.passed = 0
	for i := range p.aggregates {
		var state []byte
		state, value = slot.Cut(value)
		p.picks[i] = pick{cells: p.picks[i].cells[:0]}
		switch a := &p.aggregates[i]; a.picks {
		case picksMiddle:
			p.picks[i].ranks = [2]uint64{(countIn(state) + 1) / 2, countIn(state)/2 + 1}
		case picksRank:
			p.picks[i].ranks[0] = nearestRank(a.percent, countIn(state))
		}
	}
}

// pass takes the record of the group's next value.
func (p *picker) pass(key, value []byte) {
	if list, _ := binary.Uvarint(key[len(p.key):]); int(list) != p.list {
		p.list, p.passed = int(list), 0
	}
	before := p.passed
	p.passed += countIn(value)
	for i := range p.picks {
		if p.aggregates[i].list != p.list {
			continue
		}
		pick := &p.picks[i]
		pick.distinct++
		for _, rank := range pick.ranks {
			if before < rank && rank <= p.passed {
				pick.cells = slot.Append(pick.cells, value[countSize+splitNumberSize:])
			}
		}
	}
}

func (p *picker) finish() partfile.Record {
	result, value := p.result[:0], p.value
	for i := range p.picks {
		var state []byte
		var count [countSize]byte
		switch state, value = slot.Cut(value); p.aggregates[i].picks {
		case picksDistinct:
			state = binary.BigEndian.AppendUint64(count[:0], p.picks[i].distinct)
		case picksMiddle, picksRank:
			state = p.picks[i].cells
		}
		result = slot.Append(result, state)
	}
	p.result = append(result, value...)
	return partfile.Record{Key: p.key, Value: p.result}
}

// appendMedian appends the mean of the two cells that were picked from the i'th column.
func appendMedian(dst []byte, parser *column.Parser, i int, cells []byte) (_ []byte, err error) {
	var terms [2]decimal.Sum
	var room [3][decimal.SmallSize]byte
	for term := range terms {
		var cell []byte
		cell, cells = slot.Cut(cells)
		v, _ := parser.ParseCell(i, cell) // It has been parsed before.
		sum, sumErr := v.AppendSum(room[term][:0])
		terms[term], err = sum, cmp.Or(err, sumErr)
	}
	if err != nil {
		return nil, err
	}
	sum, err := decimal.Add(room[2][:0], terms[0], terms[1])
	if err != nil {
		return nil, err
	}
	return decimal.Sum(sum).AppendMean(dst, 2)
}
