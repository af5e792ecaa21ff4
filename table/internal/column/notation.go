package column

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tungsort/tungsort/internal/numeral"
	"github.com/tungsort/tungsort/table/internal/decimal"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/instant"
)

// A Notation is how a file writes numbers, times and absent values.
type Notation struct {
	DecimalComma bool
	Thousands    bool // in 12,500, or with DecimalComma in 12.500, the separator groups thousands
	Times        *instant.Parser
	Missing      []string
}

// DecimalMark is the character between a number's whole part and its fraction.
func (n *Notation) DecimalMark() byte {
	if n.DecimalComma {
		return ','
	}
	return '.'
}

// IsMissing reports whether the user has said that text stands for no value.
func (n *Notation) IsMissing(text []byte) bool {
	return len(n.Missing) > 0 && slices.Contains(n.Missing, string(text))
}

// noValue reports whether trimmed text stands for no number and no time. As text, NA may be Namibia.
func (n *Notation) noValue(text []byte) bool {
	if len(text) > 0 && text[0]-'0' <= 9 {
		return n.IsMissing(text)
	}
	isText := func(word string) bool { return len(word) == len(text) && strings.EqualFold(word, string(text)) }
	return slices.ContainsFunc(wordsForNoValue, isText) || string(text) == `\N` || n.IsMissing(text)
}

var wordsForNoValue = []string{"", "NA", "N/A", "#N/A", "NaN", "null", "None"}

// TypeOf returns the type that a cell looks like, whichever its decimal mark.
func (n *Notation) TypeOf(text []byte) (_ Type, hasValue bool) {
	switch text = bytes.TrimSpace(text); {
	case n.noValue(text):
		return Text, false
	case !bytes.ContainsAny(text, "0123456789") || len(text) > numeral.MaxDigits:
		return Text, true
	case mayBeNumber(text):
		return Number, true
	case n.Times.Reads(text):
		return Time, true
	}
	return Text, true
}

// parseNumber reads trimmed text. Digits that it has to take out of their groups are appended to *room.
func (n *Notation) parseNumber(text []byte, room *[]byte) (numeral.Number, error) {
	number, err := numeral.Parse(text, n.DecimalMark())
	if err == nil {
		return number, nil
	}
	if infinity, ok := decimal.ParseInfinity(text); ok {
		return infinity, nil
	}
	start := len(*room)
	var grouping decimal.Grouping
	*room, grouping = decimal.AppendUngrouped(*room, text, n.DecimalMark())
	if grouping == decimal.Grouped || grouping == decimal.MaybeGrouped && n.Thousands {
		return numeral.Parse((*room)[start:], n.DecimalMark())
	}
	return number, err
}

// readable reports whether text is a number under a decimal mark, if any other separator groups thousands.
func readable(text []byte, mark byte) (ok bool, grouping decimal.Grouping) {
	plain, grouping := decimal.AppendUngrouped(nil, text, mark)
	if grouping == decimal.Ungrouped {
		plain = text
	}
	_, err := numeral.Parse(plain, mark)
	return err == nil, grouping
}

func mayBeNumber(text []byte) bool {
	withPoint, _ := readable(text, '.')
	withComma, _ := readable(text, ',')
	return withPoint || withComma
}

func (n *Notation) errNumber(text []byte, err error) error {
	otherMark, hintOtherMark := byte(','), "if the file's decimal mark is the comma, pass --decimal-comma"
	if n.DecimalComma {
		otherMark, hintOtherMark = '.', "if the file's decimal mark is the point, leave out --decimal-comma"
	}
	withThousands, grouping := readable(text, n.DecimalMark())
	withOtherMark, _ := readable(text, otherMark)
	var hint string
	switch {
	case errors.Is(err, numeral.ErrTooLong):
	case withThousands && grouping == decimal.MaybeGrouped:
		return fmt.Errorf("%s can be read as two numbers; if its separator groups thousands, pass --thousands, and %s", diag.Excerpt(text), hintOtherMark)
	case withOtherMark:
		hint = "; " + hintOtherMark
	case bytes.ContainsFunc(text, unicode.IsDigit):
		hint = "; a number is ASCII digits after an optional sign, with no units or brackets, and --missing names a cell that stands for no value"
	default:
		hint = "; if it stands for no value, pass --missing " + diag.Excerpt(text)
	}
	return fmt.Errorf("%s is %w%s", diag.Excerpt(text), err, hint)
}
