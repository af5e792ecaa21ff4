package parquet

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func inputsOf(files ...[]byte) (inputs []table.Input) {
	for i, file := range files {
		inputs = append(inputs, table.Input{Name: fmt.Sprint(i, ".parquet"), Reader: bytes.NewReader(file)})
	}
	return inputs
}

func runOn(ctx context.Context, job table.Job, sorter unsafesort.Options, inputs []table.Input) ([]byte, table.Result, error) {
	var out bytes.Buffer
	result, err := job.Run(ctx, inputs, table.Output{Writer: &out}, table.Options{Sorter: sorter, Formats: []table.Format{Format}})
	return out.Bytes(), result, err
}

// run is for a job that must not fail.
func run(t testing.TB, job table.Job, files ...[]byte) []byte {
	t.Helper()
	out, _, err := runOn(t.Context(), job, unsafesort.Options{}, inputsOf(files...))
	testkit.Must(t, err)
	return out
}

var toJSON = table.Job{Verb: table.Convert, To: "jsonl"}

// fromJSON returns a file with those rows, in which all fields are optional.
func fromJSON(t testing.TB, rows string, types ...table.Column) []byte {
	t.Helper()
	job := table.Job{Verb: table.Convert, To: "parquet", Types: types}
	out, _, err := runOn(t.Context(), job, unsafesort.Options{}, []table.Input{{Name: "rows.jsonl", Reader: strings.NewReader(rows)}})
	testkit.Must(t, err)
	return out
}
