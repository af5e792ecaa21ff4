package tungsort_test

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/tungsort/tungsort"
)

// counts stands for a query whose rows are in order.
func counts(pairs ...tungsort.Pair[string, int]) iter.Seq2[tungsort.Pair[string, int], error] {
	return func(yield func(tungsort.Pair[string, int], error) bool) {
		for _, pair := range pairs {
			if !yield(pair, nil) {
				return
			}
		}
	}
}

// Add today's counts to a file of totals, in place.
func ExampleCompact() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	prefix := filepath.Join(dir, "totals")
	rows := counts(tungsort.Pair[string, int]{Key: "ada", Value: 7}, tungsort.Pair[string, int]{Key: "eve", Value: 1})
	check(tungsort.Write(ctx, prefix, tungsort.For[string](), tungsort.For[int](), rows, tungsort.WriteOptions{}))

	totals, err := tungsort.Open(ctx, prefix, tungsort.For[string](), tungsort.For[int](), tungsort.OpenOptions{})
	check(err)
	defer totals.Close()
	today := sorted(ctx, func(e Event) (string, int) { return e.User, 1 }, events...)
	defer today.Close()
	sum := func(older, newer int) int { return older + newer }
	check(tungsort.Compact(ctx, prefix, []tungsort.Sorted[string, int]{totals, today}, sum, tungsort.WriteOptions{Replace: true}))

	updated, err := tungsort.Open(ctx, prefix, tungsort.For[string](), tungsort.For[int](), tungsort.OpenOptions{})
	check(err)
	defer updated.Close()
	for pair, err := range updated.All(ctx) {
		check(err)
		fmt.Println(pair.Key, pair.Value)
	}
	// Output:
	// ada 9
	// bob 1
	// eve 1
}

// List the users, and skip all but the first event of each.
func ExampleCursor() {
	ctx := context.Background()
	s := sorted(ctx, userAndWhat, events...)
	defer s.Close()
	c, err := s.Cursor(ctx)
	check(err)
	for ok := c.Next(); ok; ok = c.Seek(c.Pair().Key + "\x00") {
		fmt.Println(c.Pair().Key)
	}
	check(c.Close())
	// Output:
	// ada
	// bob
}

func ExampleMergeBy() {
	ctx := context.Background()
	byTime := func(e Event) time.Time { return e.At }
	east, west := tungsort.SortBy(ctx, readEvents(), byTime, tungsort.Options{Limit: 1}), tungsort.SortBy(ctx, readEvents(), byTime, tungsort.Options{})
	for event, err := range tungsort.MergeBy(ctx, byTime, east, west) {
		check(err)
		fmt.Println(event.At.Day(), event.User)
	}
	// Output:
	// 1 ada
	// 1 ada
	// 2 bob
	// 3 ada
}
