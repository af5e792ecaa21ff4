//go:build !purego

package bytemask

//go:noescape
func between(masks []uint64, text []byte, low, count byte)

func offsets(dst []uint16, masks []uint64, first int) int { return offsetsPlain(dst, masks, first) }
