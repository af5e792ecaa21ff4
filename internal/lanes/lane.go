package lanes

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
)

// lane holds the records between the inboxes and the runs. The set's lock guards it.
//
// Above the account's minimum it always has stages and the set has its workspace, so that all of it
// can be spilled without new memory.
type lane struct {
	set      *runset.Set // nil until start
	own      Inbox
	adders   adders
	sortTime atomic.Int64

	stages stages
	table  table
	seen   int64 // bytes of frames that have left the inboxes
}

func (l *lane) start(ctx context.Context, set *runset.Set) error {
	set.Lock()
	defer set.Unlock()
	l.set = set
	l.own.init(l)
	if err := set.CheckAdding(); err != nil {
		return err
	}
	return set.Account.Reserve(ctx, fixedMemory)
}

// EndAdding implements runset.Lane.
func (l *lane) EndAdding() error {
	l.adders.mu.Lock()
	defer l.adders.mu.Unlock()
	if open := len(l.adders.open); open > 0 {
		return fmt.Errorf("%w: close all %d first", errs.ErrAdderOpen, open)
	}
	in := &l.own
	if err := in.guard.Enter(); err != nil {
		return err
	}
	l.adders.ended = true
	in.pointers = slices.Clip(in.pointers) // so that it accepts nothing
	return in.guard.Leave(nil)
}

// Finish implements runset.Lane.
func (l *lane) Finish(ctx context.Context) error {
	in := &l.own
	if err := in.guard.Enter(); err != nil {
		return err
	}
	if err := in.guard.Leave(l.finish(ctx)); err != nil {
		return err
	}
	in.dropBuffer()
	return nil
}

// finish takes no memory from the pool that it cannot do without, so that a sorter whose records fit
// need not spill for the last few.
func (l *lane) finish(ctx context.Context) error {
	in := &l.own
	if s := l.stages.filling; s != nil && in.passed < len(in.pointers) {
		in.passed += s.add(in.frames, in.pointers[in.passed:])
	}
	if l.table.active() {
		l.sealStage()
		if err := l.foldBacklog(ctx); err != nil && err != pagepool.ErrRefused {
			return err
		}
	}
	if err := l.Flush(ctx); err != nil {
		return err
	}
	if rest := in.pointers[in.passed:]; len(rest) > 0 {
		if err := l.sealLast(ctx, in.frames, rest); err != nil {
			return err
		}
	}
	in.reset()
	in.pointers = nil
	return nil
}

// sealLast sorts what is left in the sorter's own inbox into a small page, which is on the heap unless it
// is the only one.
func (l *lane) sealLast(ctx context.Context, frames []byte, pointers []uint64) error {
	if l.stages.size == 0 {
		err := l.setStages(ctx, minPage, 1)
		if err == pagepool.ErrRefused { // records with pages of their own have taken all the memory
			err = l.shrink(ctx)
		}
		if err != nil {
			return err
		}
	}
	page, err := l.lastPage(ctx, run.PageSize(len(frames)-offsetOf(pointers[0])+run.RangeSize*len(pointers)))
	if err != nil {
		return err
	}
	if err := l.startStage(page); err != nil {
		return err
	}
	l.stages.filling.add(frames, pointers)
	return l.sealAndAwait()
}

func (l *lane) lastPage(ctx context.Context, size int) (*run.Page, error) {
	if l.seen > 0 { // only the first page is sure to be within the minimum
		return run.NewHeapPage(l.set.Account, size), nil
	}
	memory, err := l.set.Account.Take(ctx, minPage)
	return run.NewPage(l.set.Account, memory), err
}

// Flush implements runset.Lane.
func (l *lane) Flush(ctx context.Context) error {
	if l.set == nil {
		return nil
	}
	if err := l.sealAndAwait(); err != nil {
		return err
	}
	return l.drainTable(ctx)
}

// Drop implements runset.Lane.
func (l *lane) Drop() {
	if l.set != nil {
		l.freeStages()
		l.freeTable()
	}
}

