package runset

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"github.com/tungsort/tungsort/internal/crew"
	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// overlapFrom is the memory from which it pays to spill one half while the other fills.
const overlapFrom = 16 << 20

// backgroundSpill is resident runs on their way to disk. They stay in the set's list, and with the
// workspace and the ends of the spill files they are its task's until it has been awaited.
type backgroundSpill struct {
	task     crew.Task
	cancel   context.CancelCauseFunc
	from, to int          // in the set's runs
	memory   atomic.Int64 // of those runs, until it is freed
	extent   *run.Extent
	err      error
}

// firstResident is the index of the oldest run that holds memory or is being spilled.
func (s *Set) firstResident() int {
	if s.spilling != nil {
		return s.spilling.from
	}
	return sort.Search(len(s.runs), func(i int) bool { return s.runs[i].Info().Buffer == 0 })
}

func memoryOf(runs []run.Run) (bytes int64) {
	for _, r := range runs {
		bytes += r.Info().Memory
	}
	return bytes
}

func free(runs []run.Run) {
	for _, r := range runs {
		if owned, ok := r.(run.Owned); ok {
			owned.Free()
		}
	}
}

// job merges runs from to to-1 whole.
func (s *Set) job(from, to int) merge.Job {
	job := merge.Job{Order: s.Order(), Runs: slices.Clone(s.runs[from:to]), To: merge.End}
	job.Position.Offsets = slices.Clone(s.floors[from:to])
	if s.state > finishing { // it has been applied
		job.Limit = 0
	}
	if slices.ContainsFunc(s.readers, (*reader).started) { // its offsets carry over only if every record stays
		job.Combine = nil
	}
	return job
}

// replace puts one run in the place of those that it was merged from.
func (s *Set) replace(from, to int, merged run.Run) {
	for _, r := range s.readers {
		if offsets := r.position.Offsets; r.started() {
			var offset int64
			for i := from; i < to; i++ {
				offset += offsets[i] - s.floors[i]
			}
			r.position.Offsets = slices.Replace(offsets, from, to, offset)
		}
	}
	s.runs = slices.Replace(s.runs, from, to, merged)
	s.floors = slices.Replace(s.floors, from, to, 0)
}

// writeExtent merges a job into a new run on disk. If it fails, the files are as they were.
func (s *Set) writeExtent(ctx context.Context, job merge.Job, meter *meter) (*run.Extent, error) {
	return s.writeRun(func(file *disk.File) (*run.Extent, error) { return s.mergeInto(ctx, file, job, meter) })
}

// writeRun calls write with a spill file, and again with another if that one's folder fails.
func (s *Set) writeRun(write func(*disk.File) (*run.Extent, error)) (extent *run.Extent, err error) {
	defer errs.Contain(&err) // on a goroutine of the crew, a panic would end the program
	err = s.Disk.WriteRun(&s.files, func(file *disk.File) (err error) {
		extent, err = write(file)
		return err
	})
	if err == nil {
		s.SpilledBytes.Add(extent.StoredSize())
	}
	return extent, err
}

// noteRun queues the event of a run that writeRun has just written, or has failed to.
func (s *Set) noteRun(ctx context.Context, e Event, extent *run.Extent) {
	if e.Err == nil {
		e.Bytes = extent.StoredSize()
	}
	s.noteWrite(ctx, e, &s.files)
}

func (s *Set) mergeInto(ctx context.Context, file *disk.File, job merge.Job, meter *meter) (*run.Extent, error) {
	job.Format = s.Config.runFormat()
	job.BlockSize = s.Config.runBlock(s.space.Batch.Frames)
	grain, largest := job.BlockSize, 0
	for _, info := range merge.Infos(job.Runs) {
		largest = max(largest, info.Largest)
		if !job.ByKey { // its blocks may be copied as they are
			grain = max(grain, info.Grain)
		}
	}
	stream, err := merge.Open(ctx, s.Crew, s.space, job)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	w := run.NewExtentWriter(file, job.Format, job.ByKey, grain)
	for {
		batch, err := stream.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, err
		}
		if err := w.Write(&batch.Batch); err != nil {
			return nil, err
		}
		largest = max(largest, batch.Largest)
		meter.reach(batch.Start)
	}
	stream.Finish()
	for _, r := range job.Runs { // a run that serializes its records knows their sizes only now
		largest = max(largest, r.Info().Largest)
	}
	return w.Finish(largest)
}

// startSpill hands the oldest resident runs to the crew. No other spill may be running.
func (s *Set) startSpill(ctx context.Context, count int, why Cause) error {
	if err := s.Prepare(ctx); err != nil {
		return err
	}
	from := s.firstResident()
	job := s.job(from, from+count)
	spill := &backgroundSpill{from: from, to: from + count, err: errs.ErrGoexit} // in case the task does not return
	ctx, spill.cancel = context.WithCancelCause(ctx)
	spill.memory.Store(memoryOf(job.Runs))
	spill.task.Waits = true
	spill.task.Run = func() {
		defer func() { spill.task.Run = nil }() // the job has the caller's functions
		start := time.Now()
		defer Since(&s.SpillTime, start)
		spill.extent, spill.err = s.writeExtent(ctx, job, new(meter))
		s.noteRun(ctx, Event{Kind: spillEvent, Cause: why, Start: start, Err: spill.err}, spill.extent)
		if spill.err == nil {
			s.Spills.Add(1)
			s.SpilledMemory.Add(spill.memory.Swap(0))
			free(job.Runs)
		}
	}
	s.spilling = spill
	s.Crew.Start(&spill.task)
	return nil
}

