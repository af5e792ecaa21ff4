// Package pagealloc is a pool of anonymous mmap pages under a byte limit.
//
// Most programs only make a [Pool] and name it in the options of their sorters, which then share
// its limit: each can get at least 1/2N of it when N are open, and one that sits on more than 1/N
// has its pages spilled for it. The garbage collector never sees the pages, and neither does
// GOMEMLIMIT. Freed pages are reused, and go back to the system after some idle seconds.
//
// An [Account] is one user's part of a pool. A program can open its own, to count other memory
// against the same limit.
package pagealloc

import (
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/pagepool"
)

// ErrBudget means that a limit is too small for the minimums that it must hold.
var ErrBudget = errBudget

// ErrClosed means that a pool or an account was used after Close.
var ErrClosed = errClosed

// ErrRefused means that an account cannot have more memory now. Its owner should free some.
var ErrRefused = errRefused

var errBudget, errClosed, errRefused = errs.ErrBudget, errs.ErrClosed, errs.ErrRefused

// Pool is a memory limit and the pages under it. It is safe for concurrent use.
type Pool struct{ poolHandle }

type poolHandle = opaque.Of[*pagepool.Pool]

// NewPool returns a pool of at most limit bytes. It maps nothing until a page is needed.
func NewPool(limit int64) (*Pool, error) {
	pool, err := pagepool.New(limit)
	if err != nil {
		return nil, err
	}
	return new(opaque.Wrap[Pool](pool)), nil
}

// Stats is a pool's state at one moment.
type Stats struct {
	Limit    int64
	Used     int64         // held by accounts, their minimums included; never above Limit
	Peak     int64         // the highest that Used has been
	Idle     int64         // free pages that are kept resident for reuse, and the cached fences of files
	Accounts int           // open now: one per sorter, writer or reader, and per file that is being read
	WaitTime time.Duration // spent by accounts in getting memory from one another
}

// Stats returns the pool's state.
func (p *Pool) Stats() Stats { return Stats(opaque.Get(p).Stats()) }

// Close refuses new accounts and gives the pool's memory back to the system. Sorters that are still
// open keep working, and their memory goes back as they free it. Close may be called twice.
func (p *Pool) Close() error { return opaque.Get(p).Close() }
