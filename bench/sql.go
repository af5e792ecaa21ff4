package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// A query is what the SQL peers run in one job.
type query struct {
	sql    string   // with a %s for each source
	from   []source // the first decides the output: lines for lines, Parquet for Parquet, and otherwise CSV with a header
	memory int      // DuckDB's, where it always fails in the budget
}

// A source is an input as a table. Its columns are given, so that no peer spends time on guessing them.
type source struct {
	input
	format format
	schema schema // of a CSV
}

// A format is named as the command's --format names it.
type format string

const (
	asLines   format = "lines" // the table has one column, l
	asCSV     format = "csv"
	asJSON    format = "jsonl" // the table has user.name and ms
	asParquet format = "parquet"
)

// text returns the query in a peer's dialect, in which table spells a source.
func (q query) text(table func(source) string) string {
	tables := make([]any, len(q.from))
	for i, s := range q.from {
		tables[i] = table(s)
	}
	return fmt.Sprintf(q.sql, tables...)
}

func (q query) inputs() (inputs []input) {
	for _, s := range q.from {
		inputs = append(inputs, s.input)
	}
	return inputs
}

// sqlPeers are the sides of DuckDB and ClickHouse. A job's ratio is to the faster of them.
func (l lab) sqlPeers(q query) []side {
	peers := []side{l.duckDB(q), l.clickHouse(q)}
	for i := range peers {
		peers[i].sqlPeer = true
	}
	return peers
}

// duckDB is a side that copies the rows of a query to the output, with any further options of COPY.
func (l lab) duckDB(q query, options ...string) side {
	if q.from[0].format == asLines {
		options = append(options, "HEADER false", "QUOTE ''", "DELIMITER '\t'")
	}
	if q.from[0].format == asParquet {
		options = append(options, "FORMAT parquet", "COMPRESSION snappy")
	} else {
		options = append(options, "FORMAT csv")
	}
	within := func(memory int) func(context.Context) ([]string, error) {
		return func(context.Context) ([]string, error) {
			script := fmt.Sprintf("SET memory_limit='%dMiB'; SET threads=%d; SET temp_directory=%s; COPY (%s) TO %s (%s)",
				memory/mib, processThreads, sqlString(l.tempDir()), q.text(duckDBTable), sqlString(l.output()), strings.Join(options, ", "))
			program, err := duckDBProgram()
			return []string{program, "-c", script}, err
		}
	}
	memory := max(budget, q.memory)
	return side{name: "DuckDB", threads: processThreads, reference: true, command: within(memory), withMoreMemory: within(2 * memory)}
}

func duckDBProgram() (string, error) {
	for _, name := range []string{os.Getenv("DUCKDB"), peerDir("duckdb/bin/duckdb"), "duckdb"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", missingPeer("DuckDB is not installed: set DUCKDB to its program, or run bench/install-peers.")
}

func duckDBTable(s source) string {
	path := sqlString(s.path)
	switch s.format {
	case asLines:
		return "read_csv(" + path + ", columns={'l': 'text'}, header=false, delim=chr(1), quote='', escape='', auto_detect=false)"
	case asParquet:
		return "read_parquet(" + path + ")"
	case asJSON:
		return "read_ndjson(" + path + ", columns={'user': 'STRUCT(name text)', 'ms': 'bigint'})"
	}
	columns, types := s.schema.columns()
	for i, name := range columns {
		columns[i] = sqlString(name) + ": " + sqlString(types[i])
	}
	dialect := `header=true, quote='"'`
	if s.schema == quotedSchema { // the only table with doubled quotes
		dialect += `, escape='"'`
	}
	return "read_csv(" + path + ", columns={" + strings.Join(columns, ", ") + "}, " + dialect + ", auto_detect=false)"
}

// clickHouse is a side that runs ClickHouse inside node, through the package chdb. It has no limit on
// its memory, and spills at half of the budget, as its manual advises.
func (l lab) clickHouse(q query) side {
	output := cmp.Or(map[format]string{asLines: "TabSeparatedRaw", asParquet: "Parquet"}[q.from[0].format], "CSVWithNames")
	return side{name: "ClickHouse", threads: processThreads, reference: true, command: func(context.Context) ([]string, error) {
		chdb := peerDir("chdb/node_modules/chdb")
		if _, err := exec.LookPath("node"); err != nil || !exists(chdb) {
			return nil, missingPeer("ClickHouse is not installed: install Node.js, and run bench/install-peers.")
		}
		settings := fmt.Sprintf("max_threads=%[1]d, max_parsing_threads=%[1]d, "+
			"max_bytes_before_external_sort=%[2]d, max_bytes_ratio_before_external_sort=0, "+
			"max_bytes_before_external_group_by=%[2]d, max_bytes_ratio_before_external_group_by=0, "+
			"engine_file_truncate_on_insert=1, output_format_decimal_trailing_zeros=1, output_format_parquet_compression_method='snappy'", processThreads, budget/2)
		insert := fmt.Sprintf("INSERT INTO FUNCTION file(%s, %s) %s SETTINGS %s", sqlString(l.output()), output, q.text(clickHouseTable), settings)
		return []string{"env", "TMPDIR=" + l.tempDir(), "node", "-e", "require(process.argv[1]).query(process.argv[2])", chdb, insert}, nil
	}}
}

func clickHouseTable(s source) string {
	name, columns := "CSVWithNames", s.schema
	switch s.format {
	case asParquet:
		return fmt.Sprintf("file(%s, Parquet)", sqlString(s.path))
	case asLines:
		name, columns = "LineAsString", "l text"
	case asJSON:
		name, columns = "JSONEachRow", "user Tuple(name String), ms Int64"
	}
	return fmt.Sprintf("file(%s, %s, '%s')", sqlString(s.path), name, columns)
}

func sqlString(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }
