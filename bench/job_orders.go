package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"sync"
)

const ordersSchema schema = "id text, customer text, amount decimal(12,2), day text, note text"

// orderJobs are the command's jobs that run beside DuckDB alone.
func (l lab) orderJobs() []job {
	orders := l.input("csv", 10e6)
	return []job{l.joinJob(orders), l.splitFilesJob(orders)}
}

// joinJob gives DuckDB two sides, since it is faster if it may write the rows in any order.
func (l lab) joinJob(orders input) job {
	parcels := l.input("parcels", 10e6)
	parcels.shape = parcelsOf(orders.count)
	joined := sync.OnceValues(func() (bag, error) { return joinedParcels(parcels, orders) })
	check := func(newRule func() rule) func(context.Context) error {
		return func(context.Context) error { return checkBag(joined, readLines(l.output()), newRule()) }
	}
	const join = "FROM %s p JOIN %s o USING (id)"
	from := []source{{parcels, asCSV, parcelsSchema}, {orders, asCSV, ordersSchema}}
	j := checkedJob("join", "join two CSVs of 1 GB, 256 MiB", []input{parcels, orders}, check(byParcelsID),
		l.duckDB(query{sql: join + " ORDER BY id", from: from}),
		l.duckDB(query{sql: join, from: from}).named("DuckDB, in any order"),
		l.tungsort(processThreads, orders, "join", "--format", "csv", "-k", "id", parcels.path).withoutTwin())
	j.sides[1].check = check(func() rule { return asItIs })
	return j
}

const (
	parcelsHeader        = "parcel,id,carrier,address"
	parcelsSchema schema = "parcel text, id text, carrier text, address text"
)

// parcelsOf has rows of about 100 bytes, each of a random order. One in nine names an order that does not exist.
func parcelsOf(orders int) shape {
	return func(b []byte, row int, r *splitMix) []byte {
		if row == 0 {
			return append(b, parcelsHeader...)
		}
		b = fmt.Appendf(b, "%d,%d,", row, 1+r.next()%uint64(orders+orders/8))
		b = letters(append(letters(b, r.next(), 8), `,"flat `...), r.next(), 10)
		b = letters(append(b, ", in the second yard behind the old mill at "...), r.next(), 10)
		return append(b, '"')
	}
}

// joinedParcels makes each order again from its number, since the files are too large to hold.
func joinedParcels(parcels, orders input) (want bag, err error) {
	var joined, order []byte
	for line, err := range readLines(parcels.path) {
		if err != nil {
			return want, err
		}
		id := 0
		if string(line) != parcelsHeader {
			id, err = strconv.Atoi(string(field(line, 1)))
			if err != nil {
				return want, err
			}
		}
		if id < orders.count {
			order = csvRowAt(order[:0], id)
			joined = append(append(joined[:0], line...), order[bytes.IndexByte(order, ','):]...)
			want.add(joined, 1)
		}
	}
	return want, nil
}

func byParcelsID() rule {
	var last []byte
	return func(line []byte) ([]byte, uint64, error) {
		id := field(line, 1)
		if last == nil && bytes.HasPrefix(line, []byte(parcelsHeader)) {
			return line, 1, nil
		}
		if bytes.Compare(last, id) > 0 {
			return nil, 0, errOrder
		}
		last = append(last[:0], id...)
		return line, 1, nil
	}
}

// splitFilesJob has both sides write a directory for each key, which is all that DuckDB can do.
func (l lab) splitFilesJob(orders input) job {
	all := sync.OnceValues(func() (bag, error) { return bagOf(readLines(orders.path), asItIs) })
	check := func(context.Context) error { return checkBag(all, rowsByDay(l.output()), asItIs) }
	ours := l.tungsort(processThreads, orders, "split", "--format", "csv", "-k", "day").withoutTwin()
	ours.tungsortArgs = append(ours.tungsortArgs, "-o", filepath.Join(l.output(), "day={}", "data.csv"))
	everything := query{sql: "FROM %s", from: []source{{orders, asCSV, ordersSchema}}, memory: 2 * budget}
	return checkedJob("split-files", "split a 1 GB CSV into 336 files by day, 256 MiB (DuckDB often fails in less than 512)", []input{orders}, check,
		l.duckDB(everything, "PARTITION_BY (day)", "WRITE_PARTITION_COLUMNS true"), ours)
}

// rowsByDay yields the header once, and the rows of all the files below root. Each file must start with the
// header, and be in the directory of its rows' day.
func rowsByDay(root string) lines {
	return func(yield func([]byte, error) bool) {
		if !yield([]byte(csvHeader), nil) {
			return
		}
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			directory, first := filepath.Base(filepath.Dir(path)), true
			for line, err := range readLines(path) {
				switch {
				case err != nil:
					return err
				case first && string(line) == csvHeader:
					first = false
				case first || directory != "day="+string(field(line, 3)):
					return fmt.Errorf("%s has the line %q", path, line)
				case !yield(line, nil):
					return fs.SkipAll
				}
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}
