package table

import (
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

// A groupWriter turns a grouping's records into rows, on one goroutine.
type groupWriter struct {
	*grouping
	groups         Groups
	parser         *column.Parser // of the cells that a Median has picked
	cells          [][]byte
	numbers, typed [][]byte // room for each aggregate's result, as text and in its type
}

func (g *grouping) newWriter(groups Groups, s *source) *groupWriter {
	count := len(g.output)
	return &groupWriter{g, groups, s.newQuietParser(), make([][]byte, count), make([][]byte, count), make([][]byte, count)}
}

func (w *groupWriter) appendRow(dst, key, value []byte) ([]byte, error) {
	first := len(w.cells) - len(w.aggregates)
	for i := range w.aggregates {
		state := value
		if !w.bareCount {
			state, value = slot.Cut(value)
		}
		result, isNumber, err := w.aggregates[i].result(state, w.parser, &w.numbers[i])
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
		value = value[splitNumberSize:]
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
