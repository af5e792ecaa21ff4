package instant

import (
	"cmp"
	"time"
)

// fields holds what the directives of a format have read. One that is read twice keeps the later value.
type fields struct {
	century, year, month, day, yearDay int // century is -1, and the days are 0, until they are read
	week, weekday                      int // weekday is 1 for Sunday, and 0 until it is read
	hour, minute, second, halfDay      int // halfDay is 0 for AM, 12 for PM, and -1 until it is read
	fraction, offset                   time.Duration

	weekVerb           byte // 'U', 'V' or 'W', whichever read week
	isoYear, shortYear bool
	unix, negative     bool // %s was read, and had a minus sign
	namedZone          bool // the zone is known only by a name such as EST
}

// read reads a directive that can end in only one place.
func (v *fields) read(s *scanner, st *step) {
	if st.verb == 'e' || st.verb == 'k' || st.verb == 'l' {
		s.skip(' ')
	}
	switch st.verb {
	case 'Y', 'G':
		before := len(s.rest)
		negative := s.skip('-')
		v.year = st.number(s, 4, 0, 9999)
		v.shortYear = st.verb == 'Y' && v.year < 100 && before-len(s.rest) < 4
		v.isoYear = v.isoYear || st.verb == 'G'
		if negative {
			v.year = -v.year
		}
	case 'y', 'g':
		// POSIX puts years of two digits between 1969 and 2068.
		v.year = 1969 + (st.number(s, 2, 0, 99)+31)%100
		v.isoYear = v.isoYear || st.verb == 'g'
	case 'C':
		v.century = st.number(s, 2, 0, 99)
	case 'm':
		v.month = st.number(s, 2, 1, 12)
	case 'd', 'e':
		v.day = st.number(s, 2, 1, 31)
	case 'j':
		v.yearDay = st.number(s, 3, 1, 366)
	case 'U', 'V', 'W':
		v.week, v.weekVerb = st.number(s, 2, 0, 53), st.verb
		s.require(v.week > 0 || st.verb != 'V')
	case 'w':
		v.weekday = st.number(s, 1, 0, 6) + 1
	case 'u':
		v.weekday = st.number(s, 1, 1, 7)%7 + 1
	case 'H', 'k':
		v.hour = st.number(s, 2, 0, 23)
	case 'I', 'l':
		v.hour = st.number(s, 2, 1, 12) % 12
	case 'M':
		v.minute = st.number(s, 2, 0, 59)
	case 'S':
		v.second = st.number(s, 2, 0, 60)
	case 'p', 'P':
		start, ok := s.halfDay()
		s.require(ok)
		v.halfDay = start
	case 'z':
		v.offset = 0
		if !s.skip('Z') {
			v.offset = s.offset(st.colons != 1)
		}
	case 't', 'n':
		s.require(s.skipAll(" \t\n\v\f\r") > 0)
	case '%':
		s.require(s.skip('%'))
	default:
		s.failed = true
	}
}

// number reads a number of at most that many digits, or of the step's width if that is more. Padding may be left out.
func (st *step) number(s *scanner, digits, least, most int) int {
	digits = max(digits, st.width)
	for st.spaces && digits > 1 && s.skip(' ') {
		digits--
	}
	return s.numberUpTo(digits, least, most)
}

// readUnix reads seconds since 1970. The last scale digits are a fraction, as in %s%3N.
func (v *fields) readUnix(s *scanner, scale int) {
	v.unix, v.negative = true, s.skip('-')
	digits := s.countDigits()
	s.require(digits > 0)
	var seconds int64
	for range digits - scale {
		seconds = seconds*10 + int64(s.number(1, 0, 9))
		// The year must fit in 32 bits. A failure outlasts any overflow that follows.
		s.require(seconds <= 67767976233532799 || v.negative && seconds <= 67768100567971200)
	}
	if scale > 0 {
		v.fraction = s.fraction(scale)
		// A count as small as 5 has no leading zeros.
		for range scale - digits {
			v.fraction /= 10
		}
	}
	if v.negative {
		seconds = -seconds
	}
	t := time.Unix(seconds, 0).UTC()
	year, month, day := t.Date()
	v.year, v.month, v.day = year, int(month), day
	v.hour, v.minute, v.second = t.Clock()
}

// readZone reads %Z, which says nothing if the format has %z too.
func (v *fields) readZone(s *scanner, hasOffset bool) {
	switch {
	case s.atSign() && hasOffset:
		s.skipAll("+-")
		s.require(s.skipAll("0123456789") > 0)
	case s.atSign():
		v.offset = s.offset(true)
	case hasOffset:
		s.require(s.zoneName())
	default:
		v.namedZone = !s.skipUTC()
		s.require(!v.namedZone || s.zoneName())
	}
}

// date returns the start of the day. A day of the month overrules a day of the year, which overrules a week.
// Only a year that the text gives can lack a day or a week.
func (v *fields) date(hasYear bool) (time.Time, error) {
	year := v.year
	if v.century >= 0 {
		year = v.century*100 + year%100
	}
	byWeek := v.day == 0 && v.yearDay == 0 && (v.isoYear || v.weekVerb != 0)
	weekVerb := cmp.Or(v.weekVerb, 'V')
	if v.isoYear != (byWeek && weekVerb == 'V') {
		// %G and %V count in ISO 8601's year of whole weeks, and mean nothing with the calendar's.
		return time.Time{}, errNotFormat
	}
	var t time.Time
	var inYear bool
	switch {
	case byWeek:
		t, inYear = v.dayOfWeek(year, weekVerb)
	case v.day == 0 && v.yearDay > 0:
		t = time.Date(year, time.January, v.yearDay, 0, 0, 0, 0, time.UTC)
		inYear = t.Year() == year
	default:
		return date(year, v.month, max(v.day, 1))
	}
	if hasYear && !inYear {
		return time.Time{}, errNoSuchDay
	}
	return t, nil
}

// dayOfWeek returns the day that the week and weekday give, and whether the year has it. With no weekday it
// returns the week's first day, and whether the year has any of its days.
func (v *fields) dayOfWeek(year int, verb byte) (t time.Time, inYear bool) {
	// Week 1 is the one that has this day of January.
	first, anchor, week := time.Monday, 7, v.week
	switch verb {
	case 'U':
		first = time.Sunday
	case 'V':
		anchor, week = 4, max(week, 1)
	}
	intoWeek := func(d time.Weekday) int { return int(d-first+7) % 7 }
	t = time.Date(year, time.January, anchor, 0, 0, 0, 0, time.UTC)
	t = t.AddDate(0, 0, 7*(week-1)-intoWeek(t.Weekday()))
	last := t.AddDate(0, 0, 6)
	if v.weekday > 0 {
		t = t.AddDate(0, 0, intoWeek(time.Weekday(v.weekday-1)))
		last = t
	}
	if verb == 'V' {
		isoYear, _ := t.ISOWeek()
		return t, isoYear == year
	}
	return t, t.Year() == year || last.Year() == year
}

// sinceMidnight returns what to add to the start of the day, in UTC.
func (v *fields) sinceMidnight() time.Duration {
	hour := v.hour
	if v.halfDay >= 0 {
		hour = v.halfDay + hour%12
	}
	d := time.Duration((hour*60+v.minute)*60+v.second) * time.Second
	switch {
	case v.negative:
		return d - v.fraction
	case v.unix:
		// Seconds since 1970 are the same in every zone.
		return d + v.fraction
	}
	return d + v.fraction - v.offset
}
