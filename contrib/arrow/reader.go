package arrowsort

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/cell"
)

// format is the table.Format of one job.
type format struct{ result *result }

func (format) Name() string         { return "arrow" }
func (format) Extensions() []string { return nil }

// WriterMemory implements table.BufferingFormat. It counts a batch's rows, and the batch.
func (format) WriterMemory(opts table.WriteOptions) (int64, error) {
	if opts.Compression != "" || opts.RowGroupSize != 0 {
		return 0, errors.New("a stream of Arrow has no compression and no row groups")
	}
	return 2 * int64(batchSize(opts)), nil
}

func (f format) Open(_ context.Context, scan table.Scan) (table.Reader, error) {
	r := &reader{splitSize: int64(scan.SplitSize)}
	for _, in := range scan.Inputs {
		r.inputs = append(r.inputs, in.Reader.(source).RecordReader)
		if first, other := r.inputs[0].Schema(), r.inputs[len(r.inputs)-1].Schema(); !first.Equal(other) {
			return nil, fmt.Errorf("%w: %s has another schema than the first: %s", table.ErrInput, in.Name, other)
		}
	}
	r.fields = newFields(r.inputs[0].Schema().Fields())
	r.output = output{f.result, columnsOf(r.fields), r.inputs[0].Schema().Metadata()}
	for _, wanted := range scan.Columns {
		k, err := findKey(r.fields, wanted)
		if err != nil {
			return nil, err
		}
		k.isPeriod = wanted.Period
		r.keys = append(r.keys, k)
	}
	if scan.WholeRows {
		r.keys = appendAllKeys(r.keys, r.fields, nil)
	}
	return r, nil
}

type reader struct {
	output
	fields    []*field
	keys      []key
	splitSize int64

	inputs []array.RecordReader
	input  int   // that is being read
	row    int64 // how many of its rows are in splits
	rest   piece // of its latest batch
}

// A piece is some rows of a batch, which it retains.
type piece struct {
	batch     arrow.RecordBatch
	encode    encoder
	next, end int
	rowSize   int64 // on average
}

func (r *reader) Columns() (names []string, types []cell.Type) {
	for _, k := range r.keys {
		names, types = append(names, k.name), append(types, k.cells)
	}
	return names, types
}

// Next gathers small batches, and cuts large ones up.
func (r *reader) Next() (table.InputSplit, error) {
	s := &split{keys: r.keys}
	for room := r.splitSize; room > 0 && r.input < len(r.inputs); {
		if r.rest.next == r.rest.end {
			more, err := r.nextBatch()
			if err != nil {
				s.Close()
				return nil, err
			}
			if !more && s.pieces != nil {
				break
			}
			continue
		}
		if s.pieces == nil {
			s.input, s.row = r.input, r.row
		}
		p := r.rest
		p.end = p.next + int(min(int64(p.end-p.next), room/p.rowSize+1))
		p.batch.Retain()
		s.pieces = append(s.pieces, p)
		r.rest.next, r.row, room = p.end, r.row+int64(p.end-p.next), room-int64(p.end-p.next)*p.rowSize
	}
	if s.pieces == nil {
		return nil, io.EOF
	}
	return s, nil
}

// nextBatch reports false at the end of an input, and then moves to the next one.
func (r *reader) nextBatch() (more bool, err error) {
	r.Close()
	in := r.inputs[r.input]
	if !in.Next() {
		r.input, r.row = r.input+1, 0
		if err := in.Err(); err != nil && err != io.EOF {
			return false, fmt.Errorf("read a batch: %w", err)
		}
		return false, nil
	}
	batch := in.RecordBatch()
	if !batch.Schema().Equal(in.Schema()) {
		return false, fmt.Errorf("%w: a batch has another schema than its reader: %s", table.ErrInput, batch.Schema())
	}
	columns, err := newEncoders(r.fields, batch.Column)
	if err != nil {
		return false, err
	}
	batch.Retain()
	r.rest = piece{batch: batch, encode: encoderOfStruct(columns), end: int(batch.NumRows())}
	r.rest.measure()
	return true, nil
}

// measure sets rowSize from a few rows. A batch's buffers say nothing, since it may be a slice of a larger one.
func (p *piece) measure() {
	const stride = 256
	var row []byte
	var size, count int64
	for i := 0; i < p.end; i += stride {
		row = p.encode(row[:0], i)
		size, count = size+int64(len(row)), count+1
	}
	p.rowSize = size/max(count, 1) + 1
}

func (r *reader) Close() {
	if r.rest.batch != nil {
		r.rest.batch.Release()
	}
	r.rest = piece{}
}

type split struct {
	keys   []key
	pieces []piece
	input  int
	row    int64 // the last that was read
	rows   []byte
}

func (s *split) Read(b *table.Batch) error {
	const batchRows, batchBytes = 256, 64 << 10 // which stay in the processor's cache
	b.Input, b.Rows, b.Lines, s.rows = s.input, b.Rows[:0], b.Lines[:0], s.rows[:0]
	if len(b.Cells) != len(s.keys) {
		b.Cells = make([][][]byte, len(s.keys))
	}
	for i := range b.Cells {
		b.Cells[i] = b.Cells[i][:0]
	}
	for len(s.pieces) > 0 && len(b.Rows) < batchRows && len(s.rows) < batchBytes {
		p, start := &s.pieces[0], len(s.rows)
		s.rows = p.encode(s.rows, p.next)
		s.row++
		b.Rows, b.Lines = append(b.Rows, s.rows[start:]), append(b.Lines, s.row)
		content, _ := cutValue(s.rows[start:])
		for i := range s.keys {
			b.Cells[i] = append(b.Cells[i], s.keys[i].cellIn(content))
		}
		if p.next++; p.next == p.end {
			p.batch.Release()
			s.pieces = s.pieces[1:]
		}
	}
	if len(s.pieces) == 0 {
		return io.EOF
	}
	return nil
}

func (s *split) Close() {
	for _, p := range s.pieces {
		p.batch.Release()
	}
	s.pieces = nil
}
