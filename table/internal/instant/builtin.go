package instant

import (
	"errors"
	"time"
)

// parseBuiltIn reads the forms that need no format. It returns errNotISO if text has none of them.
func parseBuiltIn(text []byte) (time.Time, error) {
	t, err := parseISO(text)
	if errors.Is(err, errNotISO) {
		return parseCommon(text)
	}
	return t, err
}

// parseISO reads a date, then perhaps a time of day and a zone, each with or without its separators.
// Trying time.Parse's layouts in turn would allocate an error for each that fails.
func parseISO(text []byte) (time.Time, error) {
	s := scanner{rest: text}
	year := s.number(4, 0, 9999)
	dashes := s.skip('-')
	month, day := s.number(2, 1, 12), 1
	var sinceMidnight time.Duration
	if !dashes || s.skip('-') {
		day = s.number(2, 1, 31)
		if hasT := s.skip('T'); hasT || s.skip(' ') || s.skip('t') {
			sinceMidnight = s.isoClock(hasT && dashes) - s.isoZone()
		}
	}
	if !s.done() {
		return time.Time{}, errNotISO
	}
	t, err := date(year, month, day)
	return t.Add(sinceMidnight), err
}

// isoClock takes an hour alone only with no zone, since 10-15 is more likely a quarter past ten.
func (s *scanner) isoClock(mayEndAtHour bool) time.Duration {
	d := time.Duration(s.number(2, 0, 24)) * time.Hour
	if !mayEndAtHour || len(s.rest) > 0 {
		s.skip(':')
		d += time.Duration(s.number(2, 0, 59)) * time.Minute
	}
	if s.skip(':') || s.atDigit() {
		d += s.seconds()
	}
	s.require(d < 24*time.Hour+time.Second)
	return d
}

func (s *scanner) seconds() time.Duration {
	d := time.Duration(s.number(2, 0, 60)) * time.Second
	if s.skip('.') || s.skip(',') {
		d += s.fraction(maxLength)
	}
	return d
}

func (s *scanner) isoZone() time.Duration {
	s.skip(' ')
	if s.atSign() {
		return s.offset(false)
	}
	if zone := string(s.rest); zone == "Z" || zone == "z" || zone == "UTC" {
		s.rest = nil
	}
	return 0
}

// parseCommon reads an optional weekday, a date whose order is plain from its form, and an optional time of day
// and zone. The weekday is not checked against the date, as it is not in a format.
func parseCommon(text []byte) (time.Time, error) {
	s := scanner{rest: text}
	if s.name(weekdayNames) > 0 {
		s.require(s.skipAll("., ") > 0)
	}
	year, month, day := s.commonDate()
	var sinceMidnight time.Duration
	var namedZone bool
	if s.skipAll(", ") > 0 || s.skip(':') || s.skipWord("t") {
		sinceMidnight = s.commonClock()
		s.skipAll(" ")
		if s.atSign() {
			sinceMidnight -= s.offset(false)
		} else if !s.skipUTC() {
			namedZone = s.zoneName()
		}
	}
	if !s.done() {
		return time.Time{}, errNotISO
	}
	if namedZone {
		return time.Time{}, errZoneName
	}
	t, err := date(year, month, day)
	return t.Add(sinceMidnight), err
}

func (s *scanner) skipUTC() bool { return s.skipWord("utc") || s.skipWord("gmt") || s.skipWord("z") }

// commonDate reads a date whose two separators are alike. With the year last, a month in digits needs points, since
// slashes and dashes are written with the day first in some countries and the month first in others.
func (s *scanner) commonDate() (year, month, day int) {
	switch s.countDigits() {
	case 0:
		month = s.name(monthNames)
		s.require(month > 0)
		s.skip('.')
		separator := s.separator()
		day = s.numberUpTo(2, 1, 31)
		s.require(s.separator() == separator)
		year = s.number(4, 0, 9999)
	case 4:
		year = s.number(4, 0, 9999)
		separator := s.separator()
		month = s.middleMonth(separator, separator != ' ')
		day = s.numberUpTo(2, 1, 31)
	default:
		day = s.numberUpTo(2, 1, 31)
		separator := s.separator()
		month = s.middleMonth(separator, separator == '.')
		year = s.number(4, 0, 9999)
	}
	return year, month, day
}

// middleMonth reads a month and the separator after it. The month must be a name unless inDigits is set.
func (s *scanner) middleMonth(separator byte, inDigits bool) int {
	month := s.name(monthNames)
	if month == 0 {
		s.require(inDigits)
		month = s.numberUpTo(2, 1, 12)
	} else if separator != '.' {
		s.skip('.')
	}
	s.require(s.separator() == separator)
	return month
}

// separator reads what stands between two parts of a date. A comma and any spaces count as one space.
func (s *scanner) separator() byte {
	for _, c := range []byte{'/', '-', '.'} {
		if s.skip(c) {
			return c
		}
	}
	comma := s.skip(',')
	s.require(s.skipAll(" ") > 0 || comma)
	return ' '
}

func (s *scanner) commonClock() time.Duration {
	hour := s.numberUpTo(2, 0, 23)
	s.require(s.skip(':'))
	d := time.Duration(s.number(2, 0, 59)) * time.Minute
	if s.skip(':') {
		d += s.seconds()
	}
	// Java and ICU put a narrow no-break space before AM and PM.
	if s.skipAll(" ") == 0 {
		s.skipAll("\u202f")
	}
	if start, ok := s.halfDay(); ok {
		s.require(1 <= hour && hour <= 12)
		hour = start + hour%12
	}
	return time.Duration(hour)*time.Hour + d
}

// halfDay reads AM or PM, and returns the hour at which it starts.
func (s *scanner) halfDay() (start int, ok bool) {
	if s.skipWord("pm") {
		return 12, true
	}
	return 0, s.skipWord("am")
}
