// Package arrowsort sorts, reduces and joins streams of Apache Arrow record batches that are larger than memory.
//
// It is a format for the jobs of package table, and uses only that package's public API. Every type is kept, nested
// ones, dictionaries and extensions too. README.md has the types of keys and results.
package arrowsort

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/unsafesort"
)

// Run does a Sort, a Uniq or a Reduce of any number of inputs with one schema, or a Join of two, and returns a reader of the
// result. opts has the budget or the shared pool, the workers and the terms of spills.
//
// Run returns once it has read all the inputs, which it does not release. The job then goes on as the result is
// read. It holds its memory until the last batch has been read, the result is released or ctx ends.
func Run(ctx context.Context, job table.Job, opts unsafesort.Options, inputs ...array.RecordReader) (array.RecordReader, error) {
	if job.Verb != table.Sort && job.Verb != table.Uniq && job.Verb != table.Reduce && job.Verb != table.Join || job.Check ||
		job.Format != "" || job.RightFormat != "" || job.To != "" {
		return nil, fmt.Errorf("%w: Arrow takes a sort, a uniq, a reduce or a join that writes rows, and names no format", table.ErrJob)
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &result{ctx: ctx, cancel: cancel, started: make(chan struct{}), batches: make(chan arrow.RecordBatch)}
	r.references.Store(1)
	var named []table.Input
	for _, in := range inputs {
		named = append(named, table.Input{Reader: source{RecordReader: in}})
	}
	job.Format = format{}.Name()
	go func() {
		defer close(r.batches)
		defer r.start(nil)
		_, r.jobErr = job.Run(ctx, named, table.Output{Writer: io.Discard}, table.Options{Sorter: opts, Formats: []table.Format{format{r}}})
	}()
	if <-r.started; r.schema == nil {
		r.Release()
		return nil, r.jobErr
	}
	return r, nil
}

// A source takes a reader of batches through a table.Input. It has no bytes.
type source struct{ array.RecordReader }

func (source) Read([]byte) (int, error) { return 0, io.EOF }

// A result is the array.RecordReader that a job's writer feeds.
type result struct {
	ctx     context.Context
	cancel  context.CancelFunc
	started chan struct{} // is closed once schema is set, or the job has failed without one
	once    sync.Once
	schema  *arrow.Schema
	batches chan arrow.RecordBatch // is closed once jobErr is set, and the job has released all
	jobErr  error

	current    arrow.RecordBatch
	err        error
	references atomic.Int64
}

func (r *result) start(schema *arrow.Schema) {
	r.once.Do(func() {
		r.schema = schema
		close(r.started)
	})
}

func (r *result) Schema() *arrow.Schema          { return r.schema }
func (r *result) RecordBatch() arrow.RecordBatch { return r.current }
func (r *result) Record() arrow.RecordBatch      { return r.current }
func (r *result) Err() error                     { return r.err }
func (r *result) Retain()                        { r.references.Add(1) }

// Next need not release the batch before, whose memory is the garbage collector's.
func (r *result) Next() (more bool) {
	if r.current, more = <-r.batches; !more {
		r.err = r.jobErr
		r.cancel()
	}
	return more
}

func (r *result) Release() {
	if r.references.Add(-1) == 0 {
		r.cancel()
		for range r.batches { //nolint:revive // This waits for the job to end.
		}
		r.current = nil
	}
}
