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

// stages is the memory in which pages are collected and sorted. Each stage is in one of three lists. Pages
// are passed on in the order in which their stages were sealed, which keeps a track's records in theirs.
type stages struct {
	memory pagepool.Page
	size   int // no page to be sorted is larger
	all    []stage

	idle, filling, sorting []*stage
}

// takeIdle returns the idle stage that is most likely to be in cache.
func (st *stages) takeIdle() *stage {
	s := st.idle[len(st.idle)-1]
	st.idle = st.idle[:len(st.idle)-1]
	return s
}

// fitStages follows the plan for the bytes that have been seen or are expected, as far as there is memory.
// It keeps stages that are somewhat too large, since a sorter's share changes whenever another comes or goes.
func (b *builder) fitStages(expected int64) error {
	if err := b.prepare(); err != nil {
		return err
	}
	ranks := int(b.tracks.Load())
	size, count := b.set.Planner.Stages(b.set.State().Scale(), max(b.seen.Load(), expected), ranks)
	held := b.stages.size * len(b.stages.all)
	if size*count <= held && held <= 2*size*count && size <= b.stages.size && min(count, ranks) <= len(b.stages.all) {
		return nil
	}
	err := b.setStages(size, count)
	if err == pagepool.ErrRefused && b.stages.size > 0 {
		return nil
	}
	return err
}

func (b *builder) setStages(size, count int) error {
	if err := b.sealAll(); err != nil {
		return err
	}
	memory, err := b.set.Account.Take(b.set.Life, count*stageMemory(size))
	if err != nil {
		return err
	}
	b.freeStages()
	b.stages = stages{memory: memory, size: size, all: make([]stage, count)}
	for i := range b.stages.all {
		s := &b.stages.all[i]
		s.init(&b.set.Config, memory.Bytes()[i*stageMemory(size):], size)
		b.stages.idle = append(b.stages.idle, s)
	}
	return nil
}

// freeStages drops any records that are not in a run.
func (b *builder) freeStages() {
	tasks := make([]*workers.Task, len(b.stages.all))
	for i := range tasks {
		tasks[i] = &b.stages.all[i].task
	}
	b.set.Workers.Abandon(tasks...)
	for _, s := range b.stages.filling {
		s.track.fill(nil)
	}
	for i := range b.stages.all {
		s := &b.stages.all[i]
		s.writers.Wait()
		if s.page != nil {
			s.page.Free()
		}
	}
	b.set.Account.Free(b.stages.memory)
	b.stages = stages{}
}

// startStage returns an idle stage that is ready to fill a page, which it owns from now on.
func (b *builder) startStage(t *track, page *run.Page) (s *stage, _ error) {
	defer func() {
		if s == nil { // after an error, or a callback that has ended this goroutine
			page.Free()
		}
	}()
	if len(b.stages.idle) == 0 {
		if len(b.stages.sorting) == 0 {
			b.trimAndSeal(b.stages.filling[0].track)
		}
		if err := b.retireOldest(); err != nil {
			return nil, err
		}
	}
	s = b.stages.takeIdle()
	s.start(t, page, b.table.hashing)
	return s, nil
}

// seal hands a track's stage, if one is filling, to the workers.
func (b *builder) seal(t *track) {
	if s := b.detach(t); s != nil {
		b.startTask(s, s.seal)
	}
}

func (b *builder) detach(t *track) *stage {
	s := t.filling
	t.fill(nil)
	b.stages.filling = slices.DeleteFunc(b.stages.filling, func(other *stage) bool { return other == s })
	return s
}

// trimAndSeal is seal for a stage that may be far from full. It gets that a smaller page, if one is to be had.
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

// startTask has a worker do something in a stage's memory.
func (b *builder) startTask(s *stage, do func() error) {
	b.stages.sorting = append(b.stages.sorting, s)
	if len(b.stages.all) == 1 { // nothing could overlap, so no other goroutine is woken
		b.work(s, do)
		return
	}
	s.task.Run = func() { b.work(s, do) }
	b.set.Workers.Start(&s.task)
}

// work lends a stage the caller's functions while it does something, and leaves the result in its err.
func (b *builder) work(s *stage, do func() error) {
	s.writers.Wait()
	order := b.set.Order()
	s.compare, s.combiner.Func = order.Compare, order.Combine
	defer func() { s.compare, s.combiner.Func = nil, nil }()
	defer runset.Since(&b.sortTime, time.Now())
	defer errs.Contain(&s.err)
	s.err = do()
}

// retireOldest waits for the stage that was sealed first, and passes its page on. An error ends the set,
// since the stage's records are lost.
func (b *builder) retireOldest() error {
	s := b.stages.sorting[0]
	if err := cmp.Or(b.set.Workers.Wait(&s.task), s.err); err != nil {
		return b.set.Abort(err)
	}
	b.stages.sorting = slices.Delete(b.stages.sorting, 0, 1)
	b.stages.idle = append(b.stages.idle, s)
	switch {
	case s.page == nil:
	case len(s.pointers) == 0:
		s.page.Free()
	case s.hashing != nil:
		b.table.addBacklog(s)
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
	for err == nil && len(b.stages.sorting) > 0 && b.set.Workers.Done(&b.stages.sorting[0].task) {
		err = b.retireOldest()
	}
	return err
}

func (b *builder) awaitSorts() (err error) {
	for err == nil && len(b.stages.sorting) > 0 {
		err = b.retireOldest()
	}
	return err
}

// sealAll leaves every stage idle.
func (b *builder) sealAll() error {
	for len(b.stages.filling) > 0 {
		b.seal(b.stages.filling[0].track)
	}
	return b.awaitSorts()
}
