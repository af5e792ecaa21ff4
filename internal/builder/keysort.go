package builder

import (
	"bytes"
	"math/bits"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/unchecked"
	"github.com/tungsort/tungsort/radix"
)

const (
	// fewKeys is the most that are sorted by comparing them.
	fewKeys = 4
	// maxSkip bounds one look for a shared prefix, which the last key may prove to have been wasted.
	maxSkip = 64
	// countBits hold how many bytes of a word's prefix the key has.
	countBits = 3
)

// keySort orders the pointers of one partition by key, stably. It packs a few bytes of each key
// above the pointer's offset, radix-sorts by them, and goes on to later bytes wherever words tie.
type keySort struct {
	frames     []byte
	compare    func(a, b []byte) int
	offsetBits int
	offsetMask uint64
	width      int // key bytes in a word
}

func newKeySort(frames []byte, compare func(a, b []byte) int) keySort {
	offsetBits := bits.Len(uint(len(frames)))
	return keySort{frames, compare, offsetBits, 1<<offsetBits - 1, (64 - countBits - offsetBits) / 8}
}

func (s *keySort) key(word uint64) []byte {
	return serde.TrustedKey(s.frames[word&s.offsetMask:])
}

// locate returns the start and the size of the key of the frame at an offset. A word can be read anywhere in it
// or at its end, since the frames have that much to spare.
func locate(frames []byte, offset uint64) (key unchecked.Pointer, size int) {
	key = unchecked.To(frames).Add(int(offset) + serde.HeaderSize)
	for shift := 0; ; shift += 7 {
		c := *key.Byte()
		key = key.Add(1)
		if size |= int(c&serde.ShortKey) << (shift & 31); c <= serde.ShortKey {
			return key, size
		}
	}
}

// sort leaves only the offsets of pointers as they were.
func (s *keySort) sort(pointers, scratch []uint64) {
	if s.compare == nil {
		s.sortFrom(0, pointers, scratch)
		return
	}
	for i, p := range pointers {
		offset := p & s.offsetMask
		key := s.key(offset)
		pointers[i] = uint64(len(key))<<sizeShift | uint64(cap(s.frames[offset:])-cap(key))<<headerShift | offset
	}
	defer errs.Blame()
	copy(scratch, pointers)
	s.mergeSort(pointers, scratch[:len(pointers)])
}

// In a sort with a Compare, a word has its key's size, and how far into the frame that starts, above the offset.
const (
	headerShift = 28
	sizeShift   = 32
)

func (s *keySort) keyOf(word uint64) []byte {
	start := word&(1<<headerShift-1) + word>>headerShift&15
	end := start + word>>sizeShift
	return s.frames[start:end:end]
}

// mergeSort sorts dst, and uses src, which has the same words, as scratch. Being stable, it needs no second
// look at keys that tie, and it calls Compare less often than a quicksort.
func (s *keySort) mergeSort(dst, src []uint64) {
	if len(dst) <= 2 {
		if len(dst) == 2 && s.compare(s.keyOf(src[0]), s.keyOf(src[1])) > 0 {
			dst[0], dst[1] = src[1], src[0]
		}
		return
	}
	half := len(dst) / 2
	s.mergeSort(src[:half], dst[:half])
	s.mergeSort(src[half:], dst[half:])
	left, right := 0, half
	if len(dst) < 16 || s.compare(s.keyOf(src[half-1]), s.keyOf(src[half])) > 0 { // or they are in order already
		for left < half && right < len(src) { // either side wins as often, so this compiles without a branch
			word, other, step := src[left], src[right], 0
			if s.compare(s.keyOf(word), s.keyOf(other)) > 0 {
				word, step = other, 1
			}
			dst[left+right-half] = word
			left += 1 - step
			right += step
		}
	}
	done := left + right - half
	done += copy(dst[done:], src[left:half])
	copy(dst[done:], src[right:])
}

// sortFrom sorts keys that share their first depth bytes.
func (s *keySort) sortFrom(depth int, words, scratch []uint64) {
	if len(words) <= fewKeys {
		s.insertionSort(depth, words)
		return
	}
	for skip := maxSkip; skip == maxSkip; depth += skip {
		skip = s.sharedBytes(depth, words)
	}
	s.pack(depth, words)
	radix.SortBits(words, scratch, s.offsetBits, 64)
	for i := 1; i < len(words); i++ {
		if words[i]^words[i-1] > s.offsetMask {
			continue
		}
		start, tied := i-1, words[i]
		for i < len(words) && words[i]^tied <= s.offsetMask {
			i++
		}
		if count := int(tied >> s.offsetBits & (1<<countBits - 1)); count == s.width { // or the keys have ended
			s.sortFrom(depth+count, words[start:i], scratch)
		}
	}
}

// pack puts the bytes of each key from a depth on into its word.
func (s *keySort) pack(depth int, words []uint64) {
	frames, offsetMask, width, shift := s.frames, s.offsetMask, s.width, s.offsetBits&63
	for i, w := range words {
		key, size := locate(frames, w&offsetMask)
		count := min(size-depth, width)
		prefix := bits.ReverseBytes64(key.Add(depth).Word() & unchecked.FirstBytes[count&7][0])
		words[i] = prefix | uint64(count)<<shift | w&offsetMask
	}
}

// sharedBytes is how many more bytes all the keys share, up to maxSkip.
func (s *keySort) sharedBytes(depth int, words []uint64) int {
	frames, offsetMask := s.frames, s.offsetMask
	first, end := locate(frames, words[0]&offsetMask)
	end = min(end, depth+maxSkip)
	for i := 1; i < len(words) && end > depth; i++ {
		key, size := locate(frames, words[i]&offsetMask)
		end = min(end, size)
		for at := depth; at < end; at += 8 {
			if differing := first.Add(at).Word() ^ key.Add(at).Word(); differing != 0 {
				end = min(end, at+bits.TrailingZeros64(differing)/8)
			}
		}
	}
	return end - depth
}

func (s *keySort) insertionSort(depth int, words []uint64) {
	for i := 1; i < len(words); i++ {
		w, j := words[i], i
		for key := s.key(w)[depth:]; j > 0 && bytes.Compare(s.key(words[j-1])[depth:], key) > 0; j-- {
			words[j] = words[j-1]
		}
		words[j] = w
	}
}
