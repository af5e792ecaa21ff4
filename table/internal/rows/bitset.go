package rows

import (
	"math/bits"
	"slices"
)

// A bitset is a set of offsets in some text.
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

// next returns the least number from i on. There must be one, and a word after the one that has it.
func (b bitset) next(i int) int {
	for ; ; i += 64 { // It looks at 64 bits wherever they start, so a short search takes no branch that is hard to predict.
		word := uint(i) / 64
		if ahead := b[word]>>(i&63) | b[word+1]<<1<<(^i&63); ahead != 0 {
			return i + bits.TrailingZeros64(ahead)
		}
	}
}

// lastFrom returns the greatest number in the words from one on, or -1.
func (b bitset) lastFrom(word int) int {
	for i := len(b) - 1; i >= word; i-- {
		if b[i] != 0 {
			return i*64 + bits.Len64(b[i]) - 1
		}
	}
	return -1
}

// clearFrom removes the numbers from i on.
func (b bitset) clearFrom(i int) {
	if word := i / 64; word < len(b) {
		b[word] &= 1<<(i%64) - 1
		clear(b[word+1:])
	}
}
