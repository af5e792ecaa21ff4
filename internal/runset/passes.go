package runset

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// This file merges runs on disk until the rest can be read at once. All of it needs the set's lock.

// maxRuns bounds the heap that the list of runs takes.
const maxRuns = 1 << 12

// fanIn is how many of the first runs can be merged in that much memory, and at least two.
func (s *Set) fanIn(runs []run.Run, memory int64) int {
	infos, least := merge.Infos(runs), min(2, len(runs))
	return least + sort.Search(len(runs)-least, func(i int) bool { return s.need(infos[:least+i+1]) > memory })
}

// makeRoom takes one step towards that many readers fitting at once, of which none is open. Resident
// runs are spilled only where the memory that they leave would make for more than one pass.
func (s *Set) makeRoom(ctx context.Context, readers int) error {
	onDisk := s.firstResident()
	resident := len(s.runs) - onDisk
	each := s.Account.Usage().Available / int64(readers)
	if readers > 1 {
		each -= s.rangePlan().Memory()
	}
	fanIn := s.fanIn(s.runs[:onDisk], each)
	if resident == 0 || 2 < fanIn && fanIn < onDisk && onDisk <= fanIn*fanIn {
		if err := s.mergeSome(ctx, onDisk-fanIn, ForReading); err != pagepool.ErrRefused {
			return err
		}
	}
	if readers > 1 && resident > 0 { // a reader takes far less than the pages do
		return s.spillOldest(ctx, (resident+3)/4, ForReading)
	}
	if resident > 0 {
		return s.spillOldest(ctx, resident, ForReading)
	}
	if !s.frugal {
		s.frugal = true
		s.freeWorkspace()
		return nil
	}
	return fmt.Errorf("%w to decode two runs at once: %d bytes are needed", errs.ErrBudget,
		s.Config.MinMemory(merge.Infos(s.runs[:min(2, onDisk)])...))
}

// Compact merges runs if there are too many to keep a list of. A lane calls it when memory is free.
func (s *Set) Compact(ctx context.Context) error {
	for s.spilling == nil && s.firstResident() >= maxRuns {
		if err := s.mergeSome(ctx, maxRuns, forManyRuns); err == pagepool.ErrRefused {
			return nil // a later call makes up for it
		} else if err != nil {
			return err
		}
	}
	return nil
}

// mergeSome merges adjacent runs on disk into one, so that there are fewer by at least one and at most
// surplus. A pass sweeps from the oldest run to the newest, and so rewrites each record once.
func (s *Set) mergeSome(ctx context.Context, surplus int, why Cause) error {
	onDisk := s.firstResident()
	if onDisk < 2 {
		return pagepool.ErrRefused
	}
	if err := s.Prepare(ctx); err != nil {
		return err
	}
	if s.sweep > onDisk-2 {
		s.sweep = 0
	}
	from := s.sweep
	to := from + min(s.fanIn(s.runs[from:onDisk], s.Account.Usage().Available), max(1, surplus)+1)
	merged, err := s.mergeRuns(ctx, from, to, why)
	if err == pagepool.ErrRefused { // another account was quicker
		to = from + 2
		merged, err = s.mergeRuns(ctx, from, to, why)
	}
	switch {
	case err == pagepool.ErrRefused:
		return err
	case errs.IsOwn(err, serde.ErrMaxFrame):
		return s.measureOutputs(ctx)
	case err != nil:
		return fmt.Errorf("merge runs: %w", err)
	}
	free(s.runs[from:to])
	s.replace(from, to, merged)
	if from == 0 {
		s.Passes.Add(1)
	}
	s.sweep++
	return nil
}

// mergeRuns writes the runs from to to-1 as one.
func (s *Set) mergeRuns(ctx context.Context, from, to int, why Cause) (*run.Extent, error) {
	start, meter := time.Now(), s.startMeter(s.progress.Load(), from, to)
	defer meter.finish()
	merged, err := s.writeExtent(ctx, s.job(from, to), &meter)
	if err != pagepool.ErrRefused && !errs.IsOwn(err, serde.ErrMaxFrame) { // those only change the plan
		s.noteRun(ctx, Event{Kind: passEvent, Cause: why, Start: start, Err: err}, merged)
	}
	return merged, err
}

// measureOutputs learns the largest record of each committed output among the runs, after one has proved
// larger than was assumed. Merges are then planned with the true sizes. No reader may be open.
func (s *Set) measureOutputs(ctx context.Context) error {
	measured := false
	for _, r := range s.runs {
		if output, ok := r.(*run.Output); ok && !output.Measured() {
			measured = true
			if err := output.Measure(ctx); err != nil {
				return err
			}
		}
	}
	if !measured {
		return errors.New("an output has changed while it was read")
	}
	return nil
}
