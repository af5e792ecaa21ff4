package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// parquetJobs need DuckDB, which writes their inputs and judges their outputs.
func (l lab) parquetJobs() []job {
	csv := source{l.input("sales", 10e6), asCSV, salesSchema}
	once := source{input{path: csv.path + ".parquet"}, asParquet, salesSchema}
	tenfold := source{input{path: csv.path + "-tenfold.parquet"}, asParquet, salesSchema}
	makeOnce := func(ctx context.Context) error {
		return cmp.Or(csv.generate(), copyToParquet(ctx, "FROM "+duckDBTable(csv), once.path))
	}
	makeTenfold := func(ctx context.Context) error {
		copies := fmt.Sprintf("SELECT s.* REPLACE (sale + copy * %d AS sale) FROM range(10) t(copy), %s s ORDER BY 1", csv.count, duckDBTable(once))
		return cmp.Or(makeOnce(ctx), copyToParquet(ctx, copies, tenfold.path))
	}
	sorting := func(name string, in source, more ...string) side {
		s := l.tungsortOn(in, append([]string{"sort", "-k", "shipped", "-k", "part"}, more...)...).withoutTwin().named(name)
		s.check = l.parquetCheck(in, more == nil)
		return s
	}

	p1 := l.sqlJob("P1", "sort 356 MB of Parquet by a date and a number",
		query{sql: "SELECT * FROM %s ORDER BY shipped, part, sale", from: []source{once}}, l.parquetCheck(once, true), sorting("tungsort sort", once))
	p1.columns, p1.generate = append(p1.columns, outputSize), makeOnce

	curve := job{
		name: "curve", title: "the row groups that a filter on 1% of the rows can skip, after a sort by shipped and part",
		inputs: []input{once.input}, generate: makeOnce, columns: timesAnd(skippedByShipped, skippedByPart, outputSize),
		sides: []side{sorting("tungsort sort", once), sorting("tungsort sort --curve", once, "--curve", "hilbert")},
	}
	for i := range curve.sides {
		curve.sides[i].inspect = l.skippable
	}

	larger := job{
		name: "tenfold/P1", title: "sort 356 MB of Parquet, and ten times as much, 256 MiB",
		inputs: []input{once.input, tenfold.input}, generate: makeTenfold, columns: timesAnd(peakRSS), cost: cost{peakRSS, "tungsort, once"},
		sides: []side{sorting("tungsort, once", once), sorting("tungsort, ten times", tenfold)},
	}
	return []job{p1, curve, larger}
}

// askDuckDB returns the values of a query's rows, with spaces between them.
func askDuckDB(ctx context.Context, sql string) (string, error) {
	program, err := duckDBProgram()
	if err != nil {
		return "", err
	}
	output, err := exec.CommandContext(ctx, program, "-noheader", "-list", "-separator", " ", "-c", sql).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("DuckDB: %w: %s", err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

// copyToParquet makes the file unless it is there.
func copyToParquet(ctx context.Context, rows, path string) error {
	if _, err := duckDBProgram(); err != nil || exists(path) {
		return err
	}
	if _, err := askDuckDB(ctx, fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet, COMPRESSION snappy)", rows, sqlString(path+".partial"))); err != nil {
		return err
	}
	return os.Rename(path+".partial", path)
}

// parquetCheck returns a check that the output has exactly the input's rows and, if that is wanted, in P1's order.
func (l lab) parquetCheck(in source, ordered bool) func(context.Context) error {
	columns, types := in.schema.columns()
	for i := range columns {
		columns[i] += "::" + types[i]
	}
	digest := "(SELECT (count(*), sum(hash(" + strings.Join(columns, ", ") + "))) FROM read_parquet(%s))"
	sameRows := fmt.Sprintf("SELECT "+digest+" = "+digest, sqlString(in.path), sqlString(l.output()))
	inOrder := fmt.Sprintf("SELECT count(*) = 0 FROM (SELECT lag((shipped, part, sale)) OVER () >= (shipped, part, sale) AS wrong "+
		"FROM read_parquet(%s)) WHERE wrong", sqlString(l.output()))
	return func(ctx context.Context) error {
		if answer, err := askDuckDB(ctx, sameRows); answer != "true" {
			return cmp.Or(err, errWrongRecords)
		}
		if !ordered {
			return nil
		}
		if answer, err := askDuckDB(ctx, inOrder); answer != "true" {
			return cmp.Or(err, errOrder)
		}
		return nil
	}
}

// skippable cuts each key's values at their percentiles, and finds the mean share of the output's row groups whose
// statistics rule such a range out.
func (l lab) skippable(ctx context.Context) (sample, error) {
	got := sample{}
	for m, key := range map[measure][2]string{skippedByShipped: {"shipped", "date"}, skippedByPart: {"part", "int"}} {
		answer, err := askDuckDB(ctx, fmt.Sprintf(`
			WITH cuts AS (SELECT quantile_disc(%[2]s, [i / 100 FOR i IN range(101)]) AS cut FROM read_parquet(%[1]s))
			SELECT avg((stats_max_value::%[3]s < cut[i] OR stats_min_value::%[3]s > cut[i + 1])::int)
			FROM cuts, range(1, 101) t(i), (FROM parquet_metadata(%[1]s) WHERE path_in_schema = '%[2]s')`, sqlString(l.output()), key[0], key[1]))
		var share float64
		if _, scanErr := fmt.Sscan(answer, &share); scanErr != nil {
			return nil, errors.Join(err, scanErr)
		}
		got[m] = share
	}
	return got, nil
}
