package serde

import (
	"hash/adler32"
	"hash/crc32"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var references = map[Checksum]func([]byte) uint32{
	CRC32:   crc32.ChecksumIEEE,
	CRC32C:  func(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) },
	Adler32: adler32.Checksum,
}

func TestSumsOfPiecesJoinToTheSumOfTheWhole(t *testing.T) {
	pieces := rapid.Custom(func(t *rapid.T) []byte {
		size := rapid.OneOf(rapid.IntRange(0, 300), rapid.IntRange(65519, 65523)).Draw(t, "size")
		return text(rapid.Uint64().Draw(t, "seed"), size, rapid.SampledFrom([]int{1, 256}).Draw(t, "alphabet"))
	})
	rapid.Check(t, func(t *rapid.T) {
		drawn := rapid.SliceOfN(pieces, 0, 4).Draw(t, "pieces")
		for c, reference := range references {
			updated, joined := c.Empty(), c.Empty()
			for _, piece := range drawn {
				updated = c.Update(updated, piece)
				joined = c.Join(joined, reference(piece), int64(len(piece)))
			}
			if want := reference(slices.Concat(drawn...)); updated != want || joined != want {
				t.Fatalf("%s: updated %#x, joined %#x, want %#x", ChecksumNames[c], updated, joined, want)
			}
		}
	})
}

// Joining is associative only if it is right for sizes that no test could sum.
func TestJoinPast32Bits(t *testing.T) {
	for c, reference := range references {
		first, piece, size := reference([]byte("first")), reference([]byte("abc")), int64(3)
		for ; size < 1<<61; size *= 2 {
			doubled := c.Join(piece, piece, size)
			if c.Join(first, doubled, 2*size) != c.Join(c.Join(first, piece, size), piece, size) {
				t.Fatalf("%s: joins of %d bytes disagree", ChecksumNames[c], size)
			}
			piece = doubled
		}
	}
}

func TestXXH32(t *testing.T) {
	for input, want := range map[string]uint32{
		"":    0x02cc5d05,
		"abc": 0x32d153ff,
		"Nobody inspects the spammish repetition": 0xe2293b2f,
	} {
		if got := xxh32([]byte(input), 0); got != want {
			t.Errorf("%q: got %#x, want %#x", input, got, want)
		}
	}
}
