//go:build (amd64 || arm64) && !purego

package prefetch

// Ahead starts to load what a reader that has come to b will need a few records later.
//
//go:noescape
func Ahead(b []byte)

// Pair starts to load the cache lines at address, and at distance bytes past it.
//
//go:noescape
func Pair(address *byte, distance int)

// Pairs is Pair for each address.
//
//go:noescape
func Pairs(addresses []*byte, distance int)

// All starts to load all of b, which should be a few kilobytes at most.
//
//go:noescape
func All(b []byte)
