package pagepool

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// unit is a whole number of pages on every system.
const unit = 64 << 10

// newPool returns a pool that must have given everything back when the test ends.
func newPool(t *testing.T, limit int64) *Pool {
	t.Cleanup(testkit.Leaks(t))
	pool, err := New(limit)
	testkit.Must(t, err)
	t.Cleanup(func() {
		testkit.Must(t, pool.Close())
		if s := pool.Stats(); s.Used != 0 || s.Idle != 0 || s.Accounts != 0 || s.Peak > limit {
			t.Errorf("at the end: %+v", s)
		}
	})
	return pool
}

func open(t *testing.T, pool *Pool, opts AccountOptions) *Account {
	t.Helper()
	account, err := pool.Open(t.Context(), opts)
	testkit.Must(t, err)
	t.Cleanup(account.Close)
	return account
}

func take(t *testing.T, account *Account, size int) Page {
	t.Helper()
	page, err := account.Take(t.Context(), size)
	testkit.Must(t, err)
	return page
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func address(page Page) uintptr { return uintptr(unsafe.Pointer(&page.Bytes()[0])) }

func TestBadTermsAreRefused(t *testing.T) {
	for _, limit := range []int64{0, -1} {
		_, err := New(limit)
		wantError(t, err, errs.ErrBudget)
	}
	pool := newPool(t, 4*unit)
	for _, opts := range []AccountOptions{{Min: -1}, {Max: -1}, {Min: 2, Max: 1}, {Min: 5 * unit, Max: 6 * unit}} {
		_, err := pool.Open(t.Context(), opts)
		wantError(t, err, errs.ErrBudget)
	}
	if err := open(t, pool, AccountOptions{}).Reserve(t.Context(), -1); err == nil {
		t.Error("reserved a negative size")
	}
}

func TestHugeRequestsAreRefused(t *testing.T) {
	account := open(t, newPool(t, 4*unit), AccountOptions{})
	_, err := account.Take(t.Context(), int(^uint(0)>>1))
	wantError(t, err, ErrRefused)
}

func TestPagesAndReservationsShareTheLimit(t *testing.T) {
	account := open(t, newPool(t, 4*unit), AccountOptions{})
	defer account.Free(take(t, account, 3*unit))
	testkit.Must(t, account.Reserve(t.Context(), unit))
	wantError(t, account.Reserve(t.Context(), 1), ErrRefused)
	page, err := account.Take(t.Context(), 1)
	wantError(t, err, ErrRefused)
	account.Free(page)

	account.Release(unit)
	defer account.Free(take(t, account, 1))
	used := int64(3*unit + os.Getpagesize())
	if got, want := account.Usage(), (Usage{Used: used, Peak: 4 * unit, Available: 4*unit - used, Share: 4 * unit}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestMaxCapsAnAccount(t *testing.T) {
	account := open(t, newPool(t, 4*unit), AccountOptions{Max: unit})
	testkit.Must(t, account.Reserve(t.Context(), unit))
	wantError(t, account.Reserve(t.Context(), 1), ErrRefused)
}

func TestFreedPagesCoalesceAndAreReused(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {0, 2, 1}} {
		pool := newPool(t, 16*unit)
		account := open(t, pool, AccountOptions{})
		pages := []Page{take(t, account, unit), take(t, account, unit), take(t, account, unit)}
		for _, i := range order {
			account.Free(pages[i])
		}
		idle := pool.Stats().Idle
		whole := take(t, account, 3*unit)
		if idle != 3*unit || address(whole) != address(pages[0]) || pool.Stats().Idle != 0 {
			t.Errorf("freed in order %v, %d idle bytes did not become one page", order, idle)
		}
		account.Free(whole)
	}
}

func TestHugePagesAreAligned(t *testing.T) {
	account := open(t, newPool(t, 8*sys.HugePage), AccountOptions{})
	for _, size := range []int{sys.HugePage, unit, 2 * sys.HugePage, 3 * unit, sys.HugePage} {
		page := take(t, account, size)
		defer account.Free(page)
		if size%sys.HugePage == 0 && address(page)%sys.HugePage != 0 {
			t.Errorf("%d bytes at %#x", size, address(page))
		}
	}
}

func TestIdlePagesGoBackToTheSystem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 16<<20)
		account, noMappings := open(t, pool, AccountOptions{}), testkit.Leaks(t)
		account.Free(take(t, account, sys.HugePage))
		account.Free(take(t, account, 4*unit))
		time.Sleep(idleAfter - time.Millisecond)
		if idle := pool.Stats().Idle; idle != sys.HugePage+4*unit {
			t.Fatalf("%d bytes are idle after a short pause", idle)
		}
		for range 5 * idleAfter / time.Second {
			account.Free(take(t, account, unit))
			time.Sleep(time.Second)
		}
		if idle := pool.Stats().Idle; idle < unit || idle > sys.HugePage {
			t.Fatalf("%d bytes are idle while %d are in regular use", idle, unit)
		}
		time.Sleep(2 * idleAfter)
		noMappings()
		account.Free(take(t, account, unit))
		time.Sleep(2*idleAfter + time.Millisecond)
		noMappings()
	})
}

