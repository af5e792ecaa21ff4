//go:build !purego

package bytemask

import "testing"

func TestWithoutTheNewestInstructions(t *testing.T) {
	for _, has := range []*bool{&hasCompress, &hasVectors} {
		was := *has
		t.Cleanup(func() { *has = was })
		*has = false
		TestEveryRangeAmongEveryByte(t)
		TestLargestOffsets(t)
	}
}
