package table

import (
	"bytes"
	"encoding/binary"

	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/ranked"
	"github.com/tungsort/tungsort/table/internal/scratch"
	"github.com/tungsort/tungsort/table/internal/slot"
)

// A rollup makes one record of all that a group's lists have. Its value is a slot for each pick, and then the
// group's own value. A Distinct's slot has a count, a Median's the fields of two values, and a percentile's the
// state of a Min. The last two are empty if the group has no value.
type rollup struct {
	*grouping
	key, value []byte // of the group so far
	picked     [][]byte

	current  *valueList  // nil before a group's first record
	distinct uint64      // values of that list so far
	values   ranked.List // the same, each as a slot with its field and then its Min, as far as those are needed

	room, newer []byte
}

func (v *reduceVerb) rollUp(all records) records {
	return func(yield func(partfile.Record, error) bool) {
		r := &rollup{grouping: v.grouping, picked: make([][]byte, len(v.grouping.picks))}
		r.values.NewFile = func() *scratch.File { return scratch.New(v.ctx, v.opts.Sorter) }
		defer r.values.Reset()
		for record, err := range all {
			if err == nil && r.current != nil && !bytes.HasPrefix(record.Key, r.key) && !yield(r.finishGroup()) {
				return
			}
			if err == nil {
				err = r.add(record.Key, record.Value)
			}
			if err != nil {
				yield(partfile.Record{}, err)
				return
			}
		}
		if r.current != nil {
			yield(r.finishGroup())
		}
	}
}

// add takes the group's next record.
func (r *rollup) add(key, value []byte) error {
	list, value := r.cutList(value)
	isFirst := r.current == nil
	if isFirst {
		r.key = append(r.key[:0], key[:column.FieldsSize(key, r.columns[:r.keys])]...)
	} else if list != r.current {
		if err := r.finishList(); err != nil {
			return err
		}
	}
	r.current = list
	if field := key[len(r.key)+1:]; len(field) > 0 {
		if err := r.addValue(field, value); err != nil {
			return err
		}
	}
	if isFirst {
		r.value = append(r.value[:0], value...)
	} else if list.number == 0 {
		return r.addStates(value)
	}
	return nil
}

func (r *rollup) addStates(value []byte) error {
	r.newer = append(r.newer[:0], value...) // since combineInPlace may change it
	if len(r.value) == len(r.newer) && r.combineInPlace(r.value, r.newer) {
		return nil
	}
	combined, err := r.combine(r.room[:0], nil, r.value, r.newer)
	r.value, r.room = combined, r.value
	return err
}

func (r *rollup) addValue(field, states []byte) error {
	list := r.current
	if r.distinct++; list.distinct {
		return nil
	}
	if !list.hasMedian {
		field = nil
	}
	r.room = slot.Append(r.room[:0], field)
	if list.spelling >= 0 {
		r.room = appendForResult(r.room, stateIn(states, list.spelling))
	}
	return r.values.Append(r.room, countIn(stateIn(states, list.count)))
}

func stateIn(value []byte, i int) []byte {
	state, _ := slot.Cut(slot.Skip(value, i))
	return state
}

func (r *rollup) finishList() (err error) {
	for i := 0; i < len(r.picks) && err == nil; i++ {
		if r.picks[i].list == r.current {
			r.picked[i], err = r.appendPicked(r.picked[i][:0], &r.picks[i])
		}
	}
	r.current, r.distinct = nil, 0
	r.values.Reset()
	return err
}

func (r *rollup) appendPicked(dst []byte, p *pick) ([]byte, error) {
	switch count := r.values.Count(); {
	case p.Function == Distinct:
		return binary.BigEndian.AppendUint64(dst, r.distinct), nil
	case count == 0:
	case p.Function == Median:
		for _, rank := range [...]uint64{(count + 1) / 2, count/2 + 1} {
			item, err := r.values.At(rank)
			if err != nil {
				return nil, err
			}
			dst = append(dst, stateIn(item, 0)...)
		}
	default:
		item, err := r.values.At(nearestRank(p.percent, count))
		if err != nil {
			return nil, err
		}
		dst = append(dst, slot.Skip(item, 1)...)
	}
	return dst, nil
}

// finishGroup returns a record that is valid until the next add.
func (r *rollup) finishGroup() (partfile.Record, error) {
	if err := r.finishList(); err != nil {
		return partfile.Record{}, err
	}
	r.room = r.room[:0]
	for _, picked := range r.picked {
		r.room = slot.Append(r.room, picked)
	}
	r.room = append(r.room, r.value...)
	return partfile.Record{Key: r.key, Value: r.room}, nil
}