// absorb moves the first of some records, which lie back to back up to the end of frames, into a stage.
// It returns how many it moved, which may be none if it made room instead.
func (l *lane) absorb(ctx context.Context, frames []byte, pointers []uint64) (int, error) {
	if err := l.openStage(ctx); err != nil {
		return 0, err
	}
	count := l.stages.filling.add(frames, pointers)
	if count < len(pointers) {
		l.sealStage()
	}
	return count, nil
}

// addLarge adds a record that is too large for an inbox: to a stage, to a page of its own, or straight
// to disk.
func (l *lane) addLarge(ctx context.Context, partition int, record serde.Record, size int) error {
	if size <= l.stages.size/4 {
		if s := l.stages.filling; s != nil && !s.fits(1, size) {
			l.sealStage()
		}
		if err := l.openStage(ctx); err != nil {
			return err
		}
		if s := l.stages.filling; size <= l.stages.size/4 && s.fits(1, size) { // the stages may have shrunk
			record.AppendFrame(s.claim(partition, size)[:0])
			return nil
		}
	}
	if err := l.Flush(ctx); err != nil {
		return err
	}
	if int64(size) <= l.set.Scale()/2 {
		if err := l.addAsPage(ctx, partition, record, size); err != pagepool.ErrRefused {
			return err
		}
	}
	return l.set.SpillRecord(ctx, partition, record, size)
}

// addAsPage gives a record a page of its own.
func (l *lane) addAsPage(ctx context.Context, partition int, record serde.Record, size int) error {
	if err := l.set.Prepare(ctx); err != nil {
		return err
	}
	memory, err := l.set.Take(ctx, run.PageSize(size+run.RangeSize))
	if err != nil {
		return err
	}
	page := run.NewPage(l.set.Account, memory)
	page.LayOut(size)
	record.AppendFrame(page.Frames[:0])
	page.EndRange(partition, size)
	page.Seal(size)
	l.set.Add(page)
	return nil
}

// reserve counts heap that is within the account's minimum, and spills all that it takes to get it.
func (l *lane) reserve(ctx context.Context, bytes int64) error {
	if err := l.set.Reserve(ctx, bytes); err != pagepool.ErrRefused {
		return err
	}
	if err := l.set.Shed(ctx, runset.ForBudget); err != nil {
		return err
	}
	return l.set.Account.Reserve(ctx, bytes)
}

// takePage returns memory for a stage to be sealed into. It is refused only when the stages and the
// table hold all that is not free.
func (l *lane) takePage(ctx context.Context) (pagepool.Page, error) {
	// The first page is within the minimum, so a small input does without a workspace.
	if l.seen > 0 {
		if err := l.set.Prepare(ctx); err != nil {
			return pagepool.Page{}, err
		}
	}
	memory, err := l.set.Take(ctx, l.stages.size)
	if err != pagepool.ErrRefused {
		return memory, err
	}
	if err := l.awaitSeals(); err != nil { // their pages can then be spilled
		return pagepool.Page{}, err
	}
	return l.set.Take(ctx, l.stages.size)
}

// shrink spills every record and takes the smallest stage, which the account's minimum always holds.
func (l *lane) shrink(ctx context.Context) error {
	if err := l.set.Shed(ctx, runset.ForBudget); err != nil {
		return err
	}
	return l.setStages(ctx, minPage, 1)
}

// startAfresh gets a page after takePage has been refused. It asks for no more than the minimum.
func (l *lane) startAfresh(ctx context.Context) (pagepool.Page, error) {
	if err := l.shrink(ctx); err != nil {
		return pagepool.Page{}, err
	}
	memory, err := l.set.Account.Take(ctx, minPage)
	if err != nil {
		return memory, err
	}
	unused := memory
	defer func() { l.set.Account.Free(unused) }() // another sorter's callback may end this goroutine in Prepare
	if err := l.set.Prepare(ctx); err != nil {
		return pagepool.Page{}, err
	}
	unused = pagepool.Page{}
	return memory, nil
}
