package builder

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
)

const (
	// Hashing pays if a record finds its key for every so many keys.
	keysPerHit = 8
	// pauseFor is how many budgets of records go unhashed after a table that did not pay.
	pauseFor = 8
)

// table combines equal keys before they are sorted.
//
// Sort buffers distribute their records to its shards, as pages of backlog. From time to time, the workers
// combine each shard's backlog with that shard's entries, which lie in chunks of slabs. A key may have several
// entries, from the oldest to the newest, and the merge combines those. When memory runs out, each slab and
// each page of backlog is sorted into the page that it occupies.
type table struct {
	hashing *hashing // nil unless records are being hashed
	shards  []shard
	heap    int64 // reserved for the lists of chunks

	backlog []*hashedPage // oldest first
	slabMu  sync.Mutex    // guards slabs while the workers combine
	slabs   []*hashedPage // oldest first, and all older than the backlog

	combined   int64         // records that have found their key
	growth     float64       // the part of the latest backlog's memory that went into slabs
	pauseUntil int64         // of bytes seen; hashing has not paid
	unsorted   []*hashedPage // left of a drain that was cut short
}

// shard is the entries whose hashes start with the same bits.
type shard struct {
	chunks  []*[]byte // oldest first; each is a segment of a slab
	entries int       // that have not moved away
}

// hashedPage is a page that holds segments of entries: one for each shard, or the chunks of a slab.
type hashedPage struct {
	page     *run.Page
	segments [][]byte
	free     []byte // of a slab
}

func (t *table) active() bool { return t.hashing != nil }

func (t *table) addBacklog(s *sortBuffer) {
	t.backlog = append(t.backlog, &hashedPage{page: s.page, segments: s.distributed.shards})
	t.combined += int64(s.distributed.combined)
}

// takeForTable returns a page for the next sort buffer to distribute its records into. It returns none if they are
// to be sorted instead, and the table is then empty.
func (b *builder) takeForTable() (memory pagepool.Page, err error) {
	t := &b.table
	if t.active() {
		err = b.combineIfDue()
	} else {
		err = b.startTable()
	}
	if err == nil && t.active() && !b.tableFull() {
		if memory, err = b.takePage(); err == nil {
			return memory, nil
		}
	}
	if err != nil && err != pagepool.ErrRefused {
		return memory, err
	}
	if !t.active() {
		return memory, nil
	}
	entries := int64(0)
	for _, shard := range t.shards {
		entries += int64(shard.entries)
	}
	if t.combined < entries/keysPerHit {
		t.pauseUntil = b.seen.Load() + pauseFor*b.set.Account.Usage().Used
	}
	return memory, b.Flush(b.set.Life, math.MaxInt64, runset.ForBudget)
}

// tableFull reports whether the table is to end. Combining a backlog reads all the slabs, so it is not worth
// going on with room for only a small one. The table would also mix ranks.
func (b *builder) tableFull() bool {
	t := &b.table
	return len(t.backlog) == 0 && len(t.slabs) > 0 && b.tableRoom() < len(t.slabs)/8 || b.tracks.Load() > 0
}

// startTable does nothing unless hashing is likely to pay. Keys that a Compare calls equal need not have one
// hash, and a small input is sorted at once.
func (b *builder) startTable() error {
	t, planner := &b.table, b.set.Planner
	if !planner.Combines || planner.CustomOrder {
		return nil
	}
	if err := b.drainTable(b.set.Life, math.MaxInt64); err != nil {
		return err
	}
	scale := b.set.State().Scale()
	page, _ := planner.SortBuffers(scale, scale, 0)
	if b.seen.Load() < max(t.pauseUntil, 2*int64(page)) || b.tracks.Load() > 0 {
		return nil
	}
	if err := b.fitSortBuffers(scale); err != nil { // they keep their size for as long as the table lasts
		return err
	}
	if err := b.set.Reserve(b.set.Life, scale/128); err != nil {
		return err
	}
	t.heap = scale / 128
	t.shards = make([]shard, plan.Shards(scale, b.sortBuffers.size))
	t.hashing = newHashing(len(t.shards))
	t.growth = 1
	return nil
}

// spillsForTable reports whether the table should grow by having runs spilled. Until a first spill has
// been forced, the input may yet fit.
func (b *builder) spillsForTable(state plan.State) bool { return b.set.Adding() && state.OnDisk() > 0 }

// tableRoom is how many more pages the table can get.
func (b *builder) tableRoom() int {
	state := b.set.State()
	room := state.Available
	if b.spillsForTable(state) {
		room += state.Resident() - b.set.Planner.Headroom(state)
	} else if b.set.Planner.Limited { // trimming to the limit needs new pages before it can free old ones
		room -= state.Scale() / 4
	}
	return int(room / int64(b.sortBuffers.size))
}

// combineIfDue combines the backlog when it is as large as the slabs, or when more of it would leave them no
// room to grow.
func (b *builder) combineIfDue() error {
	const fewPages = 4
	t := &b.table
	if err := b.prepare(); err != nil {
		return err
	}
	if len(t.backlog) == 0 || len(t.backlog) < max(len(t.slabs), fewPages) && b.tableRoom() > b.expectedSlabs() {
		return nil
	}
	return b.combineBacklog(b.set.Life)
}

// expectedSlabs is how many slabs the backlog is likely to add, with the sort buffers that are on their way.
func (b *builder) expectedSlabs() int {
	pages := len(b.table.backlog) + len(b.sortBuffers.sorting) + 1
	return 2 + int(float64(pages)*min(1, 1.25*b.table.growth))
}

