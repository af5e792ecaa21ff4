package runset

import (
	"context"
	"runtime"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
)

// This file gets memory for the lane, and gives it back to the pool. All of it needs the set's lock.

// Scale is the memory that the set plans for.
func (s *Set) Scale() int64 {
	usage := s.Account.Usage()
	return max(usage.Share, usage.Used)
}

// Resident is the memory that spilling every run would free.
func (s *Set) Resident() int64 {
	if s.spilling == nil {
		return memoryOf(s.runs[s.firstResident():])
	}
	return s.spilling.memory.Load() + memoryOf(s.runs[s.spilling.to:])
}

// Prepare takes the workspace, so that a later spill needs no memory. A lane calls it before it goes
// above the account's minimum. It is never refused while Config.MinMemory of that is unused.
func (s *Set) Prepare(ctx context.Context) error { return s.prepareFor(ctx, s.Account.Usage().Share) }

func (s *Set) prepareFor(ctx context.Context, scale int64) (err error) {
	if s.space != nil {
		return nil
	}
	if !s.frugal {
		s.space, err = merge.NewWorkspace(ctx, s.Account, s.Config.plan(scale))
		if err != pagepool.ErrRefused {
			return err
		}
	}
	s.space, err = merge.NewWorkspace(ctx, s.Account, s.Config.plan(0))
	return err
}

// freeWorkspace gives back what Prepare took.
func (s *Set) freeWorkspace() {
	s.space.Close()
	s.space = nil
}

// Take returns memory, and spills runs to get it. It is refused only when none is left to spill.
func (s *Set) Take(ctx context.Context, size int) (page pagepool.Page, err error) {
	err = s.get(ctx, int64(size), func() error {
		page, err = s.Account.Take(ctx, size)
		return err
	})
	return page, err
}

// Reserve is like Take, for memory on the heap.
func (s *Set) Reserve(ctx context.Context, bytes int64) error {
	return s.get(ctx, bytes, func() error { return s.Account.Reserve(ctx, bytes) })
}

func (s *Set) get(ctx context.Context, bytes int64, try func() error) error {
	if err := s.trimIfDue(ctx); err != nil {
		return err
	}
	if err := s.spillAhead(ctx); err != nil {
		return err
	}
	for {
		spillable := s.firstResident() < len(s.runs)
		if !spillable || !s.crowdsMerge(bytes) {
			if err := try(); !spillable || err != pagepool.ErrRefused {
				return err
			}
		}
		if err := s.spillSome(ctx); err != nil {
			return err
		}
	}
}

// need is the least that a merge of runs takes besides its workspace.
func (s *Set) need(runs []run.Info) int64 { return need(s.Order(), runs) }

// Headroom is the memory that a lane should leave free, so that its last records need not be spilled
// to make room for the merge.
func (s *Set) Headroom() int64 {
	const sampled = 64 // more runs than these are taken to be like the newest
	onDisk := s.firstResident()
	if onDisk == 0 {
		return 0
	}
	infos := merge.Infos(s.runs[max(0, onDisk-sampled):onDisk])
	need := s.need(infos) * int64(onDisk+1) / int64(len(infos))
	return min(2*need, s.Account.Usage().Share/4)
}

// crowdsMerge reports whether taking more would leave too little to merge the runs with. That is no reason
// to spill less than the merge needs, since small runs make it need more.
func (s *Set) crowdsMerge(bytes int64) bool {
	usage := s.Account.Usage()
	if usage.Used <= usage.Share/2 || usage.Available-bytes >= usage.Share/4 {
		return false
	}
	headroom := s.Headroom()
	return usage.Available-bytes < headroom && s.Resident() >= headroom
}

// Shed spills every record that it can, and leaves the set within its minimum. An error of the lane's
// Flush sticks. After any other, the set has all its records.
func (s *Set) Shed(ctx context.Context, why Cause) error {
	if err := s.Fail(ctx, s.lane.Flush(ctx)); err != nil {
		return err
	}
	if spiller, ok := s.lane.(Spiller); ok {
		if err := spiller.Spill(ctx, why); err != nil {
			return err
		}
	}
	if err := s.Spill(ctx, why); err != nil {
		return err
	}
	s.lane.Drop()
	s.freeWorkspace()
	return nil
}

// giveBack is how the pool gets memory for another sorter, on that one's goroutine.
func (s *Set) giveBack(ctx context.Context) {
	if !s.TryLock() {
		return
	}
	defer s.Unlock()
	owner := s.owner.Value()
	if owner == nil { // it is about to be closed, which frees everything
		return
	}
	defer runtime.KeepAlive(owner)
	if s.usable() != nil || !s.trySuspendReaders() {
		return
	}
	ctx, done := s.within(ctx)
	defer done()
	if err := s.Shed(ctx, forPool); err != nil && !endedBy(ctx, err) {
		s.Account.CannotSpill(err)
	}
}
