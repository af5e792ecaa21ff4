package table

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/table/internal/stream"
)

// formats are those that a job knows. Of two with the same name or extension, the first counts.
type formats []Format

func (known formats) named(name string) (Format, error) {
	var names []string
	for _, f := range known {
		if f.Name() == name {
			return f, nil
		}
		names = append(names, f.Name())
	}
	return nil, diag.Jobf("unknown format %q: use one of %s", name, strings.Join(names, ", "))
}

func extensionOf(name string) string { return strings.ToLower(filepath.Ext(stream.Uncompressed(name))) }

// ofFile returns the format that a name's extension stands for, or nil.
func (known formats) ofFile(name string) Format {
	for _, f := range known {
		if slices.Contains(f.Extensions(), extensionOf(name)) {
			return f
		}
	}
	return nil
}

// choose returns the format of some inputs: the one that is named, or that of their extensions. If they have none
// it is lines, unless the job wants a table.
func (known formats) choose(named string, inputs []Input, wantsTable bool) (Format, error) {
	if named != "" {
		return known.named(named)
	}
	var chosen Format
	var first string
	for _, in := range inputs {
		format := known.ofFile(in.Name)
		if format == nil && (wantsTable || in.Reader != nil) {
			continue
		}
		if format == nil {
			format = textFormat(rows.Lines)
		}
		if chosen == nil {
			chosen, first = format, in.Name
		} else if format.Name() != chosen.Name() {
			return nil, diag.Jobf("by their names, %s is %s and %s is %s: choose one with --format", first, chosen.Name(), in.Name, format.Name())
		}
	}
	switch {
	case chosen != nil:
		return chosen, nil
	case wantsTable:
		return textFormat(""), nil
	}
	return textFormat(rows.Lines), nil
}

// wantsTable reports whether plain lines could not have the columns, while a table with a header could.
func (j *Job) wantsTable(columns []column.Column) bool {
	const leastYear = 1000
	hasYear := slices.ContainsFunc(columns, func(c column.Column) bool { return c.Position >= leastYear })
	oneField := j.Delimiter == "" && !j.Blanks
	return hasName(columns) || j.RowNames || oneField && (hasYear || j.Header && len(columns) > 0)
}

// checkOutputName notes an extension that promises another format than that of the rows.
func (r *run) checkOutputName(p readPlan, s *source) error {
	extension, named := extensionOf(r.output.Name), r.formats.ofFile(r.output.Name)
	isLikeOutput := func(in Input) bool { return extensionOf(in.Name) == extension }
	format, fits := p.format.Name(), named == nil || named.Name() == p.format.Name()
	switch {
	case r.Format != "" && slices.ContainsFunc(r.inputs, isLikeOutput), p.scan.text.PlainLines:
		return nil // The user has said what such names hold.
	case s.text != nil && s.text.Format == "":
		return nil // There are no rows.
	case s.text != nil && named == textFormat(rows.JSONL) && s.text.startsAsJSON() && !p.scan.text.AddsFields:
		return nil // Such lines are written the same under either format.
	case s.text != nil && named != nil:
		format, fits = string(s.text.Format), s.text.fits(named, p.scan.text.AddsFields)
	case s.text != nil:
		format, fits = string(s.text.Format), extension != ".json" || !s.text.Format.Tabular()
	}
	if fits {
		return nil
	}
	return r.log.Notef(diag.OtherFormat, diag.Place{Name: r.output.Name}, "the name stands for another format, but nothing is converted, "+
		"and the rows would be written as %s; choose another name, or say what the input is with --format", format)
}

// fits reports whether rows of the reader's dialect, with fields added or not, are what a file of a format should hold.
func (t *textReader) fits(named Format, addsFields bool) bool {
	plainFields := t.Format == rows.Lines
	switch named {
	case textFormat(rows.TSV):
		return t.Delimiter == '\t' || plainFields && t.Delimiter == 0 && addsFields
	case textFormat(rows.CSV):
		return t.Format == rows.CSV || plainFields && (t.Delimiter == ',' || t.Delimiter == ';')
	}
	return named.Name() == string(t.Format)
}

// startsAsJSON reports whether the input is plain lines, the first of which is a JSON object or array.
func (t *textReader) startsAsJSON() bool {
	row, _ := t.FirstRow()
	return t.Format == rows.Lines && (bytes.HasPrefix(row, []byte("{")) || bytes.HasPrefix(row, []byte("["))) && json.Valid(row)
}
