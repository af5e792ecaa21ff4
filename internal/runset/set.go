// Package runset owns what every kind of sorter has in common: its account, its runs, the decision to
// spill, its readers and its state. It is the only code that answers the pool's call for memory.
//
// A [Lane] turns arriving records into runs, and knows nothing of disks. It works under the set's
// lock, through the methods that say so.
package runset

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/tungsort/tungsort/internal/crew"
	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
)

// A Lane holds the records that are not in a run yet. The set calls it with the lock held.
type Lane interface {
	// EndAdding is called once before Finish. An error, such as for an open adder, leaves the set as it is.
	EndAdding() error
	// Finish puts every record into a run. If ctx stops it, a later call goes on from there.
	Finish(ctx context.Context) error
	// Flush puts what it can into runs, and takes no new memory for that.
	Flush(ctx context.Context) error
	// Drop gives back all memory but what counts towards the minimum, and with it any record that was not
	// flushed. It follows a Finish, a Flush and a spill, or the end of the set's life.
	Drop()
}

type state int

const (
	adding    state = iota
	finishing       // adding has ended, and the lane may still hold records
	sorted          // every record is in a run, and any number of readers may come
	draining        // the one reader of a set with ReadOnce is open
	spent           // that reader has consumed records, so the runs are gone
	closed
)

// Counters can be read from any goroutine. Times are in nanoseconds.
type Counters struct {
	Spills, SpilledBytes, SpilledMemory, Passes atomic.Int64
	BytesOut                                    atomic.Int64 // of the latest output, so far
	SpillTime, MergeTime, WaitTime              atomic.Int64
}

// Since adds the time since start to counter.
func Since(counter *atomic.Int64, start time.Time) { counter.Add(int64(time.Since(start))) }

// A Set is one sorter's runs, oldest first. Those that hold memory are always the newest.
type Set struct {
	Counters
	Config  Config // without the functions, which Order has
	Account *pagepool.Account
	Disk    *disk.Space
	Crew    *crew.Crew
	// Life ends with the caller's context, with Close or with a failure. Its cause is the error that sticks.
	Life context.Context

	owner     weak.Pointer[Owner]
	cleanup   runtime.Cleanup
	end       context.CancelCauseFunc
	stopWatch func() bool
	ownPool   *pagepool.Pool
	queue     eventQueue
	progress  atomic.Pointer[progress] // of the latest reading of all records

	// Mutex guards the rest, and the lane. In a step, a reader may read runs and floors without it, and
	// the one reader of ReadOnce may raise the floors. Locks are taken in this order: this one, a reader's,
	// then the crew's or the pool's. Another sorter's goroutine only ever tries the first two.
	sync.Mutex
	state      state
	lane       Lane
	runs       []run.Run
	floors     []int64          // for each run, the offset of its first record that has not been consumed
	files      disk.Files       // of the runs on disk
	space      *merge.Workspace // held whenever the set is above its minimum, so that a spill needs no memory
	frugal     bool             // only the smallest workspace is taken, since a merge has needed all the rest
	spilling   *backgroundSpill // nil unless one has started and has not been awaited
	sweep      int              // the run at which the current merge pass goes on
	trimmed    int64            // the memory of the runs after the latest trim to the Limit
	readers    []*reader
	unreported error // a panic in the observer that came after a commit had succeeded
	cramped    bool  // making room for more readers has failed, so they take turns
}

// New opens a set's account, with that much set aside. When ctx ends, the set frees all that it holds.
// The lane may be nil. Another goroutine may call its Flush or Drop as soon as New has returned. The caller
// keeps the Owner alive for as long as it uses the set.
func New(ctx context.Context, config Config, minMemory int64, lane Lane) (*Owner, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	config.Compare = config.Compare.Blaming()
	owner := &Owner{order: config.Order, observer: config.Observer}
	defer runtime.KeepAlive(owner)
	config.Compare, config.Combine, config.Observer = nil, nil, nil
	s := &Set{Config: config, Disk: config.openSpace(ctx), Crew: crew.New(config.workers()), owner: weak.Make(owner), lane: lane}
	if lane == nil {
		s.lane = noLane{}
	}
	if err := s.open(ctx, minMemory); err != nil {
		_ = s.tell() // reports the failed wait; if the observer panics, err is still the error to return
		return nil, err
	}
	owner.Set = s
	s.cleanup = runtime.AddCleanup(owner, func(s *Set) { _ = s.Close() }, s)
	return owner, nil
}

