package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
)

// Some columns of salesSchema, and how many it has.
const (
	saleColumn     = 0
	partColumn     = 1
	customerColumn = 2
	priceColumn    = 4
	shippedColumn  = 8
	salesColumns   = 12
)

// tableJobs are the command's jobs on CSV and JSON Lines. The peers break ties by the sale's number,
// which gives the order of a stable sort.
func (l lab) tableJobs() []job {
	sales := source{l.input("sales", 10e6), asCSV, salesSchema}
	events := source{input: l.input("events", 5e6), format: asJSON}
	return []job{
		l.sqlJob("T1", "sort a 1 GB CSV by a date and a number",
			query{sql: "SELECT * FROM %s ORDER BY shipped, part, sale", from: []source{sales}},
			l.salesCheck(allSales(sales), salesSchema.names(), byShipped),
			l.tungsortOn(sales, "sort", "-k", "shipped:time", "-k", "part:num")),
		l.groupJob("T2", "count and sum a 1 GB CSV by 2.9 million customers", sales,
			grouping{keys: []string{"customer"}, sums: []string{"price"}}),
		l.groupJob("T3", "count, sum and find a maximum in a 1 GB CSV, in 6 groups", sales,
			grouping{keys: []string{"flag", "status"}, sums: []string{"quantity", "price"}, maximum: "discount"}),
		l.partsJoinJob(sales),
		l.sqlJob("T5", "find the 100 dearest rows of a 1 GB CSV",
			query{sql: "SELECT * FROM %s ORDER BY price DESC, sale LIMIT 100", from: []source{sales}},
			l.salesCheck(dearestSales(sales, 100), salesSchema.names(), byPriceDown),
			l.tungsortOn(sales, "sort", "-k", "price:num:desc", "--limit", "100")),
		l.groupJob("J1", "count and sum 824 MB of JSON Lines by a million users", events, msByUser),
	}
}

// sqlJob sets the command beside both SQL peers.
func (l lab) sqlJob(name, title string, q query, check func(context.Context) error, ours side) job {
	return checkedJob(name, title+", 256 MiB", q.inputs(), check, append(l.sqlPeers(q), ours)...)
}

// tungsortOn is a side that runs the command on a table.
func (l lab) tungsortOn(s source, args ...string) side {
	return l.tungsort(processThreads, s.input, slices.Concat(args, []string{"--format", string(s.format)})...)
}

// partsJoinJob expects every sale once, since each has exactly one part.
func (l lab) partsJoinJob(sales source) job {
	parts := source{l.fixedInput("parts", partCount), asCSV, partsSchema}
	partHashes := sync.OnceValues(func() ([]uint64, error) {
		hashes := make([]uint64, partCount+1)
		return hashes, eachRecord(parts.records(), func(r *record) error {
			part, err := r.hundredths(0)
			if err == nil {
				hashes[part/100] = maphash.Bytes(seed, r.span(1, len(r.ends)))
			}
			return err
		})
	})
	byPart := func(key []byte, r *record) ([]byte, error) {
		hashes, readErr := partHashes()
		part, err := r.hundredths(partColumn)
		if err := errors.Join(readErr, err); err != nil {
			return nil, err
		}
		if part/100 > partCount || hashes[part/100] != maphash.Bytes(seed, r.span(salesColumns, len(r.ends))) {
			return nil, errors.New("the sale is joined to another part")
		}
		return appendNumbers(key, r, partColumn, saleColumn)
	}
	return l.sqlJob("T4", "join a 1 GB CSV to one of 8 MB",
		query{sql: "SELECT s.*, name, brand, weight FROM %s s JOIN %s p ON s.part = p.part ORDER BY s.part, sale", from: []source{sales, parts}},
		l.salesCheck(allSales(sales), append(salesSchema.names(), partsSchema.names()[1:]...), byPart),
		l.tungsortOn(parts, "join", "-k", "part:num", sales.path))
}

func (s source) records() records { return readCSV(s.path, s.schema.names()) }

// A sortKey appends bytes that are in the order that a job asks for, and differ for any two sales.
type sortKey func(key []byte, r *record) ([]byte, error)

func byShipped(key []byte, r *record) ([]byte, error) {
	return appendNumbers(append(key, r.value(shippedColumn)...), r, partColumn, saleColumn)
}

func byPriceDown(key []byte, r *record) ([]byte, error) {
	price, err := r.hundredths(priceColumn)
	if err != nil {
		return nil, err
	}
	return appendNumbers(binary.BigEndian.AppendUint64(key, ^price), r, saleColumn)
}

func appendNumbers(key []byte, r *record, columns ...int) ([]byte, error) {
	for _, column := range columns {
		n, err := r.hundredths(column)
		if err != nil {
			return nil, err
		}
		key = binary.BigEndian.AppendUint64(key, n)
	}
	return key, nil
}

// salesCheck returns a check that the output has these columns, and that its rows are in order and start
// with exactly the expected sales.
func (l lab) salesCheck(expected func() (bag, error), names []string, order sortKey) func(context.Context) error {
	expected = sync.OnceValues(expected)
	return func(context.Context) error {
		want, err := expected()
		if err != nil {
			return err
		}
		var got bag
		var key, last []byte
		err = eachRecord(readCSV(l.output(), names), func(r *record) (err error) {
			if key, err = order(key[:0], r); err == nil && bytes.Compare(last, key) >= 0 {
				err = errOrder
			}
			key, last = last, key
			got.add(r.span(0, salesColumns), 1)
			return err
		})
		if err != nil {
			return err
		}
		return got.mustBe(want)
	}
}

func allSales(sales source) func() (bag, error) {
	return func() (all bag, err error) {
		err = eachRecord(sales.records(), func(r *record) error {
			all.add(r.text, 1)
			return nil
		})
		return all, err
	}
}

func dearestSales(sales source, limit int) func() (bag, error) {
	return func() (dearest bag, err error) {
		type sale struct{ key, text []byte }
		var kept []sale // in order
		var key []byte
		err = eachRecord(sales.records(), func(r *record) (err error) {
			key, err = byPriceDown(key[:0], r)
			if len(kept) < limit || bytes.Compare(key, kept[limit-1].key) < 0 {
				kept = append(kept, sale{bytes.Clone(key), bytes.Clone(r.text)})
				slices.SortFunc(kept, func(a, b sale) int { return bytes.Compare(a.key, b.key) })
				kept = kept[:min(limit, len(kept))]
			}
			return err
		})
		for _, s := range kept {
			dearest.add(s.text, 1)
		}
		return dearest, err
	}
}
