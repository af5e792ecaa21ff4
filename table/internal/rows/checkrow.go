package rows

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tungsort/tungsort/table/internal/diag"
)

// This file has the checks of single rows. Each first looks for one cheap sign, which clean rows lack.

func (c *cutter) here() diag.Place { return c.place.At(c.line) }

// findNonRowStarts notes the bytes that a line can start with if it is no row.
func (in *input) findNonRowStarts() {
	d := &in.dialect
	var starts []byte
	if d.Format != Lines {
		starts = append(starts, "\r\n \t"...)
	}
	if in.ByValue && d.Format.Tabular() {
		starts = append(starts, d.Delimiter, '"')
	}
	if d.Comment != "" {
		starts = append(starts, d.Comment[0])
	}
	if h := in.header; h != nil {
		starts = append(starts, h.Row[0], Mark[0], '"')
		starts = append(starts, h.Row[0]^('a'-'A')) // the other case of a letter
		for _, name := range h.Columns {
			starts = append(starts, name[:min(len(name), 1)]...)
		}
	}
	in.hasNonRows = len(starts) > 0
	for _, c := range starts {
		in.mayStartNonRow[c] = true
	}
	// In a file that quotes every field, the byte after the quote tells.
	for c := range in.mayFollowQuote {
		in.mayFollowQuote[c] = in.mayStartNonRow[c] || unicode.IsLetter(rune(c)) && in.mayStartNonRow[c^('a'-'A')] || c == '\\' || c >= utf8.RuneSelf || d.Comment != ""
	}
}

func (in *input) mayBeNoRow(line []byte) bool {
	return in.mayStartNonRow[line[0]] && (line[0] != '"' || in.mayFollowQuote[line[1]])
}

// isRow tells the lines that are rows from blank ones, comments and a table's empty ones.
func (in *input) isRow(line []byte) bool {
	d := &in.dialect
	switch {
	case d.isComment(line) || d.isBlank(line):
		return false
	case !d.Format.Tabular() || d.width < 2 || !d.IsFiller(line):
		return true
	case !d.Blanks && bytes.IndexByte(line, d.Delimiter) >= 0:
		return !in.ByValue
	}
	return bytes.IndexByte(line, '"') >= 0
}

// admit reports whether a line that starts with one of those bytes is a row.
func (c *cutter) admit(line []byte) (bool, error) {
	if !c.isRow(line) {
		return false, nil
	}
	h := c.header
	if h == nil {
		return true, nil
	}
	body, marked := bytes.CutPrefix(c.dialect.Body(line), []byte(Mark))
	inOrder, anyOrder := h.appearsIn(&c.dialect, body)
	isHeader := inOrder && (marked || h.certain && len(h.Columns) > 1)
	var advice string
	switch {
	case isHeader && (c.SkipLast > 0 || c.hasTitles):
		return false, c.Log.Notef(diag.HeaderAgain, c.here(), "the header comes again, so the lines above it may be one file's last rows "+
			"or another's title; name each file as an input, or pass the start of such lines to --comment")
	case isHeader:
		return false, nil
	case c.Header || !inOrder && (!anyOrder || !h.certain):
		return true, nil
	case !inOrder:
		advice = "the row has the header's names in another order; if files were joined, name each as an input, and if it is data, pass --header"
	case len(h.Columns) > 1:
		advice = "the row equals the first one; if both are a header, pass --header, and if both are data, --no-header"
	default:
		advice = "the row equals the first one; if files were joined, name each as an input, if only this row is data, pass --header, " +
			"and if both are, --no-header"
	}
	return true, c.Log.Notef(diag.HeaderAgain, c.here(), "%s", advice)
}

// appearsIn reports whether a row's fields are the header's names, in their order or in any.
func (h *Header) appearsIn(d *Dialect, body []byte) (inOrder, anyOrder bool) {
	names := h.names()
	// Quotes add two bytes to a name.
	if len(body) < h.leastSize || len(body) > len(h.Row)+2*len(names) {
		return false, false
	}
	if bytes.Equal(body, d.Body(h.Row)) {
		return true, true
	}
	var scratch []byte
	first, _ := d.Cut(body)
	name := string(d.Unquote(first, &scratch))
	if _, found := slices.BinarySearch(h.sorted, name); !found && (len(names) == 1 || !strings.EqualFold(name, names[0])) {
		return false, false
	}
	fields := d.Of(body).columns(body)
	inOrder = slices.EqualFunc(fields, names, strings.EqualFold)
	slices.Sort(fields)
	return inOrder, slices.Equal(fields, h.sorted)
}

