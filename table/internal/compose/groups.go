package compose

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/table/internal/rows"
)

// A Result is one column of a reduce's output. Package table documents it.
type Result struct {
	Name     string
	Column   int
	Computed bool // it is a number
	IsString bool // it is ASCII that needs no escape, and in JSON lacks its quotes
}

// Groups makes rows of results, in the format of the rows that they stand for.
type Groups struct {
	dialect      rows.Dialect
	results      []Result
	wholeRow     bool // is the first result
	mark         byte
	plainNumbers bool     // computed results are written as they are
	leads        [][]byte // what comes before each result: a delimiter, or a JSON member's name
	end          []byte
	width        int // of the header, to which a whole row is padded so that results stay in their columns
	top          []byte
}

// NewGroups returns the builder of a reduce's rows. mark is the decimal mark of sums and means.
func NewGroups(in *rows.Layout, results []Result, mark byte) *Groups {
	g := &Groups{dialect: in.Dialect, results: results, mark: mark, end: []byte(in.LineEnd), top: in.Titles}
	g.wholeRow = !results[0].Computed && results[0].Column < 0
	var taken NameSet
	if g.wholeRow && in.Header != nil {
		taken.inherit(in.Header.Columns)
		g.width = len(in.Header.Columns)
	}
	var names []string
	for _, r := range results {
		names = append(names, taken.Add(r.Name))
	}
	if in.Format == rows.JSONL && (!g.wholeRow || len(results) > 1) {
		g.mark, g.end = '.', []byte("}"+in.LineEnd)
		for _, name := range names {
			g.leads = append(g.leads, fmt.Appendf(nil, ",%s:", quoteJSON(name)))
		}
		g.leads[0][0] = '{'
		return g
	}
	g.plainNumbers = mark == '.' && strings.IndexByte("\x00,;|\t ", in.Delimiter) >= 0
	g.leads = slices.Repeat([][]byte{{cmp.Or(in.Delimiter, '\t')}}, len(names))
	g.leads[0] = nil
	if in.Header != nil {
		g.top = append(g.appendHeader(slices.Clone(in.Titles), in, names), g.end...)
	}
	return g
}

func quoteJSON(name string) []byte {
	quoted, _ := json.Marshal(name) // A string always marshals.
	return quoted
}

func (g *Groups) appendHeader(dst []byte, in *rows.Layout, names []string) []byte {
	for i, name := range names {
		if i == 0 && g.wholeRow {
			dst = append(dst, in.Body(in.Header.Row)...)
		} else {
			dst = g.dialect.AppendField(append(dst, g.leads[i]...), []byte(name))
		}
	}
	return dst
}

// Top returns what comes before the rows.
func (g *Groups) Top() []byte { return g.top }

// AppendRow appends a row, given a cell for each result.
func (g *Groups) AppendRow(dst []byte, cells [][]byte) []byte {
	start := len(dst)
	var surplus []byte
	for i, cell := range cells {
		dst = append(dst, g.leads[i]...)
		switch {
		case i == 0 && g.wholeRow:
			dst, surplus = g.appendWholeRow(dst, cell)
		case g.dialect.Format == rows.JSONL:
			dst = appendJSON(dst, cell, &g.results[i])
		case g.results[i].Computed && g.plainNumbers && len(cell) > 0:
			dst = append(dst, cell...)
		case g.results[i].Computed && g.mark != '.':
			dst = g.dialect.AppendField(dst, bytes.Replace(cell, []byte{'.'}, []byte{g.mark}, 1))
		default:
			dst = g.dialect.AppendField(dst, cell)
		}
	}
	// A csv row of one empty field would be a blank line.
	if len(dst) == start && !g.wholeRow && g.dialect.Quotes() {
		dst = append(dst, `""`...)
	}
	return append(append(dst, surplus...), g.end...)
}

// appendWholeRow returns the fields that the header has no names for, which go after the results.
func (g *Groups) appendWholeRow(dst, body []byte) (_, surplus []byte) {
	if g.width == 0 || len(g.results) == 1 {
		return append(dst, body...), nil
	}
	first, count, surplus := g.dialect.Of(body).CutAt(body, g.width)
	return pad(append(dst, first...), &g.dialect, g.width-count), surplus
}

func pad(dst []byte, d *rows.Dialect, fields int) []byte {
	for range fields {
		dst = append(append(dst, d.Delimiter), d.EmptyField()...)
	}
	return dst
}

func appendJSON(dst, cell []byte, r *Result) []byte {
	switch {
	case len(cell) == 0:
		return append(dst, "null"...)
	case r.IsString, r.Computed && cell[len(cell)-1] > '9': // JSON has no number for Infinity or NaN.
		return append(append(append(dst, '"'), cell...), '"')
	}
	return append(dst, cell...)
}
