package builder

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
)

// builder holds the records between the adders and the runs. Its methods need the set's turn.
//
// Above the account's minimum it always has sort buffers and the set has its workspace, so that all of it can be
// spilled without new memory.
type builder struct {
	set      *runset.Set // nil until New has it
	own      Adder
	adders   adders
	shared   track
	seen     atomic.Int64 // bytes of frames that have left the adders
	tracks   atomic.Int64 // the most ranked adders that have been open at once
	sortTime atomic.Int64

	sortBuffers sortBuffers
	table       table
}

// EndAdding implements runset.Builder.
func (b *builder) EndAdding() error {
	b.adders.mu.Lock()
	defer b.adders.mu.Unlock()
	if open := len(b.adders.open); open > 0 {
		return fmt.Errorf("%w: close all %d first", errs.ErrAdderOpen, open)
	}
	own := &b.own
	if err := own.guard.Enter(); err != nil {
		return err
	}
	b.adders.ended = true
	own.partitions = 0 // so that every Add checks the set's state
	return own.guard.Leave(nil)
}

// Finish implements runset.Builder. It spills nothing, so a sorter whose records fit need not spill for
// the last few.
func (b *builder) Finish(ctx context.Context) error {
	own := &b.own
	if err := own.guard.Enter(); err != nil {
		return b.set.Abort(err)
	}
	own.pass()
	err := b.sealAll() // while the table may still take memory for their records
	if err == nil {
		err = b.Flush(ctx, math.MaxInt64, runset.ForReading)
	}
	if err == nil && own.passed < len(own.pointers) {
		err = b.sortRest(ctx, own)
	}
	if err == nil {
		own.dropBuffer()
	}
	return own.guard.Leave(err)
}

// sortRest sorts what is left in an adder's buffer into a page, which is on the heap if the pool has none.
func (b *builder) sortRest(ctx context.Context, a *Adder) error {
	pointers := a.pointers[a.passed:]
	start, count := offsetOf(pointers[0]), len(pointers)
	s := &sortBuffer{config: &b.set.Config, frames: a.heap[start:len(a.frames)], pointers: pointers}
	s.scratch = slices.Grow(pointers, count)[count : 2*count] // in the buffer, if that has room
	size := run.PageSize(len(s.frames) + run.RangeSize*len(s.pointers))
	memory, err := b.set.Account.Take(ctx, size)
	switch {
	case err == pagepool.ErrRefused:
		s.page = run.NewHeapPage(b.set.Account, size)
	case err != nil:
		return err
	default:
		s.page = run.NewPage(b.set.Account, memory)
	}
	defer b.set.Add(s.page, 0) // whatever happens, so that it is freed with the set
	for i := 0; i < count && start > 0; i++ {
		pointers[i] -= uint64(start)
	}
	b.work(s, s.seal)
	a.reset()
	return b.set.Abort(s.err)
}

// Flush implements runset.Builder.
func (b *builder) Flush(ctx context.Context, bytes int64, _ runset.Cause) error {
	b.stopTable()
	if err := b.sealAll(); err != nil {
		return err
	}
	return b.drainTable(ctx, max(bytes, 1))
}

var errUnflushed = errors.New("internal error: records were dropped before they were sorted")

// Drop implements runset.Builder.
func (b *builder) Drop() {
	if b.set == nil {
		return
	}
	if b.table.active() || len(b.table.unsorted) > 0 || len(b.sortBuffers.idle) < len(b.sortBuffers.all) {
		_ = b.set.Abort(errUnflushed) // a set that has ended keeps its own error
	}
	b.freeSortBuffers()
	b.table.free()
	if b.set.Life.Err() == nil {
		return
	}
	b.adders.mu.Lock()
	open := slices.Collect(maps.Keys(b.adders.open))
	b.adders.mu.Unlock()
	for _, a := range open {
		if a.mapped {
			a.dropBuffer()
		}
	}
}

