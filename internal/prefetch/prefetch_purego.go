//go:build !(amd64 || arm64) || purego

package prefetch

// Ahead does nothing.
func Ahead([]byte) {}

// Addresses does nothing.
func Addresses([]*byte) {}
