package table

import (
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/scalar"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// resultType returns the type of a sum, a mean or a median of cells that have one. All but a mean have room to be exact.
func resultType(f Function, of cell.Type) cell.Type {
	const usualDigits = 38 // of the widest decimal that all readers know
	scale := of.Scale
	if f == Median {
		scale++
	}
	switch {
	case f == Mean || of.Kind == cell.Float:
		return cell.Type{Kind: cell.Float, Size: 8}
	case !scalar.IsInteger(of):
		return cell.Type{Kind: cell.String} // Text may have any number of places.
	case f == Sum && of.Precision == 0 && of.Size <= 4:
		return cell.Type{Kind: cell.Int, Size: 8}
	case max(of.Precision, scale) <= usualDigits:
		return cell.Type{Kind: cell.Int, Size: 16, Scale: scale, Precision: usualDigits}
	}
	return cell.Type{Kind: cell.Int, Size: 32, Scale: min(scale, 2*usualDigits), Precision: 2 * usualDigits}
}

// outputColumns describes a grouping's rows. Exact results stay text if the rows are to be converted.
func (g *grouping) outputColumns(s *source, converts, toText bool) (output []GroupColumn, _ error) {
	read := s.selection
	if g.wholeRows {
		output = append(output, GroupColumn{Name: "row", Column: -1})
	}
	for i := range g.keys {
		output = append(output, s.spelledColumn(read.Labels[i], i))
	}
	for _, r := range g.results {
		c := GroupColumn{Name: string(r.Function), Column: r.column, Computed: true}
		var cells cell.Type
		if r.column >= 0 {
			c.Name += "_" + strings.TrimSpace(read.Labels[r.column])
			cells = s.types[r.column]
		}
		switch {
		case r.Function == Count || r.Function == Distinct:
			c.Column = -1
		case r.Function != Sum && r.Function != Mean && r.Function != Median:
			c = s.spelledColumn(c.Name, r.column)
		case scalar.IsTyped(cells) && read.Holds(r.column) != "numbers":
			remedy := "--min, --max and --percentile take any type"
			if scalar.IsText(cells) {
				remedy = "to read text as numbers, add :num"
			}
			return nil, diag.Jobf("column %q holds %s, and only numbers have a %s; %s", read.Labels[r.column], read.Holds(r.column), r.Function, remedy)
		case !converts && scalar.IsTyped(cells), cells.Kind == cell.Float, converts && !toText && r.Function == Mean:
			c.Type = resultType(r.Function, cells)
		}
		output = append(output, c)
	}
	return output, nil
}

// spelledColumn describes an output whose cells are a task's spelling of the i'th column.
func (s *source) spelledColumn(name string, i int) GroupColumn {
	if s.selection.Columns[i].Period != 0 {
		return GroupColumn{Name: name, Column: i, Computed: true, Period: true, Type: cell.Type{Kind: cell.String}}
	}
	return GroupColumn{Name: name, Column: i, Type: s.types[i]}
}

// A groupWriter turns a grouping's records into rows, on one goroutine.
type groupWriter struct {
	*grouping
	groups         Groups
	cells          [][]byte
	slots          [][]byte // of the picks, then of the states
	numbers, typed [][]byte // room for each result, as text and in its type
}

func (g *grouping) newWriter(groups Groups) *groupWriter {
	count := len(g.output)
	return &groupWriter{g, groups, make([][]byte, count), make([][]byte, len(g.picks)+len(g.aggregates)), make([][]byte, count), make([][]byte, count)}
}

// text returns the cell of the i'th result, which is nil for no value, or the text of a number.
func (w *groupWriter) text(i int) (_ []byte, isNumber bool, err error) {
	r, room := &w.results[i], &w.numbers[i]
	if !r.isPicked {
		return w.aggregates[r.index].result(w.slots[len(w.picks)+r.index], room)
	}
	switch list, picked := w.picks[r.index].list, w.slots[r.index]; {
	case len(picked) == 0:
		return nil, false, nil
	case list.distinct:
		*room = strconv.AppendUint((*room)[:0], countIn(picked), 10)
	case r.Function == Median:
		if *room, err = column.AppendMeanOfFields((*room)[:0], picked); err != nil {
			err = diag.Inputf("a median of column %q is %w", w.columns[r.column].Name, err)
		}
	default:
		return list.states.aggregates[list.spelling].result(picked, room)
	}
	return *room, true, err
}

func (w *groupWriter) appendRow(dst, key, value []byte) ([]byte, error) {
	for i := range w.slots {
		if w.slots[i] = value; !w.bareCount {
			w.slots[i], value = slot.Cut(value)
		}
	}
	first := len(w.cells) - len(w.results)
	for i := range w.results {
		result, isNumber, err := w.text(i)
		if err != nil {
			return nil, err
		}
		if c := &w.output[first+i]; isNumber && scalar.IsTyped(c.Type) {
			if w.typed[i], err = scalar.AppendNumber(w.typed[i][:0], c.Type, result); err != nil {
				return nil, diag.Inputf("%s is %s, which is %w; text has room for it, as with --to csv", c.Name, diag.Excerpt(result), err)
			}
			result = w.typed[i]
		}
		w.cells[first+i] = result
	}
	switch {
	case w.byCells:
		w.cells[0] = rowInKey(key)
	case w.wholeRows:
		w.cells[0] = key
	case w.spelled:
		value = value[positionSize:]
		for i := range w.keys {
			w.cells[i], value = slot.CutOptional(value)
		}
	default:
		for i := range w.keys {
			w.cells[i], key = column.CutText(key)
		}
	}
	return w.groups.AppendRow(dst, w.cells), nil
}
