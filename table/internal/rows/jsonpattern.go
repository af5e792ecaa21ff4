package rows

import (
	"slices"

	"github.com/tungsort/tungsort/internal/unchecked"
)

// A jsonPattern is a valid row with gaps for its values. Most files have the same members in every row, and a row
// that fits the pattern needs no walk: it is valid if the values in its gaps are, and its cells lie in the same gaps.
type jsonPattern struct {
	pieces    []piece
	gapOf     []int // for each column, the piece whose gap has its cell, or -1
	missScore int   // grows with each row that does not fit, and falls with each that does
}

// A piece is some of a pattern's text, and the gap that may follow.
type piece struct {
	words, masks [2]uint64
	size         int
	gap          gapKind
	depth        int // of an array's gap
	start, end   int // of the value in the gap, in the latest row
}

const pieceSize = 16

type gapKind uint8

const (
	noGap     gapKind = iota
	scalarGap         // anything but an object or an array, since no path can lead into that
	arrayGap          // only where no path has an index
)

const (
	missPenalty = 2
	// maxMissScore ends the tries for the rest of a batch.
	maxMissScore = 16
	// maxPatternRow keeps a pattern in cache.
	maxPatternRow = 8 << 10
)

// learn makes the pattern of the row that the walker has just found valid, given the offsets of its start, its body's
// end and its own.
func (w *jsonWalker) learn(start, bodyEnd, end int, hasIndexes bool) {
	p := &w.pattern
	p.pieces, p.gapOf = p.pieces[:0], slices.Grow(p.gapOf[:0], len(w.cells))
	for i, depth := start, 0; i < bodyEnd; {
		gap, next := noGap, i+1
		switch c := w.text[i]; {
		case c == '[' && !hasIndexes:
			gap, next = arrayGap, w.array(i, nil, depth+1)
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c != ',' && c != ':' && !isJSONBlank[c]:
			if next = w.value(i, nil, depth); w.text[w.skipBlanks(next)] != ':' {
				gap = scalarGap
			}
		}
		if gap != noGap {
			p.add(w.text[start:i], piece{gap: gap, depth: depth, start: i, end: next})
			start = next
		}
		i = next
	}
	p.add(w.text[start:end], piece{})
	for _, cell := range w.cells {
		offset := cap(w.text) - cap(cell)
		gap := slices.IndexFunc(p.pieces, func(p piece) bool { return p.gap != noGap && p.start == offset })
		if cell != nil && gap < 0 { // No gap has an object or such an array, so the pattern is of no use.
			p.missScore = maxMissScore
		}
		p.gapOf = append(p.gapOf, gap)
	}
}

// add appends the pieces of some text. The last has the gap.
func (p *jsonPattern) add(text []byte, last piece) {
	for ; len(text) > pieceSize; text = text[pieceSize:] {
		p.add(text[:pieceSize], piece{})
	}
	var padded [pieceSize]byte
	last.size = copy(padded[:], text)
	last.masks = unchecked.FirstBytes[last.size]
	last.words = [2]uint64{unchecked.To(padded[:]).Word(), unchecked.To(padded[8:]).Word()}
	p.pieces = append(p.pieces, last)
}

// fit sets the cells of a batch's row, if that fits the pattern. The row lies between two offsets.
func (w *jsonWalker) fit(start, end int, cells [][][]byte, row int) bool {
	p := &w.pattern
	if len(p.pieces) == 0 || p.missScore >= maxMissScore || end+pieceSize >= cap(w.text) {
		return false
	}
	if !w.fillGaps(start) {
		p.missScore += missPenalty
		return false
	}
	p.missScore = max(p.missScore-1, 0)
	for column, gap := range p.gapOf {
		var cell []byte
		if gap >= 0 {
			cell = w.text[p.pieces[gap].start:p.pieces[gap].end]
		}
		cells[column][:row+1][row] = cell
	}
	return true
}

// fillGaps reports whether the row at an offset fits. Only the last piece has a line break, so none starts past
// the row's end, and the text has a piece to spare after that.
func (w *jsonWalker) fillGaps(i int) bool {
	pieces := w.pattern.pieces
	for k := range pieces {
		p, text := &pieces[k], unchecked.To(w.text).Add(i)
		if (text.Word()&p.masks[0]^p.words[0])|(text.Add(8).Word()&p.masks[1]^p.words[1]) != 0 {
			return false
		}
		i += p.size
		p.start = i
		switch c := w.at(i); {
		case p.gap == noGap:
		case p.gap == arrayGap:
			if c != '[' {
				return false
			}
			i = w.array(i, nil, p.depth+1)
		case c == '"':
			if i = w.stops.next(i+1) + 1; w.at(i-1) != '"' {
				return false
			}
		case c == '{' || c == '[':
			return false
		default:
			i = w.value(i, nil, 0)
		}
		if p.end = i; i == invalid {
			return false
		}
	}
	return true
}
