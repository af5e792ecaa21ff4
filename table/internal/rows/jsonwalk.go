package rows

import (
	"github.com/tungsort/tungsort/internal/numeral"
	"github.com/tungsort/tungsort/internal/unchecked"
	"github.com/tungsort/tungsort/table/internal/bytemask"
	"github.com/tungsort/tungsort/table/internal/column"
)

// A jsonWalker checks a line of JSON and finds its columns, in one pass. Masks take it to the end of each string.
//
// Its methods take the offset at which something starts, and return where that ends, or invalid. No token holds
// the line break that ends each row, so they never reach the end of the text, and do not look out for it.
type jsonWalker struct {
	text       []byte
	lineBreak  byte
	stops      bitset // has each byte that no string may go on after: a bare quote, a control character or a wrong escape
	hasEscapes bool
	name       []byte   // room for one that has
	offsets    []uint16 // room for a stretch's escaped bytes

	cells  [][]byte
	row    uint64   // counts the rows
	seenIn []uint64 // for each step, the last row that had it
	twice  *step    // the first that this row has had twice

	pattern jsonPattern // of one of the text's first rows
}

const invalid = -1

// begin starts on some whole rows, which start at an offset in text.
func (w *jsonWalker) begin(text []byte, start int) {
	w.text, w.lineBreak = text, text[len(text)-1]
	w.stops, w.hasEscapes = w.stops[:0], false
	w.pattern.pieces, w.pattern.missScore = w.pattern.pieces[:0], 0
	words := bytemask.Words(len(text))
	w.stops.grow((words + 1) * bytemask.Size)
	var quotes, backslashes masks
	var carry uint64
	for word := 0; word < words; word += stretchWords {
		stops := w.stops[word:min(word+stretchWords, words)]
		some := text[word*bytemask.Size : min((word+stretchWords)*bytemask.Size, len(text))]
		bytemask.Between(stops, some, 0, ' '-1)
		bytemask.Equal(quotes[:], some, '"')
		bytemask.Equal(backslashes[:], some, '\\')
		backslashes[0] &= ^uint64(0) << start
		start = 0
		all := carry
		for _, mask := range backslashes[:len(stops)] {
			all |= mask
		}
		if all != 0 {
			w.hasEscapes = true
			carry = findEscaped(backslashes[:len(stops)], carry)
			for i, escaped := range backslashes[:len(stops)] {
				quotes[i] &^= escaped
			}
			w.stopAtWrongEscapes(stops, text[word*bytemask.Size:], backslashes[:len(stops)])
		}
		for i := range stops {
			stops[i] |= quotes[i]
		}
	}
}

// findEscaped turns masks of backslashes into those of the bytes that follow an odd number of them.
// A carry of 1 says that the next byte does.
func findEscaped(masks []uint64, carry uint64) uint64 {
	const even = 0x5555555555555555
	for i, mask := range masks {
		mask &^= carry
		// Adding its first bit to a run clears it. So this keeps the runs that start at an even bit.
		starts := mask &^ (mask << 1)
		fromEven := mask &^ (mask + starts&even)
		escapes := fromEven&even | mask&^fromEven&^even
		masks[i], carry = escapes<<1|carry, escapes>>63
	}
	return carry
}

// stopAtWrongEscapes adds to stops the escaped bytes that JSON has no escape for. It checks \u in a loop of its own,
// since the kind of the next escape is hard to predict.
func (w *jsonWalker) stopAtWrongEscapes(stops bitset, text []byte, escaped []uint64) {
	var us masks
	bytemask.Equal(us[:], text[:min(len(text), len(escaped)*bytemask.Size)], 'u')
	for i, mask := range escaped {
		escaped[i], us[i] = mask&^us[i], mask&us[i]
	}
	w.offsets = bytemask.AppendOffsets(w.offsets[:0], escaped)
	for _, i := range w.offsets {
		if !isShortEscape[text[i]] {
			stops.add(int(i))
		}
	}
	w.offsets = bytemask.AppendOffsets(w.offsets[:0], us[:len(escaped)])
	for _, i := range w.offsets {
		if digits := text[i+1:]; len(digits) < 4 || !column.IsCodeUnit((*[4]byte)(digits)) {
			stops.add(int(i))
		}
	}
}

