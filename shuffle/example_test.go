package shuffle_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"strings"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/shuffle"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func newManager() (m *shuffle.Manager, remove func()) {
	dir, err := os.MkdirTemp("", "shuffle")
	check(err)
	storage, err := shuffle.NewStorage("sort", dir)
	check(err)
	m, err = shuffle.NewManager(storage, shuffle.Options{Memory: 64 << 20})
	check(err)
	return m, func() {
		check(m.Close())
		check(os.RemoveAll(dir))
	}
}

// Two map tasks write each word with its line, and two reduce tasks read their words in order.
func Example() {
	ctx := context.Background()
	m, remove := newManager()
	defer remove()
	lines := []string{"to be or", "not to be"}

	handle, err := shuffle.Register(ctx, m, 0, len(lines), shuffle.Dependency[string, int, int]{
		Partitioner: shuffle.NewHashPartitioner(tungsort.String, 2),
		Keys:        tungsort.String,
		Values:      tungsort.Int,
		Ordered:     true,
	})
	check(err)
	fmt.Println(handle.Choice().Writer, "-", handle.Choice().Reason)

	for _, mapID := range handle.Tracker().Missing() {
		w, err := handle.Writer(ctx, mapID)
		check(err)
		defer w.Abort()
		for word := range strings.FieldsSeq(lines[mapID]) {
			check(w.Write(word, mapID))
		}
		_, err = w.Commit(ctx)
		check(err)
	}
	for partition := range 2 {
		r, err := handle.Reader(partition, partition+1)
		check(err)
		for pair, err := range r.All(ctx) {
			check(err)
			fmt.Println(partition, pair.Key, pair.Value)
		}
	}
	// Output:
	// bypass - no map-side combining, and at most 200 partitions
	// 0 be 0
	// 0 be 1
	// 0 not 1
	// 0 to 0
	// 0 to 1
	// 1 or 0
}

func ExampleReduceByKey() {
	ctx := context.Background()
	m, remove := newManager()
	defer remove()

	words := &shuffle.Dataset[string, int]{Keys: tungsort.String, Values: tungsort.Int}
	for _, line := range []string{"to be or", "not to be"} {
		words.Partitions = append(words.Partitions, func(context.Context) iter.Seq2[tungsort.Pair[string, int], error] {
			return func(yield func(tungsort.Pair[string, int], error) bool) {
				for word := range strings.FieldsSeq(line) {
					if !yield(tungsort.Pair[string, int]{Key: word, Value: 1}, nil) {
						return
					}
				}
			}
		})
	}
	counts, err := shuffle.ReduceByKey(ctx, m, words, shuffle.NewHashPartitioner(tungsort.String, 4), func(a, b int) int { return a + b })
	check(err)
	sorted, err := shuffle.SortByKey(ctx, m, counts, 2)
	check(err)
	for pair, err := range sorted.All(ctx) {
		check(err)
		fmt.Println(pair.Key, pair.Value)
	}
	// Output:
	// be 2
	// not 1
	// or 1
	// to 2
}
