package job

import (
	"bytes"
	"context"

	"github.com/tungsort/tungsort/cmd/tungsort/internal/column"
	"github.com/tungsort/tungsort/cmd/tungsort/internal/rows"
	"github.com/tungsort/tungsort/cmd/tungsort/internal/stream"
	"github.com/tungsort/tungsort/internal/builder"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/unsafesort"
)

// JoinKind says which rows a Join writes.
type JoinKind int

// The kinds.
const (
	InnerJoin JoinKind = iota // a row for each left and right row with equal keys
	LeftJoin                  // those, and the left rows that match nothing
	FullJoin                  // those, and the right rows that match nothing
	AntiJoin                  // only the left rows that match nothing
)

// Join pairs the rows of two inputs, in the order of their keys. Its Files are the left and the right one.
type Join struct {
	Input
	RightKeys   []column.Column // none means the same as Keys
	RightFormat rows.Format     // "" means as Format says
	Kind        JoinKind
	Output      string // "" means standard output
	Sorter      unsafesort.Options
}

// A joinLayout is how the rows of a format become values, and those the rows of the output. The append
// methods run on several goroutines at once, and the others follow them.
type joinLayout interface {
	appendLeft(dst, body []byte) ([]byte, error)
	appendRight(dst, body []byte) ([]byte, error)
	putHeader(out *stream.Output)
	// putRow writes a row without its line end. A side that has no row is nil.
	putRow(out *stream.Output, left, right []byte)
}

// Run does the job.
func (j *Join) Run(ctx context.Context, env Env) (stats unsafesort.Stats, err error) {
	sides, err := j.sides()
	if err != nil {
		return stats, err
	}
	sorters, err := newSorterPair(ctx, j.Sorter)
	if err != nil {
		return stats, err
	}
	defer sorters.close()
	out, err := env.createOutput(ctx, j.Output, j.Sorter)
	if err != nil {
		return stats, err
	}
	defer out.Close()
	r, err := j.begin(ctx, env, purpose{output: j.Output, dropsRows: true, byValue: true, addsFields: j.Kind != AntiJoin, noTitles: true})
	if err != nil {
		return stats, err
	}
	defer r.close()
	left, err := openSide(r, sides[0])
	if err != nil {
		return stats, err
	}
	right, err := openSide(r, sides[1])
	if err != nil {
		return stats, err
	}
	p, err := newJoinPlan(j.Kind, left, right)
	if err != nil {
		return stats, err
	}
	if err := p.load(sorters, j.Sorter.Workers); err != nil {
		return stats, err
	}
	if err := r.settle(); err != nil {
		return stats, err
	}

	env.beginWriting(out, 0)
	if err := p.write(ctx, out, sorters); err != nil {
		return stats, err
	}
	p.doubtNoMatch(&r.doubts)
	if err := r.reportDoubts(); err != nil {
		return stats, err
	}
	return commit(out, sorters.stats())
}

// A joinPlan is a join of two open tables.
type joinPlan struct {
	kind        JoinKind
	left, right *table
	layout      joinLayout
	sides       [2]joinSide
	matched     bool // some key was on both sides
}

func newJoinPlan(kind JoinKind, left, right *table) (p *joinPlan, err error) {
	p = &joinPlan{kind: kind, left: left, right: right}
	if kind == FullJoin && left.Empty { // it has no columns, so the output has the right one's alone
		p.left, p.right = right, left
	}
	switch {
	case kind == AntiJoin:
		p.layout = leftAlone{p.left}
	case left.Format == rows.JSONL:
		p.layout = newObjectJoin(p.left, p.right)
	default:
		p.layout, err = newFieldJoin(p.left, p.right, kind == FullJoin)
	}
	return p, err
}

func (p *joinPlan) load(sorters *sorterPair, workers int) error {
	left, right := &p.sides[0], &p.sides[1]
	*left = joinSide{table: p.left, sorter: sorters.left, tag: 'L', keepsUnmatched: p.kind != InnerJoin, appendValue: p.layout.appendLeft}
	*right = joinSide{table: p.right, sorter: sorters.right, tag: 'R', keepsUnmatched: p.kind == FullJoin, appendValue: p.layout.appendRight}
	if err := left.feed(loader{left.parse, left.add}, workers); err != nil {
		return err
	}
	return right.feed(loader{right.parse, right.add}, workers)
}

