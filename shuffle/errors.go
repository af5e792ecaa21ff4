package shuffle

import (
	"fmt"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/partfile"
)

// ErrClosed means that a manager was closed, a shuffle unregistered or a writer ended.
var ErrClosed = partfile.ErrClosed

// ErrPartition means that a partition, or a count of them, is out of range.
var ErrPartition = partfile.ErrPartition

// ErrMismatch means that an output was not written for the dependency that its shuffle has now.
var ErrMismatch = errMismatch

var errMismatch = errs.ErrMismatch

// FetchError says which output could not be read. To recover, call [Handle.Invalidate] with Map, run
// that map task again, and read again from the start.
type FetchError struct {
	Shuffle, Map int
	// Partition is where the damage is or, if the whole output fails, the first that was wanted of it.
	Partition int
	// Err matches fs.ErrNotExist if the output is missing, and partfile.ErrCorrupt if it is damaged.
	// Otherwise it is the storage's last error.
	Err error
}

func (e *FetchError) Error() string {
	return fmt.Sprintf("fetch shuffle %d, map %d, partition %d: %v", e.Shuffle, e.Map, e.Partition, e.Err)
}

func (e *FetchError) Unwrap() error { return e.Err }
