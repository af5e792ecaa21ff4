package store

import (
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/sys"
)

const (
	// mostUnparked is how many outputs of a process keep their two descriptors in spite of LimitDescriptors.
	// Their reads are a few microseconds faster.
	mostUnparked = 16
	// mostParked keeps their mappings to half of the 65,530 that Linux allows a process by default.
	mostParked = 16_000
)

var unparkedOutputs, parkedOutputs atomic.Int64

// LimitDescriptors lets a process keep thousands of outputs open. Past the first few, it parks an output's
// files where the system allows that. It must be called before the output is used, and only once.
func (o *Output) LimitDescriptors() {
	if o.file == nil || o.countIn(&unparkedOutputs, mostUnparked) || !o.countIn(&parkedOutputs, mostParked) {
		return
	}
	o.file = nil
	park(&o.data)
	park(&o.fences.file)
}

// countIn adds the output to a count until it is closed, unless that would pass a limit.
func (o *Output) countIn(count *atomic.Int64, limit int64) bool {
	if count.Add(1) > limit {
		count.Add(-1)
		return false
	}
	o.counted = count
	return true
}

func park(file *sys.ReaderAtCloser) {
	open, ok := (*file).(*sys.File)
	if !ok {
		return
	}
	if parked, err := open.Park(); err == nil { // otherwise it keeps its descriptor
		*file = parked
	}
}