var replacement = []byte(string(utf8.RuneError))

func (c *cutter) checkDecoding(body []byte) error {
	if !bytes.Contains(body, replacement) {
		return nil
	}
	return c.Log.Notef(diag.Undecodable, c.here(), "bytes that the encoding does not define read as U+FFFD; "+
		"name the right one with --encoding, or if the file is damaged, pass --strict=false")
}

func (c *cutter) noteOpenQuote() error {
	if c.Ragged || c.dialect.Quotes() {
		return nil
	}
	return c.Log.Notef(diag.OpenQuote, c.here(), "a field opens a quote that its line does not close; "+
		"if the field goes on, pass --format csv, and if each line is a row, pass --ragged")
}

// checkFields notes a row with too few or too many fields. rest is what follows the last field that was picked.
func (c *cutter) checkFields(d *Dialect, body, rest []byte) error {
	if d.Delimiter == ' ' && !d.Blanks && len(c.indexes) > 0 && d.hasBlankRun(body[:len(body)-len(rest)]) {
		return c.Log.Notef(diag.BlankRun, c.here(), "each blank of a run ends a field, so some fields are empty; "+
			"to split at runs of blanks, pass --blanks, and if the fields are empty, pass --ragged")
	}
	if c.header == nil {
		return nil
	}
	picked, needsAll := len(c.picked), c.AllFields || c.header.rowNames && len(c.indexes) > 0
	if picked < len(c.indexes) && c.indexes[picked] < d.width || needsAll && d.Width(body, d.width) < d.width {
		return c.noteShortRow(d, body)
	}
	if !c.checksExtraFields {
		return nil
	}
	left := d.width // how many fields rest may have
	if n := len(c.indexes); n > 0 && c.indexes[n-1] < d.width {
		left -= c.indexes[n-1] + 1
	} else {
		rest = body
	}
	if rest == nil || !d.Blanks && bytes.Count(rest, []byte{d.Delimiter}) < left {
		return nil
	}
	for ; left > 0 && rest != nil; left-- {
		_, rest = d.Cut(rest)
	}
	if rest == nil || d.IsFiller(rest) && !c.hasStrayComma(d, body) {
		return nil
	}
	return c.Log.Note(diag.ExtraFields, c.here(), func() string { return c.explainExtraFields(d, body) })
}

// hasStrayComma is for a row whose extra fields are empty. That is harmless, unless a comma in a text such as
// Roe, Ann has pushed an empty last field out.
func (c *cutter) hasStrayComma(d *Dialect, body []byte) bool {
	if d.Delimiter != ',' || d.spaced || d.Trim || !c.hasExactRows {
		return false
	}
	for field := range d.Fields(body) {
		if len(field) > 1 && field[0] == ' ' && unicode.IsLetter(rune(field[1])) {
			return true
		}
	}
	return false
}

func (c *cutter) noteShortRow(d *Dialect, body []byte) error {
	if d.IsFiller(body) {
		return nil
	}
	return c.Log.Note(diag.ShortRow, c.here(), func() string {
		return fmt.Sprintf("the row has %d of the header's %d fields, so it may be cut off or broken in two; "+
			"if it only lacks values, pass --ragged, and if it is a note at the end, --skip-last", d.Width(body, d.width), d.width)
	})
}

func (c *cutter) explainExtraFields(d *Dialect, body []byte) string {
	fields := d.Width(body, maxColumns+1)
	cause := "a separator may stand outside quotes"
	if len(c.sample) > 0 && c.line == c.sample[0].line {
		if !c.header.certain {
			cause += fmt.Sprintf("; if the header, %s, is a title, choose columns by name", diag.Excerpt(d.Body(c.header.Row)))
		}
		if fields == d.width+1 {
			cause += "; if every row starts with one of R's row names, pass --row-names"
		}
	}
	return fmt.Sprintf("the row has %d fields, and the header %d: %s; if the extra fields come last, pass --ragged", fields, d.width, cause)
}

// hasBlankRun reports whether splitting at runs of blanks would move one of some fields.
func (d *Dialect) hasBlankRun(fields []byte) bool {
	if !bytes.HasPrefix(fields, []byte(" ")) && !bytes.Contains(fields, []byte("  ")) && bytes.IndexByte(fields, '\t') < 0 {
		return false
	}
	for field := range d.Fields(bytes.TrimSuffix(fields, []byte(" "))) {
		if len(field) == 0 || field[0] == '\t' || field[len(field)-1] == '\t' {
			return true
		}
	}
	return false
}
