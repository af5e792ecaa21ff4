package unsafesort

import (
	"context"
	"time"
)

// An Observer hears of a sorter's slow steps once they have ended.
//
// Observe runs within a call on the sorter, with no lock held, and on several goroutines at once if
// several use the sorter. So it may call Stats, and may use other sorters of the same pool. A step that
// ran in the background, or for another user of the pool, is reported by a later call, at the latest by
// Close. The context has the values of the call for which the step was made, or of the sorter's own
// context, and may have ended. Nothing more is heard of a sorter that is dropped without Close.
//
// A panic in Observe ends the sorter with a [PanicError]. A commit that has succeeded by then still returns
// nil, and later calls and Close return the error.
type Observer interface {
	Observe(context.Context, Event)
}

// An Event is one step of a sorter. Later releases may add fields, kinds and causes.
type Event struct {
	Kind     EventKind
	Cause    EventCause
	Start    time.Time
	Duration time.Duration
	Bytes    int64  // written to disk or to the output, or waited for
	Path     string // the directory of a spill or merge pass, or the prefix of a commit
	Err      error  // nil unless the step has failed
}

// EventKind says what a sorter has done.
type EventKind string

// The kinds of event.
const (
	// EventSpill is records written from memory to disk. Each directory that refuses a spill or a merge pass
	// has an event of its own, with its Err, also when another directory then takes it.
	EventSpill EventKind = "spill"
	// EventMergePass is runs on disk merged into one. A pass over all runs can take several of these.
	EventMergePass EventKind = "merge pass"
	// EventMemoryWait is a wait for other users of the pool, or for a spill on another worker.
	EventMemoryWait EventKind = "memory wait"
	// EventCommit is a Commit or a WriteOutput.
	EventCommit EventKind = "commit"
)

// EventCause says why a sorter has done it.
type EventCause string

// The causes of events.
const (
	// CauseBudget means that the sorter had used up the memory that it could get, or had reached the
	// option SpillAfter of a shuffle.
	CauseBudget EventCause = "budget"
	// CausePool means that another user of the pool needed this sorter's memory, or held what it needed.
	CausePool EventCause = "pool"
	// CauseLargeRecord means that one record did not fit in memory.
	CauseLargeRecord EventCause = "large record"
	// CauseReading means that a read or a commit needed room to merge.
	CauseReading EventCause = "reading"
	// CauseManyRuns means that there were too many runs to keep a list of.
	CauseManyRuns EventCause = "many runs"
	// CauseLimit means that the records within [KeyOptions].Limit did not fit in memory.
	CauseLimit EventCause = "limit"
	// CauseCaller means that the caller asked for it.
	CauseCaller EventCause = "caller"
)
