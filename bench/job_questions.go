package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
)

// questionJobs need all the rows of each customer, or the input's order. DuckDB has the fastest of the queries
// that were tried, and takes the order from the sales' numbers.
func (l lab) questionJobs() []job {
	sales := source{l.input("sales", 10e6), asCSV, salesSchema}
	beside := func(name, title, sql string, check func(context.Context) error, args ...string) job {
		q := query{sql: sql, from: []source{sales}}
		return checkedJob("questions/"+name, title+", 256 MiB", q.inputs(), check, l.duckDB(q), l.tungsortOn(sales, args...))
	}
	chosen := func(choose func([]purchase) []purchase, order sortKey) func(context.Context) error {
		return l.salesCheck(chosenSales(sales, choose), salesSchema.names(), order)
	}
	return []job{
		beside("median", "find the median price of 2.9 million customers in a 1 GB CSV",
			// As a decimal the median would lose its last place, or take longer.
			"SELECT customer, median(price::double) AS median_price FROM %s GROUP BY ALL ORDER BY customer",
			l.medianCheck(sales), "reduce", "-k", "customer", "--median", "price"),
		beside("top", "find the 3 dearest rows of each customer in a 1 GB CSV",
			"SELECT * FROM %[1]s WHERE sale IN (SELECT sale FROM %[1]s QUALIFY rank() OVER (PARTITION BY customer ORDER BY price DESC, sale) <= 3) "+
				"ORDER BY customer, price DESC, sale",
			chosen(func(all []purchase) []purchase { return all[:min(3, len(all))] }, byCustomerAndPrice),
			"sort", "-k", "customer", "-k", "price:num:desc", "--limit", "3", "--per", "customer"),
		beside("uniq", "keep the first row of each customer in a 1 GB CSV, in order",
			"SELECT * FROM %[1]s WHERE sale IN (SELECT min(sale) FROM %[1]s GROUP BY customer) ORDER BY sale",
			chosen(earliest, bySale), "uniq", "-k", "customer"),
		beside("uniq-rows", "drop the rows that come again in a 1 GB CSV, which has none, in order",
			"SELECT DISTINCT * FROM %s ORDER BY sale", l.salesCheck(allSales(sales), salesSchema.names(), bySale), "uniq"),
	}
}

func bySale(key []byte, r *record) ([]byte, error) { return appendNumbers(key, r, saleColumn) }

func byCustomerAndPrice(key []byte, r *record) ([]byte, error) {
	return byPriceDown(append(key, r.value(customerColumn)...), r)
}

// A purchase is what a check holds of a sale.
type purchase struct{ customer, cents, row int }

func earliest(all []purchase) []purchase {
	return []purchase{slices.MinFunc(all, func(a, b purchase) int { return a.row - b.row })}
}

// eachCustomer calls use with the purchases of one customer after another, from the dearest.
func eachCustomer(sales source, use func([]purchase)) error {
	var all []purchase
	err := eachRecord(sales.records(), func(r *record) error {
		customer, customerErr := strconv.Atoi(string(r.value(customerColumn)[len("C"):]))
		cents, err := r.hundredths(priceColumn)
		all = append(all, purchase{customer, int(cents), len(all)})
		return errors.Join(customerErr, err)
	})
	slices.SortFunc(all, func(a, b purchase) int { return cmp.Or(a.customer-b.customer, b.cents-a.cents, a.row-b.row) })
	for start, end := 0, 0; start < len(all); start = end {
		for end < len(all) && all[end].customer == all[start].customer {
			end++
		}
		use(all[start:end])
	}
	return err
}

// chosenSales digests the rows that are chosen from each customer's.
func chosenSales(sales source, choose func([]purchase) []purchase) func() (bag, error) {
	return func() (chosen bag, _ error) {
		var rows []int
		err := eachCustomer(sales, func(all []purchase) {
			for _, p := range choose(all) {
				rows = append(rows, p.row)
			}
		})
		slices.Sort(rows)
		row := 0
		err = errors.Join(err, eachRecord(sales.records(), func(r *record) error {
			if len(rows) > 0 && rows[0] == row {
				chosen.add(r.text, 1)
				rows = rows[1:]
			}
			row++
			return nil
		}))
		return chosen, err
	}
}

// medianCheck compares medians in thousandths, so that their spelling does not matter.
func (l lab) medianCheck(sales source) func(context.Context) error {
	expected := sync.OnceValues(func() (want bag, _ error) {
		err := eachCustomer(sales, func(all []purchase) {
			want.add(fmt.Appendf(nil, "C%09d %d", all[0].customer, 5*(all[(len(all)-1)/2].cents+all[len(all)/2].cents)), 1)
		})
		return want, err
	})
	return func(context.Context) error {
		var got bag
		var last []byte
		err := eachRecord(readCSV(l.output(), []string{"customer", "median_price"}), func(r *record) error {
			if bytes.Compare(last, r.value(0)) >= 0 {
				return errOrder
			}
			last = append(last[:0], r.value(0)...)
			median, err := strconv.ParseFloat(string(r.value(1)), 64)
			got.add(fmt.Appendf(nil, "%s %.0f", last, math.Round(1000*median)), 1)
			return err
		})
		want, inputErr := expected()
		return cmp.Or(inputErr, err, got.mustBe(want))
	}
}
