package merge

import (
	"cmp"
	"context"
	"io"
	"iter"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// An InputCompare orders the key x of input i and the key y of input j. Nil means byte order.
type InputCompare func(i int, x []byte, j int, y []byte) (int, error)

// Piped merges inputs that can only be read from front to back, such as pipes, on the caller's goroutine.
// Each is uncompressed frames with keys, in order, and the earlier ones hold the older records. A record is
// valid until the next step, and its Partition is the index of its input. The sequence stops after an error,
// and that of an input or of compare is yielded as it is.
func Piped(ctx context.Context, inputs []serde.Chunks, compare InputCompare, combine CombineFunc) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		c, job := overPipes(inputs)
		job.Combine = combine
		var failed error
		if compare != nil {
			job.Compare = func(x, y []byte) int {
				order, err := compare(c.tree.inputs[0], x, c.tree.inputs[1], y)
				failed = cmp.Or(failed, err)
				return order
			}
		}
		err := c.seekContained(ctx, job)
		for err == nil && failed == nil {
			var record Record
			if record, err = c.NextRecord(); err != nil {
				break
			}
			record.Partition = c.undo[0].input
			if !yield(record, nil) {
				return
			}
		}
		if err = cmp.Or(failed, err); err != io.EOF {
			yield(Record{}, err)
		}
	}
}

// overPipes returns a cursor, and the job that merges its inputs in byte order.
func overPipes(inputs []serde.Chunks) (*Cursor, Job) {
	job := Job{Order: Order{ByKey: true}, To: run.Bound{Partition: 1}}
	for _, input := range inputs {
		job.Runs = append(job.Runs, &pipe{frames: input})
	}
	return NewCursor(job.Runs, true, nil, 0), job
}

func (c *Cursor) seekContained(ctx context.Context, job Job) (err error) {
	defer errs.Contain(&err)
	return c.Seek(ctx, job)
}

// A pipe is a run of one range, and its own only source.
type pipe struct {
	generated
	frames serde.Chunks
	opened bool
}

func (p *pipe) NewSource([]byte) run.Source { return p }

func (p *pipe) Next() (partition int, err error) {
	if p.opened {
		return 0, io.EOF
	}
	return 0, nil
}

func (p *pipe) Open(r *serde.Reader) {
	p.opened = true
	r.ResetAs(serde.None, p.frames, 0)
}