func (p *joinPlan) write(ctx context.Context, out *stream.Output, sorters *sorterPair) error {
	out.Put(p.left.mark())
	p.layout.putHeader(out)
	lineEnd := []byte(p.left.LineEnd)
	put := func(left, right []byte) error {
		p.layout.putRow(out, left, right)
		out.Put(lineEnd)
		return out.Err()
	}
	var join merge.Join
	var unmatched int64
	if p.kind != AntiJoin {
		join.Both = func(left *store.Record, right []byte) error {
			p.matched = true
			return put(left.Value, right)
		}
	}
	if p.kind != InnerJoin {
		join.LeftOnly = func(left *store.Record) error {
			unmatched++
			return put(left.Value, nil)
		}
	}
	if p.kind == FullJoin {
		join.RightOnly = func(right *store.Record) error { return put(nil, right.Value) }
	}
	err := merge.RunJoin(ctx, join, sorters.left.Set.Read(ctx), sorters.right.Set.Read(ctx))
	if p.kind == AntiJoin {
		p.matched = unmatched < sorters.left.Stats().Records
	}
	return err
}

// doubtNoMatch follows write. If no key matched, those that look misread probably were.
func (p *joinPlan) doubtNoMatch(doubts *rows.Doubts) {
	for _, side := range p.sides {
		if !p.matched && side.suspicion != "" {
			doubts.Note(rows.NoMatch, func() (rows.Place, string) { return side.firstRow, "no key matched, and " + side.suspicion })
		}
	}
}

// A joinSide takes the rows of one input into its sorter.
type joinSide struct {
	*table
	sorter         *builder.Sorter
	tag            byte // ends a key that has an absent column, so that it equals none of the other side's
	keepsUnmatched bool
	appendValue    func(dst, body []byte) ([]byte, error)
	firstRow       rows.Place
	suspicion      string // how the first row's key may be misread, if it looks so
}

// parse marks a key and a value. Both are empty for a row that cannot be in the output.
func (s *joinSide) parse(b *batch, body []byte) (err error) {
	if err := b.scanner.Scan(body); err != nil {
		return err
	}
	absent := false
	for i := range b.scanner.Values {
		absent = absent || b.scanner.Values[i].Absent()
	}
	if absent && !s.keepsUnmatched {
		b.mark()
		b.mark()
		return nil
	}
	b.derived = b.scanner.AppendKey(b.derived, len(b.scanner.Values))
	if absent {
		b.derived = append(b.derived, s.tag)
	}
	b.mark()
	b.derived, err = s.appendValue(b.derived, body)
	b.mark()
	return err
}

func (s *joinSide) add(b *batch) error {
	if offset, row, _ := b.RowFrom(0); row != nil && s.firstRow.Line == 0 {
		s.firstRow = b.PlaceAt(offset)
		s.suspicion = s.suspectKey(rows.Body(row))
	}
	next := b.parts()
	for offset := range b.Rows() {
		key, value := next(), next()
		if len(key) == 0 {
			continue
		}
		if err := s.sorter.Own.AddKeyed(0, key, value); err != nil {
			return b.blame(offset, err)
		}
	}
	return nil
}

// suspectKey returns how a row's key may be misread and what would settle that, or "".
func (s *joinSide) suspectKey(body []byte) string {
	if s.Format == rows.Lines && s.Delimiter == 0 && bytes.ContainsAny(body, ",;|\t ") {
		return "each whole line was one; if lines have fields, pass --delimiter, --blanks or --format"
	}
	for i, c := range s.columns {
		for _, field := range s.Pick(nil, body, []int{s.selection.Field(i)}) {
			switch {
			case c.Type != column.Text || s.Format == rows.JSONL:
			case len(bytes.Trim(field, " \t")) < len(field):
				return "this one has spaces around it; if they are no part of it, pass --trim"
			case s.Format != rows.CSV && bytes.HasPrefix(field, []byte(`"`)):
				return "this one has quotes, which only a csv reads; if they are no part of it, pass --format csv"
			}
		}
	}
	return ""
}

// leftAlone is the layout of a join that writes nothing of the right rows.
type leftAlone struct{ left *table }

func (leftAlone) appendLeft(dst, body []byte) ([]byte, error) { return append(dst, body...), nil }
func (leftAlone) appendRight(dst, _ []byte) ([]byte, error)   { return dst, nil }
func (leftAlone) putRow(out *stream.Output, left, _ []byte)   { out.Put(left) }

func (l leftAlone) putHeader(out *stream.Output) {
	if l.left.Header != nil {
		out.Put(l.left.Header.Row)
	}
}
