package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// A missingPeer says how to install a peer.
type missingPeer string

func (m missingPeer) Error() string { return string(m) }

func peerDir(name string) string { return filepath.Join(cacheDir(), "tungsort-yardstick", name) }

//go:embed SparkPeer.java
var sparkPeer []byte

// sparkCommand compiles SparkPeer.java and returns the command that runs it with args.
func (l lab) sparkCommand(ctx context.Context, args ...string) ([]string, error) {
	jars := filepath.Join(cmp.Or(os.Getenv("SPARK_HOME"), peerDir("spark/pyspark")), "jars")
	if _, err := os.Stat(jars); err != nil {
		return nil, missingPeer("Spark is not installed: set SPARK_HOME to Spark 4.1.2, or run bench/install-peers.")
	}
	if _, err := exec.LookPath("javac"); err != nil {
		return nil, missingPeer("Spark needs a JDK 17, and javac is not installed.")
	}
	source, classPath := filepath.Join(l.Scratch, "SparkPeer.java"), l.Scratch+":"+jars+"/*"
	if _, err := os.Stat(filepath.Join(l.Scratch, "SparkPeer.class")); err != nil {
		if err := os.WriteFile(source, sparkPeer, 0o666); err != nil {
			return nil, err
		}
		if _, err := (program{args: []string{"javac", "-nowarn", "-proc:none", "-cp", classPath, source}}).run(ctx); err != nil {
			return nil, err
		}
	}
	command := []string{
		"env", "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=localhost",
		"java", "-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages",
		"-Djava.io.tmpdir=" + l.tempDir(), "-cp", classPath,
	}
	for _, pkg := range []string{"java.lang", "java.lang.invoke", "java.nio", "java.util", "sun.nio.ch"} {
		command = append(command, "--add-opens=java.base/"+pkg+"=ALL-UNNAMED")
	}
	return append(append(command, "SparkPeer"), args...), nil
}

// duckDB is a side that copies the rows of a query to the output, in a CSV format.
func (l lab) duckDB(memory int, query, format string) side {
	script := fmt.Sprintf("SET memory_limit='%dMiB'; SET threads=%d; SET temp_directory=%s; COPY (%s) TO %s (FORMAT csv, %s)",
		memory/mib, processThreads, sqlString(l.tempDir()), query, sqlString(l.output()), format)
	return side{name: "DuckDB", threads: processThreads, reference: true, command: func(context.Context) ([]string, error) {
		for _, name := range []string{os.Getenv("DUCKDB"), peerDir("duckdb/bin/duckdb"), "duckdb"} {
			if path, err := exec.LookPath(name); err == nil {
				return []string{path, "-c", script}, nil
			}
		}
		return nil, missingPeer("DuckDB is not installed: set DUCKDB to its program, or run bench/install-peers.")
	}}
}

// duckDBLines runs a query over an input's lines, which are column l of the table that %s stands for.
func (l lab) duckDBLines(memory int, query string, in input) side {
	from := "read_csv(" + sqlString(in.path) + ", columns={'l':'VARCHAR'}, header=false, delim=chr(1), quote='', escape='', auto_detect=false)"
	return l.duckDB(memory, fmt.Sprintf(query, from), `HEADER false, QUOTE '', DELIMITER '\t'`)
}

func sqlString(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// gnuSort is a side that sorts lines, and sends them to the output through the rest of a pipeline.
func (l lab) gnuSort(name string, in input, pipeline string) side {
	return side{name: name, threads: processThreads, reference: true, command: func(ctx context.Context) ([]string, error) {
		if version, _ := exec.CommandContext(ctx, "sort", "--version").Output(); !strings.Contains(string(version), "GNU") {
			return nil, missingPeer("GNU sort is not installed.")
		}
		script := `LC_ALL=C sort -S "$1"M --parallel="$2" -T "$3" "$4" ` + pipeline + ` > "$5"`
		return []string{"sh", "-c", script, "sh", strconv.Itoa(budget / mib), strconv.Itoa(processThreads), l.tempDir(), in.path, l.output()}, nil
	}}
}
