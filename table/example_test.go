package table_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/tungsort/tungsort/table"
)

func sales() table.Input {
	return table.Input{Name: "sales.csv", Reader: strings.NewReader("city,price\nOslo,9\nLima,4.50\nOslo,30\n")}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example_sort() {
	ctx := context.Background()
	job := table.Job{Verb: table.Sort, Keys: []table.Column{"city", "price:num:desc"}}
	_, err := job.Run(ctx, []table.Input{sales()}, table.Output{Writer: os.Stdout}, table.Options{})
	check(err)
	// Output:
	// city,price
	// Lima,4.50
	// Oslo,30
	// Oslo,9
}

func Example_reduce() {
	job := table.Job{
		Verb:       table.Reduce,
		Keys:       []table.Column{"city"},
		Aggregates: []table.Aggregate{{Function: table.Count}, {Function: table.Sum, Column: "price"}},
	}
	_, err := job.Run(context.Background(), []table.Input{sales()}, table.Output{Writer: os.Stdout}, table.Options{})
	check(err)
	// Output:
	// city,count,sum_price
	// Lima,1,4.50
	// Oslo,2,39
}

func Example_uniq() {
	job := table.Job{Verb: table.Uniq, Keys: []table.Column{"city"}}
	_, err := job.Run(context.Background(), []table.Input{sales()}, table.Output{Writer: os.Stdout}, table.Options{})
	check(err)
	// Output:
	// city,price
	// Oslo,9
	// Lima,4.50
}

func ExamplePercentile() {
	job := table.Job{Verb: table.Reduce, Total: true, Aggregates: []table.Aggregate{
		{Function: table.Distinct, Column: "city"},
		{Function: table.Median, Column: "price"},
		{Function: table.Percentile(99.9), Column: "price"},
	}}
	_, err := job.Run(context.Background(), []table.Input{sales()}, table.Output{Writer: os.Stdout}, table.Options{})
	check(err)
	// Output:
	// distinct_city,median_price,p99.9_price
	// 2,9,30
}

func Example_join() {
	lands := table.Input{Name: "lands.tsv", Reader: strings.NewReader("capital\tland\nOslo\tNorway\n")}
	job := table.Job{Verb: table.Join, Kind: table.LeftJoin, Keys: []table.Column{"city"}, RightKeys: []table.Column{"capital"}}
	_, err := job.Run(context.Background(), []table.Input{sales(), lands}, table.Output{Writer: os.Stdout}, table.Options{})
	check(err)
	// Output:
	// city,price,land
	// Lima,4.50,
	// Oslo,9,Norway
	// Oslo,30,Norway
}

func Example_split() {
	dir, err := os.MkdirTemp("", "cities")
	check(err)
	defer os.RemoveAll(dir)

	job := table.Job{Verb: table.Split, Keys: []table.Column{"city"}}
	_, err = job.Run(context.Background(), []table.Input{sales()}, table.Output{Name: filepath.Join(dir, "{}.csv")}, table.Options{})
	check(err)

	oslo, err := os.ReadFile(filepath.Join(dir, "Oslo.csv"))
	check(err)
	fmt.Print(string(oslo))
	// Output:
	// city,price
	// Oslo,9
	// Oslo,30
}

func Example_shuffle() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "parts")
	check(err)
	defer os.RemoveAll(dir)
	prefix := filepath.Join(dir, "sales")

	job := table.Job{Verb: table.Shuffle, Keys: []table.Column{"city"}, Partitions: 4}
	result, err := job.Run(ctx, []table.Input{sales()}, table.Output{Name: prefix}, table.Options{})
	check(err)

	for p := range result.Index.Partitions() {
		if result.Index.Size(p) > 0 {
			check(table.Cat(ctx, os.Stdout, []string{prefix}, p, p+1))
		}
	}
	// Output:
	// city,price
	// Oslo,9
	// Oslo,30
	// city,price
	// Lima,4.50
}

func Example_ambiguous() {
	cut := table.Input{Name: "upload.csv", Reader: strings.NewReader("city,price\nOslo,9\nLi")}
	job := table.Job{Verb: table.Sort, Keys: []table.Column{"price:num"}}
	_, err := job.Run(context.Background(), []table.Input{cut}, table.Output{Writer: os.Stdout}, table.Options{})
	cause, _, _ := strings.Cut(err.Error(), ";")
	fmt.Println(errors.Is(err, table.ErrAmbiguous), cause)
	// Output: true upload.csv, line 3: the row has 1 of the header's 2 fields, so it may be cut off or broken in two
}
