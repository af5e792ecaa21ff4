// Package instant reads times: in ISO 8601, in the common forms that have one meaning, and in strftime formats.
package instant

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tungsort/tungsort/table/internal/diag"
)

// maxLength bounds the work that one cell can cause.
const maxLength = 1000

var (
	errTooLong   = fmt.Errorf("over the limit of %d bytes for a time", maxLength)
	errNotISO    = errors.New("not an ISO 8601 date or time")
	errNotFormat = errors.New("not a time in the given format")
	errNoSuchDay = errors.New("not a day of the calendar")
	errZoneName  = errors.New("in a zone whose name does not tell its offset")
)

// A date with no year is read in leapYear, which has every day. A time with no month either is read in baseYear.
const (
	baseYear = 1900
	leapYear = 1904
)

// An Ambiguity is a way in which a cell may mean another time than the one that was read.
type Ambiguity uint8

// The ambiguities. A cell is given the first that it has.
const (
	None           Ambiguity = iota
	ShortYear                // %Y met two digits
	TwoFormats               // two given formats disagree
	BuiltInDiffers           // a built-in form disagrees with the given format, which matters only if other cells are BuiltIn
)

// A Reading is what a cell was read as.
type Reading struct {
	Time      time.Time // in UTC
	NoYear    bool      // Time is in a leap year, since the cell has no year
	NoDate    bool      // the cell is a time of day
	BuiltIn   bool      // no given format read the cell: ISO 8601 or a common form did
	Ambiguity Ambiguity
}

// HashTime returns the time to hash. A date with no year hashes as in 1900, since a key's partition never changes.
func (r Reading) HashTime() time.Time {
	if r.NoYear {
		return r.Time.AddDate(baseYear-leapYear, 0, 0)
	}
	return r.Time
}

// A Parser reads times. It is safe for use by many goroutines.
type Parser struct {
	given   []string
	formats []*format // in the order in which they are tried
}

// NewParser returns a parser that tries the strftime formats, the last one first, and then the built-in forms.
func NewParser(formats []string) *Parser {
	p := &Parser{given: slices.Clone(formats)}
	for _, given := range slices.Backward(formats) {
		if given != "" {
			p.formats = append(p.formats, newFormat(given))
		}
	}
	return p
}

// Parse reads text, which is trimmed and not empty. Its error quotes the text and says which flag may help.
func (p *Parser) Parse(text []byte) (Reading, error) {
	if len(p.formats) == 0 && len(text) <= maxLength {
		// Most cells end here, which saves them the copying of a result.
		if t, err := parseISO(text); err == nil {
			return Reading{Time: t, BuiltIn: true}, nil
		}
	}
	r, err := p.read(text)
	if err != nil {
		return Reading{}, fmt.Errorf("%s is %w%s", diag.Excerpt(text), err, p.hint(text, err))
	}
	return r.Reading, nil
}

// HasFormats reports whether any format was given.
func (p *Parser) HasFormats() bool { return len(p.formats) > 0 }

// Reads reports whether Parse would succeed. It does not allocate.
func (p *Parser) Reads(text []byte) bool {
	_, err := p.read(text)
	return err == nil
}

// Explain describes the ambiguity of text and names the flag that settles it. It returns "" if there is none.
func (p *Parser) Explain(text []byte) string {
	r, _ := p.read(text)
	var other string
	switch r.Ambiguity {
	case None:
		return ""
	case ShortYear:
		return fmt.Sprintf("%s was read as in the year %d; for years of two digits, add a --time-format with %%y in place of %%Y",
			diag.Excerpt(text), r.Time.Year())
	case TwoFormats:
		other = fmt.Sprintf("%q", r.otherFormat.given)
	case BuiltInDiffers:
		other = "ISO 8601, which read other cells"
		if _, err := parseISO(text); err != nil {
			other = "a built-in form, which read other cells"
		}
	}
	return fmt.Sprintf("%s was read as %s by %q, but is %s by %s; give only the --time-format that the column has",
		diag.Excerpt(text), r.Time.Format(time.RFC3339Nano), r.format.given, r.otherTime.Format(time.RFC3339Nano), other)
}

// A result is a Reading with what Explain needs to describe it.
type result struct {
	Reading
	format, otherFormat *format
	otherTime           time.Time
}

// read prefers the first format that reads text, then a built-in form, then a format that takes two digits for a whole year.
func (p *Parser) read(text []byte) (result, error) {
	if len(text) > maxLength {
		return result{}, errTooLong
	}
	builtIn, failure := parseBuiltIn(text)
	isBuiltIn := failure == nil
	if len(p.formats) > 0 && errors.Is(failure, errNotISO) {
		failure = errNotFormat
	}
	var first result
	var shortYear Reading
	for _, f := range p.formats {
		switch r, err := f.parse(text); {
		case errors.Is(err, errNotFormat):
		case err != nil:
			failure = err
		case r.Ambiguity == ShortYear:
			shortYear = r
		case first.format == nil:
			first = result{Reading: r, format: f}
		case !r.Time.Equal(first.Time):
			first.Ambiguity, first.otherFormat, first.otherTime = TwoFormats, f, r.Time
			return first, nil
		}
	}
	switch {
	case first.format != nil:
		if isBuiltIn && !builtIn.Equal(first.Time) {
			first.Ambiguity, first.otherTime = BuiltInDiffers, builtIn
		}
		return first, nil
	case isBuiltIn:
		return result{Reading: Reading{Time: builtIn, BuiltIn: true}}, nil
	case shortYear.Ambiguity == ShortYear:
		return result{Reading: shortYear}, nil
	}
	return result{}, failure
}

func (p *Parser) hint(text []byte, err error) string {
	switch {
	case errors.Is(err, errTooLong):
		return ""
	case !bytes.ContainsFunc(text, unicode.IsDigit):
		return "; if it stands for no value, pass --missing " + diag.Excerpt(text)
	case len(p.formats) > 0:
		return "; check --time-format " + diag.List(p.given) + ", which may be given more than once"
	case errors.Is(err, errZoneName):
		return "; if all times are in this zone, a --time-format that spells out its name reads them as UTC"
	}
	if formats := formatsThatRead(text); formats != nil {
		return "; it reads with --time-format '" + strings.Join(formats, "' or '") + "'"
	}
	if errors.Is(err, errNotISO) && len(bytes.Trim(text, "0123456789.")) == 0 {
		return "; a count of days or seconds compares as :num, and --time-format gives any other way of writing times"
	}
	return "; say how times are written with --time-format, such as '%d/%m/%Y %H:%M'"
}

// formatsThatRead tries the usual ways of writing a time that are not built in, to suggest them. One cell
// cannot settle which is meant, so none is ever chosen for the user.
func formatsThatRead(text []byte) (formats []string) {
	for _, date := range []string{"%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%m.%d.%Y", "%d.%m.%y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%y"} {
		for _, clock := range []string{"", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"} {
			if r, err := newFormat(date + clock).parse(text); err == nil && r.Time.Year() >= 1000 {
				formats = append(formats, date+clock)
			}
		}
	}
	return formats
}
