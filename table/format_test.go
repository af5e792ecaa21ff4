package table_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/unsafesort"
)

// fixedWidth is a format written with the public API alone. A row is two fields of four bytes, with no line end,
// and a file stands between brackets.
type fixedWidth struct{}

const fieldSize, rowSize = 4, 8

func (fixedWidth) Name() string         { return "fixed" }
func (fixedWidth) Extensions() []string { return []string{".fix"} }

func (fixedWidth) Open(_ context.Context, scan table.Scan) (table.Reader, error) {
	r := &fixedReader{}
	for _, c := range scan.Columns {
		r.names = append(r.names, c.Name)
	}
	for i, in := range scan.Inputs {
		data, err := io.ReadAll(in.Reader)
		if err != nil {
			return nil, err
		}
		line := int64(1)
		for rows := range slices.Chunk(bytes.Trim(data, "[]"), 2*rowSize) {
			r.splits = append(r.splits, &fixedSplit{rows, i, line, scan.Columns})
			line += 2
		}
	}
	return r, nil
}

type fixedReader struct {
	brackets
	names  []string
	splits []*fixedSplit
}

func (r *fixedReader) Columns() ([]string, []cell.Type) {
	return r.names, make([]cell.Type, len(r.names))
}

func (r *fixedReader) Close() {}

func (r *fixedReader) Next() (table.InputSplit, error) {
	if len(r.splits) == 0 {
		return nil, io.EOF
	}
	split := r.splits[0]
	r.splits = r.splits[1:]
	return split, nil
}

type fixedSplit struct {
	rows    []byte
	input   int
	line    int64
	columns []table.Field
}

func (*fixedSplit) Close() {}

// Read ends with a batch that has not even columns.
func (s *fixedSplit) Read(b *table.Batch) error {
	if len(s.rows) == 0 {
		*b = table.Batch{}
		return io.EOF
	}
	*b = table.Batch{Input: s.input, Cells: make([][][]byte, len(s.columns))}
	for row := range slices.Chunk(s.rows, rowSize) {
		b.Lines = append(b.Lines, s.line+int64(len(b.Rows)))
		b.Rows = append(b.Rows, row)
		for i, c := range s.columns {
			b.Cells[i] = append(b.Cells[i], bytes.TrimSpace(row[(c.Position-1)*fieldSize:][:fieldSize]))
		}
	}
	s.rows = nil
	return nil
}

type brackets struct{ io.Writer }

func (brackets) NewWriter(w io.Writer, _ table.WriteOptions) (io.WriteCloser, error) {
	_, err := io.WriteString(w, "[")
	return brackets{w}, err
}

func (b brackets) Close() error {
	_, err := io.WriteString(b, "]")
	return err
}

type fixedGroups struct{ brackets }

func (*fixedReader) Groups([]table.GroupColumn) (table.Groups, error) { return fixedGroups{}, nil }

func (fixedGroups) AppendRow(dst []byte, cells [][]byte) []byte {
	for _, c := range cells {
		dst = fmt.Appendf(dst, "%4s", c)
	}
	return dst
}

type fixedPairs struct{ brackets }

func (*fixedReader) Pairs(table.Reader, table.JoinKind) (table.Pairs, error) {
	return fixedPairs{}, nil
}

func (fixedPairs) AppendLeft(dst, row []byte) ([]byte, error) { return append(dst, row...), nil }
func (fixedPairs) AppendRight(dst, row []byte) ([]byte, error) {
	return append(dst, row[fieldSize:]...), nil
}

func (fixedPairs) AppendRow(dst, left, right []byte) []byte {
	return fmt.Appendf(dst, "%8s%4s", left, right)
}

func TestAFormatFromOutside(t *testing.T) {
	const a, b = "[   b  10   a   9   b   1]", "[   a   2   c   3]"
	key, number := []table.Column{"1"}, []table.Column{"2:num"}
	for _, c := range []struct {
		job    table.Job
		inputs []string
		want   string // or the start of the error
		class  error
	}{
		{table.Job{Verb: table.Sort, Keys: number}, []string{a, b}, "[   b   1   a   2   c   3   a   9   b  10]", nil},
		{table.Job{Verb: table.Sort, Unique: true, Reverse: true}, []string{b, b}, "[   c   3   a   2]", nil},
		{table.Job{Verb: table.Sort, Keys: key, Merge: true}, []string{b, b}, "[   a   2   a   2   c   3   c   3]", nil},
		{table.Job{Verb: table.Sort}, []string{"[]"}, "[]", nil},
		{table.Job{Verb: table.Reduce, Keys: key, Aggregates: []table.Aggregate{{Function: table.Sum, Column: "2"}}}, []string{a}, "[   a   9   b  11]", nil},
		{table.Job{Verb: table.Join, Keys: key, Kind: table.LeftJoin}, []string{b, a}, "[   a   2   9   c   3    ]", nil},
		{table.Job{Verb: table.Sort, Keys: number}, []string{b, "[   a   1   a   2   a   x]"}, `1.fix, row 3: column 2: "x" is not`, table.ErrInput},
		{table.Job{Verb: table.Sort, Trim: true}, []string{a}, "fixed has no use for", table.ErrJob},
	} {
		var inputs []table.Input
		for i, text := range c.inputs {
			inputs = append(inputs, table.Input{Name: fmt.Sprint(i, ".fix"), Reader: strings.NewReader(text)})
		}
		var out strings.Builder
		opts := table.Options{Formats: []table.Format{fixedWidth{}}, Sorter: unsafesort.Options{Workers: 3}}
		_, err := c.job.Run(t.Context(), inputs, table.Output{Writer: &out}, opts)
		if !errors.Is(err, c.class) || err == nil && out.String() != c.want || err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%+v: %q, %v, want %q", c.job, &out, err, c.want)
		}
	}
}
