package column

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/sys/cpu"

	"github.com/tungsort/tungsort/table/internal/decimal"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/instant"
)

// A Selection is the columns that a job reads from a table. It is safe for several goroutines.
type Selection struct {
	Columns    []Column
	Labels     []string // each column's name as the header spells it, or else as the user did
	JSON       bool     // cells are JSON values as they are written
	Semicolons bool     // separate the fields, as they do where the comma is the decimal mark
	Ragged     bool     // no row need have a column
	Trims      bool     // text with no type loses its outer spaces, even inside quotes
	Notation   *Notation
	Log        *diag.Log
}

// A Parser reads the cells of one row after another, on one goroutine.
type Parser struct {
	Values []Value    // of the last row, one for each column
	Place  diag.Place // of that row, which the caller sets

	*Selection
	sightings []sightings
	collator  *collator

	_ cpu.CacheLinePad // Each worker writes to its parser for every row.
}

// NewParser returns a parser that has seen no row.
func (s *Selection) NewParser() *Parser {
	values := make([]Value, len(s.Columns), len(s.Columns)+1) // The spare one is padding too.
	return &Parser{Selection: s, Values: values, sightings: make([]sightings, len(s.Columns)), collator: newCollator()}
}

// Parse sets Values from one row of some columns' cells.
func (p *Parser) Parse(cells [][][]byte, row int) error {
	for i := range p.Values {
		if err := p.ParseCell(i, cells[i][row]); err != nil {
			return p.ErrorIn(i, err)
		}
	}
	return nil
}

// ParseCell sets the i'th value. A nil cell is one that the row lacks.
func (p *Parser) ParseCell(i int, cell []byte) error {
	if cell == nil {
		p.Values[i].kind = kindAbsent
		p.sight(i, lackingRow, nil)
		return nil
	}
	p.sightings[i].hasCell = true
	if p.JSON {
		return p.readJSON(i, cell)
	}
	return p.read(i, cell)
}

// AppendKey appends the key made of the first n values.
func (p *Parser) AppendKey(dst []byte, n int) []byte {
	for i := range n {
		dst = p.Values[i].AppendKey(dst, p.Columns[i].Direction)
	}
	return dst
}

// HasKey reports whether one of the first n values is neither absent nor an empty field.
func (p *Parser) HasKey(n int) bool {
	for i := range n {
		if v := &p.Values[i]; v.kind != kindAbsent && (v.kind != kindText || len(v.text) > 0 || p.JSON) {
			return true
		}
	}
	return false
}

// AnyAbsent reports whether one of the values is.
func (p *Parser) AnyAbsent() bool {
	for i := range p.Values {
		if p.Values[i].Absent() {
			return true
		}
	}
	return false
}

// Release lets go of the last row, and of the room that long cells took.
func (p *Parser) Release() {
	clear(p.Values)
	p.collator = newCollator()
}

// ErrorIn adds to err the row's place and the name of the i'th column.
func (p *Parser) ErrorIn(i int, err error) error {
	if errors.Is(err, diag.ErrInput) {
		return err
	}
	return p.Place.Refuse(fmt.Errorf("%s: %w", p.title(i), err))
}

func (s *Selection) title(i int) string {
	if c := &s.Columns[i]; c.Position > 0 && s.Labels[i] == fmt.Sprint(c.Position) {
		return "column " + s.Labels[i]
	}
	return "column " + diag.Excerpt(s.Labels[i])
}

// read sets the i'th value to that of text.
func (p *Parser) read(i int, text []byte) error {
	c, v, n := &p.Columns[i], &p.Values[i], p.Notation
	v.kind, v.text = kindAbsent, text
	if n.missing(text) {
		return nil
	}
	if c.Type == Text {
		v.kind = kindText
		if c.Fold || c.Natural {
			v.derived = p.collator.appendText(v.derived[:0], text, c)
			v.text = v.derived
		} else if p.Trims && !c.Typed {
			v.text = bytes.Trim(text, " \t")
		}
		return nil
	}
	switch text = bytes.TrimSpace(text); {
	case c.Type == NumberOrText:
		return p.readNumberOrText(i, text)
	case n.noValue(text):
		return nil
	case c.Type == Time:
		return p.readTime(i, text)
	}
	if err := n.parseNumber(v, text); err != nil {
		return n.errNumber(text, err)
	}
	p.tookNumber(i, text)
	return nil
}

func (p *Parser) readNumberOrText(i int, text []byte) error {
	v, n := &p.Values[i], p.Notation
	if v.kind = kindText; n.noValue(text) {
		return nil
	}
	err := n.parseNumber(v, text)
	switch {
	case err == nil:
		p.tookNumber(i, text)
		p.sight(i, number, text)
	case mayBeNumber(text):
		return fmt.Errorf("%w; if the column is text, add :text", n.errNumber(text, err))
	default:
		p.sight(i, word, text)
	}
	return nil
}

func (p *Parser) tookNumber(i int, text []byte) {
	p.Values[i].kind = kindNumber
	if !p.Semicolons || p.Notation.DecimalComma || p.Notation.Thousands || p.sightings[i].has(decimalPoint) {
		return
	}
	switch whole, fraction, found := bytes.Cut(bytes.TrimLeft(text, "+-"), []byte{'.'}); {
	case !found:
	case len(fraction) == 3 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0':
		p.sight(i, groupingPoint, text)
	default:
		p.sight(i, decimalPoint, text)
	}
}

func (p *Parser) readTime(i int, text []byte) (err error) {
	v, times := &p.Values[i], p.Notation.Times
	v.kind = kindTime
	if v.time, err = times.Parse(text); err != nil {
		return err
	}
	explain := func() string { return p.title(i) + ": " + times.Explain(text) }
	switch {
	case v.time.BuiltIn:
		p.sight(i, builtInTime, text)
	case v.time.Ambiguity == instant.BuiltInDiffers:
		p.sight(i, otherAsBuiltIn, text)
	case v.time.Ambiguity == instant.ShortYear:
		return p.Log.Note(diag.ShortYear, p.Place, explain)
	case v.time.Ambiguity == instant.TwoFormats:
		return p.Log.Note(diag.TwoTimes, p.Place, explain)
	}
	return nil
}

func (p *Parser) readJSON(i int, cell []byte) (err error) {
	v, as := &p.Values[i], p.Columns[i].Type
	switch first := cell[0]; {
	case first == '{' || first == '[':
		return errors.New("an array or an object is not a value to compare: give the path of one inside it")
	case first == '"':
		return p.read(i, UnquoteJSON(cell))
	case first == 'n' || p.Notation.missing(cell):
		v.kind = kindAbsent
	case first != 't' && first != 'f' && as != Time:
		v.kind, v.text = kindNumber, cell
		if v.Number, err = decimal.Parse(cell, '.'); err != nil {
			return p.Notation.errNumber(cell, err)
		}
		p.sight(i, number, cell)
	case as == Text:
		v.kind, v.text = kindBool, cell
	default:
		return p.read(i, cell)
	}
	return nil
}
