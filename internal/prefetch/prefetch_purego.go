//go:build !(amd64 || arm64) || purego

package prefetch

// Ahead does nothing.
func Ahead([]byte) {}

// Pair does nothing.
func Pair(*byte, int) {}

// Pairs does nothing.
func Pairs([]*byte, int) {}

// All does nothing.
func All([]byte) {}
