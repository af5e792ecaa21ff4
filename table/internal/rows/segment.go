package rows

import (
	"bytes"
	"math/bits"

	"github.com/tungsort/tungsort/table/internal/bytemask"
)

// A segment is text that starts at a row, and where its rows end. The ends take a bit for each byte, since a list
// could be four times as large as the text.
type segment struct {
	data             []byte
	ends             bitset // has the offset of each row's last byte
	stops            bitset // has that of each byte that ends a field of a plain row, if the dialect finds fields
	irregular        bitset // has that of each row whose quoting differs from the format's, or is ambiguous
	multiline        bool   // a row may have several lines
	hasDoubledQuotes bool   // or else no plain row has one

	pos, limit int   // the rows from pos to limit have not been read
	line       int64 // how many lines of the input come before pos
}

// scan notes the further rows of the data, from where s has stopped. The scanner takes the rows that are not plain,
// and more at a time while they follow each other closely.
func (g *segment) scan(s *scanner) error {
	g.ends.grow(len(g.data))
	if s.findsFields {
		g.stops.grow(len(g.data))
	}
	var room [512]int32
	for count := 1; ; count = min(2*count, len(room)) {
		if start := s.pos; start == s.rowStart {
			s.skipTo(g.scanPlain(s.Dialect, start))
			if s.pos-start >= stretchWords*bytemask.Size/2 {
				count = 1
			}
		}
		start := s.rowStart
		ends, err := s.rowEnds(room[:0:count], g.data)
		g.note(ends)
		g.multiline = g.multiline || bytes.Count(g.data[start:s.rowStart], []byte{s.LineBreak()}) > len(ends)
		if err != nil || len(ends) < count {
			g.limit = s.rowStart
			return err
		}
	}
}

// note adds the ends that a scanner has found.
func (g *segment) note(ends []int32) {
	for _, end := range ends {
		if end < 0 {
			end = -end
			g.irregular.grow(len(g.data))
			g.irregular.add(int(end - 1))
		}
		g.ends.add(int(end - 1))
	}
}

// reset makes data the segment's text, with no rows known.
func (g *segment) reset(data []byte) {
	*g = segment{data: data, ends: g.ends[:0], stops: g.stops[:0], irregular: g.irregular[:0]}
}

// take sets the rows and lines of b to the next ones, until it has most or they have passed an offset.
func (g *segment) take(b *Batch, most, until int) {
	rows, lines := b.Rows[:most], b.Lines[:most]
	data, ends, start, line := g.data, g.ends, g.pos, g.line
	word := start / 64
	mask := ends[word] &^ (1<<(start%64) - 1)
	count := 0
	for until = min(until, g.limit); count < len(rows) && start < until; count++ {
		for mask == 0 {
			word++
			mask = ends[word]
		}
		end := word*64 + bits.TrailingZeros64(mask) + 1
		mask &= mask - 1
		line++
		rows[count], lines[count] = data[start:end], line
		start = end
	}
	if g.multiline {
		line = g.line
		for i, row := range rows[:count] {
			lines[i] = line + 1
			line += int64(bytes.Count(row, row[len(row)-1:]))
		}
	}
	g.pos, g.line = start, line
	b.Rows, b.Lines = rows[:count], lines[:count]
}

// lineBreaks counts those of all the data, before any row is read.
func (g *segment) lineBreaks(lineBreak byte) int64 {
	if g.multiline {
		return int64(bytes.Count(g.data, []byte{lineBreak}))
	}
	count := bytes.Count(g.data[:g.pos], []byte{lineBreak}) + bytes.Count(g.data[g.limit:], []byte{lineBreak})
	for _, ends := range g.ends {
		count += bits.OnesCount64(ends)
	}
	return int64(count)
}

// lineAt returns the line of the byte at an offset from pos on.
func (g *segment) lineAt(offset int, lineBreak byte) int64 {
	return g.line + 1 + int64(bytes.Count(g.data[g.pos:offset], []byte{lineBreak}))
}

// lastRow returns the offsets of the last row that has not been read and is wanted, or 0 and 0.
func (g *segment) lastRow(wanted func(row []byte) bool) (start, end int) {
	for end = g.limit; end > g.pos; end = start {
		start = end - 1
		for start > g.pos && !g.ends.has(start-1) {
			start--
		}
		if wanted(g.data[start:end]) {
			return start, end
		}
	}
	return 0, 0
}
