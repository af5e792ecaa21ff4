package main

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
)

// processThreads is what each side of a whole-process job is given.
const processThreads = 2

// fileJob times whole processes, from file to file.
func (l lab) fileJob(name, title string, in input, newRule func() rule, sides ...side) job {
	return checkedJob(name, title, []input{in}, l.fileCheck(in, newRule), sides...)
}

// checkedJob is like fileJob for any inputs and any check of the output.
func checkedJob(name, title string, inputs []input, check func(context.Context) error, sides ...side) job {
	for i := range sides {
		sides[i].check = check
	}
	return job{name: name, title: title, inputs: inputs, columns: timesAnd(peakRSS), sides: sides}
}

func (l lab) fileCheck(in input, newRule func() rule) func(context.Context) error {
	return lineCheck(in, func(context.Context) lines { return readLines(l.output()) }, newRule)
}

func (l lab) commandJobs() []job {
	sortLines := func(name, what string, in input) job {
		peers := l.sqlPeers(query{sql: "SELECT l FROM %s ORDER BY l", from: []source{{input: in, format: asLines}}})
		return l.fileJob(name, "sort "+what+", 256 MiB", in, inByteOrder,
			append(peers, l.gnuSort("GNU sort", in, ""), l.tungsort(processThreads, in, "sort"))...)
	}
	rows, rowsTitle := l.input("uneven", 3.6e6), "3.6 million CSV lines of uneven length"
	if l.Rows != "" {
		rows, rowsTitle = input{path: l.Rows}, "the lines of "+filepath.Base(l.Rows)
	}
	words := l.input("words", 50e6)
	counters := l.sqlPeers(query{sql: "SELECT l, count(*) FROM %s GROUP BY l ORDER BY l", from: []source{{input: words, format: asLines}}, memory: 2 * budget})
	return []job{
		sortLines("S1", "10 million tera lines", l.input("tera", 10e6)),
		sortLines("S2", "10 million urls lines", l.input("urls", 10e6)),
		l.fileJob("C1", "count 50 million words, 256 MiB (DuckDB needs 512)", words, countedOnce,
			append(counters, l.gnuSort("GNU sort and uniq", words, "| LC_ALL=C uniq -c"), l.tungsort(processThreads, words, "reduce", "--count"))...),
		sortLines("rows", rowsTitle, rows),
	}
}

// tungsort is a side that runs the command.
func (l lab) tungsort(workers int, in input, args ...string) side {
	return l.tungsortWithin(budget, workers, in, args...)
}

// tungsortWithin is like tungsort for any budget.
func (l lab) tungsortWithin(memory, workers int, in input, args ...string) side {
	flags := []string{"-q", "-m", strconv.Itoa(memory/mib) + "MiB", "--workers", strconv.Itoa(workers), "-T", l.tempDir(), "-o", l.output(), in.path}
	return side{name: "tungsort " + args[0], threads: workers, twinned: true, tungsortArgs: slices.Concat(args, flags)}
}