// openSortBuffer makes sure that a track has a sort buffer with room, which is planned for records of that size.
func (b *builder) openSortBuffer(t *track, record int) error {
	if t.hasRoom() { // another adder has seen to it
		return nil
	}
	b.seal(t)
	if err := b.retireDone(); err != nil {
		return err
	}
	memory, err := b.takeForTable()
	if err == nil && !b.table.active() {
		if err = b.fitSortBuffers(32 * int64(record)); err == nil {
			memory, err = b.takePage()
		}
	}
	if err == pagepool.ErrRefused {
		memory, err = b.startAfresh()
	}
	if err != nil {
		return err
	}
	s, err := b.startSortBuffer(t, run.NewPage(b.set.Account, memory))
	if err == nil {
		b.sortBuffers.filling = append(b.sortBuffers.filling, s)
		t.fill(s)
	}
	return err
}

// takePage returns memory for a sort buffer to be sorted into. It is refused only when the sort buffers and the table
// hold all that is not free.
func (b *builder) takePage() (pagepool.Page, error) {
	memory, err := b.set.Take(b.set.Life, b.sortBuffers.size)
	if err != pagepool.ErrRefused {
		return memory, err
	}
	if err := b.sealAll(); err != nil { // their pages can then be spilled
		return pagepool.Page{}, err
	}
	return b.set.Take(b.set.Life, b.sortBuffers.size)
}

// startAfresh gets a page after takePage has been refused. It spills every record and takes the smallest
// sort buffer, which the account's minimum always holds.
func (b *builder) startAfresh() (pagepool.Page, error) {
	if err := b.set.Empty(); err != nil {
		return pagepool.Page{}, err
	}
	if err := b.set.Prepare(b.set.Life, 0); err != nil {
		return pagepool.Page{}, err
	}
	if err := b.setSortBuffers(plan.MinPage, 1); err != nil {
		return pagepool.Page{}, err
	}
	return b.set.Account.Take(b.set.Life, plan.MinPage)
}

// prepare has the set ready to spill several times what it has seen, so that a small input takes little.
func (b *builder) prepare() error { return b.set.Prepare(b.set.Life, 8*b.seen.Load()) }

// addLarge adds a record that is too large for an adder's buffer: to a sort buffer, to a page of its own, or
// straight to disk. It takes the turn where it needs it.
func (b *builder) addLarge(t *track, partition int, record serde.Record, size int) error {
	for added := false; !added && !t.addRecord(partition, record, size); {
		err := b.set.Build(func() error {
			page, _ := b.set.Planner.SortBuffers(b.set.State().Scale(), math.MaxInt32, int(b.tracks.Load()))
			if size <= page/4 {
				if err := b.openSortBuffer(t, size); err != nil || size <= b.sortBuffers.size/4 { // the sort buffers may be smaller
					return err
				}
			}
			added = true
			return b.addAlone(t, partition, record, size)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addAlone makes a run of one record.
func (b *builder) addAlone(t *track, partition int, record serde.Record, size int) error {
	set := b.set
	b.trimAndSeal(t)
	if err := b.awaitSorts(); err != nil {
		return err
	}
	if err := b.drainTable(set.Life, math.MaxInt64); err != nil {
		return err
	}
	if err := b.prepare(); err != nil {
		return err
	}
	memory, err := pagepool.Page{}, pagepool.ErrRefused
	if int64(size) <= set.State().Scale()/2 {
		memory, err = set.Take(set.Life, run.PageSize(size+run.RangeSize))
	}
	if err == pagepool.ErrRefused {
		return set.SpillRecord(t.rank, partition, record, size)
	}
	if err != nil {
		return err
	}
	page := run.NewPage(set.Account, memory)
	page.LayOut(size)
	record.AppendFrame(page.Frames[:0])
	page.EndRange(partition, size)
	page.Seal(size)
	set.Add(page, t.rank)
	return nil
}

// closeTrack ends a rank, once its last page has been added to the set.
func (b *builder) closeTrack(t *track) error {
	b.trimAndSeal(t)
	for _, s := range slices.Backward(b.sortBuffers.sorting) {
		if s.track == t {
			s.endsTrack = true
			return nil
		}
	}
	b.set.CloseRank(t.rank)
	return nil
}
