package arrowsort_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	arrowsort "github.com/tungsort/tungsort/contrib/arrow"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/unsafesort"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	schema := arrow.NewSchema([]arrow.Field{{Name: "city", Type: arrow.BinaryTypes.String}, {Name: "price", Type: arrow.PrimitiveTypes.Int32}}, nil)
	sales := array.NewJSONReader(strings.NewReader(`{"city":"Oslo","price":9} {"city":"Lima","price":4} {"city":"Oslo","price":30}`), schema)
	defer sales.Release()
	ctx := context.Background()
	pool, err := pagealloc.NewPool(64 << 20) // for all the jobs of a service
	check(err)
	defer pool.Close()

	job := table.Job{Verb: table.Sort, Keys: []table.Column{"city", "price:desc"}}
	sorted, err := arrowsort.Run(ctx, job, unsafesort.Options{Pool: pool}, sales)
	check(err)
	defer sorted.Release()
	for sorted.Next() {
		fmt.Println(sorted.RecordBatch().Columns())
	}
	check(sorted.Err())
	// Output: [["Lima" "Oslo" "Oslo"] [4 30 9]]
}
