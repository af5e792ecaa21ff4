package pagepool

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
)

func wantUsed(t *testing.T, pool *Pool, bytes int64) {
	t.Helper()
	if stats := pool.Stats(); stats.Used != bytes {
		t.Errorf("%+v, want %d bytes used", stats, bytes)
	}
}

func TestAddMinSetsMemoryAside(t *testing.T) {
	pool := newPool(t, 16*unit)
	raised, other := openHolder(t, pool, unit), openHolder(t, pool, 2*unit)
	other.wantToFill(t, 15, 15)
	testkit.Must(t, raised.AddMin(t.Context(), 9*unit))
	if other.spills != 1 {
		t.Errorf("the other account spilled %d times", other.spills)
	}
	other.wantToFill(t, 6, 6)
	raised.LowerMin(4 * unit)
	other.wantToFill(t, 10, 10)
	raised.LowerMin(100 * unit) // a minimum stops at 0
	wantUsed(t, pool, 10*unit)
}

func TestAddMinWithinWhatIsHeldSpillsNobody(t *testing.T) {
	pool := newPool(t, 16*unit)
	h := openHolder(t, pool, unit)
	h.wantToFill(t, 16, 16)
	testkit.Must(t, h.AddMin(t.Context(), 15*unit))
	if h.spills != 0 {
		t.Errorf("it spilled %d times", h.spills)
	}
	h.spill()
	wantUsed(t, pool, 16*unit)
}

func TestMinCeilingIsWhatAddMinCanReach(t *testing.T) {
	for limit, want := range map[int64]int64{0: 10 * unit, 7 * unit: 7 * unit} {
		pool := newPool(t, 16*unit)
		a := open(t, pool, AccountOptions{Min: 2 * unit, Max: limit})
		openHolder(t, pool, 6*unit).wantToFill(t, 14, 14)
		if got := a.MinCeiling(); got != want {
			t.Errorf("the ceiling is %d, want %d", got, want)
		}
		wantError(t, a.AddMin(t.Context(), want-2*unit+1), errs.ErrBudget)
		testkit.Must(t, a.AddMin(t.Context(), want-2*unit))
		if got := a.MinCeiling(); got != want {
			t.Errorf("the account's own minimum has moved its ceiling to %d", got)
		}
		a.Close()
		wantError(t, a.AddMin(t.Context(), 1), errs.ErrClosed)
		a.LowerMin(unit)
		wantUsed(t, pool, 6*unit)
	}
}

func TestAddMinStopsWaitingWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 16*unit)
		a, busy := open(t, pool, AccountOptions{}), openHolder(t, pool, 0)
		busy.wantToFill(t, 16, 16)
		busy.busy.Lock()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := a.AddMin(ctx, unit)
		busy.spill()
		busy.busy.Unlock()
		wantError(t, err, context.DeadlineExceeded)
		wantUsed(t, pool, 0)
	})
}

func TestFreeFrontGivesBackWholePagesAndKeepsTheRest(t *testing.T) {
	pool, grain := newPool(t, 8*unit), os.Getpagesize()
	a := open(t, pool, AccountOptions{})
	page, pattern := take(t, a, 8*unit), bytes.Repeat([]byte{7}, 8*unit)
	copy(page.Bytes(), pattern)
	for _, step := range []struct{ bytes, freed int }{
		{-1, 0}, {grain - 1, 0}, {2*grain + 1, 2 * grain}, {grain, 2 * grain}, {5 * unit, 5 * unit},
	} {
		if freed := a.FreeFront(page, step.bytes); freed != step.freed {
			t.Errorf("FreeFront(%d) = %d, want %d", step.bytes, freed, step.freed)
		}
		wantUsed(t, pool, int64(8*unit-step.freed))
	}
	other := take(t, a, 5*unit) // this fits only once the front is no longer resident
	clear(other.Bytes())
	if idle := pool.Stats().Idle; idle > 0 || !bytes.Equal(page.Bytes()[5*unit:], pattern[5*unit:]) {
		t.Errorf("%d bytes are idle, or the rest of the page has changed", idle)
	}
	if freed, none := a.FreeFront(page, 100*unit), a.FreeFront(Page{}, unit); freed != 8*unit || none != 0 {
		t.Errorf("freed %d bytes of a page, and %d of the zero Page", freed, none)
	}
	a.Free(page)
	wantUsed(t, pool, 5*unit)
	a.Free(other)

	again := take(t, a, 8*unit) // it has no front, though it may lie where one was
	a.Free(again)
	wantUsed(t, pool, 0)
}

func TestFreedFrontGoesBackToTheSystemWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 8*unit)
		a := open(t, pool, AccountOptions{})
		page := take(t, a, 4*unit)
		defer a.Free(page)
		a.FreeFront(page, 3*unit)
		before := pool.Stats().Idle
		time.Sleep(2*idleAfter + time.Second)
		if after := pool.Stats().Idle; before != 3*unit || after != 0 {
			t.Errorf("%d bytes were idle, and later %d", before, after)
		}
	})
}

func TestAccountThatCannotSpillIsPassedOver(t *testing.T) {
	pool, reason := newPool(t, 16*unit), errors.New("the disk is full")
	stuck, willing := openHolder(t, pool, 0), openHolder(t, pool, 0)
	stuck.pages = append(stuck.pages, take(t, stuck.Account, 10*unit))
	stuck.failure = reason
	willing.wantToFill(t, 6, 6)

	_, err := pool.Open(t.Context(), AccountOptions{Min: 7 * unit})
	wantError(t, err, errs.ErrBudget)
	if errors.Is(err, reason) || !strings.Contains(err.Error(), reason.Error()) {
		t.Errorf("the error should name the reason, and not match it: %v", err)
	}
	newcomer := openHolder(t, pool, 6*unit)
	if stuck.spills != 0 || willing.spills != 1 {
		t.Errorf("the stuck account spilled %d times, and the other %d", stuck.spills, willing.spills)
	}
	willing.wantToFill(t, 0, 0) // it is refused, and does not wait

	stuck.failure = nil
	testkit.Must(t, newcomer.AddMin(t.Context(), 10*unit))
	if stuck.spills != 1 {
		t.Errorf("it spilled %d times once it could", stuck.spills)
	}
}

func TestSpillThatFailsEndsTheWait(t *testing.T) {
	pool := newPool(t, 16*unit)
	var failing *Account
	asked := 0
	failing = open(t, pool, AccountOptions{Spill: func() {
		asked++
		failing.SpillFailed(errors.New("the disk is full"))
	}})
	testkit.Must(t, failing.Reserve(t.Context(), 16*unit))
	_, err := pool.Open(t.Context(), AccountOptions{Min: unit})
	wantError(t, err, errs.ErrBudget)
	wantError(t, open(t, pool, AccountOptions{}).Reserve(t.Context(), unit), ErrRefused)
	if asked != 2 {
		t.Errorf("it was asked %d times for two requests", asked)
	}
}
