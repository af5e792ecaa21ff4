package unsafesort

import (
	"sync"
	"sync/atomic"
	"time"
)

// Stats are a sorter's figures. Phases overlap when there are several workers, so their times can add
// up to more than has passed.
type Stats struct {
	Records       int64 // accepted by Add
	BytesIn       int64 // of their keys and values
	BytesOut      int64 // stored in the latest output, so far
	Spills        int64
	SpilledBytes  int64 // written to the spill file, by merge passes too
	SpilledMemory int64 // what the spilled records took in memory
	MergePasses   int64 // over the runs, before the final merge
	PeakMemory    int64 // never above the budget

	SortTime  time.Duration // of pages
	SpillTime time.Duration
	MergeTime time.Duration // in Commit and All, without the caller's own steps
	WaitTime  time.Duration // for memory from the pool, or from a spill on another worker
}

// counters can be read from any goroutine. Times are in nanoseconds.
type counters struct {
	mu               sync.Mutex // makes emptying the inbox one step
	records, bytesIn int64      // of all that has left the inbox

	spilledMemory, sortTime, waitTime atomic.Int64
}

func (c *core) stats() Stats {
	c.counters.mu.Lock()
	defer c.counters.mu.Unlock()
	records, bytes := c.inbox.tally()
	return Stats{
		Records:       c.counters.records + records,
		BytesIn:       c.counters.bytesIn + bytes,
		BytesOut:      c.runs.BytesOut.Load(),
		Spills:        c.runs.Spills.Load(),
		SpilledBytes:  c.runs.SpilledBytes.Load(),
		SpilledMemory: c.counters.spilledMemory.Load(),
		MergePasses:   c.runs.Passes.Load(),
		PeakMemory:    c.account.Usage().Peak,
		SortTime:      time.Duration(c.counters.sortTime.Load()),
		SpillTime:     time.Duration(c.runs.SpillTime.Load()),
		MergeTime:     time.Duration(c.runs.MergeTime.Load()),
		WaitTime:      time.Duration(c.counters.waitTime.Load()),
	}
}
