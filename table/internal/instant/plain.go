package instant

// ParsePlain returns the seconds since 1970 of a time as 2006-01-02, 2006-01-02 15:04:05 or 2006-01-02T15:04:05Z.
// It is several times faster than [Parser.Parse], to which it leaves all other text.
func ParsePlain(text []byte) (seconds int64, ok bool) {
	const dateSize, timeSize = len("2006-01-02"), len("2006-01-02T15:04:05")
	if len(text) == timeSize+1 && text[timeSize] == 'Z' {
		text = text[:timeSize]
	}
	if len(text) != dateSize && len(text) != timeSize || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	century, year, month, day := pair(text, 0), pair(text, 2), pair(text, 5), pair(text, 8)
	if century|year > 127 || century == 0 || month-1 >= 12 || day-1 >= uint(daysInMonth[month%16]) {
		return 0, false
	}
	seconds = 86400 * daysSince1970(100*century+year, month, day)
	if len(text) == dateSize {
		return seconds, true
	}
	hour, minute, second := pair(text, 11), pair(text, 14), pair(text, 17)
	ok = (text[10] == 'T' || text[10] == ' ') && text[13] == ':' && text[16] == ':' && hour < 24 && minute < 60 && second < 60
	return seconds + int64(3600*hour+60*minute+second), ok
}

// daysInMonth leaves the 29th of February to the general parser.
var daysInMonth = [16]uint8{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// pair returns the number of two digits, or more than 127.
func pair(text []byte, at int) uint {
	tens, ones := uint(text[at]-'0'), uint(text[at+1]-'0')
	if max(tens, ones) > 9 {
		return 128
	}
	return 10*tens + ones
}

// daysSince1970 counts in years that start in March, so that a leap day is a year's last. The year is not 0.
func daysSince1970(year, month, day uint) int64 {
	const marchOfYear0 = -719468
	if month <= 2 {
		year, month = year-1, month+12
	}
	return marchOfYear0 + int64(365*year+year/4-year/100+year/400+(153*(month-3)+2)/5+day-1)
}
