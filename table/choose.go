package table

import (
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
	return hasName(columns) || j.RowNames || j.Header && len(columns) > 0 && j.Delimiter == "" && !j.Blanks
}

func hasName(columns []column.Column) bool {
	return slices.ContainsFunc(columns, func(c column.Column) bool { return c.Position == 0 })
}
