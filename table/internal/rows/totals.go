package rows

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tungsort/tungsort/table/internal/diag"
)

var (
	totalLabel = regexp.MustCompile(`(?i)^[\s"',;|]*(grand[\s_]*)?totals?(\P{L}|$)`)
	// certainLabel matches the labels that cannot be a firm's name: "Grand total" and "Total:".
	certainLabel = regexp.MustCompile(`(?i)^[\s"',;|]*(grand[\s_]*totals?(\P{L}|$)|totals?\s*:)`)
	// gapCell matches what a row of totals has in a column that cannot be summed.
	gapCell = regexp.MustCompile(`(?i)^[^\pL\pN]*((all|totals?)\b.*)?$`)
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

// isTotal tells a row of totals from that of a firm named Total, by the rows at the input's start. A total has the
// sum of a column or, if it has no words of its own, leaves a column empty that those rows fill.
func (in *input) isTotal(l *lastRow) bool {
	cells := in.dialect.Of(l.body).columns(l.body)
	if len(cells) > 1 && certainLabel.Match(l.body) {
		return true
	}
	var above []Columns // without other totals
	isAll, section := false, 0
	for _, row := range in.sample {
		if isAll = row.line == l.line; isAll {
			break
		}
		if totalLabel.Match(row.body) {
			section = len(above)
		} else {
			above = append(above, in.dialect.Of(row.body).columns(row.body))
		}
	}
	label := slices.IndexFunc(cells, totalLabel.MatchString)
	hasWords, hasGap := false, false
	for i, cell := range cells {
		switch {
		case i == label:
		case gapCell.MatchString(cell):
			hasGap = hasGap || all(above, i, func(other string) bool { return !gapCell.MatchString(other) })
		case strings.ContainsFunc(cell, unicode.IsLetter):
			hasWords = hasWords || !all(above, i, func(other string) bool { return other == cell })
		}
	}
	for i, cell := range cells {
		value, isNumber := in.roughNumber(cell)
		switch {
		case !isNumber:
		case isAll && (isSum(value, in.numbersIn(above, i), hasWords) || isSum(value, in.numbersIn(above[section:], i), hasWords)):
			return true
		case !isAll && mayBeSum(value, in.numbersIn(above, i), hasWords):
			return true
		}
	}
	return hasGap && !hasWords
}

// all reports whether there are rows, and each has a cell of some kind in a column.
func all(rows []Columns, i int, is func(cell string) bool) bool {
	return len(rows) > 0 && !slices.ContainsFunc(rows, func(row Columns) bool { return i >= len(row) || !is(row[i]) })
}

func (in *input) numbersIn(rows []Columns, i int) (numbers []float64) {
	for _, row := range rows {
		if i >= len(row) {
			continue
		}
		if number, ok := in.roughNumber(row[i]); ok {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func sumOf(terms []float64) (sum float64) {
	for _, term := range terms {
		sum += term
	}
	return sum
}

// isSum allows for rounding. A row with words of its own takes stronger evidence, which 1, 2 and 3 are not.
func isSum(value float64, terms []float64, hasWords bool) bool {
	sum, rounding := sumOf(terms), 0.01
	if hasWords {
		rounding = 0.0001
	}
	switch {
	case !slices.ContainsFunc(terms, func(term float64) bool { return term != 0 }):
		return false
	case hasWords && (len(terms) == 1 || len(terms) == 2 && terms[1] == 2*terms[0]):
		return false
	}
	return math.Abs(value-sum) <= rounding*math.Abs(sum)+1e-9*math.Abs(terms[0])
}

// mayBeSum is for when only the first terms are known. With both signs among them, a sum is zero, as in a ledger,
// or most likely outside their range.
func mayBeSum(value float64, first []float64, hasWords bool) bool {
	if len(first) == 0 {
		return false
	}
	least, most := slices.Min(first), slices.Max(first)
	if least >= 0 {
		return value > 0 && value >= 0.99*sumOf(first)
	}
	return (value < least || value > most) && (!hasWords || math.Abs(value) >= math.Abs(sumOf(first))) || value == 0 && !hasWords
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
