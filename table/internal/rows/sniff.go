package rows

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"
)

// sniffSize is how much of a file is looked at to learn its dialect.
const sniffSize = 64 << 10

const separators = ",;\t|"

// sniffLineEnd returns the line end of the first row in start, or else d's.
func sniffLineEnd(d Dialect, start []byte) string {
	sawCR, format := false, d.Format
	for i, c := range d.unquoted(start) {
		switch {
		case c == '\r' && format != Lines:
			sawCR = sawCR || i+1 < len(start) && start[i+1] != '\n' && start[i+1] != '\r'
		case c != '\n':
		case sawCR && i == len(start)-1: // An editor's final LF.
			return CR
		case i > 0 && start[i-1] == '\r':
			return CRLF
		default:
			return LF
		}
	}
	if sawCR || format != Lines && len(start) < sniffSize && bytes.HasSuffix(start, []byte(CR)) {
		return CR
	}
	return d.LineEnd
}

// sniffRows is how many rows below the first have a say in the separator.
const sniffRows = 20

// A guess is what the first rows of a csv would be under one separator.
type guess struct {
	separator byte
	width     int // of the first row
	agreeing  int // how many of the others have that width
}

// rankSeparators returns the separators that the csv whose first row is at start may have, the likeliest
// first. That is the one under which the rows agree best in width. A tie goes to the most fields in a
// header, and with no header to d's own.
func rankSeparators(d Dialect, start []byte, atEOF, hasHeader bool) []byte {
	usual := d.Delimiter
	var guesses []guess
	var absent []byte
	for _, d.Delimiter = range append([]byte{usual}, strings.ReplaceAll(separators, string(usual), "")...) {
		if g := d.guess(start, atEOF); g.width > 1 {
			guesses = append(guesses, g)
		} else if absent == nil {
			absent = []byte{g.separator} // makes the row one field
		}
	}
	weight := func(g guess) int {
		if g.separator == usual && !hasHeader {
			return math.MaxInt32
		}
		return g.width
	}
	slices.SortStableFunc(guesses, func(a, b guess) int {
		return cmp.Or(b.agreeing-a.agreeing, weight(b)-weight(a))
	})
	if len(guesses) > 1 && guesses[0].yieldsTo(guesses[1], hasHeader) && d.commasAreText(start) {
		guesses[0], guesses[1] = guesses[1], guesses[0]
	}
	var ranked []byte
	for _, g := range guesses {
		ranked = append(ranked, g.separator)
	}
	return append(ranked, absent...)
}

// yieldsTo reports whether a comma that may be text loses a tie to other, as in "a;1,5;b".
func (g guess) yieldsTo(other guess, hasHeader bool) bool {
	wide := other.width > g.width || hasHeader && other.width == g.width
	return g.separator == ',' && other.agreeing == g.agreeing && wide
}

// rival returns a separator that suits the rows at start as well as d's own, and finds more fields, or as
// many where the commas may be text. It is 0 if there is none.
func (d Dialect) rival(start []byte, atEOF bool) byte {
	start = bytes.TrimLeft(start, CRLF)
	own := d.guess(start, atEOF)
	losesTies := own.separator == ',' && own.width > 1 && d.commasAreText(start)
	for _, d.Delimiter = range []byte(separators) {
		g := d.guess(start, atEOF)
		ties := g.width == own.width && g.separator != own.separator
		if g.agreeing >= own.agreeing && (g.width > own.width || ties && losesTies) {
			return g.separator
		}
	}
	return 0
}

// guess splits the rows at start. If the first is longer than that, its start stands for it.
func (d Dialect) guess(start []byte, atEOF bool) guess {
	g := guess{separator: d.Delimiter}
	d.width = 0
	rows := d.firstRows(start, atEOF, 1+sniffRows)
	if rows == nil {
		rows = [][]byte{start}
	}
	for i, row := range rows {
		line := bytes.TrimRight(row, CRLF)
		switch width := d.Of(line).Width(line, sniffSize); {
		case i == 0:
			g.width = width
		case width == g.width && len(line) > 0 && !d.isComment(line):
			g.agreeing++
		}
	}
	return g
}

// widest returns the most fields that one of the first rows has, under any separator that it may have.
func widest(d Dialect, start []byte, atEOF bool) (width int) {
	for _, d.Delimiter = range append([]byte{d.Delimiter}, separators...) {
		for _, row := range d.firstRows(start, atEOF, headerRows) {
			width = max(width, d.Width(row, sniffSize))
		}
	}
	return width
}

// commasAreText reports whether each comma of the first row may be text.
func (d *Dialect) commasAreText(start []byte) bool {
	for i, c := range d.unquoted(start) {
		if c == d.LineBreak() {
			break
		}
		if c == ',' && !mayBeText(start, i) {
			return false
		}
	}
	return true
}

func hasCommaInText(body []byte) bool {
	for i, c := range body {
		if c == ',' && mayBeText(body, i) {
			return true
		}
	}
	return false
}

// mayBeText reports whether the comma at i is between digits or before a space.
func mayBeText(text []byte, i int) bool {
	isDigit := func(i int) bool { return i >= 0 && i < len(text) && text[i]-'0' <= 9 }
	return isDigit(i-1) && isDigit(i+1) || bytes.HasPrefix(text[i:], []byte(", "))
}

// unquoted yields the bytes outside quoted fields, whichever the separator and line end turn out to be.
func (d *Dialect) unquoted(data []byte) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for i := 0; i < len(data); i++ {
			if d.Quotes() && data[i] == '"' && (i == 0 || strings.IndexByte(separators+CRLF, data[i-1]) >= 0) {
				i = d.closingQuote(data, i+1)
			} else if !yield(i, data[i]) {
				return
			}
		}
	}
}
