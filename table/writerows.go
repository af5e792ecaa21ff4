package table

import (
	"cmp"
	"iter"

	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table/internal/stream"
)

const (
	chunkSize = 128 << 10 // of the records that a worker formats at once
	// largeRecordSize is the size from which a record is formatted where it is, since a copy would cost its memory again.
	largeRecordSize = chunkSize / 2
	// chunkRowsSize bounds the rows that a chunk holds, which can be any number of times as long as their records.
	chunkRowsSize = 4 * chunkSize
	// chunkMemory is about the most that a chunk takes on the Go heap.
	chunkMemory = 1 << 20
)

// records are those that an output's rows are made of. With a conversion, they may be read twice.
type records = iter.Seq2[partfile.Record, error]

// A formatter appends the row of a record. It is used by one goroutine at a time.
type formatter = func(dst, key, value []byte) ([]byte, error)

// appendValue is the formatter of records whose values are rows.
func appendValue(dst, _, value []byte) ([]byte, error) { return append(dst, value...), nil }

// writeRows formats records on the workers, and puts the rows to the output in order. Of several errors it returns
// that of the earliest record. newFormatter is called for each chunk, from several goroutines at once.
//
// The chunks take the place of the splits, so those must have been freed. Large records, and all records if there
// is only one worker, are formatted on the calling goroutine, which a runtime.Goexit in the formatter then ends.
func (r *run) writeRows(all records, newFormatter func() formatter) error {
	workers := r.chunkWorkers()
	if r.out.CompressesSerially() {
		workers = 1 // The compressor is far slower than one formatter, and leaves the heap no room for chunks.
	}
	if r.outFiles != nil {
		return r.formatRows(all, func() formatter { return inSlots(newFormatter()) }, r.outFiles, workers)
	}
	return r.formatRows(all, newFormatter, r.out, workers)
}

// A sink takes whole rows, and keeps its first error.
type sink interface {
	Put(rows []byte)
	Err() error
}

// formatRows is writeRows for any sink.
func (r *run) formatRows(all records, newFormatter func() formatter, to sink, workers int) (err error) {
	defer r.onPanic()(&err)
	w := &rowWriter{run: r, to: to, newFormatter: newFormatter, format: newFormatter()}
	w.chunks = stream.NewPipeline(workers, func() *chunk { return &chunk{writer: w} })
	defer w.chunks.Stop()
	for record, err := range all {
		switch {
		case err != nil:
			return cmp.Or(w.flush(), err)
		case workers == 1:
			err = w.put(record.Key, record.Value)
		case len(record.Key)+len(record.Value) >= largeRecordSize:
			err = w.putAfterChunks(record.Key, record.Value)
		default:
			if full := w.chunks.Current().add(record.Key, record.Value); full {
				err = w.chunks.Submit()
			}
		}
		if err != nil {
			return err
		}
	}
	return w.flush()
}

func (r *run) chunkWorkers() int {
	return max(min(r.opts.Sorter.Workers, int(r.splits.memory/chunkMemory)), 1)
}

// A rowWriter is the state of one call of writeRows.
type rowWriter struct {
	*run
	to           sink
	newFormatter func() formatter
	chunks       *stream.Pipeline[*chunk]
	format       formatter // for the calling goroutine
	row          []byte
}

// put formats a record on the calling goroutine.
func (w *rowWriter) put(key, value []byte) (err error) {
	if w.row, err = w.format(w.row[:0], key, value); err != nil {
		return err
	}
	w.to.Put(w.row)
	return w.to.Err()
}

func (w *rowWriter) putAfterChunks(key, value []byte) error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.put(key, value)
}

// flush puts the rows of all records that are in chunks.
func (w *rowWriter) flush() error {
	if len(w.chunks.Current().ends) > 0 {
		if err := w.chunks.Submit(); err != nil {
			return err
		}
	}
	return cmp.Or(w.chunks.Drain(), w.to.Err())
}

// A chunk is a copy of some records, and then their rows.
type chunk struct {
	writer    *rowWriter
	records   []byte // keys and values, back to back
	ends      []recordEnds
	rows      []byte
	formatted int // how many of the records rows holds
}

// recordEnds are offsets in a chunk's records.
type recordEnds struct{ key, value uint32 }

const recordEndsSize = 8

func (c *chunk) add(key, value []byte) (full bool) {
	c.records = append(c.records, key...)
	c.records = append(c.records, value...)
	c.ends = append(c.ends, recordEnds{uint32(len(c.records) - len(value)), uint32(len(c.records))})
	return len(c.records)+len(c.ends)*recordEndsSize >= chunkSize
}

func (c *chunk) record(i int) (key, value []byte) {
	var start uint32
	if i > 0 {
		start = c.ends[i-1].value
	}
	ends := c.ends[i]
	return c.records[start:ends.key:ends.key], c.records[ends.key:ends.value:ends.value]
}

// Process makes its formatter itself and works on local variables, so that workers write to no shared cache line.
func (c *chunk) Process() (err error) {
	defer c.writer.onPanic()(&err)
	format := c.writer.newFormatter()
	rows, count := c.rows[:0], 0
	for ; count < len(c.ends) && len(rows) < chunkRowsSize; count++ {
		key, value := c.record(count)
		if rows, err = format(rows, key, value); err != nil {
			return err
		}
	}
	c.rows = rows
	c.formatted = count
	return nil
}

// Deliver also formats the records for whose rows Process had no room.
func (c *chunk) Deliver() error {
	w := c.writer
	w.to.Put(c.rows)
	err := w.to.Err()
	for i := c.formatted; i < len(c.ends) && err == nil; i++ {
		err = w.put(c.record(i))
	}
	c.records = c.records[:0]
	c.ends = c.ends[:0]
	return err
}
