package rows

import (
	"bytes"
	"math"
	"regexp"
	"strconv"
	"unicode"

	"github.com/tungsort/tungsort/table/internal/diag"
)

var (
	totalLabel = regexp.MustCompile(`(?i)^[\s"',;|]*(grand[\s_]*)?totals?(\P{L}|$)`)
	// No firm is called so.
	certainLabel = regexp.MustCompile(`(?i)^[\s"',;|]*(grand[\s_]*totals?(\P{L}|$)|totals?\s*:)`)
	// These are the only words that a row of totals has in its other cells.
	fillerWord = regexp.MustCompile(`(?i)^\W*(all|totals?|n/?a|null|none)\b`)
)

// A lastRow is the last row of an input so far. Its body is nil unless it may be a total or a note.
type lastRow struct {
	body []byte
	line int64
}

// update takes account of the next rows.
func (l *lastRow) update(in *input, g *segment) {
	const longestLabel = 256 // with the empty fields before it
	d := &in.dialect
	start, end := g.lastRow(in.isRow)
	if end == 0 {
		return
	}
	body := d.Body(g.data[start:end])
	*l = lastRow{}
	if len(body) < sniffSize && (totalLabel.Match(body[:min(len(body), longestLabel)]) || in.isNote(body)) {
		*l = lastRow{bytes.Clone(body), g.lineAt(start, d.LineBreak())}
	}
}

func (in *input) isNote(body []byte) bool {
	return in.header != nil && !in.Ragged && in.dialect.width > 2 && in.dialect.Width(body, 2) == 1
}

// check is for when the input has ended.
func (l *lastRow) check(in *input) error {
	var looksLike string
	switch {
	case l.body == nil:
		return nil
	case in.isNote(l.body):
		looksLike = "a note, since it has one field"
	case in.isTotal(l):
		looksLike = "a row of totals"
	default:
		return nil
	}
	ifData := "--skip-last 0"
	if in.SkipLast > 0 {
		ifData = "--strict=false"
	}
	return in.Log.Notef(diag.Footer, in.place.At(l.line), "the last row looks like %s; to leave it out, pass --skip-last %d, "+
		"and if it is data, %s", looksLike, in.SkipLast+1, ifData)
}

// isTotal tells a row of totals from that of a firm named Total, by the rows at the input's start. A total has no
// words but its label, and either leaves a column empty that those fill, or has the sum of one.
func (in *input) isTotal(l *lastRow) bool {
	cells := in.dialect.Of(l.body).columns(l.body)
	if len(cells) > 1 && certainLabel.Match(l.body) {
		return true
	}
	var above []Columns
	isAll := false
	for _, row := range in.sample {
		if isAll = row.line == l.line; isAll {
			break
		}
		above = append(above, in.dialect.Of(row.body).columns(row.body))
	}
	total, labelled := false, false
	for i, cell := range cells {
		value, isNumber := in.roughNumber(cell)
		switch {
		case !labelled && totalLabel.MatchString(cell):
			labelled = true
		case isNumber:
			total = total || in.mayBeSum(value, above, i, isAll)
		case bytes.ContainsFunc([]byte(cell), unicode.IsLetter) && !fillerWord.MatchString(cell):
			return false
		default:
			total = total || allHave(above, i)
		}
	}
	return total
}

func allHave(rows []Columns, i int) bool {
	for _, row := range rows {
		if i >= len(row) || row[i] == "" {
			return false
		}
	}
	return len(rows) > 0
}

// mayBeSum reports whether value may be the sum of a column, given some of its first rows or all of them.
func (in *input) mayBeSum(value float64, rows []Columns, i int, isAll bool) bool {
	const rounding = 0.01
	sum, terms, negative := 0.0, 0, false
	for _, row := range rows {
		if i >= len(row) {
			continue
		}
		if term, ok := in.roughNumber(row[i]); ok {
			sum += term
			terms++
			negative = negative || term < 0
		}
	}
	if isAll {
		return terms > 0 && math.Abs(value-sum) <= rounding*math.Abs(sum)
	}
	return negative || value >= sum*(1-rounding)
}

// roughNumber reads a cell with no letters as a number, passing over currency signs and the separators of thousands.
func (in *input) roughNumber(cell string) (float64, bool) {
	var plain []byte
	for _, r := range cell {
		switch {
		case r == rune(in.Notation.DecimalMark()):
			plain = append(plain, '.')
		case '0' <= r && r <= '9' || r == '-' || r == 'e' || r == 'E':
			plain = append(plain, byte(r))
		case unicode.IsLetter(r):
			return 0, false
		}
	}
	value, err := strconv.ParseFloat(string(plain), 64)
	return value, err == nil
}
