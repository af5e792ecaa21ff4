package decimal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/tungsort/tungsort/internal/numeral"
	"github.com/tungsort/tungsort/internal/unchecked"
	"github.com/tungsort/tungsort/sortkey"
)

// A Fixed is a number that a machine integer holds: Units times 10^-Scale. Most numbers are of this kind, and its
// methods give the same bytes as those of the [numeral.Number] with the same text.
type Fixed struct {
	Units int64
	Scale uint8
}

// smallDigits is the most digits of a Fixed that is parsed, and its greatest scale.
const smallDigits = 18

// FixedOf returns units times 10^-scale, if it has no more digits and places than one that is parsed.
func FixedOf(units int64, scale int) (_ Fixed, ok bool) {
	const limit = 1e18
	return Fixed{units, uint8(scale)}, uint(scale) <= smallDigits && units > -limit && units < limit
}

// At returns f with that many places, if those are no fewer and it still has at most 18 digits.
func (f Fixed) At(scale int) (_ Fixed, ok bool) {
	more := scale - int(f.Scale)
	if more < 0 || scale > smallDigits || max(f.Units, -f.Units) >= powersOfTen[smallDigits-more] {
		return f, false
	}
	return Fixed{f.Units * powersOfTen[more], uint8(scale)}, true
}

// Eight bytes of text are read as one word, with the first in its lowest byte.
const (
	ones  = 0x0101010101010101
	zeros = '0' * ones
)

// ParseFixed reads an optional minus sign, and up to 18 digits with an optional decimal mark. It leaves any other
// text to numeral.Parse. It may read text's spare capacity.
func ParseFixed(text []byte, mark byte) (f Fixed, ok bool) {
	var numbers [1]Fixed
	count := ParseAllFixed(numbers[:], [][]byte{text}, mark)
	return numbers[0], count == 1 && len(text) > 0
}

// ParseAllFixed is ParseFixed for one text after another, until one is not ok. It returns how many are. It may
// take empty text too, for 0 with the scale MarkEmpty.
func ParseAllFixed(numbers []Fixed, texts [][]byte, mark byte) (count int) {
	for {
		count += parseShort(numbers[count:], texts[count:], mark)
		if count == len(texts) {
			return count
		}
		var ok bool
		if numbers[count], ok = parseLong(texts[count], mark); !ok {
			return count
		}
		count++
	}
}

// parseShort takes the first texts for as long as each is empty or a Fixed of up to 8 bytes, with that much capacity.
func parseShort(numbers []Fixed, texts [][]byte, mark byte) (count int) {
	numbers = numbers[:len(texts)]
	for i, text := range texts {
		if len(text) > 8 || cap(text) < 8 {
			return i
		}
		// Whether a cell is empty, negative or has a mark is hard to predict, so none of that is a branch.
		digits := (binary.LittleEndian.Uint64(text[:8]) ^ zeros) & unchecked.FirstBytes[len(text)][0]
		var negative uint64 // all ones if it is
		if byte(digits) == '-'^'0' {
			negative = ^negative
		}
		digits = digits &^ (negative & 0xff) << (uint(64-8*len(text)) & 63) // which puts zeros before the text
		others := numeral.NotDigits(digits) >> 7
		hasMark, markByte := min(others, 1), others*0xff
		wrong := others&(others-1) | (digits^uint64(mark^'0')*ones)&markByte
		if marks := int(hasMark - negative); wrong != 0 || max(len(text), 1) == marks {
			return i
		}
		before := others - hasMark
		units := valueOf(digits&before<<8|digits&^(before|markByte)) ^ int64(negative) - int64(negative)
		after := -(others << 8) & ones // has a bit in each byte after the mark
		scale := after * ones >> 56
		if len(text) == 0 {
			scale = MarkEmpty
		}
		numbers[i] = Fixed{units, uint8(scale)}
	}
	return len(texts)
}

// valueOf joins eight digits into pairs, then fours, then one number.
func valueOf(digits uint64) int64 {
	pairs := digits * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	fours := pairs * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(fours * (10000<<32 + 1) >> 32)
}

func parseLong(text []byte, mark byte) (f Fixed, ok bool) {
	text, negative := bytes.CutPrefix(text, []byte{'-'})
	if len(text) > smallDigits+1 {
		return f, false
	}
	digits := len(text)
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			f.Units = f.Units*10 + int64(c-'0')
		case c == mark && digits == len(text):
			digits--
			f.Scale = uint8(digits - i)
		default:
			return f, false
		}
	}
	if negative {
		f.Units = -f.Units
	}
	return f, digits > 0 && digits <= smallDigits
}

