package pagepool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
)

// This file decides who gets memory when there is too little. All of it runs under the pool's lock.
//
// Nothing deadlocks, because an account waits only while it is within 1/N of the pool and only for
// one that is above 1/N, whose spill needs no memory and runs on a goroutine of its own. A new minimum also
// waits for those of accounts on demand, whose owners have what they need by then.

// askAgainAfter is how long to wait for an owner that may have been too busy to spill.
const askAgainAfter = time.Millisecond

func (p *Pool) fairShare() int64 { return p.limit / int64(max(1, len(p.accounts))) }

func (a *Account) share() int64 { return min(max(a.pool.fairShare(), a.opts.Min), a.opts.Max) }

func (a *Account) available() int64 {
	p := a.pool
	free := max(0, p.limit-p.promised-p.awaitedMinimums)
	ceiling := min(a.opts.Max, a.promised()+free)
	if a.opts.Spill != nil {
		ceiling = min(ceiling, max(p.slack, a.promised()+max(0, free-p.slack)))
	}
	if a.opts.OnDemand && p.shared { // it leaves half, or the next such account would have it spilled
		ceiling = min(ceiling, max(a.opts.Min, (a.promised()+free)/2))
	}
	if p.waiters > 0 { // or a busy account would take back at once what it spilled for them
		ceiling = min(ceiling, a.share())
	}
	return max(0, ceiling-a.used)
}

// grant counts bytes as used by a, or refuses.
func (a *Account) grant(ctx context.Context, bytes int64) error {
	p, failures := a.pool, a.pool.failures
	err := a.reclaim(ctx, bytes, func() (*Account, int64) {
		if bytes <= a.available() || bytes > min(a.opts.Max, p.fairShare())-a.used {
			return nil, 0
		}
		victim := p.largest(failures, func(other *Account) bool { return other.readers == 0 && other.used > p.fairShare() })
		if victim == nil {
			return nil, 0
		}
		return victim, bytes - a.available()
	})
	switch {
	case err != nil:
		return err
	case a.closed:
		return errs.ErrClosed
	case bytes > a.available():
		return ErrRefused
	}
	a.add(bytes)
	return nil
}

// minRoom is how much more a could set aside. A lasting minimum leaves enough that the accounts on demand
// can take turns, so that a read which has begun can end.
func (a *Account) minRoom() int64 {
	var left int64
	if !a.opts.OnDemand {
		for other := range a.pool.beingRead {
			left = max(left, other.needs)
		}
	}
	return max(0, min(a.opts.Max-a.opts.Min, a.pool.limit-a.pool.minimums-left))
}

// raiseMin sets more aside for a. Accounts that are being read are the last to be asked for it.
func (a *Account) raiseMin(ctx context.Context, bytes int64) error {
	p, failures := a.pool, a.pool.failures
	p.awaitedMinimums += bytes
	defer func() { p.awaitedMinimums -= bytes }()
	missing := func() int64 { return p.promised + max(a.used, a.opts.Min+bytes) - a.promised() - p.limit }
	err := a.reclaim(ctx, bytes, func() (*Account, int64) {
		if short := bytes - a.minRoom(); !a.closed && 0 < short && short <= p.brief && bytes <= a.opts.Max-a.opts.Min {
			return nil, short // it waits for minimums that are about to be lowered
		}
		if a.closed || bytes > a.minRoom() || missing() <= 0 || missing() > p.reclaimable(failures) {
			return nil, 0
		}
		if victim := p.largest(failures, func(other *Account) bool { return other.readers == 0 }); victim != nil {
			return victim, missing()
		}
		return p.largest(failures, func(*Account) bool { return true }), missing()
	})
	switch {
	case err != nil:
		return err
	case a.closed:
		return errs.ErrClosed
	case bytes > a.minRoom():
		return fmt.Errorf("%w: %d bytes are needed, and %d users of the pool have set aside %d of its %d",
			errs.ErrBudget, bytes, len(p.accounts), p.minimums, p.limit)
	case missing() > 0:
		stuck := p.accounts[slices.IndexFunc(p.accounts, func(other *Account) bool { return other.failedAt > failures })]
		// The reason is another user's, so errors.Is must not find it here.
		return fmt.Errorf("%w: %d bytes are needed, and the user that holds them cannot spill: %s", errs.ErrBudget, bytes, stuck.failure.Error())
	}
	a.addMin(bytes)
	return nil
}

// reclaimable is what accounts hold above their minimums. It leaves out those that have failed to spill
// since the pool counted that many failures.
func (p *Pool) reclaimable(failures int64) (bytes int64) {
	for _, a := range p.accounts {
		if a.failedAt <= failures {
			bytes += a.promised() - a.opts.Min
		}
	}
	return bytes
}

// largest returns the eligible account that could release the most, or nil. It leaves out what reclaimable does.
func (p *Pool) largest(failures int64, eligible func(*Account) bool) (found *Account) {
	var most int64
	for _, a := range p.accounts {
		if spare := a.used - a.opts.Min; spare > most && a.opts.Spill != nil && a.failedAt <= failures && eligible(a) {
			found, most = a, spare
		}
	}
	return found
}

// reclaim has the victims that next names spill, for as long as it says that bytes are missing. With
// no victim it waits for memory to be freed. The lock is released meanwhile.
func (a *Account) reclaim(ctx context.Context, bytes int64, next func() (victim *Account, missing int64)) error {
	p := a.pool
	victim, missing := next()
	if missing == 0 {
		return nil
	}
	start := time.Now()
	p.waiters++
	defer func() {
		p.waiters--
		p.waited += time.Since(start)
		a.waited = wait{bytes, start}
	}()
	for ; missing > 0; victim, missing = next() {
		if ctx.Err() != nil {
			return errs.Cause(ctx)
		}
		p.awaitSpill(ctx, victim, missing)
	}
	return nil
}

func (p *Pool) awaitSpill(ctx context.Context, victim *Account, missing int64) {
	if p.freed == nil {
		p.freed = make(chan struct{})
	}
	freed := p.freed
	if victim != nil {
		victim.asked = missing
	}
	p.mu.Unlock()
	defer p.mu.Lock()
	var again <-chan time.Time
	if victim != nil {
		victim.opts.Spill()
		again = time.After(askAgainAfter)
	}
	select {
	case <-freed:
	case <-again:
	case <-ctx.Done():
	}
}

func (p *Pool) promise(bytes int64) {
	p.promised += bytes
	p.peak = max(p.peak, p.promised)
	if bytes < 0 {
		p.wakeWaiters()
	}
}

func (p *Pool) wakeWaiters() {
	if p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
}
