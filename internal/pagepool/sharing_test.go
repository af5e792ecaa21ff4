package pagepool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
)

// A holder takes pages as a sorter does, and spills by dropping them.
type holder struct {
	*Account
	busy    sync.Mutex
	pages   []Page
	spills  int
	failure error // of every spill for the pool
}

func newHolder(ctx context.Context, pool *Pool, minimum int64) (h *holder, err error) {
	h = new(holder)
	h.Account, err = pool.Open(ctx, AccountOptions{Min: minimum, Spill: func() {
		if h.failure != nil {
			h.SpillFailed(h.failure)
		} else if h.busy.TryLock() {
			defer h.busy.Unlock()
			h.spill()
		}
	}})
	return h, err
}

func openHolder(t *testing.T, pool *Pool, minimum int64) *holder {
	t.Helper()
	h, err := newHolder(t.Context(), pool, minimum)
	testkit.Must(t, err)
	t.Cleanup(h.close)
	return h
}

func (h *holder) spill() {
	for _, page := range h.pages {
		h.Free(page)
	}
	h.pages = nil
	h.spills++
}

func (h *holder) close() {
	h.busy.Lock()
	defer h.busy.Unlock()
	h.spill()
	h.Close()
}

// fill takes pages until one is refused, and returns how many it then holds.
func (h *holder) fill(ctx context.Context) (int, error) {
	h.busy.Lock()
	defer h.busy.Unlock()
	for {
		page, err := h.Take(ctx, unit)
		if errors.Is(err, ErrRefused) {
			return len(h.pages), nil
		} else if err != nil {
			return 0, err
		}
		h.pages = append(h.pages, page)
	}
}

func (h *holder) wantToFill(t *testing.T, least, most int) {
	t.Helper()
	if n, err := h.fill(t.Context()); n < least || n > most || err != nil {
		t.Errorf("holds %d pages, want %d to %d; error %v", n, least, most, err)
	}
}

func TestMinimumsAreSetAside(t *testing.T) {
	pool := newPool(t, 16*unit)
	small, large := openHolder(t, pool, 2*unit), openHolder(t, pool, 10*unit)
	small.Pin(1)
	small.wantToFill(t, 6, 6)
	large.wantToFill(t, 10, 10)
}

func TestOpenFailsOnlyWhenMinimumsPassTheLimit(t *testing.T) {
	for readers := range 2 {
		pool := newPool(t, 16*unit)
		first := openHolder(t, pool, 4*unit)
		first.wantToFill(t, 16, 16)
		first.Pin(readers)
		_, err := pool.Open(t.Context(), AccountOptions{Min: 12*unit + 1})
		wantError(t, err, errs.ErrBudget)
		if first.spills != 0 {
			t.Error("spilled for an account that could not open")
		}
		openHolder(t, pool, 12*unit).wantToFill(t, 12, 12)
	}
}

func TestOpenSparesAPinnedAccountIfItCan(t *testing.T) {
	pool := newPool(t, 16*unit)
	read, idle := openHolder(t, pool, 0), openHolder(t, pool, 4*unit)
	read.Pin(1)
	idle.pages = append(idle.pages, take(t, idle.Account, 6*unit))
	read.wantToFill(t, 10, 10)
	openHolder(t, pool, unit)
	if read.spills != 0 || idle.spills != 1 {
		t.Errorf("the pinned account spilled %d times, and the other %d", read.spills, idle.spills)
	}
}

// One goroutine feeds them all, so whoever is asked to spill is idle.
func TestEachAccountGetsHalfItsShare(t *testing.T) {
	const pages = 64
	pool := newPool(t, pages*unit)
	var holders []*holder
	for n := 1; n <= 8; n++ {
		holders = append(holders, openHolder(t, pool, 0))
		for i := range holders {
			holders[n-1-i].wantToFill(t, pages/n/2, pages)
		}
	}
}

func TestOnlyAnAccountAboveItsShareIsSpilled(t *testing.T) {
	pool := newPool(t, 18*unit)
	modest, greedy, late := openHolder(t, pool, 0), openHolder(t, pool, 0), openHolder(t, pool, 0)
	modest.pages = append(modest.pages, take(t, modest.Account, 6*unit))
	greedy.wantToFill(t, 12, 12)
	wantError(t, modest.Reserve(t.Context(), 1), ErrRefused)

	greedy.Pin(1)
	late.wantToFill(t, 0, 0)
	greedy.Pin(-1)
	late.wantToFill(t, 12, 12)
	if modest.spills != 0 || greedy.spills != 1 {
		t.Errorf("the modest account spilled %d times, and the greedy one %d", modest.spills, greedy.spills)
	}
}

