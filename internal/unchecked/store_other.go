//go:build !amd64 || purego

package unchecked

import "sync/atomic"

// Publish is atomic.StoreUint32.
func Publish(word *uint32, value uint32) { atomic.StoreUint32(word, value) }
