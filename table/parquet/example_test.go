package parquet_test

import (
	"bytes"
	"context"
	"log"
	"os"
	"strings"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/parquet"
)

func Example() {
	ctx := context.Background()
	opts := table.Options{Formats: []table.Format{parquet.Format}}

	var file bytes.Buffer
	sales := table.Input{Name: "sales.csv", Reader: strings.NewReader("zip,price\n00501,9\n90210,4.50\n")}
	job := table.Job{Verb: table.Convert, To: "parquet", Types: []table.Column{"price:num"}}
	if _, err := job.Run(ctx, []table.Input{sales}, table.Output{Writer: &file}, opts); err != nil {
		log.Fatal(err)
	}

	job = table.Job{Verb: table.Sort, Keys: []table.Column{"price"}, To: "jsonl"}
	if _, err := job.Run(ctx, []table.Input{{Name: "sales.parquet", Reader: &file}}, table.Output{Writer: os.Stdout}, opts); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"zip":"90210","price":4.50}
	// {"zip":"00501","price":9.00}
}
