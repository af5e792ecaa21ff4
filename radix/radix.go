// Package radix sorts packed 64-bit words, with scratch memory that the caller supplies.
//
// It looks only at the bits in which the words differ, and allocates nothing.
package radix

import "math/bits"

const (
	// insertionMax is the longest stretch for which counting costs more than it saves.
	insertionMax = 32
	// cachedMax is the longest stretch that stays in a core's cache, with its scratch, over two passes.
	cachedMax = 1 << 16
	// A digit is as wide as its counts and write positions can be without leaving the first-level cache.
	wideDigit   = 11
	narrowDigit = 8
)

// Sort sorts words in ascending order. It panics if scratch is shorter than words. The two must
// not overlap, and what scratch holds afterwards is undefined.
func Sort(words, scratch []uint64) { SortBits(words, scratch, 0, 64) }

// SortBits is like Sort, but orders the words by bits low to high-1 alone, counted from the least
// significant. Words that are equal in those bits keep their order. It panics unless
// 0 <= low <= high <= 64.
func SortBits(words, scratch []uint64, low, high int) {
	if low < 0 || low > high || high > 64 {
		panic("radix: bits out of range")
	}
	if len(scratch) < len(words) {
		panic("radix: scratch is shorter than words")
	}
	sortMasked(words, scratch[:len(words)], below(high)&^below(low))
}

// below has the n lowest bits set.
func below(n int) uint64 { return 1<<n - 1 }

func sortMasked(words, scratch []uint64, mask uint64) {
	if len(words) <= insertionMax {
		insertionSort(words, mask)
		return
	}
	mask &= differingBits(words)
	span := bits.Len64(mask) - bits.TrailingZeros64(mask)
	switch {
	case mask == 0:
	case len(words) > cachedMax && span > 2*wideDigit:
		sortTopDigitFirst(words, scratch, mask)
	case len(words) > 2<<narrowDigit:
		var counts [2 << wideDigit]int
		sortTopTwoDigits(words, scratch, mask, counts[:], wideDigit)
	default:
		var counts [2 << narrowDigit]int
		sortTopTwoDigits(words, scratch, mask, counts[:], narrowDigit)
	}
}

func differingBits(words []uint64) (differing uint64) {
	first := words[0]
	for _, w := range words {
		differing |= w ^ first
	}
	return differing
}

// sortTopDigitFirst splits the words in one pass over memory, into buckets that are sorted in cache.
func sortTopDigitFirst(words, scratch []uint64, mask uint64) {
	var ends [1 << wideDigit]int
	width := min(wideDigit, bits.Len(uint(len(words)))-13)
	shift := bits.Len64(mask) - width
	distribute(scratch, words, ends[:1<<width], shift)
	start := 0
	for _, end := range ends[:1<<width] {
		copy(words[start:end], scratch[start:end])
		// Every bucket borrows the front of scratch, which is consumed by now and still in cache.
		sortMasked(words[start:end], scratch[:end-start], mask&below(shift))
		start = end
	}
}

// sortTopTwoDigits sorts by enough of the top bits to tell most words apart, lower digit first,
// and then sorts the few stretches that still tie.
func sortTopTwoDigits(words, scratch []uint64, mask uint64, counts []int, maxWidth int) {
	top := bits.Len64(mask)
	span := min(top-bits.TrailingZeros64(mask), 2*maxWidth, bits.Len(uint(len(words)))+6)
	bottom := top - span
	if span <= maxWidth {
		distribute(scratch, words, counts[:1<<span], bottom)
		copy(words, scratch)
	} else {
		lower := span / 2
		distribute(scratch, words, counts[:1<<lower], bottom)
		distribute(words, scratch, counts[1<<lower:][:1<<(span-lower)], bottom+lower)
	}
	sorted, rest := mask&^below(bottom), mask&below(bottom)
	if rest == 0 {
		return
	}
	for i := 1; i < len(words); i++ {
		if (words[i]^words[i-1])&sorted != 0 {
			continue
		}
		start := i - 1
		for i < len(words) && (words[i]^words[start])&sorted == 0 {
			i++
		}
		sortMasked(words[start:i], scratch[:i-start], rest)
	}
}

// distribute copies src to dst in stable order of the digit at shift. ends is zeroed, has a place
// for each value of the digit, and receives where that value's bucket ends.
func distribute(dst, src []uint64, ends []int, shift int) {
	digit := uint64(len(ends) - 1)
	shift &= 63
	for _, w := range src {
		ends[w>>shift&digit]++
	}
	start := 0
	for i, count := range ends {
		ends[i] = start
		start += count
	}
	for _, w := range src {
		next := &ends[w>>shift&digit]
		dst[*next] = w
		*next++
	}
}

func insertionSort(words []uint64, mask uint64) {
	for i := 1; i < len(words); i++ {
		w, j := words[i], i
		for ; j > 0 && words[j-1]&mask > w&mask; j-- {
			words[j] = words[j-1]
		}
		words[j] = w
	}
}
