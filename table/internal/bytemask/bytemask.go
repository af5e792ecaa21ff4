// Package bytemask finds bytes in text, 64 at a time, with vector instructions where the processor has them.
package bytemask

import "encoding/binary"

// Size is how many bytes one mask describes.
const Size = 64

// Words is how many masks describe that many bytes.
func Words(bytes int) int { return (bytes + Size - 1) / Size }

// Equal is Between for one value.
func Equal(masks []uint64, text []byte, c byte) { Between(masks, text, c, c) }

// Between sets bit i%64 of masks[i/64] if text[i] is from low to high, and clears the other bits of those masks.
// There must be fewer than 128 such values.
func Between(masks []uint64, text []byte, low, high byte) {
	whole, count := len(text)/Size, high-low+1
	between(masks[:whole], text[:whole*Size], low, count)
	if rest := text[whole*Size:]; len(rest) > 0 {
		var padded [Size]byte
		copy(padded[:], rest)
		between(masks[whole:whole+1], padded[:], low, count)
		masks[whole] &= 1<<len(rest) - 1
	}
}

// betweenPlain is between without vector instructions. Both take whole masks of text, and mark count values from low on.
func betweenPlain(masks []uint64, text []byte, low, count byte) {
	const ones, tops, gather = 0x0101010101010101, 0x8080808080808080, 0x0002040810204081
	lows, limits := ones*uint64(low), ones*uint64(0x80-count)
	for i := range masks {
		block := (*[Size]byte)(text[i*Size:])
		eight := func(at int) uint64 {
			word := binary.LittleEndian.Uint64(block[at:])
			above := ((word | tops) - lows&^tops) ^ (word^^lows)&tops // each byte less low, with no borrow between them
			return ^(above&^tops + limits | above) & tops * gather >> 56 << at
		}
		masks[i] = eight(0) | eight(8) | eight(16) | eight(24) | eight(32) | eight(40) | eight(48) | eight(56)
	}
}
