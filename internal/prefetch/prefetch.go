//go:build (amd64 || arm64) && !purego

package prefetch

// Ahead starts to load what a reader that has come to b will need a few records later.
//
//go:noescape
func Ahead(b []byte)

// Addresses starts to load the cache line at each address.
//
//go:noescape
func Addresses(addresses []*byte)
