package rows

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
)

// This file has the checks of an input's start, which run once.

// checkStart looks at the first bytes, before any row is found.
func (t *top) checkStart(start []byte, atEOF bool) error {
	if t.PlainLines {
		return nil
	}
	if isJSONDocument(start, atEOF) {
		return diag.Inputf("%s is a JSON document over several lines, but rows are JSON Lines: make those with jq -c '.[]', "+
			"or pass --format lines to take each line as it is", t.place)
	}
	if !t.EncodingNamed && looksWide(start) {
		return t.Log.Notef(diag.WideText, t.place.At(1), "this looks like UTF-16 or UTF-32 with no byte order mark; "+
			"pass --encoding with utf-16le, utf-16be, utf-32le or utf-32be, or with utf-8 if it is not")
	}
	if t.dialect.Format == Lines && sniffLineEnd(Dialect{Format: TSV, LineEnd: LF}, start) == CR {
		return t.Log.Notef(diag.LoneCR, t.place.At(1), "the line holds CR, but only LF ends a plain line; "+
			"if CR does here, pass --format tsv --no-header, and if not, --format lines")
	}
	return nil
}

// looksWide reports whether the LFs at the start of an input are characters of two or four bytes.
func looksWide(start []byte) bool {
	if len(start)%2 != 0 || bytes.IndexByte(start, 0) < 0 {
		return false
	}
	var little, big int
	for i := 0; i < len(start); i += 2 {
		switch string(start[i : i+2]) {
		case "\n\x00":
			little++
		case "\x00\n":
			big++
		}
	}
	// Other characters can hold the byte of an LF too, as U+4E0A does. But only a NUL before one is common in narrow text.
	all := bytes.Count(start, []byte(LF))
	return little*2 > all || big*10 > all*9
}

// checkSeparator is for a csv with no header, in which it matters only to a job that uses columns.
func (t *top) checkSeparator() error {
	if !t.guessesSeparator() || len(t.Columns) == 0 {
		return nil
	}
	rival := t.dialect.rival(t.window(t.start))
	if rival == 0 {
		return nil
	}
	return t.Log.Notef(diag.OtherSeparator, t.placeAt(t.start), "fields may be split at %q, but %q fits the rows as well; choose one with --delimiter",
		t.dialect.Delimiter, rival)
}

// checkHeader is for a header that may be a title or data. One in which a name was found is neither.
func (t *top) checkHeader() error {
	h := t.header
	if h.certain = t.names != nil || t.Header || t.holdsNumberAsName(); h.certain {
		return nil
	}
	if len(h.Columns) == 1 && t.guessesSeparator() {
		if rival := t.dialect.rival(t.window(t.end)); rival != 0 && rival != t.Notation.DecimalMark() {
			return t.Log.Notef(diag.OtherSeparator, h.Place, "the header, %s, is one field, but %q would split the rows below it; "+
				"if it is a title, choose columns by name or pass its start to --comment, and if not, pass --header", diag.Excerpt(h.Columns[0]), rival)
		}
	}
	if t.looksLikeTitle() {
		return t.Log.Notef(diag.TitleAsHeader, h.Place, "the header, %s, leaves columns with no name; "+
			"if it is a title, choose columns by name or pass its start to --comment, and if not, pass --header", diag.Excerpt(t.body()))
	}
	if t.isNarrowerThanRows() {
		return t.Log.Notef(diag.TitleAsHeader, h.Place, "the header, %s, has fewer fields than the rows below it; if it is a title, "+
			"choose columns by name or pass its start to --comment, if the rows start with R's row names, pass --row-names, and otherwise --ragged", diag.Excerpt(t.body()))
	}
	h.likeData, h.certain = t.compareWithColumns()
	if h.likeData == 0 || t.DefersHeader && len(t.titles) == 0 {
		return nil
	}
	return t.noteHeaderIsData()
}

// holdsNumberAsName reports whether a column is chosen by a number that can only be its name.
func (t *top) holdsNumberAsName() bool {
	columns := t.header.Columns
	return slices.ContainsFunc(t.Columns, func(c Field) bool { return c.Position > len(columns) && columns.Matches(c.Name) != nil })
}

func (in *input) noteHeaderIsData() error {
	h := in.header
	return in.Log.Notef(diag.HeaderIsData, h.Place, "field %d of the first row, %s, reads as a value of its column; "+
		"if the row is data, pass --no-header, and if it has names, --header", h.likeData, diag.Excerpt(h.Columns[h.likeData-1]))
}

// looksLikeTitle reports whether the header is a line that a spreadsheet has padded to the table's width:
// it has one name, or has gaps above a row that could be all names.
func (t *top) looksLikeTitle() bool {
	d, names := &t.dialect, t.header.Columns
	if len(names) < 2 || len(t.sample) == 0 {
		return false
	}
	first := t.sample[0].body
	if names[0] != "" && names.named() == 1 {
		_, _, surplus := d.CutAt(first, 1)
		return d.IsFiller(first) || surplus != nil
	}
	below := d.columns(first)
	isValue := func(cell string) bool { return cell == "" || cell[0]-'0' <= 9 }
	return len(names)-names.named() >= 2 && len(below) == len(names) && !slices.ContainsFunc(below, isValue)
}

