// Package hilbert orders points along Hilbert's curve, on which points that follow each other are neighbours.
package hilbert

// Index returns how far along the curve a point lies, in a cube whose coordinates have that many bits. All
// coordinates together may have 64. It overwrites the point.
//
// The method is John Skilling's, from "Programming the Hilbert curve" (2004).
func Index(point []uint32, bits int) (index uint64) {
	// From the largest cube inwards, the lower bits are turned and mirrored into the frame of the cube they lie in.
	first := point[0]
	for level := bits - 1; level > 0; level-- {
		lower := uint32(1)<<level - 1
		first ^= lower & -(first >> level & 1)
		for axis := 1; axis < len(point); axis++ {
			mirrors := -(point[axis] >> level & 1)
			swapped := (first ^ point[axis]) & lower &^ mirrors
			first ^= swapped | lower&mirrors
			point[axis] ^= swapped
		}
	}
	point[0] = first

	// Their bits, taken in turn, are now the index in Gray's code.
	for level := bits - 1; level >= 0; level-- {
		for _, coordinate := range point {
			index = index<<1 | uint64(coordinate>>level&1)
		}
	}
	for shift := 1; shift < 64; shift *= 2 {
		index ^= index >> shift
	}
	return index
}