// awaitSpill ends any running spill. One that fails, or that ctx stops, leaves its runs as they were.
func (s *Set) awaitSpill(ctx context.Context) error {
	spill := s.spilling
	if spill == nil {
		return nil
	}
	defer spill.cancel(nil)
	defer context.AfterFunc(ctx, func() { spill.cancel(errs.Cause(ctx)) })()
	s.Crew.Wait(&spill.task)
	return s.endSpill()
}

// abandonSpill stops any running spill, for a set whose records are being dropped.
func (s *Set) abandonSpill() {
	if spill := s.spilling; spill != nil {
		spill.cancel(errs.ErrClosed)
		s.Crew.Abandon(&spill.task)
		_ = s.endSpill() // either its runs or its extent are in the list now, to be freed
	}
}

// endSpill takes the result of a spill whose task is not running.
func (s *Set) endSpill() error {
	spill := s.spilling
	s.spilling = nil
	if spill.err != nil {
		return fmt.Errorf("spill: %w", spill.err)
	}
	s.replace(spill.from, spill.to, spill.extent)
	s.Account.CannotSpill(nil)
	return nil
}

// spillOldest spills that many of the resident runs, and waits for it.
func (s *Set) spillOldest(ctx context.Context, count int, why Cause) error {
	if count == 0 {
		return nil
	}
	if err := s.startSpill(ctx, count, why); err != nil {
		return err
	}
	return s.awaitSpill(ctx)
}

// Spill writes all resident runs as one. If it fails, they stay. The lock must be held, and no reader open.
func (s *Set) Spill(ctx context.Context, why Cause) error {
	if err := s.awaitSpill(ctx); err != nil {
		return err
	}
	return s.spillOldest(ctx, len(s.runs)-s.firstResident(), why)
}

func (s *Set) overlaps() bool { return s.Crew.Workers() > 1 && s.Scale() >= overlapFrom }

// spillSome frees memory for the lane.
func (s *Set) spillSome(ctx context.Context) (err error) {
	resident := len(s.runs) - s.firstResident()
	switch {
	case s.spilling != nil:
		err = s.awaitMemory(ctx)
	case s.overlaps():
		err = s.spillOldest(ctx, (resident+1)/2, ForBudget)
	default:
		err = s.spillOldest(ctx, resident, ForBudget)
	}
	if err != nil {
		return err
	}
	return s.Compact(ctx)
}

// awaitMemory ends the running spill, for a lane that needs what it frees.
func (s *Set) awaitMemory(ctx context.Context) error {
	if s.Crew.Done(&s.spilling.task) {
		return s.awaitSpill(ctx)
	}
	wait := Event{Kind: waitEvent, Cause: ForBudget, Start: time.Now(), Bytes: s.spilling.memory.Load()}
	wait.Err = s.awaitSpill(ctx)
	Since(&s.WaitTime, wait.Start)
	s.note(ctx, wait)
	return wait.Err
}

// spillAhead spills in the background once the resident runs hold half of the memory. It waits for the
// first spill to be forced, since the input may yet fit.
func (s *Set) spillAhead(ctx context.Context) error {
	if s.spilling != nil && s.Crew.Done(&s.spilling.task) {
		if err := s.spillSome(ctx); err != nil {
			return err
		}
	}
	first := s.firstResident()
	if s.spilling != nil || first == 0 || s.state != adding || !s.overlaps() {
		return nil
	}
	if usage := s.Account.Usage(); s.Resident() < max(usage.Available, usage.Share/4) {
		return nil
	}
	return s.startSpill(s.Life, len(s.runs)-first, ForBudget)
}

// SpillRecord writes a run of one record, which is too large for memory, after spilling all others.
// The lock must be held.
func (s *Set) SpillRecord(ctx context.Context, partition int, record serde.Record, size int) error {
	if err := s.Spill(ctx, forLargeRecord); err != nil {
		return err
	}
	if err := s.Prepare(ctx); err != nil {
		return err
	}
	extent, err := s.writeRecord(ctx, partition, record, size)
	if err != nil {
		return fmt.Errorf("spill: %w", err)
	}
	s.Add(extent)
	s.Spills.Add(1)
	s.SpilledMemory.Add(int64(size))
	return s.Compact(ctx)
}

func (s *Set) writeRecord(ctx context.Context, partition int, record serde.Record, size int) (*run.Extent, error) {
	start, format := time.Now(), s.Config.runFormat()
	defer Since(&s.SpillTime, start)
	extent, err := s.writeRun(func(file *disk.File) (*run.Extent, error) {
		w := run.NewExtentWriter(file, format, s.Config.ByKey, s.Config.runBlock(s.space.Batch.Frames))
		if err := s.space.WriteRecord(ctx, partition, record, format, w.Write); err != nil {
			return nil, err
		}
		return w.Finish(size)
	})
	s.noteRun(ctx, Event{Kind: spillEvent, Cause: forLargeRecord, Start: start, Err: err}, extent)
	return extent, err
}
