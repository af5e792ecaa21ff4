//go:build !purego

package bytemask

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT

func between(masks []uint64, text []byte, low, count byte) {
	if hasVectors {
		betweenAVX2(masks, text, low, count)
	} else {
		betweenPlain(masks, text, low, count)
	}
}

func offsets(dst []uint16, masks []uint64, first int) int {
	if hasVectors {
		return offsetsBMI(dst, masks, first)
	}
	return offsetsPlain(dst, masks, first)
}

//go:noescape
func betweenAVX2(masks []uint64, text []byte, low, count byte)

//go:noescape
func offsetsBMI(dst []uint16, masks []uint64, first int) int
