package runset

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/plan"
)

// This file opens a reader's merge, and makes room for it.

// finishSet ends adding. A reading of all records is the one whose progress is shown from then on, with the
// passes that this takes.
func (r *reader) finishSet() error {
	s := r.set
	if !r.part && r.meter.progress == nil && !s.consuming() {
		r.meter.progress = new(progress)
		s.progress.Store(r.meter.progress)
	}
	return s.finish(r.ctx)
}

// resume opens the merge at the reader's position, after making as much room as that takes.
func (r *reader) resume() error {
	s := r.set
	if err := r.finishSet(); err != nil {
		return err
	}
	defer Since(&s.mergeTime, time.Now())
	err := s.InTurn(r.ctx, func() error {
		if err := r.join(); err != nil {
			return err
		}
		open := r.open
		if s.Config.onDemand {
			open = r.openOnDemand
		}
		if err := open(); err != nil || !s.Config.ReadOnce {
			return err
		}
		return r.seek() // in the turn, since no other reader may free what a seek looks at
	})
	if err != nil || s.Config.ReadOnce {
		return err
	}
	return r.seek()
}

func (r *reader) seek() error {
	offsets, err := r.merge.stream.Start()
	if err == nil {
		r.position = merge.Position{Offsets: append([]int64{}, offsets...)}
		r.batchStart = r.batchStart[:0]
		r.meter.reached = sum(offsets) // merge passes may have moved them
	}
	return err
}

func (r *reader) join() error {
	s := r.set
	s.mu.Lock()
	first := !r.joined
	err := r.claim()
	if first && err == nil {
		r.joined = true
		s.readers = append(s.readers, r)
		r.meter = startMeter(r.meter.progress, s.snapshot.sizes, s.snapshot.floors)
	}
	s.mu.Unlock()
	if first && err == nil {
		s.Account.Pin(1)
	}
	return err
}

// open takes steps until the reader has its memory. It needs the turn.
func (r *reader) open() error {
	s := r.set
	for r.merge == nil {
		if err := s.awaitJob(r.ctx); err != nil {
			return err
		}
		v, readers := s.view(), s.sharing
		s.mu.Lock()
		readers.Codec, readers.Count, readers.Held = r.job.Format.Codec, len(s.readers), s.held
		readers.Lookup = r.job.Limit == 1
		widens := !r.part && !r.started()
		s.mu.Unlock()
		var err error
		var step plan.Step
		if widens {
			step = s.Planner.Widen(v.State, readers, s.Config.runFormat().Codec)
		}
		if step.Action != plan.None {
			err = r.tryStep(v, step)
		} else if err = r.tryOpen(v, s.Planner.Open(v.State, readers, r.part)); err == pagepool.ErrRefused {
			err = r.makeRoom(v, readers)
		}
		if err := cmp.Or(err, s.check(r.ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) makeRoom(v view, readers plan.Readers) error {
	s := r.set
	step := s.Planner.MakeRoom(v.State, readers, s.Config.runFormat().Codec)
	switch {
	case step.Action == plan.None:
		return s.unlessRefused(pagepool.ErrRefused)
	case step.Action == plan.TakeTurns:
		s.sharing.Wasted += v.EntryCost()
		return s.closeMerges(r.ctx, false)
	case readers.Held > 0:
		s.sharing.Merged = step.Action == plan.Pass
		return r.tryStep(v, step)
	}
	err := s.carryOut(r.ctx, v, step, ForReading)
	if err == pagepool.ErrRefused && v.Resident() > 0 {
		err = s.carryOut(r.ctx, v, v.Spill(v.Resident()), ForReading)
	}
	return s.unlessRefused(err)
}

// tryStep takes a step that only makes reading faster. If it fails, as on a full disk, the readers do without.
func (r *reader) tryStep(v view, step plan.Step) error {
	err := r.set.carryOut(r.ctx, v, step, ForReading)
	if _, panicked := errors.AsType[*errs.PanicError](err); panicked {
		return err
	}
	if err != nil && r.ctx.Err() == nil {
		r.set.sharing.Merged = true
	}
	return nil
}

// tryOpen opens the merge by the first plan that is not refused, unless the view is out of date.
func (r *reader) tryOpen(v view, plans []plan.Merge) error {
	s, n := r.set, v.snapshot
	space, err := s.workspaceFor(r.ctx, plans...)
	if err != nil {
		return err
	}
	m, job := &openMerge{snapshot: n, space: space}, r.job
	job.Runs = n.runs
	job.RangeSize = s.Planner.RangeSize(space.Merge, v.Runs)
	job.Position.Offsets = slices.Clone(n.floors)
	s.mu.Lock()
	opened := !s.busy && s.snapshot == n
	if opened {
		r.merge = m
		s.merges++
		s.held += space.Memory()
	}
	s.mu.Unlock()
	if !opened {
		space.Close()
		return nil
	}
	for i, offset := range r.position.Offsets {
		job.Position.Offsets[i] = max(offset, n.floors[i])
	}
	job.Position.Skip = r.position.Skip
	m.stream = merge.Open(r.ctx, s.Workers, space, job)
	return nil
}
