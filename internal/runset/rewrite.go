package runset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// This file is the work of jobs. One that fails leaves the runs as they were.

func (s *Set) rewrite(ctx context.Context, v view, step plan.Step, why Cause) error {
	defer s.freeUnneededWorkspace() // a pass may take resident runs too
	switch step.Action {
	case plan.Trim:
		_, err := s.trimAll(v)
		return err
	case plan.Pass:
		return s.pass(ctx, v, step, why)
	}
	space, err := s.spillWorkspace(v)
	if err != nil {
		return err
	}
	return s.mergeToDisk(ctx, v, step, space, spillEvent, why)
}

// spillWorkspace is the one that Prepare took. Only a set within its minimum has none.
func (s *Set) spillWorkspace(v view) (*merge.Workspace, error) {
	if s.workspace() == nil {
		if err := s.Prepare(s.Life, v.Resident()); err != nil {
			return nil, err
		}
	}
	return s.workspace(), nil
}

// mergeOf describes the merge of a step's runs, whole.
func (s *Set) mergeOf(v view, step plan.Step) merge.Job {
	n := v.snapshot
	job := merge.Job{Order: s.Order(), Runs: n.runs[step.From:step.To], To: merge.End}
	job.Position.Offsets = n.floors[step.From:step.To]
	if s.state.Load() >= sorted { // it has been applied
		job.Order = job.Unlimited()
	}
	if job.Compare == nil && job.Prefix == nil && s.Config.Partitions == 1 {
		job.AtLimit = s.lowerCutoff
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.readers, (*reader).started) { // its offsets carry over only if every record stays
		job.Order = job.Uncombined()
	}
	return job
}

// pass merges a step's runs, or only the first two if another account has taken the memory for more.
func (s *Set) pass(ctx context.Context, v view, step plan.Step, why Cause) error {
	runs, codec, memory := v.Runs[step.From:step.To], s.Config.runFormat().Codec, s.Account.Usage().Available
	record := s.Planner.Record(runs, codec, memory)
	space, err := s.workspaceFor(s.Life, s.Planner.Read(runs, codec, record, memory), s.Planner.Read(runs, codec, record, 0))
	if err == pagepool.ErrRefused {
		step.To = step.From + 2
		space, err = s.workspaceFor(s.Life, s.Planner.Read(runs[:2], codec, 0, 0))
	}
	if err != nil {
		return err
	}
	defer space.Close()
	err = s.mergeToDisk(ctx, v, step, space, passEvent, why)
	if errs.IsOwn(err, serde.ErrMaxFrame) {
		return s.measureOutputs()
	}
	return err
}

// workspaceFor takes the first of some plans that is not refused.
func (s *Set) workspaceFor(ctx context.Context, plans ...plan.Merge) (space *merge.Workspace, err error) {
	err = pagepool.ErrRefused
	for _, m := range plans {
		if space, err = merge.NewWorkspace(ctx, s.Account, m); err != pagepool.ErrRefused {
			break
		}
	}
	return space, err
}

// mergeToDisk puts one extent in the place of a step's runs.
func (s *Set) mergeToDisk(ctx context.Context, v view, step plan.Step, space *merge.Workspace, kind Kind, why Cause) error {
	runs, job := v.Runs[step.From:step.To], s.mergeOf(v, step)
	job.Format = s.Config.runFormat()
	job.BlockSize = s.Config.runBlock(space.Batch.Frames)
	job.RangeSize = s.Planner.RangeSize(space.Merge, runs)
	var progress meter
	level := 0
	if kind == passEvent {
		progress = startMeter(s.progress.Load(), runs, job.Position.Offsets)
		defer progress.finish()
		level = 1 + slices.MaxFunc(runs, func(a, b plan.Run) int { return a.Level - b.Level }).Level
	}
	extent, err := s.writeRun(ctx, kind, why, memoryOf(runs), func(w *run.ExtentWriter) (int, error) {
		return s.mergeInto(w, space, job, &progress)
	})
	if err != nil {
		return err
	}
	s.passes.Store(max(s.passes.Load(), int64(level)))
	s.update(func() { s.install(job.Runs, []run.Run{extent}, level) })
	free(job.Runs)
	return nil
}

