package arrowsort

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tungsort/tungsort/table"
)

// An output is a table.Encoder that feeds a result, and writes no bytes.
type output struct {
	result   *result
	columns  []column
	metadata arrow.Metadata
}

func batchSize(opts table.WriteOptions) int { return int(min(max(opts.Memory/4, 64<<10), 1<<20)) }

const maxBatchRows = 16 << 10

func (o output) NewWriter(_ io.Writer, opts table.WriteOptions) (io.WriteCloser, error) {
	w := &writer{result: o.result, batchSize: batchSize(opts)}
	var fields []arrow.Field
	for _, c := range o.columns {
		fields, w.fields = append(fields, c.Field), append(w.fields, c.values)
	}
	o.result.start(arrow.NewSchema(fields, &o.metadata))
	return w, nil
}

type writer struct {
	result    *result
	fields    []*field
	batchSize int
	pending   []byte // rows, of which the last may be unfinished
}

func (w *writer) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	return len(p), w.flush(w.batchSize)
}

func (w *writer) Close() error { return w.flush(1) }

// flush sends batches for as long as that many bytes are pending.
func (w *writer) flush(least int) error {
	rest := w.pending
	defer func() {
		if len(rest) < len(w.pending) {
			w.pending = append(w.pending[:0], rest...)
		}
	}()
	for len(rest) >= least {
		var rows [][]byte
		for before := len(rest); len(rows) < maxBatchRows && before-len(rest) < w.batchSize && startsWithRow(rest); {
			var row []byte
			row, rest = cutValue(rest)
			rows = append(rows, row)
		}
		if rows == nil {
			return nil
		}
		if err := w.send(rows); err != nil {
			return err
		}
	}
	return nil
}

func startsWithRow(data []byte) bool {
	tag, size := binary.Uvarint(data)
	return size > 0 && tag-1 <= uint64(len(data)-size)
}

func (w *writer) send(rows [][]byte) error {
	columns, err := buildMembers(w.fields, rows)
	if half := len(rows) / 2; errors.Is(err, errFull) && half > 0 {
		if err := w.send(rows[:half]); err != nil {
			return err
		}
		return w.send(rows[half:])
	}
	if err != nil {
		return err
	}
	arrays := make([]arrow.Array, len(columns))
	for i, data := range columns {
		arrays[i] = array.MakeFromData(data)
	}
	select {
	case w.result.batches <- array.NewRecordBatch(w.result.schema, arrays, int64(len(rows))):
		return nil
	case <-w.result.ctx.Done():
		return w.result.ctx.Err()
	}
}