func TestFailedMappingIsAnErrorAndCostsNothing(t *testing.T) {
	account := open(t, newPool(t, 4*unit), AccountOptions{})
	ctx := sys.WithHook(t.Context(), func(sys.Call) error { return syscall.ENOMEM })
	_, err := account.Take(ctx, 4*unit)
	wantError(t, err, syscall.ENOMEM)
	account.Free(take(t, account, 4*unit))
}

func TestClose(t *testing.T) {
	pool := newPool(t, 4*unit)
	account := open(t, pool, AccountOptions{Min: unit})
	page := take(t, account, unit)
	testkit.Must(t, pool.Close())
	_, err := pool.Open(t.Context(), AccountOptions{})
	wantError(t, err, errs.ErrClosed)

	clear(page.Bytes())
	account.Free(page)
	account.Free(take(t, account, 2*unit))
	testkit.Must(t, account.Reserve(t.Context(), unit))
	account.Close()
	_, err = account.Take(t.Context(), unit)
	wantError(t, err, errs.ErrClosed)
	account.Release(unit)
}

// Pages never overlap, what fits is never refused, and used and idle bytes together keep to the limit.
func TestPoolAgainstAModel(t *testing.T) {
	const limit = 3*sys.HugePage + 5*unit
	rapid.Check(t, func(t *rapid.T) {
		defer testkit.Leaks(t)()
		pool, err := New(limit)
		testkit.Must(t, err)
		defer pool.Close()
		account, err := pool.Open(t.Context(), AccountOptions{})
		testkit.Must(t, err)

		var pages []Page
		var used, reserved int64
		granted := func(size int, err error) bool {
			if fits := used+int64(size) <= limit; fits != (err == nil) {
				t.Fatalf("%d bytes on top of %d: %v", size, used, err)
			} else if fits {
				used += int64(size)
			}
			return err == nil
		}
		sizes := rapid.SampledFrom([]int{unit, 2 * unit, 7 * unit, 40 * unit, sys.HugePage, 2 * sys.HugePage})
		t.Repeat(map[string]func(*rapid.T){
			"take": func(t *rapid.T) {
				size := sizes.Draw(t, "size")
				if page, err := account.Take(t.Context(), size); granted(size, err) {
					pages = append(pages, page)
				}
			},
			"free": func(t *rapid.T) {
				if len(pages) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(pages)-1).Draw(t, "page")
				used -= int64(len(pages[i].Bytes()))
				account.Free(pages[i])
				pages = slices.Delete(pages, i, i+1)
			},
			"reserve": func(t *rapid.T) {
				if size := rapid.IntRange(0, limit).Draw(t, "size"); granted(size, account.Reserve(t.Context(), int64(size))) {
					reserved += int64(size)
				}
			},
			"release": func(*rapid.T) {
				account.Release(reserved)
				used, reserved = used-reserved, 0
			},
			"": func(t *rapid.T) {
				if s := pool.Stats(); s.Used != used || s.Used+s.Idle > limit {
					t.Fatalf("%+v, with %d bytes in use", s, used)
				}
				for i, a := range pages {
					for _, b := range pages[:i] {
						if address(a)-address(b) < uintptr(cap(b.Bytes())) || address(b)-address(a) < uintptr(cap(a.Bytes())) {
							t.Fatalf("two pages overlap")
						}
					}
				}
			},
		})
		for _, page := range pages {
			account.Free(page)
		}
	})
}

func TestTrimmingLeavesPagesInUseAlone(t *testing.T) {
	account := open(t, newPool(t, 3*unit), AccountOptions{})
	before, kept, after := take(t, account, unit), take(t, account, unit), take(t, account, unit)
	defer account.Free(kept)
	content := bytes.Repeat([]byte{7}, unit)
	copy(kept.Bytes(), content)
	account.Free(before)
	account.Free(after)
	testkit.Must(t, account.Reserve(t.Context(), 2*unit))
	if idle := account.pool.Stats().Idle; idle != 0 || !bytes.Equal(kept.Bytes(), content) {
		t.Errorf("%d bytes are idle, or the page between them changed", idle)
	}
}
