// Package column reads cells as typed values, and turns those into keys.
package column

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tungsort/tungsort/sortkey"
)

// Type is how a column's cells are read.
type Type uint8

// The types.
const (
	Text Type = iota // in JSON, each value has the type that it is written as
	Number
	Time
	NumberOrText // all cells must be of one of the two
	Native       // the cells have a type of their own, which is not text
)

// A Column is what a user wrote to choose one.
type Column struct {
	Name      string // as written, also for a position
	Position  int    // from 1; 0 for a name
	Literal   bool   // the name was quoted, so its dots are not a path
	Type      Type
	Typed     bool   // a suffix has said how it is compared
	Rounds    bool   // a number is converted to the nearest float
	Fold      bool   // text is compared ignoring case, and how accents are composed
	Natural   bool   // runs of digits in text are compared as numbers
	Period    Period // to which a time is cut down
	Direction sortkey.Direction
}

// ComparesAs reports whether two columns have the same type.
func (c *Column) ComparesAs(other *Column) bool {
	return c.Type == other.Type && c.Fold == other.Fold && c.Natural == other.Natural && c.Period == other.Period
}

// Parse reads COL[:TYPE][:desc]. A column with no type has the given one.
func Parse(spec string, untyped Type) (Column, error) {
	c, suffix, err := cutColumn(spec)
	if err != nil {
		return c, err
	}
	typeSuffix, descending := strings.CutSuffix(suffix, ":desc")
	c.Direction, c.Typed = sortkey.Direction(descending), typeSuffix != ""
	switch typeSuffix {
	case "":
		c.Type = untyped
	case ":text":
	case ":num":
		c.Type = Number
	case ":time":
		c.Type = Time
	case ":year", ":month", ":day", ":hour":
		c.Type, c.Period = Time, periodSuffixes[typeSuffix]
	case ":fold":
		c.Fold = true
	case ":natural":
		c.Natural = true
	case ":fold:natural", ":natural:fold":
		c.Fold, c.Natural = true, true
	default:
		return c, fmt.Errorf(`unknown suffix %q: use :num, :time, :year, :month, :day, :hour, :text, :fold or :natural, then :desc, `+
			`or put a name that holds a colon in double quotes, as in '"a:b"'`, suffix)
	}
	return c, nil
}

func cutColumn(spec string) (c Column, suffix string, err error) {
	if quoted, ok := strings.CutPrefix(spec, `"`); ok {
		end := strings.LastIndexByte(quoted, '"')
		if end < 0 {
			return c, "", errors.New("the quote never closes")
		}
		return Column{Name: quoted[:end], Literal: true}, quoted[end+1:], nil
	}
	c.Name, _, _ = strings.Cut(spec, ":")
	if c.Name == "" {
		return c, "", errors.New("no column: give a name, or a position such as 1")
	}
	// Digits that cannot be a position, such as 0, are a name.
	if position, err := strconv.ParseUint(strings.TrimPrefix(c.Name, "#"), 10, 30); err == nil {
		c.Position = int(position)
	}
	return c, spec[len(c.Name):], nil
}

// Path returns the steps to the column in nested rows, or nil for a position.
func (c *Column) Path() []string {
	switch {
	case c.Position > 0:
		return nil
	case c.Literal:
		return []string{c.Name}
	}
	return strings.Split(c.Name, ".")
}
