package runset

import (
	"context"
	"io"
	"slices"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// This file keeps the first Limit records of each partition. Every merge before the set is sorted drops
// the rest, so readers need know nothing of the limit. All of it needs the set's lock.

// trimIfDue trims when the new runs are as large as what was kept, so that each record is merged only a
// few times. Once the kept records have been spilled, spills do the dropping.
func (s *Set) trimIfDue(ctx context.Context) error {
	if s.Config.Limit == 0 || s.spilling != nil || s.firstResident() > 0 {
		return nil
	}
	fresh := memoryOf(s.runs) - s.trimmed
	if fresh < max(min(s.trimmed, s.Account.Usage().Available), s.Scale()/16) {
		return nil
	}
	if err := s.trim(ctx); err != pagepool.ErrRefused {
		return err
	}
	return nil
}

// trim merges the runs, which are all resident, into new pages, and frees the old ones as it goes. If it
// stops early, the new pages hold the first records and the old ones hold the rest.
func (s *Set) trim(ctx context.Context) error {
	if err := s.prepareFor(ctx, s.readScale()); err != nil {
		return err
	}
	job := s.job(0, len(s.runs))
	job.BlockSize = serde.BlockSize
	stream, err := merge.Open(ctx, s.Crew, s.space, job)
	if err != nil {
		return err
	}
	var pages []run.Run
	settled := 0 // how many of the pages hold only records before the floors
	defer func() {
		stream.Close()
		free(pages[settled:])
		s.runs = slices.Insert(s.runs, 0, pages[:settled]...)
		s.floors = slices.Insert(s.floors, 0, make([]int64, settled)...)
		s.trimmed = memoryOf(s.runs)
	}()
	for {
		batch, err := stream.Next()
		if err == io.EOF {
			break
		}
		if err != nil {
			return err
		}
		settled = len(pages)
		if err := s.consume(ctx, batch.Start); err != nil {
			return err
		}
		page, err := run.CopyToPage(ctx, s.Account, &batch.Batch)
		if err != nil {
			return err
		}
		pages = append(pages, page)
	}
	settled = len(pages)
	free(s.runs)
	s.runs = nil
	s.floors = nil
	return nil
}

// consume raises the floors, and gives back what lies below them.
func (s *Set) consume(ctx context.Context, offsets []int64) error {
	copy(s.floors, offsets)
	for i, r := range s.runs {
		if owned, ok := r.(run.Owned); ok {
			if err := owned.FreeBefore(ctx, offsets[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// applyLimit leaves no record that is past the limit: in pages if they fit, and otherwise in one extent.
func (s *Set) applyLimit(ctx context.Context) error {
	if s.Config.Limit == 0 || len(s.runs) == 0 {
		return nil
	}
	if s.firstResident() == 0 {
		if err := s.trim(ctx); err != pagepool.ErrRefused {
			return err
		}
	}
	if err := s.Spill(ctx, forLimit); err != nil {
		return err
	}
	for len(s.runs) > 1 {
		err := s.mergeSome(ctx, len(s.runs), forLimit)
		if err == pagepool.ErrRefused {
			err = s.makeRoom(ctx, 1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
