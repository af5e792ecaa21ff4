package instant

import (
	"bytes"
	"time"
)

// Each name starts with three letters that no other in its list does.
var (
	monthNames   = []string{"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december"}
	weekdayNames = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
)

const shortName = 3

// A scanner reads the parts of a time. A failure is remembered, so that callers check once, at the end.
type scanner struct {
	rest   []byte
	failed bool
}

func (s *scanner) require(ok bool) { s.failed = s.failed || !ok }

func (s *scanner) done() bool { return !s.failed && len(s.rest) == 0 }

func (s *scanner) at(c byte) bool { return len(s.rest) > 0 && s.rest[0] == c }

func (s *scanner) atDigit() bool { return len(s.rest) > 0 && s.rest[0]-'0' <= 9 }

func (s *scanner) skip(c byte) bool {
	if !s.at(c) {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// skipAll skips any run of the characters, and returns its length.
func (s *scanner) skipAll(chars string) int {
	before := len(s.rest)
	s.rest = bytes.TrimLeft(s.rest, chars)
	return before - len(s.rest)
}

// skipWord skips a word of lower-case letters, written in any case.
func (s *scanner) skipWord(word string) bool {
	if s.lettersOf(word) < len(word) {
		return false
	}
	s.rest = s.rest[len(word):]
	return true
}

// lettersOf returns how many of the first letters of a lower-case word come next, in any case.
func (s *scanner) lettersOf(word string) (n int) {
	for n < len(word) && n < len(s.rest) && s.rest[n]|0x20 == word[n] {
		n++
	}
	return n
}

// countDigits returns how many digits come next.
func (s *scanner) countDigits() (n int) {
	for n < len(s.rest) && s.rest[n]-'0' <= 9 {
		n++
	}
	return n
}

// number reads exactly that many digits.
func (s *scanner) number(digits, least, most int) (n int) {
	rest := s.rest
	for i := range digits {
		if i >= len(rest) || rest[i]-'0' > 9 {
			s.failed = true
			return least
		}
		n = n*10 + int(rest[i]-'0')
	}
	s.rest = rest[digits:]
	if n < least || n > most {
		s.failed = true
	}
	return n
}

// numberUpTo reads at least one digit, and at most that many.
func (s *scanner) numberUpTo(digits, least, most int) int {
	return s.number(max(1, min(digits, s.countDigits())), least, most)
}

// fraction reads at least one digit of a fraction of a second, and at most that many. Those past the ninth count for nothing.
func (s *scanner) fraction(digits int) (d time.Duration) {
	s.require(s.atDigit())
	for unit := time.Second / 10; digits > 0 && s.atDigit(); unit /= 10 {
		d += time.Duration(s.rest[0]-'0') * unit
		s.rest = s.rest[1:]
		digits--
	}
	return d
}

// findName returns the position, from 1, of the name that comes next, and how many of its letters do. Both are 0 for
// none. A name may be cut short anywhere after its third letter, as in Sep, Sept and Thurs.
func (s *scanner) findName(names []string) (position, letters int) {
	for i, name := range names {
		if n := s.lettersOf(name); n >= shortName {
			return i + 1, n
		}
	}
	return 0, 0
}

// name skips the name that findName finds, and returns its position.
func (s *scanner) name(names []string) int {
	position, letters := s.findName(names)
	s.rest = s.rest[letters:]
	return position
}

// zoneName skips an abbreviation such as EST, and reports whether there was one.
func (s *scanner) zoneName() bool {
	return s.skipWord("chst") || s.skipWord("mest") || s.skipAll("ABCDEFGHIJKLMNOPQRSTUVWXYZ") > 0
}

func (s *scanner) atSign() bool { return s.at('+') || s.at('-') }

// offset reads +hh, +hhmm or +hh:mm, and +hh:mm:ss too if withSeconds is set.
func (s *scanner) offset(withSeconds bool) time.Duration {
	negative := s.skip('-')
	s.require(negative || s.skip('+'))
	d := time.Duration(s.number(2, 0, 23)) * time.Hour
	colon := s.at(':')
	d += s.sixtieths() * time.Minute
	if withSeconds && colon && s.at(':') {
		d += s.sixtieths() * time.Second
	}
	if negative {
		return -d
	}
	return d
}

// sixtieths reads the minutes or seconds of an offset, with or without a colon. If there are none, it skips nothing.
func (s *scanner) sixtieths() time.Duration {
	ahead := *s
	ahead.skip(':')
	n := ahead.number(2, 0, 59)
	if ahead.failed {
		return 0
	}
	s.rest = ahead.rest
	return time.Duration(n)
}

// date returns the start of a day in UTC, or errNoSuchDay if its month is shorter.
func date(year, month, day int) (time.Time, error) {
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if day > 28 && t.Day() != day {
		return time.Time{}, errNoSuchDay
	}
	return t, nil
}