// FixedSize is the size of what Put writes: the scale, and then the units.
const FixedSize = 9

// Put writes what FixedIn reads.
func (f Fixed) Put(dst *[FixedSize]byte) {
	dst[0] = f.Scale
	binary.LittleEndian.PutUint64(dst[1:], uint64(f.Units))
}

// FixedIn reads what Put has written.
func FixedIn(src *[FixedSize]byte) Fixed {
	return Fixed{int64(binary.LittleEndian.Uint64(src[1:])), src[0]}
}

// Compare returns -1, 0 or 1 as f is less than other, equal or greater.
func (f Fixed) Compare(other Fixed) int {
	if f.Scale == other.Scale {
		return cmp.Compare(f.Units, other.Units)
	}
	difference, _ := f.Widen().Plus(other.Widen().negated()) // Two of these always fit.
	return cmp.Or(cmp.Compare(difference.high, 0), cmp.Compare(difference.low, 0))
}

// IsSpelledAs reports whether AppendText writes f as the text that f has been read from, with any spaces,
// quotes and decimal mark that has.
func (f Fixed) IsSpelledAs(text []byte) bool {
	scale := int(f.Scale)
	size := max(countDigits(uint64(max(f.Units, -f.Units))), scale+1) + min(scale, 1)
	if f.Units < 0 {
		size++
	}
	// Other text has that size only if it lacks the 0 before its point, and has a blank or a sign instead.
	last := len(text) - 1
	return len(text) == size && text[last]-'0' <= 9 && (text[0]-'0' <= 9 || f.Units < 0 && text[0] == '-' && text[1]-'0' <= 9) &&
		(scale == 0 || text[last-scale] == '.')
}

// AppendKey is as [numeral.Number.AppendKey], for up to 18 digits. It may overwrite dst's spare capacity.
func (f Fixed) AppendKey(dst []byte, dir sortkey.Direction) []byte {
	const most = 1 + smallDigits/2
	var flip uint64
	if f.Units < 0 != (dir == sortkey.Descending) {
		flip = ^flip
	}
	if f.Units == 0 {
		return append(dst, numeral.HeadZero^byte(flip))
	}
	units := uint64(max(f.Units, -f.Units))
	count := countDigits(units)
	start := len(dst)
	key := slices.Grow(dst, most)[:start+most]
	key[start] = byte(numeral.HeadOrdinary+count-int(f.Scale)) ^ byte(flip)

	// Zeros are added at the end to make 8 or 18 digits, and then left out again.
	var pairs, last uint64
	if count <= 8 {
		pairs = pairsOf(uint32(units)*uint32(powersOfTen[8-count])) << 32
	} else {
		units *= uint64(powersOfTen[smallDigits-count])
		pairs, last = pairsOf(uint32(units/1e10))<<32|pairsOf(uint32(units/100%1e8)), units%100
	}
	size, more := 9, uint64(ones)
	if last == 0 {
		unused := bits.TrailingZeros64(pairs) / 8
		size, more = 8-unused, more<<8<<(8*unused&63)
	}
	binary.BigEndian.PutUint64(key[start+1:], (pairs<<1|more)^flip)
	key[start+9] = byte(last<<1 ^ flip)
	return key[:start+1+size]
}

// countDigits returns 0 for 0. 1233/4096 is just under the logarithm of 2.
func countDigits(n uint64) int {
	count := bits.Len64(n) * 1233 >> 12
	if n >= uint64(powersOfTen[count]) {
		count++
	}
	return count
}

// pairsOf puts each pair of eight digits into a byte, with the first pair on top.
func pairsOf(n uint32) uint64 {
	fours := uint64(n/1e4)<<32 | uint64(n%1e4)
	hundreds := fours * 5243 >> 19 & 0x0000007f0000007f // which divides both by 100
	pairs := hundreds<<8 | (fours - 100*hundreds)
	return pairs>>16&0xffff0000 | pairs&0xffff
}

// AppendText appends f with all its decimal places. Its units may be any int64.
func (f Fixed) AppendText(dst []byte) []byte {
	var text [len("0.") + 2*smallDigits]byte
	units, at := uint64(f.Units), len(text)
	if f.Units < 0 {
		units = -units
		dst = append(dst, '-')
	}
	for place := -int(f.Scale); units > 0 || place <= 0; place++ {
		if place == 0 && f.Scale > 0 {
			at--
			text[at] = '.'
		}
		at--
		text[at] = '0' + byte(units%10)
		units /= 10
	}
	return append(dst, text[at:]...)
}
