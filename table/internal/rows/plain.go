package rows

import "github.com/tungsort/tungsort/table/internal/bytemask"

// This file finds plain rows, 64 bytes at a time. In a plain row, every quote opens a field, closes one or is
// doubled, and none follows a backslash. So a byte is in quotes if an odd number of them precede it. Any other
// row is left to the scanner.

// stretchWords is how many masks are made at once: few enough that their text stays in the first-level cache.
const stretchWords = 64

type masks [stretchWords]uint64

// A stretch has a mask of each kind of byte, for some text.
type stretch struct {
	breaks, delimiters, quotes masks
	backslashes, returns       masks // only of text with quotes
}

// A quoteState is what one mask tells the next about its last byte. Each flag is 0 or 1.
type quoteState struct {
	inside    uint64 // all ones in quotes
	mayOpen   uint64 // it ends a field or a quoted part
	closes    uint64
	backslash uint64
}

// scanPlain notes the plain rows from the start of one on, and returns where they end.
func (g *segment) scanPlain(d *Dialect, start int) (end int) {
	var s stretch
	skipped := start % bytemask.Size
	state := quoteState{mayOpen: 1 << skipped}
	first := start / bytemask.Size
	word, plain := first, true
	for plain && word < len(g.ends) {
		count := min(stretchWords, len(g.ends)-word)
		text := g.data[word*bytemask.Size : min((word+count)*bytemask.Size, len(g.data))]
		hasQuotes := s.mark(d, text, skipped)
		if hasQuotes || state.inside|state.closes != 0 {
			plain = s.leaveOutQuoted(d, text, &state, g)
		} else {
			state = quoteState{mayOpen: (s.breaks[count-1] | s.delimiters[count-1]) >> 63}
		}
		for i, breaks := range s.breaks[:count] {
			g.ends[word+i] |= breaks
		}
		for i := 0; i < count && d.findsFields; i++ {
			g.stops[word+i] |= s.breaks[i] | s.delimiters[i]
		}
		word += count
		skipped = 0
	}
	end = max(start, g.ends[:word].lastFrom(first)+1)
	if d.findsFields {
		g.stops[:word].clearFrom(end)
	}
	return end
}

// mark makes the masks of text, less its first bytes, and reports whether it has quotes that matter.
func (s *stretch) mark(d *Dialect, text []byte, skipped int) (hasQuotes bool) {
	wanted := ^uint64(0) << skipped
	bytemask.Equal(s.breaks[:], text, d.LineBreak())
	s.breaks[0] &= wanted
	if d.Delimiter != 0 && (d.findsFields || d.Quotes()) {
		bytemask.Equal(s.delimiters[:], text, d.Delimiter)
		s.delimiters[0] &= wanted
	}
	if !d.Quotes() && !d.hasReadings() {
		return false
	}
	bytemask.Equal(s.quotes[:], text, '"')
	s.quotes[0] &= wanted
	var all uint64
	for _, quotes := range s.quotes[:bytemask.Words(len(text))] {
		all |= quotes
	}
	return all != 0
}

// leaveOutQuoted takes the separators that are in quotes out of their masks, and reports whether all quotes are
// plain. If one is not, it takes out all from there on.
func (s *stretch) leaveOutQuoted(d *Dialect, text []byte, state *quoteState, g *segment) (plain bool) {
	bytemask.Equal(s.backslashes[:], text, '\\')
	bytemask.Equal(s.returns[:], text, '\r')
	var neverPlain uint64 // In a tsv or a comment, a quote may be text.
	if !d.Quotes() || d.Comment != "" {
		neverPlain = ^uint64(0)
	}
	var quotedBreaks, secondQuotes, wrong uint64
	last := *state
	for i := range min(bytemask.Words(len(text)), stretchWords) {
		quotes, separators := s.quotes[i], s.breaks[i]|s.delimiters[i]
		inside := parities(quotes) ^ last.inside // from each opening quote up to its closing one
		closes := quotes &^ inside
		mayOpen := separators | closes
		wrong |= quotes&inside&^(mayOpen<<1|last.mayOpen) |
			(closes<<1|last.closes)&^(separators|quotes|s.returns[i]) |
			closes&(s.backslashes[i]<<1|last.backslash) |
			quotes&neverPlain
		wrong |= -wrong // from the first such byte on
		quotedBreaks |= s.breaks[i] & inside &^ wrong
		secondQuotes |= quotes & (closes<<1 | last.closes)
		s.breaks[i] &^= inside | wrong
		s.delimiters[i] &^= inside | wrong
		wrong = spreadTop(wrong)
		last = quoteState{inside: spreadTop(inside), mayOpen: mayOpen >> 63, closes: closes >> 63, backslash: s.backslashes[i] >> 63}
	}
	*state = last
	g.multiline = g.multiline || quotedBreaks != 0
	g.hasDoubledQuotes = g.hasDoubledQuotes || secondQuotes != 0
	return wrong == 0
}

// parities sets each bit where an odd number of the bits up to it are set.
func parities(mask uint64) uint64 {
	mask ^= mask << 1
	mask ^= mask << 2
	mask ^= mask << 4
	mask ^= mask << 8
	mask ^= mask << 16
	return mask ^ mask<<32
}

// spreadTop sets every bit to the value of the highest.
func spreadTop(mask uint64) uint64 { return uint64(int64(mask) >> 63) }
