package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tungsort/tungsort/table/internal/diag"
)

const headerRows = 20 // how many rows may be tried as the header

// A top is the start of an input, while its dialect and header are sought.
type top struct {
	*input
	src   io.Reader
	data  []byte // all that has been read
	ended error  // io.EOF, or why no more could be read
	usual byte   // the separator, unless the rows show another
	names []string

	topCursor
}

// A topCursor is the row that is being tried.
type topCursor struct {
	start, end int
	kept       int  // where the first line that is not blank starts, or -1
	afterBlank bool // the line above is blank
	blankLines int
}

// fill reads until data has size bytes, or the input has ended.
func (t *top) fill(size int) {
	for t.ended == nil && len(t.data) < size {
		t.data = growTo(t.data, min(size, 4*len(t.data)+4096)+len(CRLF), t.maxRow+2*sniffSize)
		var n int
		n, t.ended = t.src.Read(t.data[len(t.data):min(size, cap(t.data)-len(CRLF))])
		t.data = t.data[:len(t.data)+n]
	}
}

// window returns the text from an offset on that may be looked at to learn the dialect. It never depends on how
// much happens to have been read.
func (t *top) window(from int) (text []byte, atEOF bool) {
	if len(t.data) <= from+sniffSize {
		t.fill(from + sniffSize + sniffSize/2)
	}
	if len(t.data) > from+sniffSize {
		return t.data[from : from+sniffSize], false
	}
	return t.data[from:], t.ended == io.EOF
}

func (t *top) body() []byte { return t.dialect.Body(t.data[t.start:t.end]) }

func (t *top) columns() Columns { return t.dialect.Of(t.body()).columns(t.body()) }

func (t *top) placeAt(offset int) diag.Place {
	return t.place.At(1 + int64(bytes.Count(t.data[:offset], []byte{t.dialect.LineBreak()})))
}

func (t *top) hasHeader() bool { return t.Header || t.dialect.Format.Tabular() && !t.NoHeader }

// read learns the input's dialect and takes its header, if it has one. It returns the offset at which the
// rows start. With no row, the error is io.EOF.
func (t *top) read(usual Dialect) (offset int, err error) {
	start, atEOF := t.window(0)
	if usual.Format == "" {
		usual = t.dialectOf(t.guessFormat(start))
	}
	t.dialect, t.usual = usual, usual.Delimiter
	t.dialect.width = 0
	t.dialect.LineEnd = sniffLineEnd(t.dialect, start)
	if err := t.checkStart(start, atEOF); err != nil {
		return 0, err
	}
	t.kept = -1
	err = t.nextRow()
	switch {
	case err == io.EOF && t.kept >= 0 && !t.hasHeader():
		t.titles = bytes.Clone(t.data[t.kept:])
		return 0, io.EOF
	case err != nil:
		return 0, err
	case !t.hasHeader():
		t.titles = bytes.Clone(t.data[t.kept:t.start])
		t.dialect.width = t.dialect.Of(t.body()).Width(t.body(), maxColumns)
		t.takeSample(t.start)
		return t.start, t.checkSeparator()
	}
	if err := t.findHeaderOrPositions(); err != nil {
		return 0, err
	}
	t.takeHeader()
	return t.end, t.checkHeader()
}

// guessFormat is for an input whose name does not tell, and of which a column is named.
func (t *top) guessFormat(start []byte) Format {
	d := Dialect{Format: JSONL, Comment: t.Comment}
	for line := range bytes.Lines(start) {
		if d.isBlank(line) || d.isComment(line) {
			continue
		}
		if skipped := bytes.TrimLeft(line, jsonBlanks); skipped[0] == '{' && t.Delimiter == 0 && !t.Blanks && !t.Trim && !t.Header {
			return JSONL
		}
		break
	}
	return CSV
}

// findHeaderOrPositions takes a number that is past the width of all the first rows for a name, if one of them has it.
func (t *top) findHeaderOrPositions() error {
	window, atEOF := t.window(t.start)
	var numbers []string
	for _, c := range t.Columns {
		if c.Position == 0 {
			t.names = append(t.names, c.Name)
		} else if c.Position > t.dialect.Width(t.body(), c.Position) && c.Position > widest(t.dialect, window, atEOF) {
			numbers = append(numbers, c.Name)
		}
	}
	if numbers != nil {
		names, first, dialect := t.names, t.topCursor, t.dialect
		if t.names = slices.Concat(names, numbers); t.findHeader() == nil {
			return nil
		}
		t.names, t.topCursor, t.dialect = names, first, dialect
	}
	return t.findHeader()
}

