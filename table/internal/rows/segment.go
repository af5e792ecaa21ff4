package rows

import (
	"bytes"
	"math/bits"
	"slices"
)

// A segment is text that starts at a row, and where its rows end. The ends take a bit for each byte, since a list
// could be four times as large as the text.
type segment struct {
	data      []byte
	ends      bitset // has the offset of each row's last byte
	irregular bitset // has that of each row whose quoting differs from the format's, or is ambiguous
	multiline bool   // a row may have several lines

	pos, limit int   // the rows from pos to limit have not been read
	line       int64 // how many lines of the input come before pos
}

// scan notes the further rows that s finds in the data.
func (g *segment) scan(s *scanner) error {
	g.ends.grow(len(g.data))
	var room [512]int32
	for {
		ends, err := s.rowEnds(room[:0], g.data)
		for _, end := range ends {
			if end < 0 {
				end = -end
				g.irregular.grow(len(g.data))
				g.irregular.add(int(end - 1))
			}
			g.ends.add(int(end - 1))
		}
		if err != nil || len(ends) < len(room) {
			g.limit, g.multiline = s.rowStart, s.sawQuotes
			return err
		}
	}
}

// reset makes data the segment's text, with no rows known.
func (g *segment) reset(data []byte) {
	*g = segment{data: data, ends: g.ends[:0], irregular: g.irregular[:0]}
}

// next returns the next row, of which there must be one, and its line.
func (g *segment) next() (row []byte, line int64) {
	end := g.ends.next(g.pos) + 1
	row, line = g.data[g.pos:end], g.line+1
	g.pos, g.line = end, line
	if g.multiline {
		g.line += int64(bytes.Count(row[:len(row)-1], row[len(row)-1:]))
	}
	return row, line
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

type bitset []uint64

// grow makes room for the numbers below size.
func (b *bitset) grow(size int) {
	if old, words := len(*b), (size+63)/64; words > old {
		*b = slices.Grow(*b, words-old)[:words]
		clear((*b)[old:])
	}
}

func (b bitset) add(i int) { b[uint(i)/64] |= 1 << (uint(i) % 64) }
func (b bitset) has(i int) bool {
	return uint(i)/64 < uint(len(b)) && b[uint(i)/64]>>(uint(i)%64)&1 != 0
}

// next returns the least number from i on, of which there must be one.
func (b bitset) next(i int) int {
	word := uint(i) / 64
	if rest := b[word] >> (uint(i) % 64); rest != 0 {
		return i + bits.TrailingZeros64(rest)
	}
	for word++; b[word] == 0; {
		word++
	}
	return int(word)*64 + bits.TrailingZeros64(b[word])
}
