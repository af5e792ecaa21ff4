package rows

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/tungsort/tungsort/table/internal/diag"
)

// A Header is the row of a table that names its columns.
type Header struct {
	Row     []byte // with its line end
	Columns Columns
	Place   diag.Place

	rowNames bool // the first column is R's row names, which Row has no field for
	certain  bool // it is known not to be data
	likeData int  // the position of a name that reads as a value of its column, or 0

	// These tell quickly that a row is not the header again.
	sorted    []string
	leastSize int
}

func newHeader(row []byte, columns Columns, place diag.Place) *Header {
	h := &Header{Row: row, Columns: columns, Place: place, sorted: slices.Sorted(slices.Values(columns))}
	for _, name := range columns {
		h.leastSize += len(name)
	}
	h.leastSize += len(columns) - 1
	return h
}

func (h *Header) addRowNames() {
	h.Columns = slices.Insert(h.Columns, 0, "")
	h.rowNames = true
}

// names returns those that Row has.
func (h *Header) names() Columns {
	if h.rowNames {
		return h.Columns[1:]
	}
	return h.Columns
}

// find returns the index of a column's field.
func (h *Header) find(c Field) (int, error) {
	matches := h.Columns.Matches(c.Name)
	switch {
	case c.Position > 0 && (matches == nil || slices.Contains(matches, c.Position-1)):
		return c.Position - 1, nil
	case c.Position > 0 && c.Position <= len(h.Columns):
		position := "#" + strconv.Itoa(c.Position)
		if c.Name == position {
			position = position[1:]
		}
		return 0, h.Place.Refuse(fmt.Errorf(`%s is both a position and the name of column %d: write '"%[1]s"' for the name, or '%[3]s' `+
			"for the position; if this row is data, pass --no-header", c.Name, matches[0]+1, position))
	case len(matches) > 1:
		return 0, h.Place.Refuse(fmt.Errorf("columns %d and %d are both called %q: choose one by its position", matches[0]+1, matches[1]+1, c.Name))
	}
	return matches[0], nil
}

// Columns are the names in a header.
type Columns []string

// Matches returns the indexes of the columns called name exactly or, failing that, but for case and
// outer spaces.
func (c Columns) Matches(name string) []int {
	var exact, loose []int
	plain := plainName(name)
	for i, column := range c {
		if column == name {
			exact = append(exact, i)
		} else if exact == nil && strings.EqualFold(plainName(column), plain) {
			loose = append(loose, i)
		}
	}
	if exact != nil {
		return exact
	}
	return loose
}

// lack returns the names that match no column.
func (c Columns) lack(names []string) (absent []string) {
	for _, name := range names {
		if c.Matches(name) == nil {
			absent = append(absent, name)
		}
	}
	return absent
}

// Same reports whether both have the same names in the same order, but for case and outer spaces.
func (c Columns) Same(other Columns) bool { return slices.EqualFunc(c, other, sameName) }

// orderOf returns the index in c of each of other's names, or nil unless that pairs them all, each in one way.
func (c Columns) orderOf(other Columns) []int {
	if len(c) != len(other) {
		return nil
	}
	for _, spell := range []func(string) string{strings.Clone, foldedName} {
		indexes := make(map[string]int, len(c))
		for i, name := range c {
			indexes[spell(name)] = i
		}
		var order []int
		for _, name := range other {
			if i, found := indexes[spell(name)]; found {
				order = append(order, i)
				delete(indexes, spell(name))
			}
		}
		if len(order) == len(c) {
			return order
		}
	}
	return nil
}

func foldedName(name string) string { return strings.ToLower(plainName(name)) }

func sameName(a, b string) bool { return a == b || strings.EqualFold(plainName(a), plainName(b)) }

func plainName(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

// columns returns the values of a row's fields, up to one more than a header may have.
func (d *Dialect) columns(body []byte) Columns {
	columns := make(Columns, 0, d.Width(body, maxColumns+1))
	var scratch []byte
	for len(columns) < cap(columns) {
		var field []byte
		field, body = d.Cut(body)
		scratch = scratch[:0]
		columns = append(columns, string(d.Unquote(field, &scratch)))
	}
	return columns
}

// Under returns the dialect and the names of rows under a header that has added fields to another.
func (d *Dialect) Under(header []byte, extended *Header) (Dialect, Columns) {
	added := d.Body(header)[len(d.Body(extended.Row)):]
	names, wider := extended.Columns, *d
	if len(added) > 0 {
		names = slices.Concat(names, d.columns(added[1:]))
	}
	wider.width = len(names)
	return wider, names
}

func (d *Dialect) tooWide(body []byte) bool { return d.Width(body, maxColumns+1) > maxColumns }

func (d *Dialect) holds(body []byte, names []string) bool {
	return !d.tooWide(body) && d.Of(body).columns(body).lack(names) == nil
}

func (c Columns) validUTF8() bool {
	return !slices.ContainsFunc(c, func(name string) bool { return !utf8.ValidString(name) })
}

func (c Columns) named() (n int) {
	for _, name := range c {
		if name != "" {
			n++
		}
	}
	return n
}
