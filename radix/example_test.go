package radix_test

import (
	"fmt"

	"github.com/tungsort/tungsort/radix"
)

func ExampleSort() {
	words := []uint64{300, 7, 1 << 40, 42}
	radix.Sort(words, make([]uint64, len(words)))
	fmt.Println(words)
	// Output: [7 42 300 1099511627776]
}

// Pack each item's key above its position, sort by the key alone, and read the positions back.
func ExampleSortBits() {
	names := []string{"cherry", "fig", "banana", "kiwi", "yam"}
	words := make([]uint64, len(names))
	for i, name := range names {
		words[i] = uint64(len(name))<<32 | uint64(i)
	}
	radix.SortBits(words, make([]uint64, len(words)), 32, 64)
	for _, w := range words {
		fmt.Println(names[uint32(w)])
	}
	// Output:
	// fig
	// yam
	// kiwi
	// cherry
	// banana
}
