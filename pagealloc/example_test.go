package pagealloc_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tungsort/tungsort/pagealloc"
)

// A program counts its own memory against the limit that its sorters share.
func Example() {
	ctx := context.Background()
	pool, err := pagealloc.NewPool(8 << 20)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	account, err := pool.Open(ctx, pagealloc.AccountOptions{Min: 1 << 20})
	if err != nil {
		log.Panic(err)
	}
	defer account.Close()

	page, err := account.Take(ctx, 6<<20)
	if err != nil {
		log.Panic(err)
	}
	defer account.Free(page)
	copy(page.Bytes(), "off the heap")
	fmt.Printf("%s: %d MiB used\n", page.Bytes()[:12], pool.Stats().Used>>20)

	err = account.Reserve(ctx, 3<<20)
	fmt.Println("3 MiB more are refused:", errors.Is(err, pagealloc.ErrRefused))
	// Output:
	// off the heap: 6 MiB used
	// 3 MiB more are refused: true
}
