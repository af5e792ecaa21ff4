package rows

import "fmt"

// These bound the memory and time that reading takes outside the budget. docs/input.md states them.
const (
	// MaxRow is the size of the longest row, which is that of the largest record.
	MaxRow = 512 << 20
	// MaxSkipLast is how many rows can be left out at the end of an input, all of which are held in memory.
	MaxSkipLast   = 10_000
	maxTop        = 32 << 20 // a header and all above it, or the blank lines above a first row
	maxColumns    = 1 << 20  // of a header; other rows are never held field by field
	maxDepth      = 10_000   // of JSON's arrays and objects
	maxBlankLines = 100_000  // above a header or a first row
)

var (
	errColumns    = fmt.Errorf("the header is over the limit of %d columns", maxColumns)
	errBlankLines = fmt.Errorf("the input's start is over the limit of %d blank lines", maxBlankLines)
	errTop        = fmt.Errorf("the input's start is over the limit of %d MiB for a header and the lines above it", maxTop>>20)
)
