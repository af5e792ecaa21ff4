//go:build (!amd64 && !arm64) || purego

package bytemask

func between(masks []uint64, text []byte, low, count byte) { betweenPlain(masks, text, low, count) }

func offsets(dst []uint16, masks []uint64, first int) int { return offsetsPlain(dst, masks, first) }