func (s *Set) open(ctx context.Context, minMemory int64) (err error) {
	s.Lock() // the pool knows the set before it is whole
	defer s.Unlock()
	s.Account, s.ownPool, err = s.Config.openAccount(ctx, pagepool.AccountOptions{Min: minMemory, Spill: s.giveBack, Waited: s.waited})
	if err != nil {
		return err
	}
	s.Life, s.end = context.WithCancelCause(ctx)
	s.Crew.CutShort = func() { s.end(errs.ErrGoexit) } // before the lock is free for anyone else
	s.stopWatch = context.AfterFunc(s.Life, func() {
		s.Lock()
		defer s.Unlock()
		_ = s.release() // nobody is left to tell that an unnamed file did not close well
	})
	return nil
}

type noLane struct{}

func (noLane) EndAdding() error             { return nil }
func (noLane) Finish(context.Context) error { return nil }
func (noLane) Flush(context.Context) error  { return nil }
func (noLane) Drop()                        {}

// within returns a context that ends with ctx or with the set.
func (s *Set) within(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.Life, func() { cancel(errs.Cause(s.Life)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (s *Set) usable() error {
	if s.state == closed {
		return errs.ErrClosed
	}
	if s.Life.Err() != nil {
		return errs.Cause(s.Life)
	}
	return nil
}

// CheckAdding says why no record can be added, if none can. The lock must be held.
func (s *Set) CheckAdding() error {
	if err := s.usable(); err != nil || s.state == adding {
		return err
	}
	return errs.ErrFinished
}

// Adding reports whether adding has not ended. The lock must be held.
func (s *Set) Adding() bool { return s.state == adding }

// Fail makes err stick and frees all that the set holds, unless err is nil or only says that the
// context of one call has ended. The lock must be held.
func (s *Set) Fail(call context.Context, err error) error {
	if err == nil || s.Life.Err() == nil && endedBy(call, err) {
		return err
	}
	s.stopWatch()
	s.end(err)
	_ = s.release() // err matters more
	return errs.Cause(s.Life)
}

func endedBy(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, errs.Cause(ctx))
}

// Add takes a run that is newer than all others. One on disk can only follow others on disk. The
// lock must be held.
func (s *Set) Add(r run.Run) {
	s.runs = append(s.runs, r)
	s.floors = append(s.floors, 0)
}

// Finish ends adding, and leaves every record in a run. The lock must be held.
func (s *Set) Finish(ctx context.Context) error {
	if err := s.usable(); err != nil {
		return err
	}
	if s.state == adding {
		if err := s.lane.EndAdding(); err != nil {
			return err
		}
		s.state = finishing
	}
	if err := errs.Cause(ctx); err != nil || s.state != finishing {
		return err
	}
	err := s.lane.Finish(ctx)
	if err == nil {
		err = s.awaitSpill(ctx)
	}
	if err == nil {
		s.lane.Drop()
		err = s.applyLimit(ctx)
	}
	if err == nil {
		s.state = sorted
	}
	return s.Fail(ctx, err)
}

// Close frees the set's memory and deletes its spill files. It may be called twice.
func (s *Set) Close() (err error) {
	defer s.Report(&err)
	s.cleanup.Stop()
	s.stopWatch()
	s.end(errs.ErrClosed)
	s.Lock()
	defer s.Unlock()
	s.state = closed
	err = errors.Join(s.unreported, s.release())
	s.unreported = nil
	return err
}

// release frees all that the set holds, once it has no more use for it. It may be called again.
func (s *Set) release() error {
	s.suspendReaders()
	s.abandonSpill()
	s.lane.Drop()
	for _, r := range s.runs {
		if owned, ok := r.(run.Owned); ok && r.Info().Memory > 0 { // closing the files frees the others
			owned.Free()
		}
	}
	s.runs = nil
	s.floors = nil
	s.freeWorkspace()
	err := s.Disk.Close()
	s.Account.Close()
	if s.ownPool != nil {
		s.ownPool.Close()
	}
	return err
}
