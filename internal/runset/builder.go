package runset

import (
	"context"
	"math"
	"time"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// This file is what a builder sees of its set. Apart from the calls that take the turn, a builder uses it
// only while it has the turn.

// A Builder holds the records that are not in a run yet. The set calls it in a turn. An error leaves it with
// all its records, unless it has aborted the set.
type Builder interface {
	// EndAdding is called once before Finish. An error, such as for an open adder, leaves the set as it is.
	EndAdding() error
	// Finish puts every record into a run. If it fails, a later call goes on from there.
	Finish(ctx context.Context) error
	// Flush puts records that hold that much memory, or all, into runs or into files of its own. It takes no
	// new memory for that, and starts no job.
	Flush(ctx context.Context, bytes int64, why Cause) error
	// Drop releases all memory but what counts towards the minimum, and with it any record that was not
	// flushed. It follows a Finish, a Flush of all, or the end of the set's life.
	Drop()
}

// InTurn calls work once it has the turn.
func (s *Set) InTurn(ctx context.Context, work func() error) error {
	if !s.tryTurn() {
		select {
		case <-s.turn:
		case <-ctx.Done():
			return s.check(ctx)
		}
	}
	defer s.endTurn()
	if err := s.check(s.Life); err != nil {
		return err
	}
	return s.contain(work)
}

func (s *Set) tryTurn() bool {
	select {
	case <-s.turn:
		return true
	default:
		return false
	}
}

func (s *Set) endTurn() { s.turn <- struct{}{} }

// Build is InTurn for adding records. An error of work ends the set.
func (s *Set) Build(work func() error) (err error) {
	defer s.Report(&err)
	err = s.InTurn(s.Life, func() error {
		if err := s.CheckAdding(); err != nil {
			return err
		}
		return s.Abort(work())
	})
	if err != nil && s.Life.Err() != nil {
		s.release()
	}
	return err
}

// finish ends adding, and leaves the set sorted. If it fails, a later call goes on from there.
func (s *Set) finish(ctx context.Context) error {
	if s.state.Load() >= sorted {
		return s.check(ctx)
	}
	return s.InTurn(ctx, func() error {
		if s.Adding() {
			if err := s.builder.EndAdding(); err != nil {
				return err
			}
			s.state.Store(finishing)
		}
		if err := s.check(ctx); err != nil {
			return err
		}
		if s.state.Load() == finishing {
			if err := s.awaitJob(ctx); err != nil { // or the caller could run one of its writes, and outstay ctx
				return err
			}
			if err := s.builder.Finish(ctx); err != nil {
				return err
			}
			s.builder.Drop()
			s.state.Store(limiting)
		}
		if s.Config.Limit > 0 {
			return s.runJob(ctx, nil, func() error { return s.applyLimit(ctx) })
		}
		s.state.CompareAndSwap(limiting, sorted)
		if s.workspace() == nil || s.view().Resident() > 0 {
			return nil
		}
		return s.runJob(ctx, nil, func() error { return s.spill(ctx, 0, ForReading) }) // frees the workspace
	})
}

// State returns the set as the planner sees it.
func (s *Set) State() plan.State { return s.view().State }

// Prepare takes a workspace for spilling that many bytes, or a larger one than before, so that a spill needs
// no memory. A builder calls it before it goes above the account's minimum. It is never refused while
// Config.MinMemory of that is unused.
func (s *Set) Prepare(ctx context.Context, expected int64) error {
	held, share, codec := s.workspace(), s.Account.Usage().Share, s.Config.runFormat().Codec
	wanted := s.Planner.Spill(codec, min(expected, share))
	if held != nil && wanted.Memory() <= held.Memory()/4*5 {
		return nil
	}
	space, err := merge.NewWorkspace(ctx, s.Account, wanted)
	if err == pagepool.ErrRefused {
		if held != nil {
			return nil
		}
		space, err = merge.NewWorkspace(ctx, s.Account, s.Planner.Spill(codec, 0))
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	if s.space == nil || !s.busy {
		s.space, space = space, s.space
	}
	s.mu.Unlock()
	space.Close()
	return nil
}

func (s *Set) workspace() *merge.Workspace {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.space
}

func (s *Set) freeWorkspace() {
	var space *merge.Workspace
	s.update(func() { space, s.space = s.space, nil })
	space.Close()
}

// Take returns memory, and spills runs to get it. It is refused only when none is left to spill.
func (s *Set) Take(ctx context.Context, size int) (page pagepool.Page, err error) {
	err = s.grow(ctx, int64(size), func() error {
		page, err = s.Account.Take(ctx, size)
		return err
	})
	return page, err
}

// Reserve is like Take, for memory on the heap.
func (s *Set) Reserve(ctx context.Context, bytes int64) error {
	return s.grow(ctx, bytes, func() error { return s.Account.Reserve(ctx, bytes) })
}

func (s *Set) grow(ctx context.Context, bytes int64, try func() error) error {
	for {
		v := s.view()
		step := s.Planner.Grow(v.State, bytes, false)
		if step.Action == plan.SpillAhead {
			s.spillAhead(v, step)
		}
		if step.Action == plan.None || step.Action == plan.SpillAhead {
			if err := try(); err != pagepool.ErrRefused {
				return err
			}
			step = s.Planner.Grow(v.State, bytes, true)
		}
		if err := s.freeMemory(ctx, v, step, bytes); err != nil {
			return err
		}
	}
}

// freeMemory frees memory by a step or, if a job is doing so already, by waiting for that.
func (s *Set) freeMemory(ctx context.Context, v view, step plan.Step, bytes int64) error {
	if now := s.view(); now.busy {
		wait := Event{Kind: waitEvent, Cause: ForBudget, Start: time.Now(), Bytes: bytes}
		wait.Err = s.awaitJob(ctx)
		Since(&s.waitTime, wait.Start)
		s.note(ctx, wait)
		return wait.Err
	} else if step.Action == plan.None && now.snapshot == v.snapshot {
		return pagepool.ErrRefused
	}
	if err := s.carryOut(ctx, v, step, ForBudget); err != nil {
		return err
	}
	return s.compact(ctx)
}

// compact merges runs if there are too many to keep a list of. It follows a spill, when memory is free.
func (s *Set) compact(ctx context.Context) error {
	for {
		v := s.view()
		step := s.Planner.Compact(v.State, s.Config.runFormat().Codec)
		if step.Action == plan.None {
			return nil
		}
		if err := s.carryOut(ctx, v, step, forManyRuns); err == pagepool.ErrRefused {
			return nil // a later call makes up for it
		} else if err != nil {
			return err
		}
	}
}

// Spill writes all resident runs to disk. If it fails, they stay.
func (s *Set) Spill(ctx context.Context, why Cause) error {
	if err := s.runJob(ctx, nil, func() error { return s.spill(ctx, math.MaxInt64, why) }); err != nil {
		return err
	}
	return s.compact(ctx)
}

// Empty spills every record, and leaves the set within its minimum.
func (s *Set) Empty() error {
	return s.runJob(s.Life, nil, func() error { return s.flushAndSpill(math.MaxInt64, ForBudget) })
}

// SpillRecord writes a run of one record, which is too large for memory, after spilling all others.
func (s *Set) SpillRecord(rank, partition int, record serde.Record, size int) error {
	if err := s.Spill(s.Life, forLargeRecord); err != nil {
		return err
	}
	// It does not run as a job, which could outlast the record. Holding the turn, it keeps the workspace,
	// and with nothing resident no job can write.
	if err := s.Prepare(s.Life, 0); err != nil {
		return err
	}
	extent, err := s.writeRun(s.Life, spillEvent, forLargeRecord, int64(size), func(w *run.ExtentWriter) (int, error) {
		w.NoteBlockSize(s.Config.runBlock(s.workspace().Batch.Frames))
		return size, s.workspace().WriteRecord(s.Life, partition, record, s.Config.runFormat(), w.Write)
	})
	if err == nil {
		s.Add(extent, rank)
	}
	return err
}
