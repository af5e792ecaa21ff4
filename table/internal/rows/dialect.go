// Package rows reads lines, CSV, TSV and JSON Lines as splits of rows and their cells, without changing a byte.
package rows

import (
	"bytes"
	"iter"
)

// Format is a way of writing rows. The zero value is JSON Lines or a table with a header, as the first row shows.
type Format string

// The formats.
const (
	Lines Format = "lines"
	CSV   Format = "csv"
	TSV   Format = "tsv"
	JSONL Format = "jsonl"
)

// Tabular reports whether files of the format start with a header, unless told otherwise.
func (f Format) Tabular() bool { return f == CSV || f == TSV }

// The line ends. Only a csv, tsv or jsonl file that has no LF is taken to use CR.
const (
	LF   = "\n"
	CRLF = "\r\n"
	CR   = "\r"
)

// Mark is the byte order mark, in UTF-8.
const Mark = "\ufeff"

// A Dialect is how one file writes its format.
type Dialect struct {
	Format    Format
	Delimiter byte   // 0 where a row is a single field
	LineEnd   string // of the first row; LF and CRLF may mix
	Comment   string // starts a line that is not a row; "" if there is none
	Trim      bool   // blanks around a field are no part of it
	Blanks    bool   // any run of blanks separates fields, and Delimiter is the one to write

	quoting quoting
	width   int  // of the header, or else of the first row; 0 while it is not known
	ragged  bool // rows may have any width, so a row that is standard CSV is never ambiguous for its width
	spaced  bool // the header has a space after its separator, so bare fields have one and quoted ones keep theirs

	findsFields bool // the scan of plain rows notes where their fields end
}

// StandardCSV returns the dialect of RFC 4180 with some delimiter, but for its line ends of LF.
func StandardCSV(delimiter byte) Dialect {
	return Dialect{Format: CSV, Delimiter: delimiter, LineEnd: LF, quoting: doubled}
}

// Body returns a row without its line end. In a table that may be CR CR LF, which Python writes to a text file on Windows.
func (d *Dialect) Body(row []byte) []byte {
	end := len(row) - 1
	if end > 0 && row[end-1] == '\r' && row[end] == '\n' {
		end--
		for end > 0 && row[end-1] == '\r' && d.Format != Lines {
			end--
		}
	}
	return row[:end]
}

// Spaced reports whether the header has a space after its first separator.
func (d *Dialect) Spaced() bool { return d.spaced }

// LineBreak is the last byte of every row.
func (d *Dialect) LineBreak() byte { return d.LineEnd[len(d.LineEnd)-1] }

// terminate gives the last line of an input its line end.
func (d *Dialect) terminate(data []byte) []byte {
	switch {
	case len(data) == 0 || data[len(data)-1] == d.LineBreak():
		return data
	case d.LineEnd == CRLF && data[len(data)-1] == '\r':
		return append(data, '\n')
	}
	return append(data, d.LineEnd...)
}

// pick appends to fields those of a row's body that have the given indexes, quotes and all. The indexes ascend,
// and it appends fewer if the row ends first. It returns what follows the last of them, or nil if the row ends there.
func (d *Dialect) pick(fields [][]byte, body []byte, indexes []int) (_ [][]byte, rest []byte) {
	// Most fields are bare and have no padding, and for those a call of Cut would cost as much as the search.
	i, plain := 0, !d.Trim && !d.Blanks && d.Delimiter != 0 && d.quoting&afterSpaces == 0
	for ; plain && len(indexes) > 0 && len(body) > 0 && body[0] != '"'; i++ {
		end := bytes.IndexByte(body, d.Delimiter)
		if end < 0 {
			if i == indexes[0] {
				fields = append(fields, body)
			}
			return fields, nil
		}
		if i == indexes[0] {
			fields = append(fields, body[:end])
			indexes = indexes[1:]
		}
		body = body[end+1:]
	}
	for ; body != nil && len(indexes) > 0; i++ {
		var field []byte
		field, body = d.Cut(body)
		if i == indexes[0] {
			fields = append(fields, field)
			indexes = indexes[1:]
		}
	}
	return fields, body
}

