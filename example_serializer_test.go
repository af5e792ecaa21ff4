package tungsort_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tungsort/tungsort"
)

func ExampleUse() {
	type Alert struct {
		Level   int
		Details any
	}
	alerts := tungsort.For[Alert](
		tungsort.Use(tungsort.JSON[any]()),
	)

	ctx := context.Background()
	s, err := tungsort.New(ctx, tungsort.String, alerts, tungsort.Options{})
	check(err)
	defer s.Close()
	check(s.Add("web", Alert{Level: 1}))
	check(s.Add("db", Alert{Level: 2, Details: map[string]any{"disk": "full"}}))
	for pair, err := range s.All(ctx) {
		check(err)
		fmt.Println(pair.Key, pair.Value.Level, pair.Value.Details)
	}
	// Output:
	// db 2 map[disk:full]
	// web 1 <nil>
}

// A file stays readable when the struct of its values changes.
func ExampleFor_changedStruct() {
	type OrderV1 struct {
		Buyer string
		Cents int32
		Fax   string
	}
	type Order struct {
		Cents    int64
		Customer string `tungsort:"was=Buyer"`
		Coupon   string `tungsort:"new"` // not Fax under another name
	}

	ctx := context.Background()
	dir, err := os.MkdirTemp("", "orders")
	check(err)
	defer os.RemoveAll(dir)
	prefix := filepath.Join(dir, "2024")

	s, err := tungsort.New(ctx, tungsort.Int, tungsort.For[OrderV1](), tungsort.Options{})
	check(err)
	defer s.Close()
	check(s.Add(1, OrderV1{"ada", 1250, "555-0100"}))
	check(s.Commit(ctx, prefix, tungsort.CommitOptions{}))

	f, err := tungsort.Open(ctx, prefix, tungsort.Int, tungsort.For[Order](), tungsort.OpenOptions{})
	check(err)
	defer f.Close()
	order, _, err := f.Get(ctx, 1)
	check(err)
	fmt.Printf("%+v\n", order)
	// Output: {Cents:1250 Customer:ada Coupon:}
}
