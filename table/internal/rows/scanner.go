package rows

import (
	"bytes"
	"errors"
)

var (
	errOpenQuote  = errors.New("a quote opens here and never closes")
	errStrayQuote = errors.New("a quote opens here and never closes: the next one, on a later line, does not end a field")
)

// A scanner finds where rows end in data that may grow between calls. It goes on where it has stopped, so a
// long row costs no more than many short ones.
type scanner struct {
	*Dialect
	atEOF bool // the data will not grow, and ends with a line end

	pos      int
	rowStart int
	quoted   bool
	opened   int  // offset of the last opening quote
	regular  bool // no other reading of this row is better, so none is tried again
}

// shift is for when the data has lost n bytes before the current row.
func (s *scanner) shift(n int) {
	s.pos -= n
	s.rowStart -= n
	s.opened -= n
}

// rowEnds fills the capacity of ends with the offsets just past further whole rows, as far as data has them.
// That of an irregular row is negated. An error is about the quote at s.opened.
func (s *scanner) rowEnds(ends []int32, data []byte) ([]int32, error) {
	ends = ends[:0]
	findsQuotes, hasReadings := s.Quotes() || s.hasReadings(), s.hasReadings()
	for len(ends) < cap(ends) {
		quote := len(data)
		if findsQuotes {
			// Searching all of a large split for each few rows would be quadratic.
			quote = min(quote, s.pos+searchSize)
			if i := bytes.IndexByte(data[s.pos:quote], '"'); i >= 0 {
				quote = s.pos + i
			}
		}
		// In a file that quotes every field, most gaps between quotes are one delimiter.
		if !s.quoted && (quote != s.pos+1 || data[s.pos] == s.LineBreak()) {
			if ends = s.appendLineEnds(ends, data[:quote]); len(ends) == cap(ends) {
				break
			}
		}
		if s.pos = quote; quote == len(data) {
			break
		}
		if data[quote] != '"' {
			continue
		}
		opens := !s.quoted && s.opensField(data, quote)
		if hasReadings && !s.regular && s.mayBeIrregular(data, quote, opens) {
			c := s.choose(data[s.rowStart:], s.atEOF)
			if c.needsMore {
				break
			}
			if s.regular = c.end == 0; !s.regular {
				ends = s.appendChosen(ends, c)
				continue
			}
		}
		if !s.quoted {
			s.quoted, s.opened = opens && s.Quotes(), quote
			s.pos++
		} else if passed, err := s.passInnerQuote(data); !passed {
			return ends, err
		}
	}
	if s.quoted && s.atEOF && s.pos == len(data) {
		return ends, errOpenQuote
	}
	return ends, nil
}

const searchSize = 16 << 10

// opensField reports whether a quote outside quotes starts a field.
func (s *scanner) opensField(data []byte, quote int) bool {
	before := data[s.rowStart:quote]
	if s.isComment(data[s.rowStart:]) {
		return false
	}
	for s.Trim && !s.Blanks && len(before) > 0 && s.isPadding(before[len(before)-1]) {
		before = before[:len(before)-1]
	}
	return len(before) == 0 || s.endsField(before[len(before)-1])
}

func (s *scanner) mayBeIrregular(data []byte, quote int, opens bool) bool {
	switch {
	case !s.Quotes():
		return opens
	case s.quoted:
		return data[quote-1] == '\\'
	}
	return !opens && quote > s.rowStart && data[quote-1] == ' ' && !s.isComment(data[s.rowStart:])
}

func (s *scanner) appendChosen(ends []int32, c choice) []int32 {
	s.skipTo(s.rowStart + c.end)
	if c.unclear || c.quoting != s.quoting {
		return append(ends, -int32(s.pos))
	}
	return append(ends, int32(s.pos))
}

// passInnerQuote moves past a doubled or closing quote, if data holds the byte after it.
func (s *scanner) passInnerQuote(data []byte) (passed bool, err error) {
	if s.pos+1 == len(data) {
		return false, nil
	}
	next := data[s.pos+1]
	if next == '"' {
		s.pos += 2
		return true, nil
	}
	// A stray quote pairs up with the one that opens some later field, and would swallow the rows between.
	if next != s.Delimiter && next != '\n' && next != '\r' && !s.isPadding(next) && bytes.IndexByte(data[s.opened:s.pos], s.LineBreak()) >= 0 {
		return false, errStrayQuote
	}
	s.pos, s.quoted = s.pos+1, false
	return true, nil
}

// appendLineEnds is for data with no quote from s.pos on.
func (s *scanner) appendLineEnds(ends []int32, data []byte) []int32 {
	for len(ends) < cap(ends) {
		i := bytes.IndexByte(data[s.pos:], s.LineBreak())
		if i < 0 {
			break
		}
		s.skipTo(s.pos + i + 1)
		ends = append(ends, int32(s.pos))
	}
	return ends
}

// skipTo moves to the start of a row.
func (s *scanner) skipTo(start int) {
	s.pos, s.rowStart = start, start
	s.quoted, s.regular = false, false
}

// firstRows returns the first whole rows of data, blank lines and comments too. Those before an error are enough.
func (d *Dialect) firstRows(data []byte, atEOF bool, limit int) (rows [][]byte) {
	if atEOF {
		data = d.terminate(data[:len(data):len(data)])
	}
	s := scanner{Dialect: d, atEOF: atEOF}
	ends, _ := s.rowEnds(make([]int32, 0, min(limit, len(data))), data)
	start := int32(0)
	for _, end := range ends {
		end = max(end, -end)
		rows = append(rows, data[start:end])
		start = end
	}
	return rows
}