// Fields yields the fields of a row's body, quotes and all. Nil has none.
func (d *Dialect) Fields(body []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := body; rest != nil; {
			var field []byte
			field, rest = d.Cut(rest)
			if !yield(field) {
				return
			}
		}
	}
}

// isBare reports whether every delimiter in a row's body ends a field.
func (d *Dialect) isBare(body []byte) bool {
	return body != nil && d.Delimiter != 0 && !d.Blanks && (!d.Quotes() || bytes.IndexByte(body, '"') < 0)
}

// Width counts the fields of a row's body, up to limit.
func (d *Dialect) Width(body []byte, limit int) (width int) {
	if d.isBare(body) {
		return min(bytes.Count(body, []byte{d.Delimiter})+1, limit)
	}
	for ; body != nil && width < limit; width++ {
		_, body = d.Cut(body)
	}
	return width
}

// CutAt returns the first fields of a row's body, up to width, and how many those are. The surplus starts with
// a delimiter, and is nil if the row has no further field that is not empty.
func (d *Dialect) CutAt(body []byte, width int) (first []byte, count int, surplus []byte) {
	if d.isBare(body) {
		if all := bytes.Count(body, []byte{d.Delimiter}) + 1; all <= width {
			return body, all, nil
		}
	}
	rest := body
	for ; rest != nil && count < width; count++ {
		_, rest = d.Cut(rest)
	}
	if rest == nil {
		return body, count, nil
	}
	end := len(body) - len(rest) - 1
	if d.IsFiller(rest) {
		return body[:end], count, nil
	}
	return body[:end], count, body[end:]
}

// Cut returns the first field of body, and what follows its delimiter. That is nil if it has none.
func (d *Dialect) Cut(body []byte) (field, rest []byte) {
	if d.Trim || d.Blanks {
		return d.cutPadded(body)
	}
	from := d.quotedPart(body)
	if i := bytes.IndexByte(body[from:], d.Delimiter); i >= 0 && d.Delimiter != 0 {
		return body[:from+i], body[from+i+1:]
	}
	return body, nil
}

func (d *Dialect) cutPadded(body []byte) (field, rest []byte) {
	body = d.trimLeft(body)
	from := d.quotedPart(body)
	end := from
	for end < len(body) && !d.endsField(body[end]) {
		end++
	}
	if d.Blanks {
		if rest = d.trimLeft(body[end:]); len(rest) == 0 {
			rest = nil
		}
		return body[:end], rest
	}
	if end < len(body) {
		rest = body[end+1:]
	}
	for end > from && d.isPadding(body[end-1]) {
		end--
	}
	return body[:end], rest
}

func (d *Dialect) endsField(c byte) bool { return c == d.Delimiter && c != 0 || d.Blanks && c == '\t' }

// isPadding reports whether c is a blank that may stand around a field.
func (d *Dialect) isPadding(c byte) bool {
	return (c == ' ' || c == '\t') && (d.Blanks || d.Trim && c != d.Delimiter)
}

func (d *Dialect) trimLeft(text []byte) []byte {
	for len(text) > 0 && d.isPadding(text[0]) {
		text = text[1:]
	}
	return text
}

func (d *Dialect) isComment(line []byte) bool {
	return d.Comment != "" && len(line) >= len(d.Comment) && string(line[:len(d.Comment)]) == d.Comment
}

// isBlank reports whether a line is no row of the format, whatever the table's width.
func (d *Dialect) isBlank(line []byte) bool {
	switch d.Format {
	case Lines:
		return false
	case JSONL:
		return len(bytes.TrimLeft(line, jsonBlanks)) == 0
	}
	return line[0] < ' ' && len(bytes.TrimLeft(line, CRLF)) == 0
}

// IsFiller reports whether text holds only separators, spaces and empty quotes.
func (d *Dialect) IsFiller(text []byte) bool {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == d.Delimiter || c == ' ' || c == '\t' || c == '\r' || c == '\n':
		case c == '"' && d.Quotes() && bytes.HasPrefix(text[i:], []byte(`""`)) && !bytes.HasPrefix(text[i:], []byte(`"""`)):
			i++
		default:
			return false
		}
	}
	return true
}
