package promsort_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"

	"github.com/tungsort/tungsort"
	promsort "github.com/tungsort/tungsort/contrib/prometheus"
	"github.com/tungsort/tungsort/pagealloc"
)

func Example() {
	pool, err := pagealloc.NewPool(64 << 20)
	check(err)
	defer pool.Close()
	collector := promsort.NewCollector(pool)
	prometheus.MustRegister(collector)
	defer prometheus.Unregister(collector)

	sorter, err := tungsort.New(context.Background(), tungsort.String, tungsort.Int, tungsort.Options{Pool: pool})
	check(err)
	defer collector.Track(sorter)()
	defer sorter.Close()
	check(sorter.Add("answer", 42))

	text, err := testutil.CollectAndFormat(collector, expfmt.TypeTextPlain, "tungsort_pool_accounts")
	check(err)
	fmt.Printf("%s", text)
	// Output:
	// # HELP tungsort_pool_accounts Sorters, writers and readers that are open.
	// # TYPE tungsort_pool_accounts gauge
	// tungsort_pool_accounts 1
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
