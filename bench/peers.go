package main

import (
	"cmp"
	"context"
	_ "embed"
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
