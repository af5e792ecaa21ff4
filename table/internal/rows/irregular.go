package rows

import (
	"bytes"
	"slices"
)

// This file reads the rows whose quotes are not those of their format: in a csv, \" or a space before a quote,
// and in a tsv, any quote that opens a field. Each reading is tried, and the header's width chooses among them.
// The choice depends only on the text from the row's start, so it is the same wherever a split begins.

// maxLookAhead is how far a reading is followed.
const maxLookAhead = 1 << 20

// A trial is what one reading makes of the row at the start of some text.
type trial struct {
	end        int // of the row, or where the reading has failed
	width      int
	wellFormed bool // each quote that opens a field closes it too, and the row ends
	cutShort   bool // the text ends first
	bareQuote  bool // a field that is not in quotes holds one, which RFC 4180 does not allow
}

// try walks a row's fields under another quoting.
func (d Dialect) try(q quoting, data []byte) (t trial) {
	d.quoting = q
	lineBreak := d.LineBreak()
	isBlank := func(c byte) bool { return c == ' ' && c != d.Delimiter || d.isPadding(c) }
	allowsBlanks := d.Trim || q&afterSpaces != 0
	endsField := func(c byte) bool { return c == d.Delimiter || c == lineBreak }
	// A row that is far too wide is given up, or each line of some texts would be followed to the limit.
	for t.width = 1; d.width == 0 || t.width < 2*d.width+16; t.width++ {
		start := t.end
		for t.end < len(data) && isBlank(data[t.end]) {
			t.end++
		}
		quoted := d.Quotes() && t.end < len(data) && data[t.end] == '"'
		if quoted && t.end > start && !allowsBlanks {
			return t
		}
		if quoted {
			t.end = min(d.closingQuote(data, t.end+1)+1, len(data))
		}
		for ; t.end < len(data) && !endsField(data[t.end]); t.end++ {
			c := data[t.end]
			if quoted && c != '\r' && (!allowsBlanks || !isBlank(c)) {
				return t
			}
			t.bareQuote = t.bareQuote || c == '"'
		}
		if t.cutShort = t.end == len(data); t.cutShort {
			return t
		}
		t.end++
		if t.wellFormed = data[t.end-1] == lineBreak; t.wellFormed {
			return t
		}
	}
	return t
}

func (d *Dialect) fits(t trial) bool { return t.wellFormed && (t.width == d.width || d.width == 0) }

// A choice is how a row is read.
type choice struct {
	end       int // of the row; 0 if no reading is better than the format's own
	quoting   quoting
	unclear   bool // the row may go on in the next line
	needsMore bool // text that has not been read yet decides
}

// choose picks the reading of the row at the start of data.
func (d *Dialect) choose(data []byte, atEOF bool) choice {
	final := atEOF || len(data) >= maxLookAhead
	data = data[:min(len(data), maxLookAhead)]
	if !d.Quotes() {
		return d.chooseForTabs(data, final)
	}
	best := choice{quoting: d.quoting}
	for _, q := range [...]quoting{doubled, doubled | afterSpaces, doubled | backslashed, doubled | afterSpaces | backslashed} {
		if q&afterSpaces != 0 && (d.Trim || d.Delimiter == ' ') {
			continue
		}
		switch t := d.try(q, data); {
		case t.cutShort && !final:
			return choice{needsMore: true}
		case q == doubled && (d.fits(t) || d.ragged && t.wellFormed && !t.bareQuote):
			return d.confirm(t, data, final)
		case d.fits(t):
			return choice{end: t.end, quoting: q}
		case t.wellFormed && best.end == 0 && bytes.IndexByte(data, d.LineBreak()) == t.end-1:
			best = choice{end: t.end, quoting: q}
		}
	}
	return best
}

// confirm is for a row that fits as the format reads it. Where it ends in \", as a Windows path does, that is
// still a quote in a field that goes on, if that alone explains a short line below.
func (d *Dialect) confirm(own trial, data []byte, final bool) choice {
	regular := choice{end: own.end, quoting: doubled}
	if !bytes.HasSuffix(d.Body(data[:own.end]), []byte(`\"`)) {
		return regular
	}
	next := d.try(doubled, data[own.end:])
	if next.cutShort && !final {
		return choice{needsMore: true}
	}
	if line := data[own.end:][:next.end]; !next.wellFormed || next.width >= d.width || d.IsFiller(line) || d.isComment(line) {
		return regular
	}
	switch longer := d.try(doubled|backslashed, data); {
	case longer.cutShort && !final:
		return choice{needsMore: true}
	case d.fits(longer):
		return choice{end: longer.end, quoting: doubled | backslashed}
	}
	return regular
}

// chooseForTabs takes quotes for text, unless that gives a line the wrong width and quoting gives the right one.
func (d *Dialect) chooseForTabs(data []byte, final bool) choice {
	line, quoted := d.try(0, data), d.try(doubled, data)
	switch {
	case quoted.cutShort && !final:
		return choice{needsMore: true}
	case d.fits(quoted) && !d.eachLineFits(data[:quoted.end]):
		return choice{end: quoted.end, quoting: doubled}
	case d.fits(quoted) && quoted.end > line.end && !d.hasDitto(data[:line.end]):
		return choice{end: line.end, unclear: true}
	case !line.wellFormed || quoted.end < line.end || quoted.end == line.end && quoted.wellFormed:
		return choice{}
	}
	next := d.try(0, data[line.end:])
	if next.cutShort && !final {
		return choice{needsMore: true}
	}
	nextFits := next.cutShort && len(data) < maxLookAhead || d.fits(next) || d.isBlank(data[line.end:line.end+next.end])
	return choice{end: line.end, unclear: !d.fits(line) || !nextFits || d.width == 1 && quoted.wellFormed}
}

// hasDitto reports whether a line has a field that is a quote and nothing else, as in a column that repeats a value.
func (d *Dialect) hasDitto(line []byte) bool {
	for field := range d.Fields(d.Body(line)) {
		if string(field) == `"` {
			return true
		}
	}
	return false
}

func (d *Dialect) eachLineFits(data []byte) bool {
	for len(data) > 0 {
		line := d.try(0, data)
		if !d.fits(line) {
			return false
		}
		data = data[line.end:]
	}
	return true
}

// hasReadings reports whether rows of the dialect can be irregular.
func (d *Dialect) hasReadings() bool { return d.Format.Tabular() && !d.Blanks }

// Of returns the dialect in which a row's fields are read, given its body.
func (d *Dialect) Of(body []byte) *Dialect {
	if !d.hasReadings() || bytes.IndexByte(body, '"') < 0 || len(body) > maxLookAhead ||
		d.Quotes() && !bytes.Contains(body, []byte(`\"`)) && !bytes.Contains(body, []byte(` "`)) {
		return d
	}
	row := append(slices.Clip(body), d.LineBreak())
	if c := d.choose(row, true); c.end == len(row) && c.quoting != d.quoting {
		other := *d
		other.quoting = c.quoting
		return &other
	}
	return d
}
