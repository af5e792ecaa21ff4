package pagepool

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
)

func TestAnAccountOnDemandCountsOnlyWhileItHolds(t *testing.T) {
	pool := newPool(t, 16*unit)
	sorter, file := open(t, pool, AccountOptions{}), open(t, pool, AccountOptions{Min: 15 * unit, OnDemand: true})
	wantShare := func(accounts int) {
		t.Helper()
		if share := sorter.Usage().Share; pool.Stats().Accounts != accounts || share != 16*unit/int64(accounts) {
			t.Errorf("the pool has %+v, and the sorter a share of %d", pool.Stats(), share)
		}
	}
	wantShare(1)
	if available := file.Usage().Available; available != 8*unit {
		t.Errorf("it could take %d bytes, which is not half of the pool", available)
	}
	testkit.Must(t, file.Reserve(t.Context(), unit))
	wantShare(2)
	file.Release(unit)
	wantShare(1)
	if _, err := pool.Open(t.Context(), AccountOptions{Min: 17 * unit, OnDemand: true}); !errors.Is(err, errs.ErrBudget) {
		t.Errorf("a minimum that could never fit gave %v", err)
	}
}

func TestAMinimumWaitsForThoseOnDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, 16*unit)
		file := open(t, pool, AccountOptions{Min: 10 * unit, OnDemand: true})
		testkit.Must(t, file.AddMin(t.Context(), 10*unit))
		opened := make(chan *Account, 1)
		go func() { opened <- open(t, pool, AccountOptions{Min: 8 * unit}) }()
		if synctest.Wait(); len(opened) > 0 {
			t.Fatal("the minimums have passed the limit")
		}
		file.LowerMin(10 * unit)
		sorter := <-opened
		if err := file.AddMin(t.Context(), 10*unit); !errors.Is(err, errs.ErrBudget) {
			t.Errorf("beside a lasting minimum, got %v", err)
		}
		sorter.Close()

		file.Pin(1)
		if _, err := pool.Open(t.Context(), AccountOptions{Min: 8 * unit}); !errors.Is(err, errs.ErrBudget) {
			t.Errorf("a minimum that leaves a reader no room gave %v", err)
		}
		file.Pin(-1)
	})
}

func TestCachesKeepWhatIsUsedInSpareMemory(t *testing.T) {
	const size = unit - entryMemory
	pool := newPool(t, 4*unit*cachePart)
	hot, cold := NewCache[string](pool), NewCache[int](pool)
	defer hot.Close()
	hot.Offer(0, "hot", size)
	for key := range 20 {
		cold.Offer(int64(key), key, size)
		if value, _ := hot.Get(0); value != "hot" {
			t.Fatalf("the entry that is in use was dropped for key %d", key)
		}
	}
	_, hasOld := cold.Get(16)
	if value, _ := cold.Get(17); hasOld || value != 17 || pool.Stats().Idle != 4*unit {
		t.Errorf("the cache has key 16: %t, and %d for key 17, and the pool %+v", hasOld, value, pool.Stats())
	}

	account := open(t, pool, AccountOptions{})
	testkit.Must(t, account.Reserve(t.Context(), pool.limit-2*unit))
	if idle := pool.Stats().Idle; idle != 2*unit {
		t.Errorf("the caches hold %d bytes of a pool that has %d free", idle, 2*unit)
	}
	cold.Close()
	cold.Offer(1, 1, size)
	if _, found := cold.Get(1); found || pool.Stats().Idle != unit {
		t.Errorf("after Close, the cache has its key: %t, and the pool %+v", found, pool.Stats())
	}
}
