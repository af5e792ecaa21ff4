package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// processThreads is what each side of a whole-process job is given.
const processThreads = 2

// fileJob times whole processes, from file to file.
func (l lab) fileJob(name, title string, in input, newRule func() rule, sides ...side) job {
	check := lineCheck(in, func(context.Context) lines { return readLines(l.output()) }, newRule)
	for i := range sides {
		sides[i].check = check
	}
	return job{name: name, title: title, inputs: []input{in}, columns: []measure{wallTime, cpuTime, peakRSS}, sides: sides}
}

func (l lab) commandJobs() []job {
	sortLines := func(name, shape string) job {
		in := l.input(shape, 10e6)
		return l.fileJob(name, "sort 10 million "+shape+" lines, 256 MiB", in, inByteOrder,
			l.duckDBLines(budget, "SELECT l FROM %s ORDER BY l", in),
			l.gnuSort("GNU sort", in, ""),
			l.tungsort(processThreads, in, "sort"))
	}
	words, csv := l.input("words", 50e6), l.input("csv", 10e6)
	const columns = "{'id':'VARCHAR', 'customer':'VARCHAR', 'amount':'DECIMAL(12,2)', 'day':'VARCHAR', 'note':'VARCHAR'}"
	return []job{
		sortLines("S1", "tera"),
		sortLines("S2", "urls"),
		l.fileJob("C1", "count 50 million words, 256 MiB (DuckDB needs 512)", words, countedOnce,
			l.duckDBLines(2*budget, "SELECT l, count(*) FROM %s GROUP BY l ORDER BY l", words),
			l.gnuSort("GNU sort and uniq", words, "| LC_ALL=C uniq -c"),
			l.tungsort(processThreads, words, "reduce", "--count")),
		l.fileJob("CSV", "sort a 1 GB CSV by a numeric column, 256 MiB", csv, byAmount,
			l.duckDB(budget, "FROM read_csv("+sqlString(csv.path)+", columns="+columns+", header=true, auto_detect=false) ORDER BY amount", "HEADER true"),
			l.tungsort(processThreads, csv, "sort", "--format", "csv", "-k", "amount:num")),
	}
}

// tungsort is a side that runs the command.
func (l lab) tungsort(workers int, in input, args ...string) side {
	flags := []string{"-q", "-m", strconv.Itoa(budget/mib) + "MiB", "--workers", strconv.Itoa(workers), "-T", l.tempDir(), "-o", l.output(), in.path}
	return side{name: "tungsort " + args[0], threads: workers, command: func(ctx context.Context) ([]string, error) {
		path, err := l.buildCommand(ctx)
		return slices.Concat([]string{path}, args, flags), err
	}}
}

// buildCommand builds in the library's module, which has the command's dependencies.
func (l lab) buildCommand(ctx context.Context) (string, error) {
	path, err := filepath.Abs(filepath.Join(l.Scratch, "tungsort"))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	list := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/tungsort/tungsort")
	list.Stderr = os.Stderr
	root, err := list.Output()
	if err != nil {
		return "", err
	}
	_, err = program{args: []string{"go", "build", "-C", strings.TrimSpace(string(root)), "-o", path, "./cmd/tungsort"}}.run(ctx)
	return path, err
}
