//go:build !purego

package bytemask

import "golang.org/x/sys/cpu"

var (
	hasVectors  = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT
	hasCompress = hasVectors && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI2
)

// bitNumbers has 0 to 63, for offsetsAVX512.
var bitNumbers = func() (numbers [Size]byte) { //nolint:unused // The assembly reads it.
	for i := range numbers {
		numbers[i] = byte(i)
	}
	return numbers
}()

func between(masks []uint64, text []byte, low, count byte) {
	if hasVectors {
		betweenAVX2(masks, text, low, count)
	} else {
		betweenPlain(masks, text, low, count)
	}
}

func offsets(dst []uint16, masks []uint64, first int) int {
	switch {
	case hasCompress:
		return offsetsAVX512(dst, masks, first)
	case hasVectors:
		return offsetsBMI(dst, masks, first)
	}
	return offsetsPlain(dst, masks, first)
}

//go:noescape
func betweenAVX2(masks []uint64, text []byte, low, count byte)

//go:noescape
func offsetsBMI(dst []uint16, masks []uint64, first int) int

//go:noescape
func offsetsAVX512(dst []uint16, masks []uint64, first int) int
