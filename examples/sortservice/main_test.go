package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestUploads(t *testing.T) {
	pool, err := pagealloc.NewPool(8 << 20)
	testkit.Must(t, err)
	defer pool.Close()
	for _, c := range []struct {
		query, upload, want string
		status              int
	}{
		{"key=city&key=price:num:desc", "city,price\nOslo,9\nLima,4\nOslo,30\n", "city,price\nLima,4\nOslo,30\nOslo,9\n", http.StatusOK},
		{"key=price:num", "city,price\nOslo,free\n", `the upload, line 2: column "price": "free" is not a number`, http.StatusBadRequest},
		{"key=price:cheap", "", `column "price:cheap": unknown suffix`, http.StatusBadRequest},
	} {
		got := httptest.NewRecorder()
		sortHandler(pool)(got, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/sort?"+c.query, strings.NewReader(c.upload)))
		if got.Code != c.status || !strings.HasPrefix(got.Body.String(), c.want) || pool.Stats().Used != 0 {
			t.Errorf("%s: %d, %q, with %+v", c.query, got.Code, got.Body, pool.Stats())
		}
	}
}
