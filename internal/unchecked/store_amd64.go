//go:build !purego

package unchecked

// Publish is atomic.StoreUint32 for a word that only the caller writes. It does not wait for earlier stores to reach
// the cache, which would take longer than to add a short record.
//
//go:noescape
func Publish(word *uint32, value uint32)