// combineBacklog has each sort buffer combine shards until none is left. If it is refused or stopped, every record
// is still in either the slabs or the backlog.
func (b *builder) combineBacklog(ctx context.Context) error {
	t := &b.table
	if err := b.sealAll(); err != nil || len(t.backlog) == 0 {
		return err
	}
	if b.spillsForTable(b.set.State()) { // the workers cannot spill to get their slabs, so the room is made now
		room := int64(min(b.expectedSlabs(), len(t.backlog))) * int64(b.sortBuffers.size)
		if err := b.set.Reserve(ctx, room); err == nil {
			b.set.Account.Release(room)
		} else if err != pagepool.ErrRefused {
			return err
		}
	}
	slabs := len(t.slabs)
	if err := b.combineShards(ctx); err != nil {
		return err
	}
	t.growth = float64(len(t.slabs)-slabs) / float64(len(t.backlog))
	freePages(t.backlog)
	t.backlog = nil
	return nil
}

func (b *builder) combineShards(ctx context.Context) (stopped error) {
	t := &b.table
	var claimed atomic.Int64
	combiners := make([]shardCombiner, min(len(b.sortBuffers.idle), b.set.Workers.Size()))
	for i := range combiners {
		c, s := &combiners[i], b.sortBuffers.takeIdle()
		*c = shardCombiner{builder: b, combiner: &s.combiner, memory: s.words}
		b.startTask(s, func() error {
			for shard := int(claimed.Add(1)) - 1; shard < len(t.shards) && c.stopped == nil; shard = int(claimed.Add(1)) - 1 {
				if err := c.combine(ctx, shard); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := b.awaitSorts(); err != nil {
		return err
	}
	for i := range combiners {
		stopped = cmp.Or(stopped, combiners[i].stopped)
		t.combined += combiners[i].combined
	}
	return stopped
}

// newChunk cuts an empty chunk of that capacity from the last slab, or from a new one.
func (b *builder) newChunk(ctx context.Context, size int) (*[]byte, error) {
	if chunk := b.table.cutChunk(size, nil); chunk != nil {
		return chunk, nil
	}
	memory, err := b.set.Account.Take(ctx, b.sortBuffers.size)
	if err != nil {
		return nil, err
	}
	slab := &hashedPage{
		page: run.NewPage(b.set.Account, memory), free: memory.Bytes()[:run.PageRoom(b.sortBuffers.size)],
		segments: make([][]byte, 0, b.sortBuffers.size/b.chunkSize()), // never reallocated, since shards point into it
	}
	first := &slab.segments[:1][0]
	chunk := b.table.cutChunk(size, slab)
	if chunk != first { // another worker was quicker to add one
		slab.page.Free()
	}
	return chunk, nil
}

// cutChunk uses the last slab if that has room, and otherwise a fresh one. It returns nil if that is nil.
func (t *table) cutChunk(size int, fresh *hashedPage) *[]byte {
	t.slabMu.Lock()
	defer t.slabMu.Unlock()
	if len(t.slabs) == 0 || len(t.slabs[len(t.slabs)-1].free) < size {
		if fresh == nil {
			return nil
		}
		t.slabs = append(t.slabs, fresh)
	}
	slab := t.slabs[len(t.slabs)-1]
	slab.segments = append(slab.segments, slab.free[:0:size])
	slab.free = slab.free[size:]
	return &slab.segments[len(slab.segments)-1]
}

// chunkSize leaves a slab's chunks room to fit beside what a page keeps for its fences.
func (b *builder) chunkSize() int {
	return run.PageRoom(b.sortBuffers.size) / max(16, b.sortBuffers.size/maxChunk)
}

// drainTable ends hashing, and sorts slabs and pages of backlog that hold that much memory. Each goes into
// the page that it occupies, and so needs no new memory.
func (b *builder) drainTable(ctx context.Context, bytes int64) error {
	t := &b.table
	if !t.active() && len(t.unsorted) == 0 {
		return nil
	}
	if err := b.sealAll(); err != nil { // their records would be left in a backlog that nobody combines
		return err
	}
	b.stopHashing()
	for ; len(t.unsorted) > 0 && bytes > 0; bytes -= int64(b.sortBuffers.size) {
		if err := errs.Cause(ctx); err != nil {
			return err
		}
		first := t.unsorted[0]
		t.unsorted = t.unsorted[1:]
		s, err := b.startSortBuffer(&b.shared, first.page)
		if err != nil {
			return err
		}
		b.startTask(s, func() error {
			first.copyTo(s)
			return s.seal()
		})
	}
	return b.awaitSorts()
}

func (b *builder) stopHashing() {
	t := &b.table
	b.set.Account.Release(t.heap)
	t.unsorted = append(append(t.unsorted, t.slabs...), t.backlog...)
	t.hashing = nil
	t.shards = nil
	t.heap = 0
	t.slabs = nil
	t.backlog = nil
	t.combined = 0
}

// freeTable drops the table's records.
func (b *builder) freeTable() {
	b.stopHashing()
	freePages(b.table.unsorted)
	b.table.unsorted = nil
}

func freePages(pages []*hashedPage) {
	for _, p := range pages {
		p.page.Free()
	}
}

// copyTo adds the page's records to a sort buffer, which has room for them.
func (p *hashedPage) copyTo(s *sortBuffer) {
	for _, segment := range p.segments {
		for e := entry(segment); len(e) > 0; e = e[e.size():] {
			if frame := e.frame(); e.tag() != movedAway {
				copyExactly(s.claim(partitionOf(e.header()), len(frame)), frame, len(frame))
			}
		}
	}
}
