package bytemask

import (
	"math/bits"
	"slices"
)

// MaxOffsets is how many bytes the masks of one call of AppendOffsets may describe.
const MaxOffsets = 1 << 16

// AppendOffsets appends the number of each bit that is set, in order. It may overwrite all of dst's capacity.
func AppendOffsets(dst []uint16, masks []uint64) []uint16 {
	for done := 0; done < len(masks); {
		const step = 16 // few enough that room for all their bits is little
		some := masks[done:min(done+step, len(masks))]
		dst = slices.Grow(dst, len(some)*Size)
		dst = dst[:len(dst)+offsets(dst[len(dst):cap(dst)], some, done*Size)]
		done += len(some)
	}
	return dst
}

// offsetsPlain is offsets without special instructions. Both number the bits from first on, and return their count.
// dst has room for every bit.
func offsetsPlain(dst []uint16, masks []uint64, first int) (count int) {
	for i, mask := range masks {
		for ; mask != 0; mask &= mask - 1 {
			dst[count] = uint16(first + i*Size + bits.TrailingZeros64(mask))
			count++
		}
	}
	return count
}
