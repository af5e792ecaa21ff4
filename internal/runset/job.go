package runset

import (
	"context"
	"math"
	"runtime"
	"slices"
	"weak"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/plan"
)

// This file starts jobs. They run under the set's own context: a caller's context only ends its wait, and
// lends its values to the events.

// claim makes the set busy, if it is not and still has use for a job. The lock must be held.
func (s *Set) claim() bool {
	if s.busy || s.Life.Err() != nil || s.state.Load() == spent {
		return false
	}
	s.busy = true
	return true
}

// work is the body of a job that has been claimed. It closes the readers' merges first.
func (s *Set) work(job func() error) error {
	defer s.update(func() { s.busy = false })
	owner := s.owner.Value()
	if owner == nil && s.owner != (weak.Pointer[Owner]{}) { // the set has been dropped, and its callbacks are gone
		return errs.ErrClosed
	}
	defer runtime.KeepAlive(owner)
	if err := s.closeMerges(s.Life, true); err != nil {
		return err
	}
	return s.contain(job)
}

func (s *Set) awaitJob(ctx context.Context) error {
	return s.await(ctx, func() bool { return !s.busy })
}

// runJob runs a job after any other, and waits for it. If it was planned for a snapshot that is no longer
// the latest, it does nothing, and the caller plans again.
func (s *Set) runJob(ctx context.Context, planned *snapshot, job func() error) error {
	claimed := false
	err := s.await(ctx, func() bool {
		claimed = (planned == nil || planned == s.snapshot) && s.claim()
		return claimed || !s.busy
	})
	if !claimed {
		if err != nil {
			return err
		}
		return s.check(ctx)
	}
	if s.Workers.Size() == 1 && s.outlasts(ctx) {
		return s.work(job)
	}
	result := make(chan error, 1)
	s.Workers.Go(func() { result <- s.work(job) })
	s.Workers.Lend(func() {
		select {
		case err = <-result:
		case <-ctx.Done():
			err = s.check(ctx)
		}
	})
	return err
}

// outlasts reports whether the context of a call cannot end before the set does.
func (s *Set) outlasts(ctx context.Context) bool {
	if call, ok := ctx.(*callContext); ok {
		ctx = call.caller
	}
	return ctx.Done() == nil || ctx.Done() == s.Life.Done() || ctx.Done() == s.creator.Done()
}

// carryOut takes a step that was planned for a view, as a job.
func (s *Set) carryOut(ctx context.Context, v view, step plan.Step, why Cause) error {
	if step.Action == plan.None {
		return nil
	}
	return s.runJob(ctx, v.snapshot, func() error { return s.rewrite(ctx, v, step, why) })
}

// spillAhead starts a spill that nobody waits for. It is for the sake of an Add, so a failure ends the set.
func (s *Set) spillAhead(v view, step plan.Step) {
	s.startJob(v.snapshot, func() error { return s.Abort(s.rewrite(s.Life, v, step, ForBudget)) })
}

func (s *Set) startJob(planned *snapshot, job func() error) {
	s.mu.Lock()
	claimed := (planned == nil || planned == s.snapshot) && s.claim()
	s.mu.Unlock()
	if claimed {
		s.Workers.Go(func() { _ = s.work(job) }) // the job has dealt with its error
	}
}

// spillForPool is how the pool asks for memory, on another user's goroutine.
func (s *Set) spillForPool() {
	s.startJob(nil, func() error {
		v, need := s.view(), s.Account.Asked()
		if need == 0 { // an earlier job has answered, or the readers have held enough
			return nil
		}
		s.forced = plan.Forced(need, s.forced, v.Used)
		var err error
		if s.forced > v.Resident() && s.state.Load() < limiting && s.tryTurn() {
			defer s.endTurn()
			err = s.flushAndSpill(s.forced, forPool)
		} else {
			err = s.spill(s.Life, s.forced, forPool)
		}
		if err != nil && s.Life.Err() == nil {
			s.Account.SpillFailed(err)
		}
		return nil
	})
}

// flushAndSpill spills that many bytes, from the builder too. If there are not that many, it leaves the set within
// its minimum. It needs both a job and the turn.
func (s *Set) flushAndSpill(bytes int64, why Cause) error {
	if err := s.builder.Flush(s.Life, bytes-s.view().Resident(), why); err != nil {
		return err
	}
	if s.view().Resident() >= bytes {
		return s.spill(s.Life, bytes, why)
	}
	if err := s.builder.Flush(s.Life, math.MaxInt64, why); err != nil { // runs may hold less than their records did there
		return err
	}
	if err := s.spill(s.Life, math.MaxInt64, why); err != nil {
		return err
	}
	s.builder.Drop()
	s.freeWorkspace()
	return nil
}

// spill writes resident runs that hold that many bytes, or all, within a job.
func (s *Set) spill(ctx context.Context, bytes int64, why Cause) error {
	for bytes > 0 {
		v := s.view()
		step := v.Spill(bytes)
		if step.Action == plan.None {
			break
		}
		bytes -= memoryOf(v.Runs[step.From:step.To])
		if err := s.rewrite(ctx, v, step, why); err != nil {
			return err
		}
	}
	s.freeUnneededWorkspace()
	return nil
}

func memoryOf(runs []plan.Run) int64 { return plan.State{Runs: runs}.Resident() }

// freeUnneededWorkspace frees the workspace for spills once there will be no more of them. It is called within a job.
func (s *Set) freeUnneededWorkspace() {
	if s.state.Load() >= limiting && !slices.ContainsFunc(s.view().Runs, func(r plan.Run) bool { return r.Resident() }) {
		s.freeWorkspace()
	}
}
