package instant

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A format is a strftime format, compiled to read what people write under it.
type format struct {
	given string
	steps []step

	hasYear, hasOffset bool
	noYear             bool // it has a month, and no year
	noDate             bool
}

// A step is one directive or one literal byte of a format.
type step struct {
	verb    byte // the directive's letter, or 0 for a literal. Every fraction of a second is 'f'.
	literal byte // for a fraction, the separator before it, if any; the two may then be left out together
	width   int  // the digits that it is written with, where the format says so
	colons  int  // as in %:z
	spaces  bool // it is padded with spaces, as in %_d
}

var (
	// A directive has GNU's flags, a width, colons and a letter.
	directive = regexp.MustCompile(`^%([-_0^#]*)([1-9]?)(:{0,3})([A-Za-z+%])`)

	shorthands = map[byte]string{
		'T': "%H:%M:%S", 'X': "%H:%M:%S", 'R': "%H:%M", 'r': "%I:%M:%S %p", 'F': "%Y-%m-%d", 'v': "%e-%b-%Y",
		'D': "%m/%d/%y", 'x': "%m/%d/%y", 'c': "%a %b %e %H:%M:%S %Y", '+': "%a %b %e %H:%M:%S %Z %Y",
	}
	fractionDigits = map[byte]int{'L': 3, 'f': 6, 'N': 9}
)

func newFormat(given string) *format {
	f := &format{given: given}
	f.compile(given)
	f.hasYear = f.has("YyCGgs")
	f.noYear = !f.hasYear && f.has("mBbh")
	f.noDate = !f.hasYear && !f.has("mBbhdejUWV")
	f.hasOffset = f.has("z")
	if !f.has("f") {
		// Seconds may have a fraction that the format does not mention.
		for i, st := range slices.Backward(f.steps) {
			if st.verb == 'S' || st.verb == 's' {
				f.steps = slices.Insert(f.steps, i+1, step{verb: 'f', literal: '.', width: fractionDigits['f']})
			}
		}
	}
	return f
}

func (f *format) has(verbs string) bool {
	return slices.ContainsFunc(f.steps, func(st step) bool { return strings.IndexByte(verbs, st.verb) >= 0 })
}

// compile appends the steps of text. A directive that is not known becomes a step that matches nothing.
func (f *format) compile(text string) {
	for text != "" {
		st, length := step{literal: text[0]}, 1
		if parts := directive.FindStringSubmatch(text); parts != nil {
			st, length = step{verb: parts[4][0], colons: len(parts[3]), spaces: strings.Contains(parts[1], "_")}, len(parts[0])
			st.width, _ = strconv.Atoi(parts[2])
		} else if text[0] == '%' {
			st = step{verb: '?'}
		}
		text = text[length:]
		if long, ok := shorthands[st.verb]; ok {
			f.compile(long)
			continue
		}
		if digits, ok := fractionDigits[st.verb]; ok {
			st.verb, st.width = 'f', cmp.Or(st.width, digits)
			if last := len(f.steps) - 1; last >= 0 && f.steps[last].verb == 0 && strings.IndexByte(".,:", f.steps[last].literal) >= 0 {
				st.literal = f.steps[last].literal
				f.steps = f.steps[:last]
			}
		}
		f.steps = append(f.steps, st)
	}
}

// parse returns errNotFormat if text does not fit the format, and another error if it fits but is no time.
func (f *format) parse(text []byte) (Reading, error) {
	v := fields{year: baseYear, month: 1, century: -1, halfDay: -1}
	if f.noYear {
		v.year = leapYear
	}
	if !f.match(f.steps, scanner{rest: text}, &v) {
		return Reading{}, errNotFormat
	}
	day, err := v.date(f.hasYear)
	if err != nil {
		return Reading{}, err
	}
	if v.namedZone {
		return Reading{}, errZoneName
	}
	r := Reading{Time: day.Add(v.sinceMidnight()), NoYear: f.noYear, NoDate: f.noDate}
	if v.shortYear {
		r.Ambiguity = ShortYear
	}
	return r, nil
}

// match reports whether the steps read all that is left of s, and fills in v. Where a name or a fraction could end
// in several places it tries each, since what follows may belong to the next step, as the points in %d.%b.%Y do.
func (f *format) match(steps []step, s scanner, v *fields) bool {
	for ; len(steps) > 0 && !s.failed; steps = steps[1:] {
		switch st, next := &steps[0], steps[1:]; st.verb {
		case 0:
			s.require(s.skip(st.literal))
		case 'b', 'h', 'B':
			return f.matchName(next, s, v, monthNames, &v.month)
		case 'a', 'A':
			return f.matchName(next, s, v, weekdayNames, &v.weekday)
		case 'f':
			if st.literal == 0 {
				return f.matchFraction(next, s, v, st.width)
			}
			if after := s; after.skip(st.literal) && f.matchFraction(next, after, v, st.width) {
				return true
			}
			v.fraction = 0
		case 's':
			if len(next) > 0 && next[0].verb == 'f' && next[0].literal == 0 {
				v.readUnix(&s, next[0].width)
				steps = next
			} else {
				v.readUnix(&s, 0)
			}
		case 'Z':
			v.readZone(&s, f.hasOffset)
		default:
			v.read(&s, st)
		}
	}
	return s.done()
}

func (f *format) matchName(next []step, s scanner, v *fields, names []string, field *int) bool {
	position, letters := s.findName(names)
	for ; letters >= shortName; letters-- {
		*field = position
		after := scanner{rest: s.rest[letters:]}
		if f.match(next, after, v) || after.skip('.') && f.match(next, after, v) {
			return true
		}
	}
	return false
}

// matchFraction takes a fraction of any length, or else one of the directive's own width.
func (f *format) matchFraction(next []step, s scanner, v *fields, width int) bool {
	whole := s
	v.fraction = whole.fraction(maxLength)
	if f.match(next, whole, v) {
		return true
	}
	if s.countDigits() <= width {
		return false
	}
	v.fraction = s.fraction(width)
	return f.match(next, s, v)
}
