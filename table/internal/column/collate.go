package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// A collator turns text into bytes that compare as :fold and :natural say.
type collator struct {
	caser              cases.Caser
	decomposed, folded []byte
	whole              []byte
}

func newCollator() *collator { return &collator{caser: cases.Fold()} }

func (c *collator) appendText(dst, text []byte, column *Column) []byte {
	switch {
	case !column.Natural:
		return c.appendFolded(dst, text)
	case column.Fold:
		c.whole = c.appendFolded(c.whole[:0], text)
		return appendNatural(dst, c.whole)
	}
	return appendNatural(dst, text)
}

// appendFolded appends Unicode's form for canonical caseless matching. It is decomposed, so a letter with
// an accent sorts right after all words that start with the plain letter.
func (c *collator) appendFolded(dst, text []byte) []byte {
	start := len(dst)
	for _, b := range text {
		if b >= utf8.RuneSelf {
			c.decomposed = norm.NFD.Append(c.decomposed[:0], text...)
			c.folded, _, _ = transform.Append(c.caser, c.folded[:0], c.decomposed) // Folding has no errors, and copies invalid bytes.
			return norm.NFD.Append(dst[:start], c.folded...)
		}
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		dst = append(dst, b)
	}
	return dst
}

// appendNatural writes each run of digits as "0", how many there are without leading zeros, and then those.
// So a run sorts among other characters as a digit does, and among runs by its value.
func appendNatural(dst, text []byte) []byte {
	for i := 0; i < len(text); {
		end := i
		for end < len(text) && text[end]-'0' <= 9 {
			end++
		}
		if end == i {
			dst = append(dst, text[i])
			i++
			continue
		}
		digits := bytes.TrimLeft(text[i:end], "0")
		dst = append(dst, '0', byte(min(len(digits), math.MaxUint8)))
		if len(digits) >= math.MaxUint8 {
			dst = binary.BigEndian.AppendUint32(dst, uint32(len(digits)))
		}
		dst = append(dst, digits...)
		i = end
	}
	return dst
}
