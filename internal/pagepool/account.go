package pagepool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
)

// ErrRefused means that an account cannot have more memory now. Its owner should spill.
var ErrRefused = errs.ErrRefused

// AccountOptions are the terms of an account.
type AccountOptions struct {
	// Min is set aside for the account: a request that stays within it is never refused.
	Min int64
	// Max caps the account. 0 means the pool's limit.
	Max int64
	// Spill asks the owner to release what Asked says, or all that it holds above Min. It is called on
	// the goroutine of whoever needs that, so it only starts the work. It is called again for as long as
	// memory is short. With a nil Spill, others wait until the owner frees its memory by itself.
	Spill func()
	// Waited, unless it is nil, is told when a request for that many bytes has had to wait for other
	// accounts. It is called by that request, with no lock held, just before it returns.
	Waited func(ctx context.Context, bytes int64, since time.Time)
	// OnDemand is for an owner that needs nothing between two uses, such as an open file. Open only checks that
	// Min could fit. The owner calls AddMin for it while it gets its memory, and LowerMin right after. The
	// account has a share of the pool only while it holds something.
	OnDemand bool
	// Secondary is for an account that works for open ones, as a merge does for files. A closed pool takes it.
	Secondary bool
}

// Account is one user's part of a pool. It is safe for concurrent use.
type Account struct {
	pool  *Pool
	opts  AccountOptions
	needs int64 // the Min that an account on demand was opened with

	// Guarded by the pool's lock.
	used, peak int64
	readers    int
	closed     bool
	asked      int64
	failure    error // of the owner's latest spill for the pool that failed
	failedAt   int64 // the pool's count of failures after that one
	waited     wait  // of the request that holds the lock
}

// A wait is for that many bytes. The zero value means that there was none.
type wait struct {
	bytes int64
	since time.Time
}

// endRequest unlocks the pool, and then tells the owner if the request has had to wait.
func (a *Account) endRequest(ctx context.Context) {
	waited := a.waited
	a.waited = wait{}
	a.pool.mu.Unlock()
	if !waited.since.IsZero() && a.opts.Waited != nil {
		a.opts.Waited(ctx, waited.bytes, waited.since)
	}
}

// Page is memory outside the Go heap. The zero Page has none.
type Page struct{ extent extent }

// Bytes returns the page's memory, whose content starts undefined. To use it after the page is freed
// corrupts other pages or crashes the program.
func (p Page) Bytes() []byte {
	if p.extent.arena == nil {
		return nil
	}
	return p.extent.bytes()
}

// Open opens an account, and has others spill if that is needed to set its minimum aside. It fails
// with ErrBudget only if the minimums, with the memory of owners that cannot spill, would exceed the limit.
func (p *Pool) Open(ctx context.Context, opts AccountOptions) (*Account, error) {
	if opts.Max == 0 || opts.Max > p.limit {
		opts.Max = p.limit
	}
	a := &Account{pool: p, opts: AccountOptions{Max: opts.Max, Spill: opts.Spill, Waited: opts.Waited, OnDemand: opts.OnDemand}}
	p.mu.Lock()
	defer a.endRequest(ctx)
	if opts.Min < 0 || opts.Min > opts.Max {
		return nil, fmt.Errorf("%w: %d bytes, where %d are needed", errs.ErrBudget, opts.Max, opts.Min)
	}
	if p.closed && !opts.Secondary {
		return nil, fmt.Errorf("pool: %w", errs.ErrClosed)
	}
	if opts.OnDemand {
		a.needs = opts.Min
		return a, nil
	}
	if err := a.raiseMin(ctx, opts.Min); err != nil {
		return nil, err
	}
	p.accounts = append(p.accounts, a)
	return a, nil
}

// AddMin raises the account's minimum. That is like opening an account with that much, and may call this
// account's own Spill.
func (a *Account) AddMin(ctx context.Context, bytes int64) error {
	a.pool.mu.Lock()
	defer a.endRequest(ctx)
	return a.raiseMin(ctx, bytes)
}

// LowerMin undoes AddMin.
func (a *Account) LowerMin(bytes int64) {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.addMin(-min(bytes, a.opts.Min))
	a.pool.wakeWaiters()
}

// MinCeiling is the most that AddMin could raise the minimum to now.
func (a *Account) MinCeiling() int64 {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	return a.opts.Min + a.minRoom()
}

// Take returns a page of at least size bytes, on the terms of Reserve. A multiple of 2 MiB is
// backed by huge pages where the system has them.
func (a *Account) Take(ctx context.Context, size int) (Page, error) {
	if size = pageSize(max(size, 1)); size <= 0 { // rounding overflowed
		return Page{}, ErrRefused
	}
	a.pool.mu.Lock()
	defer a.endRequest(ctx)
	if err := a.grant(ctx, int64(size)); err != nil {
		return Page{}, err
	}
	e, err := a.pool.allocate(ctx, size)
	if err != nil {
		a.add(-int64(size))
	}
	return Page{e}, err
}