// install puts new runs in the place of old ones, which adders may have moved up the list meanwhile. The
// offsets of a reader in the old ones add up to its offset in the new one. The lock must be held.
func (s *Set) install(old, runs []run.Run, level int) {
	n := s.snapshot
	from := slices.Index(n.runs, old[0])
	to := from + len(old)
	for _, r := range s.readers {
		if offsets := r.position.Offsets; r.started() {
			var offset int64
			for i := from; i < to; i++ {
				offset += max(0, offsets[i]-n.floors[i])
			}
			r.position.Offsets = slices.Replace(offsets, from, to, offset)
		}
	}
	s.snapshot = n.replace(from, to, runs, level, rankSpan{n.ranks[from].low, n.ranks[to-1].high})
}

// writeRun has write fill a new extent and return its largest frame, and again if that one's directory
// fails. It counts and reports that as the writing of so much memory.
func (s *Set) writeRun(ctx context.Context, kind Kind, why Cause, memory int64, write func(*run.ExtentWriter) (int, error)) (extent *run.Extent, _ error) {
	event := Event{Kind: kind, Cause: why, Start: time.Now()}
	event.Err = s.disk.WriteRun(&s.files, func(file *disk.File) error {
		w := run.NewExtentWriter(file, s.Config.runFormat(), s.Config.ByKey)
		largest, err := write(w)
		if err == nil {
			extent, err = w.Finish(largest)
		}
		return err
	})
	if errs.IsOwn(event.Err, serde.ErrMaxFrame) { // it only changes the plan
		return nil, event.Err
	}
	if event.Err == nil {
		event.Bytes = extent.StoredSize()
	}
	s.noteWrite(ctx, event, memory, &s.files)
	if event.Err != nil {
		return nil, fmt.Errorf("%s: %w", kind, event.Err)
	}
	return extent, nil
}

// mergeInto gives each batch its place in order. With stripes, it leaves the writes to the workers.
func (s *Set) mergeInto(w *run.ExtentWriter, space *merge.Workspace, job merge.Job, progress *meter) (largest int, err error) {
	stream := merge.Open(s.Life, s.Workers, space, job)
	defer stream.Close(true)
	_, err = stream.Start()
	for err == nil {
		var batch *merge.Batch
		if batch, err = stream.Next(); err != nil {
			break
		}
		largest = max(largest, batch.Largest)
		progress.reach(batch.End)
		var write func() error
		if write, err = w.Reserve(&batch.Batch); err == nil {
			err = stream.Write(write, s.disk.Stripes > 1)
		}
	}
	if err != io.EOF {
		return 0, err
	}
	w.NoteBlockSize(job.BlockSize)
	for _, r := range job.Runs { // a run that serializes its records knows their sizes only now
		info := r.Info()
		largest = max(largest, info.Largest)
		if !job.ByKey { // its blocks may have been copied as they are
			w.NoteBlockSize(info.Grain)
		}
	}
	return largest, nil
}

// measureOutputs learns the largest record of each committed output among the runs, after one has proved
// larger than was assumed. Merges are then planned with the true sizes.
func (s *Set) measureOutputs() error {
	n, measured := s.view().snapshot, false
	defer s.update(func() { s.snapshot = n.raise(0, n.floors) })
	for _, r := range n.runs {
		if output, ok := r.(*run.Output); ok && !output.Measured() {
			measured = true
			if err := output.Measure(s.Life); err != nil {
				return err
			}
		}
	}
	if !measured {
		return errors.New("an output has changed while it was read")
	}
	return nil
}

// applyLimit leaves the set sorted, with no record that is past the limit: in pages if they fit, and
// otherwise in one extent. Every earlier merge has dropped what it could, and readers know nothing of it.
func (s *Set) applyLimit(ctx context.Context) (err error) {
	v := s.view()
	done := s.state.Load() >= sorted || len(v.Runs) == 0
	if !done && v.OnDisk() == 0 {
		done, err = s.trimAll(v)
	}
	if !done && err == nil {
		err = s.spill(ctx, math.MaxInt64, forLimit)
	}
	for v = s.view(); !done && err == nil && len(v.Runs) > 1; v = s.view() {
		err = s.pass(ctx, v, s.Planner.Pass(v.State, s.Config.runFormat().Codec, len(v.Runs)), forLimit)
	}
	if err == nil {
		s.state.CompareAndSwap(limiting, sorted)
	}
	return s.unlessRefused(err)
}

// unlessRefused words a refusal of the least memory that a merge can do with.
func (s *Set) unlessRefused(err error) error {
	if err != pagepool.ErrRefused {
		return err
	}
	return fmt.Errorf("%w to merge two runs: only %d bytes are free", errs.ErrBudget, s.Account.Usage().Available)
}
