// Package pagepool is the pool behind package pagealloc, which documents what users see of it. The engine
// gets more here: accounts that can be asked to spill, and pages that are freed from the front.
package pagepool

import (
	"container/list"
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
)

// idleAfter is how long a free page stays resident: at least this, and at most twice as long.
const idleAfter = 3 * time.Second

// Pool is a memory limit and the pages under it. It is safe for concurrent use.
type Pool struct {
	mu          sync.Mutex
	limit       int64
	slack       int64 // what large sorters leave free, so that small ones need not wait for a spill
	shared      bool
	accounts    []*Account        // without those on demand that hold nothing
	minimums    int64             // the sum of the accounts' minimums
	brief       int64             // how much of that belongs to accounts on demand
	beingRead   map[*Account]bool // the accounts on demand that have readers
	promised    int64             // the sum of what each account uses or, if that is more, its minimum
	used        int64             // the sum of what the accounts use
	peak        int64
	small, huge heap
	closed      bool

	fronts     map[extent]front // of the pages that have one
	warmFronts int64            // how much of them is still resident

	cacheQueue list.List // of *queued, the oldest first
	cached     int64

	waiters int // goroutines that are getting memory from other accounts
	// awaitedMinimums is kept free as it is released, or a reader that is spilled for it could take it back first.
	awaitedMinimums int64
	freed           chan struct{} // closed when memory is returned; nil unless someone waits on it
	waited          time.Duration
	failures        int64 // of spills that it has asked for

	scavenger *time.Timer // nil unless it is running
	untouched int64       // free resident bytes that nobody has needed since it last ran
}

// Stats is documented in package pagealloc, whose type has the same fields.
type Stats struct {
	Limit, Used, Peak, Idle int64
	Accounts                int
	WaitTime                time.Duration
}

// New returns a pool of at most limit bytes. It maps nothing until a page is needed.
func New(limit int64) (*Pool, error) {
	const slackPart, leastSlack = 32, 1 << 20 // a smaller pool is spilled within milliseconds
	p, err := NewPrivate(limit)
	if err != nil {
		return nil, err
	}
	p.shared = true
	if limit/slackPart >= leastSlack {
		p.slack = limit / slackPart
	}
	return p, nil
}

// NewPrivate is like New, for a pool that will have only one account.
func NewPrivate(limit int64) (*Pool, error) {
	if limit <= 0 {
		return nil, fmt.Errorf("%w: a pool's limit must be positive, not %d", errs.ErrBudget, limit)
	}
	return &Pool{limit: limit, beingRead: map[*Account]bool{}, small: newHeap(os.Getpagesize()), huge: newHeap(sys.HugePage)}, nil
}

// Stats returns the pool's state.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Stats{Limit: p.limit, Used: p.promised, Peak: p.peak, Idle: p.idle() + p.cached, Accounts: len(p.accounts), WaitTime: p.waited}
}

// Close refuses new accounts and gives the pool's memory back to the system. Sorters that are still
// open keep working, and their memory goes back as they free it. Close may be called twice.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.scavenger != nil {
		p.scavenger.Stop()
	}
	p.trim(p.idle())
	return nil
}

func (p *Pool) idle() int64 { return p.small.warm.bytes + p.huge.warm.bytes + p.warmFronts }

// allocate finds the memory for size bytes that are already counted as used.
func (p *Pool) allocate(ctx context.Context, size int) (extent, error) {
	h := &p.small
	if size%sys.HugePage == 0 {
		h = &p.huge
	}
	if e, ok := h.warm.take(size); ok {
		p.untouched = min(p.untouched, p.idle())
		return e, nil
	}
	p.trimToLimit()
	return h.takeCold(ctx, size, p.limit)
}

func (p *Pool) free(e extent) {
	sys.Poison(e.bytes())
	if whole := p.dropFront(e); !whole || p.closed {
		e.arena.heap.putCold(e)
		return
	}
	e.arena.heap.warm.put(e)
	p.watchIdle()
}

func (p *Pool) watchIdle() {
	if p.scavenger == nil {
		p.untouched = 0
		p.scavenger = time.AfterFunc(idleAfter, p.scavenge)
	}
}

// trimToLimit keeps idle pages and caches from taking resident memory past the limit.
func (p *Pool) trimToLimit() {
	p.shrinkCaches(p.limit - p.used)
	p.trim(p.used + p.cached + p.idle() - p.limit)
}

func (p *Pool) trim(bytes int64) {
	bytes -= p.small.trim(bytes)
	bytes -= p.huge.trim(bytes)
	p.coolFronts(bytes)
	p.untouched = min(p.untouched, p.idle())
}

func (p *Pool) scavenge() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trim(p.untouched)
	if p.untouched = p.idle(); p.untouched > 0 {
		p.scavenger.Reset(idleAfter)
	} else {
		p.scavenger = nil
	}
}