// isNarrowerThanRows reports whether the first two rows agree in width, and have fields that the header lacks.
func (t *top) isNarrowerThanRows() bool {
	if len(t.sample) < 2 || t.Ragged {
		return false
	}
	first, second := t.sample[0].body, t.sample[1].body
	d := t.dialect.Of(first)
	_, _, surplus := d.CutAt(first, d.width)
	return surplus != nil && d.Width(first, maxColumns) == t.dialect.Of(second).Width(second, maxColumns)
}

// maxCompared is how many of a header's fields are compared with their columns.
const maxCompared = 1000

// compareWithColumns returns the position of the first name that is a number or time as its column's values are, or 0.
// If there is none, a word above such values makes the header certain.
func (t *top) compareWithColumns() (likeData int, certain bool) {
	var rows []Columns
	for _, row := range t.sample[:min(len(t.sample), sniffRows)] {
		rows = append(rows, t.dialect.Of(row.body).columns(row.body))
	}
	names := t.header.Columns
	for i, name := range names[:min(len(names), maxCompared)] {
		own, hasValue := t.Notation.TypeOf([]byte(name))
		below, found, allYears := t.typeOfColumn(rows, i)
		isUsed := slices.ContainsFunc(t.Columns, func(c Field) bool { return c.Position == i+1 })
		switch {
		case !hasValue:
		case own == column.Text:
			certain = certain || found && below != column.Text
		case isYear(name) && !allYears, names[0] == "" && name == strconv.Itoa(i-1): // pandas numbers columns beside its index
		case found && below == own, !found && (isUsed || rows == nil):
			return i + 1, false
		}
	}
	return 0, certain
}

// typeOfColumn returns the type of a column's first value.
func (t *top) typeOfColumn(rows []Columns, i int) (first column.Type, found, allYears bool) {
	for _, row := range rows {
		if i >= len(row) {
			continue
		}
		if kind, hasValue := t.Notation.TypeOf([]byte(row[i])); hasValue {
			allYears = (allYears || !found) && isYear(row[i])
			if !found {
				first, found = kind, true
			}
		}
	}
	return first, found, allYears
}

func isYear(text string) bool {
	year, err := strconv.Atoi(string(bytes.TrimSpace([]byte(text))))
	return err == nil && year >= 1800 && year <= 2200
}

// hasRowNames reports whether R has written the table: each row starts with a name of its own, for which the header
// has no field. Rows that may each have a comma in their text are not taken so, unless the header is quoted as R quotes it.
func (t *top) hasRowNames() bool {
	d := t.dialect
	d.width++
	rows := t.sample[:min(len(t.sample), sniffRows)]
	if len(rows) < 2 || t.Ragged || t.header.Row[0] != '"' && t.firstFieldHasName(d.columns(rows[0].body)) {
		return false
	}
	names := map[string]bool{}
	endsEmpty, commasInText := true, d.Delimiter == ',' && t.header.Row[0] != '"'
	for _, row := range rows {
		cells := d.Of(row.body).columns(row.body)
		if len(cells) != d.width || names[cells[0]] || t.dialect.Of(row.body).Width(row.body, d.width) < d.width {
			return false
		}
		names[cells[0]] = true
		endsEmpty = endsEmpty && d.IsFiller([]byte(cells[len(cells)-1]))
		commasInText = commasInText && hasCommaInText(row.body)
	}
	return !endsEmpty && !commasInText && !t.hasTitleAbove(rows[0].body)
}

// firstFieldHasName reports whether it is likelier that the header lacks a name for the end of a row than for its
// start: it has a single name, or starts with an id that only the first field is a number for.
func (t *top) firstFieldHasName(row Columns) bool {
	names := t.header.Columns
	if len(names) == 1 {
		return t.names == nil || t.dialect.Delimiter != '\t'
	}
	isNumber := func(i int) bool { return i < len(row) && row[i] != "" && row[i][0]-'0' <= 9 }
	return idName.MatchString(names[0]) && isNumber(0) && !isNumber(1)
}

var idName = regexp.MustCompile(`(?i)(^|[\W_])id$`)

// hasTitleAbove reports whether the header may be a title, above a row of names that heads a column of numbers or times.
func (t *top) hasTitleAbove(first []byte) bool {
	if t.names != nil {
		return false
	}
	below := t.dialect.columns(t.sample[1].body)
	for i, cell := range t.dialect.columns(first) {
		own, hasValue := t.Notation.TypeOf([]byte(cell))
		if kind, found, _ := t.typeOfColumn([]Columns{below}, i); hasValue && own == column.Text && found && kind != column.Text {
			return true
		}
	}
	return false
}
