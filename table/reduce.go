package table

import (
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
	"github.com/tungsort/tungsort/unsafesort"
)

type reduceVerb struct {
	*run
	grouping *grouping
	reading  readPlan
}

func planReduce(r *run) (verb, error) {
	g, err := newGrouping(&r.Job)
	if err != nil {
		return nil, err
	}
	rules := rows.Options{ByValue: true, WholeRows: g.wholeRows, AddsFields: true, Totals: r.SkipLast == nil || *r.SkipLast > 0}
	reading, err := r.planWhole(g.columns, textRules{Options: rules})
	return &reduceVerb{r, g, reading}, err
}

func (v *reduceVerb) do() error {
	g := v.grouping
	opts := unsafesort.KeyOptions{Options: v.opts.Sorter, Combine: g.combine, CombineInPlace: g.combineInPlace}
	if g.bareCount {
		opts.Combine, opts.CombineInPlace = unsafesort.SumInt64, nil
	}
	sorter, err := v.newKeySorter(opts)
	if err != nil {
		return err
	}
	s, err := v.openAndCheck(v.reading)
	if err != nil {
		return err
	}
	g.bind(s.selection)
	grouper, ok := s.Reader.(Grouper)
	if !ok {
		return diag.Jobf("%s cannot be reduced", v.reading.format.Name())
	}
	columns := g.outputColumns(s.selection.Labels)
	groups, err := grouper.Groups(columns)
	if err != nil {
		return err
	}
	if err := v.load(s, inAnyOrder(sorter), g.mapRows); err != nil {
		return err
	}
	if err := v.startOutput(s, groups, Phase{}); err != nil {
		return err
	}
	if v.Total && sorter.Stats().Records == 0 {
		if err := sorter.Add(0, nil, g.valueOfNoRows()); err != nil {
			return err
		}
	}
	if err := v.write(sorter, groups, len(columns)); err != nil {
		return err
	}
	stats := sorter.Stats()
	stats.Records = s.rows.Load() // Some were combined before they reached the sorter.
	return v.commit(stats)
}

func (v *reduceVerb) write(sorter *unsafesort.KeySorter, groups Groups, columns int) error {
	return v.writeRows(sorter.All(v.ctx), func() formatter {
		w := &groupWriter{grouping: v.grouping, groups: groups, cells: make([][]byte, columns), numbers: make([][]byte, columns)}
		return w.appendRow
	})
}
