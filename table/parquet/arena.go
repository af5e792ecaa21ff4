package parquet

import (
	"context"
	"fmt"
	"math"
	"runtime"

	"github.com/tungsort/tungsort/internal/sys"
)

// An arena is memory outside the Go heap that buffers are cut from. Only what is written to is resident, so a
// forged size costs nothing, and all of it goes back to the system at once. The zero value has none.
type arena struct {
	mapping sys.Mapping
	used    int
	cleanup runtime.Cleanup // is for a writer that was abandoned in a write to a pipe
}

// bufferSize is what a buffer of some capacity takes of an arena.
func bufferSize(capacity int64) int64 { return (capacity + padding + 63) &^ 63 }

// reset ends the life of all buffers, and makes room for that many bytes of new ones.
func (a *arena) reset(ctx context.Context, size int64) (err error) {
	a.used = 0
	if size <= int64(len(a.mapping.Bytes)) {
		return nil
	}
	a.free()
	size += size / 8 // The next row group may be a little larger.
	if size > math.MaxInt {
		return fmt.Errorf("%d bytes of pages do not fit in this machine's addresses", size)
	}
	if a.mapping, err = sys.Map(ctx, int(size), false); err != nil {
		return err
	}
	a.cleanup = runtime.AddCleanup(a, func(m sys.Mapping) { _ = m.Unmap() }, a.mapping)
	return sys.Commit(a.mapping.Bytes)
}

// buffer returns an empty one, whose capacity includes the padding.
func (a *arena) buffer(capacity int64) []byte {
	start := a.used
	a.used += int(bufferSize(capacity))
	return a.mapping.Bytes[start:start:a.used]
}

func (a *arena) free() {
	if a.mapping.Bytes != nil {
		a.cleanup.Stop()
		_ = a.mapping.Unmap() // which fails only for what is no mapping
		a.mapping = sys.Mapping{}
	}
}
