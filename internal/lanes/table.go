package lanes

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/run"
)

const (
	// shardMemory is about what a shard of a full table holds, so that it folds within a core's cache.
	shardMemory = 512 << 10
	maxShards   = 2048
	// Hashing pays if there is a fold for every so many keys.
	keysPerFold = 8
	// pauseFor is how many budgets of records go unhashed after a table that did not pay.
	pauseFor = 8
)

// table combines equal keys before they are sorted.
//
// Stages deal their records to its shards, as pages of backlog. From time to time, the crew folds each
// shard's backlog into that shard's entries, which lie in chunks of slabs. A key may have several
// entries, from the oldest to the newest, and the merge folds those. When memory runs out, each slab and
// each page of backlog is sorted into the page that it occupies.
type table struct {
	hashing *hashing // nil unless records are being hashed
	shards  []shard
	heap    int64 // reserved for the lists of chunks

	backlog []*hashedPage // oldest first
	slabMu  sync.Mutex    // guards slabs while the crew folds
	slabs   []*hashedPage // oldest first, and all older than the backlog

	folded     int64         // records that have found their key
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

func (t *table) addBacklog(s *stage) {
	t.backlog = append(t.backlog, &hashedPage{page: s.page, segments: s.dealt.shards})
	t.folded += int64(s.dealt.folded)
}

// takeForTable returns a page for the next stage to deal its records into. It is refused if they are to
// be sorted instead, and the table is then empty.
func (l *lane) takeForTable(ctx context.Context) (pagepool.Page, error) {
	t := &l.table
	if !t.active() {
		if err := l.startTable(ctx); err != nil {
			return pagepool.Page{}, err
		}
	}
	err := l.foldIfDue(ctx)
	if err == nil {
		var memory pagepool.Page
		if memory, err = l.takePage(ctx); err == nil {
			return memory, nil
		}
	}
	if err != pagepool.ErrRefused {
		return pagepool.Page{}, err
	}
	entries := int64(0)
	for _, shard := range t.shards {
		entries += int64(shard.entries)
	}
	if t.folded < entries/keysPerFold {
		t.pauseUntil = l.seen + pauseFor*l.set.Account.Usage().Used
	}
	if err := l.Flush(ctx); err != nil {
		return pagepool.Page{}, err
	}
	return pagepool.Page{}, pagepool.ErrRefused
}

// startTable is refused unless hashing is likely to pay. Keys that a Compare calls equal need not have
// one hash, and a small input is sorted at once.
func (l *lane) startTable(ctx context.Context) error {
	t, order := &l.table, l.set.Order()
	if order.Combine == nil || order.Compare != nil {
		return pagepool.ErrRefused
	}
	if err := l.drainTable(ctx); err != nil {
		return err
	}
	scale := l.set.Scale()
	if l.seen < max(t.pauseUntil, int64(fullPage(scale))) {
		return pagepool.ErrRefused
	}
	if err := l.fitStages(ctx); err != nil { // they keep their size for as long as the table lasts
		return err
	}
	if err := l.set.Prepare(ctx); err != nil {
		return err
	}
	if err := l.set.Reserve(ctx, scale/128); err != nil {
		return err
	}
	t.heap = scale / 128
	t.shards = make([]shard, floorPowerOfTwo(min(max(scale/int64(min(shardMemory, l.stages.size)), 1), maxShards)))
	t.hashing = newHashing(len(t.shards))
	t.growth = 1
	return nil
}

// spillsForTable reports whether the table should grow by having runs spilled. Until a first spill has
// been forced, the input may yet fit.
func (l *lane) spillsForTable() bool { return l.set.Adding() && l.set.Spills.Load() > 0 }

// tableRoom is how many more pages the table can get.
func (l *lane) tableRoom() int {
	room := l.set.Account.Usage().Available
	if l.spillsForTable() {
		room += l.set.Resident() - l.set.Headroom()
	} else if l.set.Config.Limit > 0 { // trimming to the limit needs new pages before it can free old ones
		room -= l.set.Scale() / 4
	}
	return int(room / int64(l.stages.size))
}

// foldIfDue folds the backlog when it is as large as the slabs, or when more of it would leave them no
// room to grow. It is refused when the table is full: each fold reads all the slabs, so a small backlog
// is not worth one.
func (l *lane) foldIfDue(ctx context.Context) error {
	const fewPages = 4
	t := &l.table
	if len(t.backlog) == 0 || len(t.backlog) < max(len(t.slabs), fewPages) && l.tableRoom() > l.expectedSlabs() {
		return nil
	}
	if err := l.foldBacklog(ctx); err != nil {
		return err
	}
	if l.tableRoom() < len(t.slabs)/8 {
		return pagepool.ErrRefused
	}
	return nil
}

// expectedSlabs is how many slabs the backlog is likely to add, with the stages that are on their way.
func (l *lane) expectedSlabs() int {
	pages := len(l.table.backlog) + len(l.stages.ring)
	return 2 + int(float64(pages)*min(1, 1.25*l.table.growth))
}

// foldBacklog has each stage fold shards until none is left. If it is refused or stopped, every record
// is still in either the slabs or the backlog.
func (l *lane) foldBacklog(ctx context.Context) error {
	t := &l.table
	if err := l.awaitSeals(); err != nil || len(t.backlog) == 0 {
		return err
	}
	if l.spillsForTable() { // the crew cannot spill to get its slabs, so their room is made now
		room := int64(min(l.expectedSlabs(), len(t.backlog))) * int64(l.stages.size)
		if err := l.set.Reserve(ctx, room); err == nil {
			l.set.Account.Release(room)
		} else if err != pagepool.ErrRefused {
			return err
		}
	}
	slabs := len(t.slabs)
	if err := l.foldShards(ctx); err != nil {
		return err
	}
	t.growth = float64(len(t.slabs)-slabs) / float64(len(t.backlog))
	freePages(t.backlog)
	t.backlog = nil
	return nil
}

func (l *lane) foldShards(ctx context.Context) error {
	t := &l.table
	var claimed atomic.Int64
	folders := make([]shardFolder, min(len(l.stages.ring), l.set.Crew.Workers()))
	for i := range folders {
		f, s := &folders[i], &l.stages.ring[i]
		*f = shardFolder{lane: l, combiner: &s.combiner, memory: s.words}
		l.startTask(s, func() error {
			for shard := int(claimed.Add(1)) - 1; shard < len(t.shards) && f.stopped == nil; shard = int(claimed.Add(1)) - 1 {
				if err := f.fold(ctx, shard); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var failed, stopped error
	for i := range folders {
		failed = cmp.Or(failed, l.retire(&l.stages.ring[i]))
		stopped = cmp.Or(stopped, folders[i].stopped)
		t.folded += folders[i].folded
	}
	return cmp.Or(failed, stopped)
}

// newChunk cuts an empty chunk of that capacity from the last slab, or from a new one.
func (l *lane) newChunk(ctx context.Context, size int) (*[]byte, error) {
	t := &l.table
	t.slabMu.Lock()
	defer t.slabMu.Unlock()
	if len(t.slabs) == 0 || len(t.slabs[len(t.slabs)-1].free) < size {
		memory, err := l.set.Account.Take(ctx, l.stages.size)
		if err != nil {
			return nil, err
		}
		t.slabs = append(t.slabs, &hashedPage{
			page: run.NewPage(l.set.Account, memory), free: memory.Bytes()[:run.PageRoom(l.stages.size)],
			segments: make([][]byte, 0, l.stages.size/l.chunkSize()), // never reallocated, since shards point into it
		})
	}
	slab := t.slabs[len(t.slabs)-1]
	slab.segments = append(slab.segments, slab.free[:0:size])
	slab.free = slab.free[size:]
	return &slab.segments[len(slab.segments)-1], nil
}

// chunkSize leaves a slab's chunks room to fit beside what a page keeps for its fences.
func (l *lane) chunkSize() int {
	return run.PageRoom(l.stages.size) / max(16, l.stages.size/maxChunk)
}

// drainTable sorts each slab and each page of backlog into the page that it occupies, and so needs no
// new memory. No stage may be filling or dealing.
func (l *lane) drainTable(ctx context.Context) error {
	t := &l.table
	if !t.active() && len(t.unsorted) == 0 {
		return nil
	}
	l.stopHashing()
	for len(t.unsorted) > 0 {
		if err := errs.Cause(ctx); err != nil {
			return err
		}
		first := t.unsorted[0]
		t.unsorted = t.unsorted[1:]
		if err := l.startStage(first.page); err != nil {
			return err
		}
		first.copyTo(l.stages.filling)
		l.sealStage()
	}
	return l.awaitSeals()
}

func (l *lane) stopHashing() {
	t := &l.table
	l.set.Account.Release(t.heap)
	t.unsorted = append(append(t.unsorted, t.slabs...), t.backlog...)
	t.hashing = nil
	t.shards = nil
	t.heap = 0
	t.slabs = nil
	t.backlog = nil
	t.folded = 0
}

// freeTable drops the table's records.
func (l *lane) freeTable() {
	l.stopHashing()
	freePages(l.table.unsorted)
	l.table.unsorted = nil
}

func freePages(pages []*hashedPage) {
	for _, p := range pages {
		p.page.Free()
	}
}

// copyTo adds the page's records to a stage, which has room for them.
func (p *hashedPage) copyTo(s *stage) {
	for _, segment := range p.segments {
		for e := entry(segment); len(e) > 0; e = e[e.size():] {
			if frame := e.frame(); e.tag() != movedAway {
				copyExactly(s.claim(partitionOf(e.header()), len(frame)), frame, len(frame))
			}
		}
	}
}
