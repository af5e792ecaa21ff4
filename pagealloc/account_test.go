package pagealloc_test

import (
	"errors"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestAnAccountKeepsItsTerms(t *testing.T) {
	const mib = 1 << 20
	pool, err := pagealloc.NewPool(8 * mib)
	testkit.Must(t, err)
	defer pool.Close()
	account, err := pool.Open(t.Context(), pagealloc.AccountOptions{Min: 2 * mib, Max: 4 * mib})
	testkit.Must(t, err)
	if _, err := pool.Open(t.Context(), pagealloc.AccountOptions{Min: 7 * mib}); !errors.Is(err, pagealloc.ErrBudget) {
		t.Errorf("a minimum that does not fit gave %v", err)
	}

	testkit.Must(t, account.Reserve(t.Context(), 3*mib))
	if err := account.Reserve(t.Context(), 2*mib); !errors.Is(err, pagealloc.ErrRefused) {
		t.Errorf("passing Max gave %v", err)
	}
	account.Release(2 * mib)
	if got, want := account.Usage(), (pagealloc.Usage{Used: mib, Peak: 3 * mib, Available: 3 * mib, Share: 4 * mib}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got, want := pool.Stats(), (pagealloc.Stats{Limit: 8 * mib, Used: 2 * mib, Peak: 3 * mib, Accounts: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}

	account.Close()
	if err := account.Reserve(t.Context(), 1); !errors.Is(err, pagealloc.ErrClosed) || pool.Stats().Used != 0 {
		t.Errorf("after Close: %v, %+v", err, pool.Stats())
	}
}