var isShortEscape = [256]bool{'"': true, '\\': true, '/': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

// walk sets the cells of the row whose body lies between two offsets, given the tree of that many steps.
func (w *jsonWalker) walk(start, end int, root *step, steps int, cells [][]byte) (valid bool, twice *step) {
	if len(w.seenIn) < steps {
		w.seenIn = make([]uint64, steps)
	}
	w.row++
	w.cells, w.twice = cells, nil
	i := w.value(w.skipBlanks(start), root, 0)
	return i != invalid && w.skipBlanks(i) >= end, w.twice
}

func (w *jsonWalker) at(i int) byte { return *unchecked.To(w.text).Add(i).Byte() }

func (w *jsonWalker) skipBlanks(i int) int {
	for c := w.at(i); c <= ' ' && isJSONBlank[c] && c != w.lineBreak; c = w.at(i) {
		i++
	}
	return i
}

var isJSONBlank = [256]bool{' ': true, '\t': true, '\r': true, '\n': true}

// value takes the step that leads to it, or nil, and how many arrays and objects it is in.
func (w *jsonWalker) value(i int, at *step, depth int) int {
	switch w.text[i] {
	case '"':
		return w.string(i)
	case '{':
		return w.object(i, at, depth+1)
	case '[':
		return w.array(i, at, depth+1)
	case 't':
		return w.word(i, "true")
	case 'f':
		return w.word(i, "false")
	case 'n':
		return w.word(i, "null")
	}
	return w.number(i)
}

// enter is value for one that a column's path leads to or through.
func (w *jsonWalker) enter(i int, at *step, depth int) int {
	if w.seenIn[at.id] == w.row && w.twice == nil {
		w.twice = at
	}
	w.seenIn[at.id] = w.row
	end := w.value(i, at, depth)
	for _, c := range at.columns {
		w.cells[c] = w.text[i:max(i, end)]
	}
	return end
}

func (w *jsonWalker) object(i int, at *step, depth int) int {
	if depth > maxDepth {
		return invalid
	}
	if i = w.skipBlanks(i + 1); w.at(i) == '}' {
		return i + 1
	}
	for w.at(i) == '"' {
		start, end := i, w.stops.next(i+1)
		if w.at(end) != '"' {
			break
		}
		var next *step
		if at != nil && at.mayStartName[w.at(start+1)] {
			next = w.member(at, start, end+1)
		}
		if i = w.skipBlanks(end + 1); w.at(i) != ':' {
			break
		}
		switch i = w.skipBlanks(i + 1); {
		case next != nil:
			i = w.enter(i, next, depth)
		case w.at(i) == '"':
			if i = w.stops.next(i+1) + 1; w.at(i-1) != '"' {
				return invalid
			}
		default:
			i = w.value(i, nil, depth)
		}
		if i == invalid {
			break
		}
		if i = w.skipBlanks(i); w.at(i) == '}' {
			return i + 1
		}
		if w.at(i) != ',' {
			break
		}
		i = w.skipBlanks(i + 1)
	}
	return invalid
}

// member returns the step that follows another for the name between two offsets, or nil.
func (w *jsonWalker) member(at *step, start, end int) *step {
	name := w.text[start+1 : end-1]
	if w.hasEscapes {
		name = column.UnquoteJSON(w.text[start:end], &w.name)
		w.name = w.name[:0]
	}
	for _, next := range at.next {
		if string(name) == next.member && next.isNamed {
			return next
		}
	}
	return nil
}

func (w *jsonWalker) array(i int, at *step, depth int) int {
	if depth > maxDepth {
		return invalid
	}
	if i = w.skipBlanks(i + 1); w.text[i] == ']' {
		return i + 1
	}
	for index := 0; ; index++ {
		if i = w.element(i, at, index, depth); i == invalid {
			return invalid
		}
		if i = w.skipBlanks(i); w.text[i] == ']' {
			return i + 1
		}
		if w.text[i] != ',' {
			return invalid
		}
		i = w.skipBlanks(i + 1)
	}
}

// element walks an array's element once for each step that leads to it, as a position and a path both may.
func (w *jsonWalker) element(i int, at *step, index, depth int) (end int) {
	if at != nil {
		for _, next := range at.next {
			if next.index == index {
				end = w.enter(i, next, depth)
			}
		}
	}
	if end == 0 {
		return w.value(i, nil, depth)
	}
	return end
}

func (w *jsonWalker) string(i int) int {
	if i = w.stops.next(i + 1); w.at(i) != '"' {
		return invalid
	}
	return i + 1
}

func (w *jsonWalker) word(i int, word string) int {
	if rest := w.text[i:]; len(rest) < len(word) || string(rest[:len(word)]) != word {
		return invalid
	}
	return i + len(word)
}

func (w *jsonWalker) number(i int) int {
	text := w.text
	if text[i] == '-' {
		i++
	}
	if text[i] == '0' {
		i++
	} else if i = w.digits(i); i == invalid {
		return invalid
	}
	if text[i] == '.' {
		if i = w.digits(i + 1); i == invalid {
			return invalid
		}
	}
	if text[i]|0x20 != 'e' {
		return i
	}
	if i++; text[i] == '+' || text[i] == '-' {
		i++
	}
	return w.digits(i)
}

// digits wants at least one.
func (w *jsonWalker) digits(start int) int {
	if end := numeral.SkipDigits(w.text, start); end > start {
		return end
	}
	return invalid
}
