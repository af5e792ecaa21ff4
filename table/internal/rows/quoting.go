package rows

import "bytes"

// quoting is how fields are quoted. The zero value means that a quote is only text.
type quoting uint8

const (
	doubled     quoting = 1 << iota // a field may be in quotes, and "" inside them is one
	backslashed                     // so is \"
	afterSpaces                     // spaces may stand around the quotes
)

// Quotes reports whether fields may be in quotes.
func (d *Dialect) Quotes() bool { return d.quoting != 0 }

// openingQuote returns the offset of the quote that opens body's first field, or -1.
func (d *Dialect) openingQuote(body []byte) int {
	i := 0
	for d.quoting&afterSpaces != 0 && i < len(body) && body[i] == ' ' {
		i++
	}
	if i == len(body) || body[i] != '"' || !d.Quotes() {
		return -1
	}
	return i
}

// quotedPart returns the offset of the quote that closes body's first field, or 0 if none opens it.
func (d *Dialect) quotedPart(body []byte) int {
	if open := d.openingQuote(body); open >= 0 {
		return d.closingQuote(body, open+1)
	}
	return 0
}

// closingQuote returns the offset of the first quote from i on that is not escaped, or else len(data).
func (d *Dialect) closingQuote(data []byte, i int) int {
	for {
		next := bytes.IndexByte(data[i:], '"')
		if next < 0 {
			return len(data)
		}
		switch i += next; {
		case d.quoting&backslashed != 0 && endsInEscape(data[:i]):
			i++
		case i+1 < len(data) && data[i+1] == '"':
			i += 2
		default:
			return i
		}
	}
}

// endsInEscape reports whether text ends in a backslash that is not itself escaped.
func endsInEscape(text []byte) bool { return (len(text)-len(bytes.TrimRight(text, `\`)))%2 == 1 }

// Unquote returns the value of a field. Where that is not a part of the field, it is appended to *scratch.
// Text after the closing quote is kept, as spreadsheets keep it.
func (d *Dialect) Unquote(field []byte, scratch *[]byte) []byte {
	open := d.openingQuote(field)
	if open < 0 {
		return field
	}
	rest := field[open+1:]
	if i := bytes.IndexByte(rest, '"'); i >= 0 && i == len(rest)-1 && (open == 0 || !d.spaced) {
		return rest[:i]
	}
	value, start := *scratch, len(*scratch)
	if d.spaced {
		value = append(value, field[:open]...)
	}
	for inside := true; inside; {
		var part []byte
		part, rest, inside = bytes.Cut(rest, []byte{'"'})
		if inside && d.quoting&backslashed != 0 && endsInEscape(part) {
			part = part[:len(part)-1]
		} else {
			rest, inside = bytes.CutPrefix(rest, []byte{'"'})
		}
		if value = append(value, part...); inside {
			value = append(value, '"')
		}
	}
	if d.quoting&afterSpaces == 0 {
		value = append(value, rest...)
	}
	if *scratch = value; len(value) == start {
		return field[:0] // nil would mean that the row lacks the field
	}
	return value[start:]
}

// AppendField appends value as one field, in quotes if it needs them.
func (d *Dialect) AppendField(dst, value []byte) []byte {
	if len(value) == 0 {
		return append(dst, d.EmptyField()...)
	}
	if !d.needsQuotes(value) {
		return append(dst, value...)
	}
	dst = append(dst, '"')
	for end := bytes.IndexByte(value, '"') + 1; end > 0; end = bytes.IndexByte(value, '"') + 1 {
		dst, value = append(append(dst, value[:end]...), '"'), value[end:]
	}
	return append(append(dst, value...), '"')
}

// EmptyField is how a field with no text is written. Between blanks, nothing would be no field at all.
func (d *Dialect) EmptyField() string {
	switch {
	case !d.Blanks:
		return ""
	case d.Quotes():
		return `""`
	}
	return "-"
}

// needsQuotes holds in a tsv only for a value that must have come in quotes.
func (d *Dialect) needsQuotes(value []byte) bool {
	if !d.Quotes() {
		return d.Format == TSV && (bytes.IndexByte(value, d.Delimiter) >= 0 || bytes.IndexByte(value, d.LineBreak()) >= 0)
	}
	for _, c := range value {
		if (c <= '"' || c == d.Delimiter) && (c == '"' || c == '\n' || c == '\r' || d.endsField(c)) {
			return true
		}
	}
	return false
}
