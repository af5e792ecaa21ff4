// Package diag says what is wrong with an input and where, and decides what an ambiguous input gets.
package diag

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// The classes of error. Package table documents them.
var (
	ErrJob       = errors.New("invalid job")
	ErrInput     = errors.New("invalid input")
	ErrAmbiguous = fmt.Errorf("%w: it has several readings", ErrInput)
)

// A classified error matches its class, and has only its own text.
type classified struct {
	error
	class error
}

func (e classified) Unwrap() []error { return []error{e.error, e.class} }

// Jobf formats an error that matches ErrJob.
func Jobf(format string, args ...any) error { return classified{fmt.Errorf(format, args...), ErrJob} }

// Inputf formats an error that matches ErrInput.
func Inputf(format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), ErrInput}
}

// Reword formats an error that matches all that err does.
func Reword(err error, format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), err}
}

// A Place is a line of an input. Line is 0 for the input as a whole, and the zero value is no place.
type Place struct {
	Input int // among all that a job reads
	Name  string
	Line  int64

	CountsRows bool // the input has no lines, so Line is a row's number
}

func (p Place) String() string {
	switch {
	case p.Line == 0:
		return p.Name
	case p.CountsRows:
		return fmt.Sprintf("%s, row %d", p.Name, p.Line)
	}
	return fmt.Sprintf("%s, line %d", p.Name, p.Line)
}

// At returns another line of the same input.
func (p Place) At(line int64) Place { return Place{p.Input, p.Name, line, p.CountsRows} }

// Before reports whether p is a place, and is read before other or other is none.
func (p Place) Before(other Place) bool {
	if p == (Place{}) || other == (Place{}) {
		return p != Place{}
	}
	return cmp.Or(cmp.Compare(p.Input, other.Input), cmp.Compare(p.Line, other.Line)) < 0
}

// Refuse returns err as an error of the input at p.
func (p Place) Refuse(err error) error { return placed{Inputf("%s: %w", p, err), p} }

type placed struct {
	error
	place Place
}

func (e placed) Unwrap() error { return e.error }

// Excerpt quotes the start of a user's text for a message.
func Excerpt[T string | []byte](text T) string {
	const most = 60
	if start := fmt.Sprintf("%.*q", most, text); start != fmt.Sprintf("%.*q", most+1, text) {
		return start + "..."
	}
	return fmt.Sprintf("%q", text)
}

// List quotes the first of some names for a message.
func List(names []string) string {
	const most = 100
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, Excerpt(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