// findHeader moves to the first row that holds all the names.
func (t *top) findHeader() (err error) {
	var search headerSearch
	for tried := 1; err == nil; tried++ {
		if err = t.preferNames(); err != nil {
			break
		}
		columns := t.columns()
		absent := columns.lack(t.names)
		// A spreadsheet saves an empty row as separators. It is the header only if no other row can be.
		empty := t.dialect.IsFiller(t.body())
		if absent == nil && (!empty || t.names != nil || tried == headerRows || !t.hasMore()) {
			if !search.passedHeader(t, columns) {
				return nil
			}
			break
		}
		search.pass(t, columns, absent, empty)
		if tried == headerRows {
			break
		}
		err = t.nextRow()
	}
	return search.failure(t, err)
}

// A headerSearch is what the rows that lack a name have shown.
type headerSearch struct {
	likeliest Columns
	lacking   []string
	full      []Columns // the rows that may be a header, since the last empty one
	spaced    bool      // a blank line has followed such a row
	tooLate   diag.Place
}

func (s *headerSearch) pass(t *top, columns Columns, absent []string, empty bool) {
	// A title padded with delimiters is as wide as the header, so count the names instead. A data row
	// may have one more, where the header leaves a column unnamed.
	if s.likeliest == nil || len(absent) < len(s.lacking) || len(absent) == len(s.lacking) && columns.named() > 2*s.likeliest.named() {
		s.likeliest, s.lacking = columns, absent
	}
	if empty {
		s.full = nil
	}
	isProse := t.dialect.Delimiter == ',' && len(columns) > 1 && !slices.ContainsFunc(columns[1:], isUnspaced)
	if !empty && (len(columns) == 1 || columns.named() > 1 || !slices.Contains(columns[1:], "")) && len(columns) <= maxColumns/headerRows {
		s.full = append(s.full, columns)
		s.spaced = isProse
	}
}

func isUnspaced(cell string) bool { return cell == "" || cell[0] != ' ' }

// passedHeader reports whether the row that holds the names is data, since one above it is as wide and has no further gaps.
// A blank line between them makes that one a title, and so do commas that are those of a sentence.
func (s *headerSearch) passedHeader(t *top, columns Columns) bool {
	i := slices.IndexFunc(s.full, func(above Columns) bool { return above.covers(columns) })
	if i < 0 || t.afterBlank && !t.blankBelow() {
		return false
	}
	if s.spaced && i == len(s.full)-1 && slices.ContainsFunc(columns[1:], isUnspaced) {
		return false
	}
	s.likeliest, s.lacking, s.tooLate = s.full[i], s.full[i].lack(t.names), t.placeAt(t.start)
	return true
}

// covers reports whether c is as wide as a row, and has text wherever that has, but for an index in the first column.
func (c Columns) covers(row Columns) bool {
	return len(c) == len(row) && slices.EqualFunc(c[1:], row[1:], func(name, cell string) bool { return name != "" || cell == "" })
}

func (s *headerSearch) failure(t *top, err error) error {
	var hint string
	switch {
	case err != nil && s.lacking == nil:
		return err
	case err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("%w; the rows above have no column %s", err, diag.List(s.lacking))
	case s.tooLate.Line > 0:
		hint = fmt.Sprintf("; if line %d is the header, pass the start of the lines above it to --comment", s.tooLate.Line)
	case !s.likeliest.validUTF8():
		hint = "; they are not UTF-8, so name the file's encoding with --encoding, such as windows-1252"
	case t.Format == TSV && len(s.likeliest) == 1:
		hint = "; if its separator is not the tab, pass --format csv"
	}
	return diag.Inputf("%s has no column %s; its columns are %s%s", t.place, diag.List(s.lacking), diag.List(s.likeliest), hint)
}

// hasMore reports whether there is a row below the one being tried.
func (t *top) hasMore() bool {
	window, atEOF := t.window(t.end)
	isRow := func(line []byte) bool { return !t.dialect.isBlank(line) && !t.dialect.isComment(line) }
	return slices.ContainsFunc(t.dialect.firstRows(window, atEOF, headerRows), isRow)
}

func (t *top) blankBelow() bool {
	window, _ := t.window(t.end)
	return len(window) > 0 && (window[0] == '\r' || window[0] == '\n') && t.hasMore()
}