// TryTake is like Take, but takes only memory that is free now, and so never waits.
func (a *Account) TryTake(ctx context.Context, size int) (_ Page, ok bool) {
	size = pageSize(size)
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	if a.closed || int64(size) > a.available() {
		return Page{}, false
	}
	a.add(int64(size))
	e, err := a.pool.allocate(ctx, size)
	if err != nil {
		a.add(-int64(size))
	}
	return Page{e}, err == nil
}

// Free returns a page that Take gave to this account. It ignores the zero Page.
func (a *Account) Free(page Page) {
	if page.extent.arena == nil {
		return
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.add(-int64(page.extent.size - a.pool.fronts[page.extent].freed))
	a.pool.free(page.extent)
}

// FreeFront releases as much of a page's first bytes as is whole pages of the system, and returns
// how much of it has been released in all. The rest stays in use until the page is freed.
func (a *Account) FreeFront(page Page, bytes int) (freed int) {
	if page.extent.arena == nil {
		return 0
	}
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	more := a.pool.freeFront(page.extent, min(bytes, page.extent.size))
	a.add(-int64(more))
	return a.pool.fronts[page.extent].freed
}

// Reserve counts bytes that the owner holds elsewhere, as on the Go heap. If the pool is full and the
// account would stay within 1/N of it, those above that are made to spill. Otherwise the error is ErrRefused.
func (a *Account) Reserve(ctx context.Context, bytes int64) error {
	if bytes < 0 {
		return fmt.Errorf("cannot reserve %d bytes", bytes)
	}
	a.pool.mu.Lock()
	defer a.endRequest(ctx)
	if err := a.grant(ctx, bytes); err != nil {
		return err
	}
	a.pool.trimToLimit()
	return nil
}

// Release returns reserved bytes to the pool.
func (a *Account) Release(bytes int64) {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.add(-min(bytes, a.used))
}

// Pin adds to the count of the owner's readers. An account that has any is asked to spill only as the last
// way to find a new account's minimum.
func (a *Account) Pin(readers int) {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.readers += readers
	if a.readers > 0 && a.opts.OnDemand && !a.closed {
		a.pool.beingRead[a] = true
	} else {
		delete(a.pool.beingRead, a)
	}
}

// Asked is how much of the latest call of Spill is still to be released.
func (a *Account) Asked() int64 {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	return a.asked
}

// SpillFailed makes the requests that are waiting now look elsewhere for memory. Later ones ask again.
func (a *Account) SpillFailed(reason error) {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	a.pool.failures++
	a.asked = 0
	a.failure = reason
	a.failedAt = a.pool.failures
	a.pool.wakeWaiters()
}

// Usage is documented in package pagealloc, whose type has the same fields.
type Usage struct{ Used, Peak, Available, Share int64 }

// Usage returns the account's state.
func (a *Account) Usage() Usage {
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	return Usage{Used: a.used, Peak: a.peak, Available: a.available(), Share: a.share()}
}

// Close releases what is reserved and ends the account. Its pages must have been freed. Close may be
// called twice.
func (a *Account) Close() {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.closed {
		return
	}
	a.add(-a.used)
	a.addMin(-a.opts.Min)
	a.closed = true
	delete(p.beingRead, a)
	a.leave()
}

func (a *Account) leave() {
	a.pool.accounts = slices.DeleteFunc(a.pool.accounts, func(other *Account) bool { return other == a })
}

// Pool returns the pool that the account is in.
func (a *Account) Pool() *Pool { return a.pool }

func (a *Account) promised() int64 { return max(a.used, a.opts.Min) }

func (a *Account) add(bytes int64) {
	if a.closed {
		return
	}
	before := a.promised()
	a.used += bytes
	a.asked = max(0, a.asked+min(bytes, 0))
	a.peak = max(a.peak, a.used)
	a.pool.used += bytes
	a.settle(before)
}

func (a *Account) addMin(bytes int64) {
	before := a.promised()
	a.opts.Min += bytes
	a.pool.minimums += bytes
	if a.opts.OnDemand {
		a.pool.brief += bytes
	}
	a.settle(before)
}

// settle tells the pool that the account has changed, which had been promised that much before.
func (a *Account) settle(before int64) {
	a.pool.promise(a.promised() - before)
	switch holds := a.promised() > 0; {
	case !a.opts.OnDemand || holds == (before > 0):
	case holds:
		a.pool.accounts = append(a.pool.accounts, a)
	default:
		a.leave()
	}
}
