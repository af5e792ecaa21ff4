package rows

import (
	"github.com/tungsort/tungsort/table/internal/bytemask"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/decimal"
)

// A jsonWalker checks a line of JSON and finds its columns, in one pass. Masks take it to the end of each string.
//
// Its methods take the offset at which something starts, and return where that ends, or invalid. No token holds
// the line break that ends each row, so they need not look out for the end of the text.
type jsonWalker struct {
	text      []byte
	lineBreak byte
	special   bitset // has each quote, backslash and control character of text
	escaped   bool   // a string has had an escape since this was cleared

	cells  [][]byte
	row    uint64   // counts the rows
	seenIn []uint64 // for each step, the last row that had it
	twice  *step    // the first that this row has had twice
}

const invalid = -1

// begin starts on some whole rows.
func (w *jsonWalker) begin(text []byte) {
	w.text, w.lineBreak = text, text[len(text)-1]
	w.special = w.special[:0]
	w.special.grow(len(text))
	var quotes, backslashes masks
	for word := 0; word < len(w.special); word += stretchWords {
		special := w.special[word:min(word+stretchWords, len(w.special))]
		some := text[word*bytemask.Size : min((word+stretchWords)*bytemask.Size, len(text))]
		bytemask.Between(special, some, 0, ' '-1)
		bytemask.Equal(quotes[:], some, '"')
		bytemask.Equal(backslashes[:], some, '\\')
		for i := range special {
			special[i] |= quotes[i] | backslashes[i]
		}
	}
}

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

func (w *jsonWalker) skipBlanks(i int) int {
	for c := w.text[i]; c <= ' ' && isJSONBlank[c] && c != w.lineBreak; c = w.text[i] {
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
	text := w.text
	if depth > maxDepth {
		return invalid
	}
	if i = w.skipBlanks(i + 1); text[i] == '}' {
		return i + 1
	}
	for text[i] == '"' {
		start := i
		w.escaped = false
		if i = w.special.next(start+1) + 1; text[i-1] != '"' {
			if i = w.string(start); i == invalid {
				break
			}
		}
		var next *step
		if at != nil {
			name := text[start+1 : i-1]
			if w.escaped {
				name = column.UnquoteJSON(text[start:i])
			}
			next = at.named(name)
		}
		if i = w.skipBlanks(i); text[i] != ':' {
			break
		}
		switch i = w.skipBlanks(i + 1); {
		case next != nil:
			i = w.enter(i, next, depth)
		case text[i] == '"':
			i = w.string(i)
		default:
			i = w.value(i, nil, depth)
		}
		if i == invalid {
			break
		}
		if i = w.skipBlanks(i); text[i] == '}' {
			return i + 1
		}
		if text[i] != ',' {
			break
		}
		i = w.skipBlanks(i + 1)
	}
	return invalid
}

// named returns the step to an object's member, or nil.
func (s *step) named(name []byte) *step {
	for _, next := range s.next {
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
	for text := w.text; ; {
		if i = w.special.next(i + 1); text[i] == '"' {
			return i + 1
		}
		if text[i] != '\\' {
			return invalid
		}
		w.escaped = true
		switch i++; text[i] {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		case 'u':
			if !isHex(text[i+1]) || !isHex(text[i+2]) || !isHex(text[i+3]) || !isHex(text[i+4]) {
				return invalid
			}
		default:
			return invalid
		}
	}
}

func isHex(c byte) bool { return c-'0' <= 9 || c|0x20-'a' <= 'f'-'a' }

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
	if end := decimal.SkipDigits(w.text, start); end > start {
		return end
	}
	return invalid
}
