package table

import (
	"bytes"
	"iter"
	"math"

	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/unsafesort"
)

type sortVerb struct {
	*run
	order   *ordering
	reading reading
}

func planSort(r *run) (verb, error) {
	order, err := newOrdering(&r.Job)
	if err != nil {
		return nil, err
	}
	rules := rows.Options{OnlyOrders: true, TellsCR: r.Unique && len(r.Keys) == 0, DefersHeader: len(r.inputs) == 1 && r.Limit == nil}
	reading, err := r.planWhole(order.columns, textRules{Options: rules})
	return &sortVerb{r, order, reading}, err
}

func (v *sortVerb) do() error {
	switch {
	case v.Check:
		return v.checkOrder()
	case v.Merge && v.canOpenAll():
		return v.merge()
	}
	opts := unsafesort.KeyOptions{Options: v.opts.Sorter, Combine: v.order.combine()}
	if v.Limit != nil {
		opts.Limit = int64(max(*v.Limit, 1)) // To the sorter, 0 means all.
	}
	sorter, err := v.newKeySorter(opts)
	if err != nil {
		return err
	}
	s, err := v.openAndCheck(v.reading)
	if err != nil {
		return err
	}
	switch {
	case v.Merge:
		err = v.loadSorted(s, sorter)
	case v.Unique:
		err = v.load(s, inAnyOrder(sorter), v.order.mapRow)
	default:
		err = v.load(s, inOrder(sorter), v.order.mapRow)
	}
	if err != nil {
		return err
	}
	var progress Phase
	if !v.Unique && v.Limit == nil {
		progress.Total = s.rowBytes.Load()
	}
	if err := v.write(s, sorter.All(v.ctx), progress); err != nil {
		return err
	}
	return v.commit(sorter.Stats())
}

// write reads on past the limit, since a later row of a merge may be out of order, and then belong before it.
func (v *sortVerb) write(s *source, records iter.Seq2[partfile.Record, error], progress Phase) error {
	v.order.bind(s)
	if err := v.startOutput(s, s, progress); err != nil {
		return err
	}
	limit, written := int64(math.MaxInt64), int64(0)
	if v.Limit != nil {
		limit = int64(*v.Limit)
	}
	for record, err := range records {
		if err == nil && written == 0 {
			err = v.checkHeader(s, record.Key)
		}
		if err != nil {
			return err
		}
		if written < limit {
			v.order.put(v.out, record.Key, record.Value)
			written++
		}
		if v.out.Err() != nil {
			break
		}
	}
	return v.out.Err()
}

// checkHeader is for a header that may be data. That does not matter if it would come first as a row too, given the
// key of the row that does.
func (v *sortVerb) checkHeader(s *source, firstKey []byte) error {
	selection := *s.selection
	selection.Log = &diag.Log{Lenient: true}
	t := &task{Parser: selection.NewParser(), source: s}
	if s.text == nil || !s.text.HeaderAsRow((*rows.Batch)(&t.batch)) {
		return nil
	}
	if isRow := t.moveTo(0) == nil; !isRow {
		return nil
	}
	t.position = 0
	key, _ := v.order.record(t)
	if order := bytes.Compare(key, firstKey); order < 0 || order == 0 && !v.Unique {
		return nil
	}
	return s.text.NoteHeaderIsData()
}
