//go:build !unix

package table

import "math"

// descriptorLimit is how many files the process may have open.
func descriptorLimit() int { return math.MaxInt32 }
