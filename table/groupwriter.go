package table

import (
	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/scalar"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// resultType returns the type of a sum or a mean of cells that have one. A sum has room to be exact.
func resultType(op operation, of cell.Type) cell.Type {
	const usualDigits = 38 // of the widest decimal that all readers know
	switch {
	case op == opMean || of.Kind == cell.Float:
		return cell.Type{Kind: cell.Float, Size: 8}
	case !scalar.IsInteger(of):
		return cell.Type{Kind: cell.String} // Text may have any number of places.
	case of.Precision == 0 && of.Size <= 4:
		return cell.Type{Kind: cell.Int, Size: 8}
	case of.Precision <= usualDigits:
		return cell.Type{Kind: cell.Int, Size: 16, Scale: of.Scale, Precision: usualDigits}
	}
	return cell.Type{Kind: cell.Int, Size: 32, Scale: of.Scale, Precision: 2 * usualDigits}
}

// A groupWriter turns a grouping's records into rows, on one goroutine.
type groupWriter struct {
	*grouping
	groups         Groups
	cells          [][]byte
	numbers, typed [][]byte // room for each aggregate's result, as text and in its type
}

func (g *grouping) newWriter(groups Groups) *groupWriter {
	count := len(g.output)
	return &groupWriter{g, groups, make([][]byte, count), make([][]byte, count), make([][]byte, count)}
}

func (w *groupWriter) appendRow(dst, key, value []byte) ([]byte, error) {
	first := len(w.cells) - len(w.aggregates)
	for i := range w.aggregates {
		state := value
		if !w.bareCount {
			state, value = slot.Cut(value)
		}
		result, isNumber, err := w.aggregates[i].result(state, &w.numbers[i])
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
