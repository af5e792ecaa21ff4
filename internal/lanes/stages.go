package lanes

import (
	"context"
	"math/bits"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/sys"
)

const (
	minPage = 32 << 10
	maxPage = 16 << 20 // leaves a word 4 bytes of key
	// minSharedPage is the smallest that is worth sealing on another goroutine.
	minSharedPage = 256 << 10
)

// stages is a ring: while adders fill one stage, the crew seals the earlier ones. Their pages are passed
// on in the ring's order, which keeps the records in theirs. No page to be sealed is larger than size.
type stages struct {
	memory  pagepool.Page
	size    int
	ring    []stage
	next    int    // the stage that was filled longest ago
	filling *stage // nil if none is
}

func floorPowerOfTwo(n int64) int { return 1 << (bits.Len64(uint64(n)) - 1) }

// fullPage is the size that pages grow to: one huge page, or more only to keep the runs of a merge few.
func fullPage(scale int64) int {
	return floorPowerOfTwo(min(max(min(scale/32, sys.HugePage), scale/256, minPage), maxPage))
}

// planStages sizes pages by what the sorter has seen, so that a small input takes little.
func (l *lane) planStages() (size, count int) {
	scale, workers := l.set.Scale(), int64(l.set.Crew.Workers())
	size = min(fullPage(scale), floorPowerOfTwo(min(max(l.seen, minPage), maxPage)))
	if workers == 1 || size < minSharedPage {
		return size, 1
	}
	// Smaller pages make the merge longer, so they are chosen only to give many workers one each.
	for size > 2*minSharedPage && workers > 4 && (workers+1)*int64(stageMemory(size)) > scale/8 {
		size /= 2
	}
	return size, int(max(1, min(scale/8/int64(stageMemory(size)), workers+1)))
}

// fitStages follows the plan, as far as there is memory. No stage may be filling.
func (l *lane) fitStages(ctx context.Context) error {
	size, count := l.planStages()
	if size == l.stages.size && count == len(l.stages.ring) {
		return nil
	}
	if l.seen > 0 {
		if err := l.set.Prepare(ctx); err != nil {
			return err
		}
	}
	err := l.setStages(ctx, size, count)
	if err == pagepool.ErrRefused && l.stages.size > 0 {
		return nil
	}
	return err
}

func (l *lane) setStages(ctx context.Context, size, count int) error {
	if err := l.awaitSeals(); err != nil {
		return err
	}
	memory, err := l.set.Account.Take(ctx, count*stageMemory(size))
	if err != nil {
		return err
	}
	l.freeStages()
	l.stages = stages{memory: memory, size: size, ring: make([]stage, count)}
	for i := range l.stages.ring {
		l.stages.ring[i].init(&l.set.Config, memory.Bytes()[i*stageMemory(size):], size)
	}
	return nil
}

// freeStages drops any records that are not in a run.
func (l *lane) freeStages() {
	for i := range l.stages.ring {
		s := &l.stages.ring[i]
		l.set.Crew.Abandon(&s.task)
		if s.page != nil {
			s.page.Free()
			s.page = nil
		}
	}
	l.set.Account.Free(l.stages.memory)
	l.stages = stages{}
}

// openStage makes sure that a stage is filling.
func (l *lane) openStage(ctx context.Context) error {
	if l.stages.filling != nil {
		return nil
	}
	if err := l.retireOldest(); err != nil {
		return err
	}
	memory, err := l.takeForTable(ctx)
	if err == pagepool.ErrRefused {
		if err = l.fitStages(ctx); err == nil {
			memory, err = l.takePage(ctx)
		}
	}
	if err == pagepool.ErrRefused {
		memory, err = l.startAfresh(ctx)
	}
	if err != nil {
		return err
	}
	return l.startStage(run.NewPage(l.set.Account, memory))
}

// startStage has the next stage fill a page, which it owns from now on.
func (l *lane) startStage(page *run.Page) error {
	defer func() {
		if l.stages.filling == nil { // after an error, or a callback that has ended this goroutine
			page.Free()
		}
	}()
	if err := l.retireOldest(); err != nil {
		return err
	}
	s := &l.stages.ring[l.stages.next]
	s.start(page, l.table.hashing)
	l.stages.next = (l.stages.next + 1) % len(l.stages.ring)
	l.stages.filling = s
	return nil
}

// sealStage hands the filling stage, if there is one, to the crew.
func (l *lane) sealStage() {
	if s := l.stages.filling; s != nil {
		l.stages.filling = nil
		l.startTask(s, s.seal)
	}
}

// startTask has the crew do work in a stage's memory, and leave the result in its err.
func (l *lane) startTask(s *stage, work func() error) {
	s.err = errs.ErrGoexit // in case work does not return
	order := l.set.Order()
	s.compare, s.combiner.Func = order.Compare, order.Combine
	s.task.Run = func() {
		defer func() { s.compare, s.combiner.Func = nil, nil }()
		defer runset.Since(&l.sortTime, time.Now())
		defer errs.Contain(&s.err)
		s.err = work()
	}
	if len(l.stages.ring) == 1 { // nothing could overlap, so no other goroutine is woken
		l.set.Crew.Run(&s.task)
		return
	}
	l.set.Crew.Start(&s.task)
}

// retire waits for a stage that is not filling, and passes its page on. An error stays with the stage,
// since its records are lost.
func (l *lane) retire(s *stage) error {
	l.set.Crew.Wait(&s.task)
	if s.err != nil || s.page == nil {
		return s.err
	}
	if s.hashing != nil {
		l.table.addBacklog(s)
	} else {
		l.set.Add(s.page)
	}
	s.page = nil
	return nil
}

func (l *lane) retireOldest() error {
	if len(l.stages.ring) == 0 {
		return nil
	}
	return l.retire(&l.stages.ring[l.stages.next])
}

// awaitSeals retires every stage. None may be filling.
func (l *lane) awaitSeals() error {
	ring := l.stages.ring
	for i := range ring {
		if err := l.retire(&ring[(l.stages.next+i)%len(ring)]); err != nil {
			return err
		}
	}
	return nil
}

func (l *lane) sealAndAwait() error {
	l.sealStage()
	return l.awaitSeals()
}
