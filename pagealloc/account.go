package pagealloc

import (
	"context"

	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/pagepool"
)

// AccountOptions are the terms of an account.
type AccountOptions struct {
	// Min is set aside for the account: a request that stays within it is never refused. The pool cannot
	// take back what the account holds above it, so a new sorter may wait until the owner frees that.
	Min int64
	// Max caps the account. 0 means the pool's limit.
	Max int64
}

// Account is one user's part of a pool. It is safe for concurrent use.
type Account struct{ account *pagepool.Account }

// Open opens an account, and has sorters spill if that is needed to set its minimum aside. It fails with
// [ErrBudget] only if the minimums, with the memory of sorters that cannot spill, would exceed the limit.
func (p *Pool) Open(ctx context.Context, opts AccountOptions) (*Account, error) {
	account, err := opaque.Get(p).Open(ctx, pagepool.AccountOptions{Min: opts.Min, Max: opts.Max})
	if err != nil {
		return nil, err
	}
	return &Account{account}, nil
}

// Reserve counts bytes that the owner holds elsewhere, as on the Go heap. If the pool is full and the
// account would stay within 1/N of it, sorters above that are made to spill. Otherwise the error is [ErrRefused].
func (a *Account) Reserve(ctx context.Context, bytes int64) error {
	return a.account.Reserve(ctx, bytes)
}

// Release returns reserved bytes to the pool.
func (a *Account) Release(bytes int64) { a.account.Release(bytes) }

// Page is memory outside the Go heap. The zero Page has none.
type Page struct{ page pagepool.Page }

// Bytes returns the page's memory, whose content starts undefined. To use it after the page is freed
// corrupts other pages or crashes the program.
func (p Page) Bytes() []byte { return p.page.Bytes() }

// Take returns a page of at least size bytes, on the terms of Reserve. A multiple of 2 MiB is
// backed by huge pages where the system has them.
func (a *Account) Take(ctx context.Context, size int) (Page, error) {
	page, err := a.account.Take(ctx, size)
	return Page{page}, err
}

// Free returns a page that Take gave to this account. It ignores the zero Page.
func (a *Account) Free(page Page) { a.account.Free(page.page) }

// Usage is an account's state at one moment.
type Usage struct {
	Used, Peak int64
	Available  int64 // what it could take now without anyone spilling
	Share      int64 // what it can expect to keep: 1/N of the pool, within its Min and Max
}

// Usage returns the account's state.
func (a *Account) Usage() Usage { return Usage(a.account.Usage()) }

// Close releases what is reserved and ends the account. Its pages must have been freed. Close may be
// called twice.
func (a *Account) Close() { a.account.Close() }
