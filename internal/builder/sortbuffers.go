package builder

import (
	"cmp"
	"slices"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/workers"
)

// sortBuffers is the memory in which pages are collected and sorted. Each sort buffer is in one of three lists. Pages
// are passed on in the order in which their sort buffers were sealed, which keeps a track's records in theirs.
type sortBuffers struct {
	memory pagepool.Page
	size   int // no page to be sorted is larger
	all    []sortBuffer

	idle, filling, sorting []*sortBuffer
}

// takeIdle returns the idle sort buffer that is most likely to be in cache.
func (st *sortBuffers) takeIdle() *sortBuffer {
	s := st.idle[len(st.idle)-1]
	st.idle = st.idle[:len(st.idle)-1]
	return s
}

// fitSortBuffers follows the plan for the bytes that have been seen or are expected, as far as there is memory.
// It keeps sort buffers that are somewhat too large, since a sorter's share changes whenever another comes or goes.
func (b *builder) fitSortBuffers(expected int64) error {
	if err := b.prepare(); err != nil {
		return err
	}
	ranks := int(b.tracks.Load())
	size, count := b.set.Planner.SortBuffers(b.set.State().Scale(), max(b.seen.Load(), expected), ranks)
	held := b.sortBuffers.size * len(b.sortBuffers.all)
	if size*count <= held && held <= 2*size*count && size <= b.sortBuffers.size && min(count, ranks) <= len(b.sortBuffers.all) {
		return nil
	}
	err := b.setSortBuffers(size, count)
	if err == pagepool.ErrRefused && b.sortBuffers.size > 0 {
		return nil
	}
	return err
}

func (b *builder) setSortBuffers(size, count int) error {
	if err := b.sealAll(); err != nil {
		return err
	}
	memory, err := b.set.Account.Take(b.set.Life, count*sortBufferMemory(size))
	if err != nil {
		return err
	}
	b.freeSortBuffers()
	b.sortBuffers = sortBuffers{memory: memory, size: size, all: make([]sortBuffer, count)}
	for i := range b.sortBuffers.all {
		s := &b.sortBuffers.all[i]
		s.init(&b.set.Config, memory.Bytes()[i*sortBufferMemory(size):], size)
		b.sortBuffers.idle = append(b.sortBuffers.idle, s)
	}
	return nil
}

// freeSortBuffers drops any records that are not in a run.
func (b *builder) freeSortBuffers() {
	tasks := make([]*workers.Task, len(b.sortBuffers.all))
	for i := range tasks {
		tasks[i] = &b.sortBuffers.all[i].task
	}
	b.set.Workers.Abandon(tasks...)
	for _, s := range b.sortBuffers.filling {
		s.track.fill(nil)
	}
	for i := range b.sortBuffers.all {
		s := &b.sortBuffers.all[i]
		s.writers.Wait()
		if s.page != nil {
			s.page.Free()
		}
	}
	b.set.Account.Free(b.sortBuffers.memory)
	b.sortBuffers = sortBuffers{}
}

// startSortBuffer returns an idle sort buffer that is ready to fill a page, which it owns from now on.
func (b *builder) startSortBuffer(t *track, page *run.Page) (s *sortBuffer, _ error) {
	defer func() {
		if s == nil { // after an error, or a callback that has ended this goroutine
			page.Free()
		}
	}()
	if len(b.sortBuffers.idle) == 0 {
		if len(b.sortBuffers.sorting) == 0 {
			b.trimAndSeal(b.sortBuffers.filling[0].track)
		}
		if err := b.retireOldest(); err != nil {
			return nil, err
		}
	}
	s = b.sortBuffers.takeIdle()
	s.start(t, page, b.table.current)
	if b.table.active() {
		s.hashed = hashed{number: b.table.sortBuffers}
		b.table.sortBuffers++
	}
	return s, nil
}

// seal hands a track's sort buffer, if one is filling, to the workers.
func (b *builder) seal(t *track) {
	if s := b.detach(t); s != nil {
		b.startTask(s, s.seal)
	}
}

func (b *builder) detach(t *track) *sortBuffer {
	s := t.filling
	t.fill(nil)
	b.sortBuffers.filling = slices.DeleteFunc(b.sortBuffers.filling, func(other *sortBuffer) bool { return other == s })
	return s
}

// trimAndSeal is seal for a sort buffer that may be far from full. It gets that a smaller page, if one is to be had.
func (b *builder) trimAndSeal(t *track) {
	s := b.detach(t)
	if s == nil {
		return
	}
	size, account := run.PageSize(s.used(0, 0)), b.set.Account
	if size < len(s.page.Bytes())/4*3 && int64(2*size) < account.Usage().Available {
		if memory, err := account.Take(b.set.Life, size); err == nil {
			s.page.Free()
			s.page = run.NewPage(account, memory)
		}
	}
	b.startTask(s, s.seal)
}

// startTask has a worker do something in a sort buffer's memory.
func (b *builder) startTask(s *sortBuffer, do func() error) {
	b.sortBuffers.sorting = append(b.sortBuffers.sorting, s)
	if len(b.sortBuffers.all) == 1 { // nothing could overlap, so no other goroutine is woken
		b.work(s, do)
		return
	}
	s.task.Run = func() { b.work(s, do) }
	b.set.Workers.Start(&s.task)
}

// work lends a sort buffer the caller's functions while it does something, and leaves the result in its err.
func (b *builder) work(s *sortBuffer, do func() error) {
	s.writers.Wait()
	order := b.set.Order()
	s.compare, s.combiner.Func, s.combiner.InPlace = order.Compare, order.Combine, order.InPlace
	defer func() { s.compare, s.combiner.Func, s.combiner.InPlace = nil, nil, nil }()
	defer runset.Since(&b.sortTime, time.Now())
	defer errs.Contain(&s.err)
	s.err = do()
}

// retireOldest waits for the sort buffer that was sealed first, and passes its page on. An error ends the set,
// since the sort buffer's records are lost.
func (b *builder) retireOldest() error {
	s := b.sortBuffers.sorting[0]
	if err := cmp.Or(b.set.Workers.Wait(&s.task), s.err); err != nil {
		return b.set.Abort(err)
	}
	b.sortBuffers.sorting = slices.Delete(b.sortBuffers.sorting, 0, 1)
	b.sortBuffers.idle = append(b.sortBuffers.idle, s)
	switch {
	case s.page == nil:
	case len(s.pointers) == 0:
		s.page.Free()
	case s.table != nil:
		b.table.retire(s.hashed)
	default:
		b.set.Add(s.page, s.track.rank)
	}
	if s.endsTrack {
		b.set.CloseRank(s.track.rank)
	}
	s.page = nil
	s.endsTrack = false
	return nil
}

func (b *builder) retireDone() (err error) {
	for err == nil && len(b.sortBuffers.sorting) > 0 && b.set.Workers.Done(&b.sortBuffers.sorting[0].task) {
		err = b.retireOldest()
	}
	return err
}

func (b *builder) awaitSorts() (err error) {
	for err == nil && len(b.sortBuffers.sorting) > 0 {
		err = b.retireOldest()
	}
	return err
}

// sealAll leaves every sort buffer idle.
func (b *builder) sealAll() error {
	for len(b.sortBuffers.filling) > 0 {
		b.seal(b.sortBuffers.filling[0].track)
	}
	return b.awaitSorts()
}
