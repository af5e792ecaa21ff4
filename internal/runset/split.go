package runset

import (
	"context"
	"slices"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/run"
)

// Split returns at most n-1 keys that cut a partition into ranges of about equal bytes.
func (s *Set) Split(ctx context.Context, partition, n int) ([][]byte, error) {
	bounds, err := s.split(n, func() *Records { return s.ReadRange(ctx, partition, nil, nil) })
	if err != nil {
		return nil, err
	}
	return merge.Keys(bounds), nil
}

// Ranges cuts all records into at most n ranges of about equal bytes, and returns a function that starts on
// each. With ReadOnce, they are together the set's one reading.
func (s *Set) Ranges(ctx context.Context, n int) ([]func() *Records, error) {
	bounds, err := s.split(n, func() *Records {
		r := s.readBetween(ctx, run.Bound{}, merge.End)
		r.reader.peeks = !s.consuming()
		return r
	})
	if err != nil {
		return nil, err
	}
	var once *readOnce
	if s.Config.ReadOnce {
		once = &readOnce{ranges: make([]rangeState, len(bounds)+1), ended: ctx.Done()}
		if !s.startConsuming(once) {
			return nil, errReadAlready
		}
	}
	bounds = slices.Concat([]run.Bound{{}}, bounds, []run.Bound{merge.End})
	ranges := make([]func() *Records, len(bounds)-1)
	for i := range ranges {
		ranges[i] = func() *Records {
			r := s.readBetween(ctx, bounds[i], bounds[i+1])
			r.reader.of = once
			r.reader.index = i
			return r
		}
	}
	return ranges, nil
}

func (s *Set) split(n int, start func() *Records) (bounds []run.Bound, _ error) {
	if err := merge.CheckSplit(n); err != nil {
		return nil, err
	}
	r, byFences := start(), false
	defer r.Close()
	if r.err != nil {
		return nil, r.err
	}
	// A step keeps the runs as they are while their fences are read.
	err := r.reader.step(func() (err error) {
		job, snapshot := r.reader.job, r.reader.merge.snapshot
		job.Runs = snapshot.runs
		job.Position.Offsets = snapshot.floors
		size := int64(-1)
		if job.From.Partition == 0 && job.To.Partition >= s.Config.Partitions {
			size = sizeOf(snapshot.sizes) - sum(snapshot.floors)
		}
		bounds, byFences, err = merge.SplitAtFences(r.reader.ctx, job, size, n)
		return err
	})
	if err != nil || byFences {
		return bounds, err
	}
	r.reader.suspend()
	return merge.SplitAtRecords(s.Order().Compare, func(yield func(merge.Record, error) bool) { Each(start(), yield) }, n)
}
