package serde

import (
	"math/bits"
	"sync"
)

// idleBuffers holds buffers for frames above BlockSize, as *[]byte, until the collector takes them.
var idleBuffers sync.Pool

// newBuffer returns an empty buffer with room for at least size bytes.
func newBuffer(size int) []byte {
	if size <= BlockSize {
		return make([]byte, 0, size)
	}
	step := 1 << (bits.Len(uint(size)) - 4) // at most an eighth more, so that like sizes can share
	size = (size + step - 1) / step * step
	if idle, ok := idleBuffers.Get().(*[]byte); ok && size <= cap(*idle) && cap(*idle) <= size+size/4 {
		return (*idle)[:0]
	}
	return make([]byte, 0, size)
}

// Recycle lets a later Reader use a buffer of the heap, to which nothing else may refer.
func Recycle(buffer []byte) {
	if cap(buffer) > BlockSize {
		idleBuffers.Put(new(buffer))
	}
}
