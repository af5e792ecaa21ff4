package main

import (
	"fmt"
	"math"
	"strings"
)

// A shape appends one line of an input, without its end. The bytes are the same on every machine.
type shape func(b []byte, row int, r *splitMix) []byte

const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+/"

const csvHeader = "id,customer,amount,day,note"

var shapes = map[string]shape{
	// 99 bytes: a random 10-byte key, the row number and compressible filler.
	"tera": func(b []byte, row int, r *splitMix) []byte { return teraValue(letters(b, r.next(), 10), row, r) },
	// 15 random bytes.
	"tiny": func(b []byte, _ int, r *splitMix) []byte { return letters(letters(b, r.next(), 10), r.next(), 5) },
	// About 50 bytes with long shared prefixes.
	"urls": func(b []byte, _ int, r *splitMix) []byte {
		b = fmt.Appendf(b, "https://www.site%d.example/articles/%d/", r.skewed(1e4), 2000+r.next()%27)
		return letters(letters(b, r.next(), 1+int(r.next()%10)), r.next(), int(r.next()%8))
	},
	// 8-byte keys that repeat with a heavy skew.
	"words":  func(b []byte, _ int, r *splitMix) []byte { return letters(b, r.skewed(2e7)*golden>>16, 8) },
	"csv":    csvRow,
	"uneven": unevenRow,

	"sales":   saleRow,
	"parts":   partRow,
	"events":  eventRow,
	"quoted":  quotedRow,
	"sparse":  sparseRow,
	"wide":    wideRow,
	"escaped": escapedRow,

	// These are as long as tera's lines, and differ in the order of their keys.
	"sorted": func(b []byte, row int, r *splitMix) []byte { return teraValue(fmt.Appendf(b, "%010d", row), row, r) },
	"reversed": func(b []byte, row int, r *splitMix) []byte {
		return teraValue(fmt.Appendf(b, "%010d", 1e9-row), row, r)
	},
	// Each key is near its row number, as the times of events from many sources are.
	"drifting": func(b []byte, row int, r *splitMix) []byte {
		return teraValue(fmt.Appendf(b, "%010d", uint64(row)*10+r.skewed(1e7)), row, r)
	},
	"equal": func(b []byte, _ int, _ *splitMix) []byte { return append(b, strings.Repeat("key", 33)...) },
	"prefix": func(b []byte, _ int, r *splitMix) []byte {
		return letters(append(b, strings.Repeat("/", 89)...), r.next(), 10)
	},
}

// csvRow is a header, and then rows of about 100 bytes with a signed amount and a quoted note.
func csvRow(b []byte, row int, r *splitMix) []byte {
	if row == 0 {
		return append(b, csvHeader...)
	}
	b = letters(fmt.Appendf(b, "%d,", row), r.next(), 10)
	b = fmt.Appendf(b, ",%.2f,2024-%02d-%02d,", float64(int64(r.next()%2e8)-5e7)/100, 1+r.next()%12, 1+r.next()%28)
	b = letters(append(b, `"order `...), r.next(), 10)
	return append(letters(append(b, ", to be left with the neighbour at "...), r.next(), 6), '"')
}

// csvRowAt appends a line of the csv shape without making those before it.
func csvRowAt(b []byte, row int) []byte {
	const drawsPerRow = 6
	r := firstDraw + splitMix(max(row-1, 0))*drawsPerRow*golden
	return csvRow(b, row, &r)
}

// unevenRow is like a line of a real table: about 120 bytes on average and up to several hundred, with
// names that repeat, so that neighbours in sorted order share prefixes of every length.
func unevenRow(b []byte, _ int, r *splitMix) []byte {
	b = phrase(b, r.skewed(3000), 4)
	b = phrase(append(b, ','), 1e4+r.skewed(200), 2)
	b = fmt.Appendf(b, ",%d-%02d-%02d,", 1990+r.next()%35, 1+r.next()%12, 1+r.next()%28)
	b = phrase(b, 2e4+r.skewed(500), 3)
	for range 4 {
		b = append(b, ',')
		if r.next()%3 > 0 {
			b = fmt.Appendf(b, "%d", r.skewed(1e6))
		}
	}
	b = append(b, ',')
	for range r.skewed(20) - 1 {
		b = append(phrase(b, 3e4+r.skewed(5000), 2), ' ')
	}
	return b
}

// phrase appends between one and most words, which depend on id alone.
func phrase(b []byte, id, most uint64) []byte {
	r := splitMix(id)
	for word := range 1 + r.next()%most {
		if word > 0 {
			b = append(b, ' ')
		}
		b = letters(b, r.next(), 3+int(r.next()%8))
	}
	return b
}

func teraValue(b []byte, row int, r *splitMix) []byte {
	b = fmt.Appendf(b, "  %032X   ", row)
	for bits, i := r.next(), 0; i < 13; bits, i = bits>>4, i+1 {
		c := alphabet[bits&15]
		b = append(b, c, c, c, c)
	}
	return b
}

// letters appends n (at most 10) characters that spell the low bits of r.
func letters(b []byte, r uint64, n int) []byte {
	for range n {
		b, r = append(b, alphabet[r&63]), r>>6
	}
	return b
}

// splitMix is SplitMix64.
type splitMix uint64

const golden = 0x9e3779b97f4a7c15

// firstDraw is where the generator of every input starts.
const firstDraw splitMix = 1

func (r *splitMix) next() uint64 {
	*r += golden
	z := uint64(*r)
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func (r *splitMix) below(n uint64) uint64 { return r.next() % n }

// skewed draws from [1, n) with a chance that falls as 1/value.
func (r *splitMix) skewed(n float64) uint64 {
	return uint64(math.Pow(n, float64(r.next()>>11)/(1<<53)))
}
