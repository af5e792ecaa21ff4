package beamsort_test

import (
	"context"
	"fmt"
	"log"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"

	beamsort "github.com/tungsort/tungsort/contrib/beam"
	"github.com/tungsort/tungsort/sortkey"
)

type Click struct {
	User, Page string
	At         int64
}

var byTime = beamsort.NewOrder[string]("clicks by time", func(dst []byte, c Click) []byte {
	return sortkey.AppendInt64(dst, c.At, sortkey.Ascending)
})

func init() {
	register.Function1x2(byUser)
	register.Function2x0(printChunk)
	register.Function3x1(printVisit)
}

func byUser(c Click) (string, Click) { return c.User, c }

func groupedClicks(s beam.Scope) beam.PCollection {
	clicks := beam.Create(s, Click{"ada", "/pay", 30}, Click{"ada", "/", 10}, Click{"ada", "/cart", 20})
	return beam.GroupByKey(s, beam.ParDo(s, byUser, clicks))
}

func printChunk(user string, chunk beamsort.Chunk[Click]) { fmt.Println(user, chunk) }

func ExampleOrder_SortValues() {
	p, s := beam.NewPipelineWithRoot()
	chunks := byTime.SortValues(s, groupedClicks(s), 1<<20)
	beam.ParDo0(s, printChunk, chunks)
	if _, err := prism.Execute(context.Background(), p); err != nil {
		log.Fatal(err)
	}
	// Output: ada {0 true [{ada / 10} {ada /cart 20} {ada /pay 30}]}
}

func printVisit(ctx context.Context, user string, clicks func(*Click) bool) error {
	for click, err := range byTime.Stream(ctx, clicks) {
		if err != nil {
			return err
		}
		fmt.Println(user, click.Page)
	}
	return nil
}

func ExampleOrder_Stream() {
	p, s := beam.NewPipelineWithRoot()
	beam.ParDo0(s, printVisit, groupedClicks(s))
	if _, err := prism.Execute(context.Background(), p); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ada /
	// ada /cart
	// ada /pay
}
