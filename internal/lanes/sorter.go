// Package lanes turns the records of any number of adders into the runs of a set. It is the engine
// behind the public sorters.
//
// The path of a record, and the file for each step:
//
//	inbox.go   An adder frames it on the heap, with no lock, and notes a pointer.
//	lane.go    A full inbox is copied into a stage, under the set's lock.
//	stage.go   The crew sorts a full stage into a page while all of it is in cache.
//	table.go   If values are combined, stages are dealt to the shards of a hash table first.
package lanes

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/runset"
)

const (
	// fixedMemory is the heap of any sorter: its own inbox, and a page for what that holds at the end.
	fixedMemory = 2*inboxMemory + 1<<10
	// minMemory holds a workspace, a stage and enough pages for runs of a useful size.
	minMemory = 512 << 10
)

// A Sorter is a run set with its lane. One that the program drops is closed, so callers keep it alive while
// they use its Set.
type Sorter struct {
	*runset.Owner
	// Own is the inbox of the sorter's own Add, which the first read closes.
	Own *Inbox

	lane    *lane
	minimum int64 // of the account, without adders
}

// New returns a sorter, which must be closed.
func New(ctx context.Context, config runset.Config) (*Sorter, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	l := new(lane)
	minimum := max(minMemory, fixedMemory+config.MinMemory())
	owner, err := runset.New(ctx, config, minimum, l)
	if err != nil {
		return nil, err
	}
	s := &Sorter{Owner: owner, Own: &l.own, lane: l, minimum: minimum}
	if err := l.start(ctx, s.Set); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// NewInbox opens an adder. It does not take the set's lock, which a spill may hold for long, so it only
// checks that the inbox will fit. The memory is taken at the first record.
func (s *Sorter) NewInbox() (*Inbox, error) {
	a := &s.lane.adders
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case s.Set.Life.Err() != nil:
		return nil, errs.Cause(s.Set.Life)
	case a.ended:
		return nil, errs.ErrFinished
	case s.minimum+int64(len(a.open)+1)*inboxMemory > s.Set.Account.MinCeiling():
		return nil, fmt.Errorf("%w for more than %d adders, which take %d bytes each", errs.ErrBudget, len(a.open), inboxMemory)
	}
	if a.open == nil {
		a.open = make(map[*Inbox]struct{})
	}
	in := new(Inbox)
	in.init(s.lane)
	a.open[in] = struct{}{}
	return in, nil
}

// adders is the open inboxes of a sorter, apart from its own, and the count of what has left any inbox.
type adders struct {
	mu    sync.Mutex // may be taken with the set's lock held
	open  map[*Inbox]struct{}
	ended bool

	records, bytes int64
}

// Stats are documented in package unsafesort, whose type has the same fields.
type Stats = struct {
	Records, BytesIn, BytesOut                                   int64
	Spills, SpilledBytes, SpilledMemory, MergePasses, PeakMemory int64
	SortTime, SpillTime, MergeTime, WaitTime                     time.Duration
	DiskUsed, PeakDisk, MergeDone, MergeTotal                    int64
}

// Stats is safe from any goroutine, also after Close.
func (s *Sorter) Stats() Stats {
	stats := StatsOf(s.Set)
	stats.SortTime = duration(&s.lane.sortTime)
	a := &s.lane.adders
	a.mu.Lock()
	defer a.mu.Unlock()
	stats.Records, stats.BytesIn = s.Own.tally()
	for in := range a.open {
		records, bytes := in.tally()
		stats.Records += records
		stats.BytesIn += bytes
	}
	stats.Records += a.records
	stats.BytesIn += a.bytes
	return stats
}

// StatsOf returns the figures that a set keeps, whatever its lane.
func StatsOf(set *runset.Set) Stats {
	stats := Stats{
		BytesOut: set.BytesOut.Load(), PeakMemory: set.Account.Usage().Peak, MergePasses: set.Passes.Load(),
		Spills: set.Spills.Load(), SpilledBytes: set.SpilledBytes.Load(), SpilledMemory: set.SpilledMemory.Load(),
		SpillTime: duration(&set.SpillTime), MergeTime: duration(&set.MergeTime), WaitTime: duration(&set.WaitTime),
	}
	stats.DiskUsed, stats.PeakDisk = set.Disk.Usage()
	stats.MergeDone, stats.MergeTotal = set.Progress()
	return stats
}

func duration(nanoseconds *atomic.Int64) time.Duration { return time.Duration(nanoseconds.Load()) }
