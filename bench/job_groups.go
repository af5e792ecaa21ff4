package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// shapeJobs group other kinds of tables than the main jobs do, to show whether a speed depends on the kind.
func (l lab) shapeJobs() []job {
	return []job{
		l.groupJob("shapes/quoted", "count and sum a 300 MB CSV with every field quoted, by keys of 60 bytes",
			source{l.input("quoted", 2.8e6), asCSV, quotedSchema}, grouping{keys: []string{"product"}, sums: []string{"price"}}),
		l.groupJob("shapes/crlf", "count and sum a 300 MB CSV with CRLF and mostly empty cells",
			source{l.input("sparse", 7e6), asCSV, sparseSchema}, grouping{keys: []string{"store"}, sums: []string{"units", "refund"}}),
		l.groupJob("shapes/escapes", "count and sum 300 MB of JSON Lines with escapes in the key and other strings",
			source{input: l.input("escaped", 1.65e6), format: asJSON}, msByUser),
		l.groupJob("shapes/wide", "count and sum two of the 100 columns of a 300 MB CSV",
			source{l.input("wide", 0.6e6), asCSV, wideSchema}, grouping{keys: []string{"c30"}, sums: []string{"c52", "c98"}}),
	}
}

// A grouping counts the rows of each key, and aggregates some columns. It gives the command's arguments,
// the peers' query and the check.
type grouping struct {
	keys, sums []string
	maximum    string // a column or empty. The check holds every group's maximum, so the groups must be few.
}

var msByUser = grouping{keys: []string{"user.name"}, sums: []string{"ms"}}

func (l lab) groupJob(name, title string, from source, g grouping) job {
	var args, selected, keyNames []string
	for _, key := range g.keys {
		args = append(args, "-k", key)
		name := strings.TrimPrefix(path.Ext("."+key), ".") // the last step of a JSON path
		keyNames = append(keyNames, name)
		if name != key {
			key += " AS " + name
		}
		selected = append(selected, key)
	}
	args, selected = append(args, "--count"), append(selected, "count(*) AS count")
	results, operands := []string{"count"}, []string(nil)
	aggregate := func(function, column string) {
		args = append(args, "--"+function, column)
		selected = append(selected, fmt.Sprintf("%[1]s(%[2]s) AS %[1]s_%[2]s", function, column))
		results, operands = append(results, function+"_"+column), append(operands, column)
	}
	for _, column := range g.sums {
		aggregate("sum", column)
	}
	if g.maximum != "" {
		aggregate("max", g.maximum)
	}
	sql := "SELECT " + strings.Join(selected, ", ") + " FROM %s GROUP BY ALL ORDER BY " + strings.Join(keyNames, ", ")
	expected := sync.OnceValues(func() (totals, error) { return g.totalsOfRows(from.columns(slices.Concat(keyNames, operands))) })
	j := l.sqlJob(name, title, query{sql: sql, from: []source{from}},
		g.check(expected, readCSV(l.output(), slices.Concat(keyNames, results))),
		l.tungsortOn(from, append([]string{"reduce"}, args...)...))
	if from.format == asJSON { // the peers write CSV, and the command writes its input's format
		j.sides[len(j.sides)-1].check = g.check(expected, readJSON(l.output(), slices.Concat(g.keys, results), true))
	}
	return j
}

// columns yields the named columns of each row.
func (s source) columns(names []string) records {
	if s.format == asJSON {
		return readJSON(s.path, names, false)
	}
	var indexes []int
	for _, name := range names {
		indexes = append(indexes, slices.Index(s.schema.names(), name))
	}
	return func(yield func(*record, error) bool) {
		var picked record
		for r, err := range s.records() {
			picked.reset()
			for i := 0; i < len(indexes) && err == nil; i++ {
				picked.add(r.value(indexes[i]))
			}
			if !yield(&picked, err) {
				return
			}
		}
	}
}

// totals digest a grouping's answer without holding its groups. For the count and each sum, a digest adds
// up every value times a hash of its key, which comes to the same over a group's rows as over its total.
type totals struct {
	digests []uint64
	maxima  map[uint64]uint64 // by the key's hash
}

func (g grouping) newTotals() totals {
	return totals{make([]uint64, 1+len(g.sums)), map[uint64]uint64{}}
}

// add takes a record that starts with the keys and ends with the sums and the maximum. The count is in
// hundredths, as they are.
func (g grouping) add(t totals, r *record, count uint64) error {
	hash := maphash.Bytes(seed, r.span(0, len(g.keys))) | 1
	t.digests[0] += hash * count
	end := len(r.ends)
	if g.maximum != "" {
		end--
		n, err := r.hundredths(end)
		if err != nil {
			return err
		}
		t.maxima[hash] = max(t.maxima[hash], n)
	}
	for i := range g.sums {
		n, err := r.hundredths(end - len(g.sums) + i)
		if err != nil {
			return err
		}
		t.digests[1+i] += hash * n
	}
	return nil
}

func (g grouping) totalsOfRows(rows records) (totals, error) {
	t := g.newTotals()
	return t, eachRecord(rows, func(r *record) error { return g.add(t, r, 100) })
}

// check returns a check that the output has each group once, in order, with the expected totals. It takes
// an empty sum and 0 for the same, since ClickHouse reads an empty number as 0.
func (g grouping) check(expected func() (totals, error), output records) func(context.Context) error {
	return func(context.Context) error {
		want, err := expected()
		if err != nil {
			return err
		}
		got := g.newTotals()
		var last []byte
		err = eachRecord(output, func(r *record) error {
			key := r.span(0, len(g.keys))
			if bytes.Compare(last, key) >= 0 {
				return errOrder
			}
			last = append(last[:0], key...)
			count, err := r.hundredths(len(g.keys))
			if err != nil || count == 0 {
				return errors.New("the group has no count")
			}
			return g.add(got, r, count)
		})
		if err == nil && (!slices.Equal(got.digests, want.digests) || !maps.Equal(got.maxima, want.maxima)) {
			return errors.New("the output does not hold the input's totals")
		}
		return err
	}
}
