package table

import (
	"bytes"
	"math"

	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/unsafesort"
)

type sortVerb struct {
	*run
	order   *ordering
	reading readPlan

	curveMemory   int64 // of the sorter in which records wait for their places
	headerChecked bool
}

func planSort(r *run) (verb, error) {
	order, err := newOrdering(&r.Job)
	if err != nil {
		return nil, err
	}
	rules := rows.Options{OnlyOrders: true, TracksCR: r.Unique && len(r.Keys) == 0, DefersHeader: len(r.inputs) == 1 && (r.Limit == nil || !r.Merge)}
	reading, err := r.planWithTypes(order.columns, textRules{Options: rules})
	reading.scan.WholeRows = len(r.Keys) == 0 && r.Verb == Sort
	return &sortVerb{run: r, order: order, reading: reading}, err
}

func (v *sortVerb) do() error {
	switch {
	case v.Check:
		return v.checkOrder()
	case v.Merge && v.canOpenAll():
		return v.merge()
	}
	s, err := v.openAndCheck(v.reading)
	if err != nil {
		return err
	}
	sorter, err := v.newSorter(s)
	if err != nil {
		return err
	}
	switch {
	case v.Merge:
		err = v.loadSorted(s, sorter)
	case v.Curve != "":
		err = v.loadAlongCurve(s, sorter)
	case v.Unique:
		err = v.load(s, inAnyOrder(sorter), v.order.mapRows)
	default:
		err = v.load(s, inOrder(sorter), v.order.mapRows)
	}
	if err != nil {
		return err
	}
	if err := v.checkHeaderUnderLimit(s, sorter.Stats().Records); err != nil {
		return err
	}
	var progress Phase
	if !v.Unique && v.Limit == nil {
		progress.Total = s.rowBytes.Load()
	}
	if v.converts {
		err = v.writeConverted(s, sorter.All(v.ctx))
	} else {
		err = v.write(s, sorter.All(v.ctx), progress)
	}
	if err != nil {
		return err
	}
	return v.commit(sorter.Stats())
}

func (v *sortVerb) newSorter(s *source) (*unsafesort.KeySorter, error) {
	v.order.bind(s)
	if v.Curve == "" {
		v.sortedBy = s.ownOrder(v.order.keys)
	} else if err := v.setAsideForCurve(); err != nil {
		return nil, err
	}
	opts := unsafesort.KeyOptions{Options: v.opts.Sorter, Combine: v.order.combine(), CombineInPlace: v.order.combineInPlace()}
	if opts.ArrivalOrder = v.order.arrival; v.Limit != nil {
		opts.Limit = int64(max(*v.Limit, 1)) // To the sorter, 0 means all.
	}
	return v.newKeySorter(opts)
}

// writeConverted minds a header that may be a row wherever it would sort, since it is not written as one.
func (v *sortVerb) writeConverted(s *source, all records) error {
	if _, mayBeRow := v.takeHeaderKey(s); mayBeRow {
		if err := s.text.NoteHeaderIsData(); err != nil {
			return err
		}
	}
	if v.Limit != nil && *v.Limit == 0 {
		all = func(func(partfile.Record, error) bool) {}
	}
	return v.writeAll(s, s.Reader, s.selection.Columns[:v.order.keys], all, func() formatter { return v.order.appendRow })
}

// write reads on past the limit, since a later row of a merge may be out of order, and then belong before it.
func (v *sortVerb) write(s *source, all records, progress Phase) error {
	if err := v.startOutput(s, s, progress); err != nil {
		return err
	}
	limit, written := int64(math.MaxInt64), int64(0)
	if v.Limit != nil {
		limit = int64(*v.Limit)
	}
	for record, err := range all {
		if err == nil && !v.headerChecked {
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

// checkHeader notes a header that may be a row, unless it would then sort before firstKey, so that the output is the same.
func (v *sortVerb) checkHeader(s *source, firstKey []byte) error {
	key, mayBeRow := v.takeHeaderKey(s)
	if order := bytes.Compare(key, firstKey); !mayBeRow || v.Curve == "" && (order < 0 || order == 0 && !v.Unique) {
		return nil
	}
	return s.text.NoteHeaderIsData()
}

// checkHeaderUnderLimit notes a header that may be a row, if it would then push another past the limit.
func (v *sortVerb) checkHeaderUnderLimit(s *source, count int64) error {
	if v.Limit == nil || count < int64(*v.Limit) {
		return nil
	}
	if _, mayBeRow := v.takeHeaderKey(s); !mayBeRow {
		return nil
	}
	return s.text.NoteHeaderIsData()
}

// takeHeaderKey returns the key that the header would have as a row, if it may be one.
func (v *sortVerb) takeHeaderKey(s *source) (key []byte, mayBeRow bool) {
	v.headerChecked = true
	t := &task{Parser: s.newQuietParser(), source: s}
	if s.text == nil || !s.text.HeaderAsRow((*rows.Batch)(&t.batch)) || t.parse() != nil {
		return nil, false
	}
	key, _ = v.order.record(t)
	return key, true
}