// nextRow moves to the next row, and takes its separator as the input's.
func (t *top) nextRow() error {
	for t.afterBlank = false; ; {
		t.start = t.end
		if err := t.splitAt(t.separators()[0]); err != nil {
			return err
		}
		line := t.data[t.start:t.end]
		blank, comment := t.dialect.isBlank(line), t.dialect.isComment(line)
		if blank {
			t.blankLines++
			t.afterBlank = true
		} else if t.kept < 0 {
			t.kept = t.start
		}
		switch {
		case t.blankLines > maxBlankLines:
			return t.placeAt(t.start).Refuse(errBlankLines)
		case t.end > maxTop && (blank || comment || t.hasHeader()):
			return t.placeAt(t.start).Refuse(errTop)
		case blank || comment:
		case t.hasHeader() && t.dialect.tooWide(line):
			return t.placeAt(t.start).Refuse(errColumns)
		default:
			return nil
		}
	}
}

func (t *top) guessesSeparator() bool {
	return t.dialect.Format == CSV && t.Delimiter == 0 && !t.Blanks
}

// separators returns those that the line at start may have, the likeliest first.
func (t *top) separators() []byte {
	d := t.dialect
	rest, atEOF := t.window(t.start)
	if !t.guessesSeparator() || len(rest) == 0 || rest[0] == '\n' || rest[0] == '\r' || d.isComment(rest) {
		return []byte{t.usual}
	}
	d.Delimiter = t.usual
	return rankSeparators(d, rest, atEOF, t.hasHeader())
}

// splitAt finds the end of the line at start, under a separator.
func (t *top) splitAt(separator byte) error {
	t.dialect.Delimiter = separator
	limit, what := t.maxRow, "row"
	if t.hasHeader() {
		limit, what = maxTop, "header"
	}
	s := scanner{Dialect: &t.dialect, pos: t.start, rowStart: t.start}
	var room [1]int32
	for {
		if s.atEOF = t.ended == io.EOF; s.atEOF {
			t.data = t.dialect.terminate(t.data)
		}
		ends, err := s.rowEnds(room[:0], t.data)
		text := segment{data: t.data}
		switch {
		case len(ends) > 0:
			t.end = s.rowStart
			return nil
		case err != nil:
			return t.locate(&text, &s, err)
		case t.ended != nil:
			return t.ended
		}
		if err := t.checkLimit(&text, &s, limit, what); err != nil {
			return err
		}
		t.fill(len(t.data) + sniffSize)
	}
}

// preferNames changes to the likeliest separator under which the row holds the names, if any does. A tsv whose
// names are in quotes has its fields in quotes too.
func (t *top) preferNames() error {
	d := t.dialect
	if t.names == nil || d.holds(t.body(), t.names) {
		return nil
	}
	if d.Format == TSV {
		if d.quoting = doubled; d.holds(t.body(), t.names) {
			t.dialect = d
		}
		return nil
	}
	for _, d.Delimiter = range t.separators() {
		if d.holds(t.body(), t.names) {
			return t.splitAt(d.Delimiter)
		}
	}
	return nil
}

// takeHeader makes the row being tried the header.
func (t *top) takeHeader() {
	d := &t.dialect
	if t.Format == "" && t.guessesSeparator() && d.Delimiter == '\t' && bytes.IndexByte(t.body(), '"') < 0 {
		d.Format, d.quoting = TSV, 0
	}
	columns := t.columns()
	t.titles = bytes.Clone(t.data[t.kept:t.start])
	t.header = newHeader(bytes.Clone(t.data[t.start:t.end]), columns, t.placeAt(t.start))
	d.spaced = len(columns) > 1 && !isUnspaced(columns[1])
	d.width = len(columns)
	t.takeSample(t.end)
	if t.RowNames || t.hasRowNames() {
		t.header.addRowNames()
		d.width++
		t.takeSample(t.end)
	}
}

// A sampleRow is one of an input's first rows.
type sampleRow struct {
	body []byte
	line int64
}

// takeSample keeps the rows from an offset on that the checks of the input go by.
func (t *top) takeSample(offset int) {
	limit := 2 * sniffRows
	if t.Totals {
		limit = 2000
	}
	window, atEOF := t.window(offset)
	line := t.placeAt(offset).Line
	t.sample = nil
	for _, row := range t.dialect.firstRows(window, atEOF, limit) {
		if t.isRow(row) {
			t.sample = append(t.sample, sampleRow{bytes.Clone(t.dialect.Body(row)), line})
		}
		line += int64(bytes.Count(row, row[len(row)-1:]))
	}
}