func TestLargeSortersLeaveSlackForSmallOnes(t *testing.T) {
	const limit = 64 << 20
	pool := newPool(t, limit)
	large, small := openHolder(t, pool, 0), openHolder(t, pool, 0)
	large.wantToFill(t, limit/32*31/unit, limit/32*31/unit)
	testkit.Must(t, small.Reserve(t.Context(), limit/32))
	if large.spills != 0 {
		t.Error("the large account was spilled")
	}
}

func TestAnAccountIsAskedOnlyForWhatIsMissing(t *testing.T) {
	pool := newPool(t, 16*unit)
	var asked []int64
	var full *Account
	full = open(t, pool, AccountOptions{Spill: func() {
		asked = append(asked, full.Asked())
		full.Release(full.Asked())
	}})
	testkit.Must(t, full.Reserve(t.Context(), 15*unit))
	testkit.Must(t, open(t, pool, AccountOptions{Min: 2 * unit}).Reserve(t.Context(), 4*unit))
	if !slices.Equal(asked, []int64{unit, 2 * unit}) || full.Asked() != 0 {
		t.Errorf("it was asked for %v", asked)
	}
}

func TestWaitingForABusyAccount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pause = 10 * time.Millisecond
		pool := newPool(t, 16*unit)
		busy, waiter := openHolder(t, pool, 0), openHolder(t, pool, 0)
		busy.wantToFill(t, 16, 16)
		busy.busy.Lock()

		ctx, cancel := context.WithTimeout(t.Context(), pause)
		defer cancel()
		wantError(t, waiter.Reserve(ctx, unit), context.DeadlineExceeded)

		time.AfterFunc(pause, busy.busy.Unlock)
		testkit.Must(t, waiter.Reserve(t.Context(), unit))
		if waited := pool.Stats().WaitTime; waited < 2*pause {
			t.Errorf("WaitTime is %v", waited)
		}
	})
}

func TestOpenWaitsForAnAccountThatCannotSpill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 16*unit)
		other := open(t, pool, AccountOptions{})
		testkit.Must(t, other.Reserve(t.Context(), 16*unit))
		time.AfterFunc(time.Minute, other.Close)
		openHolder(t, pool, unit).wantToFill(t, 16, 16)
	})
}

func TestManyGoroutinesShareASmallPool(t *testing.T) {
	const goroutines = 32
	pool := newPool(t, 2*goroutines*unit)
	var group sync.WaitGroup
	for id := range goroutines {
		group.Go(func() {
			r := testkit.Rand(uint64(id))
			for range 20 {
				h, err := newHolder(t.Context(), pool, unit)
				if err != nil {
					t.Error(err)
					return
				}
				for range r.IntN(4) {
					h.wantToFill(t, 1, 2*goroutines)
					time.Sleep(time.Duration(r.IntN(100)) * time.Microsecond)
				}
				h.close()
			}
		})
	}
	group.Wait()
}

func TestWaitedIsToldOfWaitsAloneAndMayUseThePool(t *testing.T) {
	const limit = 1 << 20
	pool, err := New(limit)
	testkit.Must(t, err)
	defer pool.Close()
	var waits []int64
	waited := func(_ context.Context, bytes int64, _ time.Time) { waits = append(waits, bytes, pool.Stats().Used) }
	var full *Account
	full, err = pool.Open(t.Context(), AccountOptions{Spill: func() { full.Release(limit) }, Waited: waited})
	testkit.Must(t, err)
	defer full.Close()
	testkit.Must(t, full.Reserve(t.Context(), limit))
	late, err := pool.Open(t.Context(), AccountOptions{Min: 4096, Waited: waited})
	testkit.Must(t, err)
	defer late.Close()
	testkit.Must(t, late.Reserve(t.Context(), 4096))
	if !slices.Equal(waits, []int64{4096, 4096}) {
		t.Errorf("the bytes waited for, and those then in use, were %v", waits)
	}
}
