package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

// TestRealFilesAgreeWithMiller needs mlr, and the files of vega-datasets that are named below.
func TestRealFilesAgreeWithMiller(t *testing.T) {
	dir := filepath.Join("..", "..", "..", "shared", "data")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("no sample files")
	}
	if _, err := exec.LookPath("mlr"); err != nil {
		t.Skip("no Miller")
	}
	const birds, airports, unemployment = "birdstrikes.csv", "airports.csv", "unemployment.tsv"
	const byDate = `put|$t=strptime(${Flight Date},"%Y-%m-%d")|then|sort|-nr|t|then|cut|-x|-f|t`
	for _, c := range []struct{ file, ours, theirs string }{
		{birds, "sort|-k|Origin State|-k|Wildlife Species:desc", "sort|-f|Origin State|-r|Wildlife Species"},
		{birds, "sort|-k|Speed IAS in knots:num", "sort|-nf|Speed IAS in knots"},
		{birds, "sort|-k|Flight Date:time:desc", byDate},
		{birds, "reduce|-k|Origin State|--count|--sum|Cost Total $|--max|Cost Total $", "stats1|-a|count,sum,max|-f|Cost Total $|-g|Origin State|then|sort|-f|Origin State"},
		{birds, "reduce|-k|Cost Repair:num|--count", "count|-g|Cost Repair|then|sort|-nf|Cost Repair"},
		{birds, "reduce|-k|Flight Date:time:desc|--count", "count|-g|Flight Date|then|" + byDate},
		{airports, "sort|-k|name", "sort|-f|name"},
		{airports, "sort|-k|longitude:num:desc", "sort|-nr|longitude"},
		{airports, "reduce|-k|city|--count", "count|-g|city|then|sort|-f|city"},
		{airports, "reduce|-k|latitude:num|--count", "count|-g|latitude|then|sort|-nf|latitude"},
		{unemployment, "sort|-k|id", "sort|-f|id"},
		{unemployment, "sort|-k|rate:num", "sort|-nf|rate"},
		{unemployment, "reduce|-k|id|--count", "count|-g|id|then|sort|-f|id"},
		{unemployment, "reduce|-k|rate:num|--sum|id|--min|id", "stats1|-a|sum,min|-f|id|-g|rate|then|sort|-nf|rate"},
	} {
		path := filepath.Join(dir, c.file)
		// Both sides pass through Miller's writer, with no header, to even out quoting and names.
		miller := func(text, verbs string) string {
			cmd := exec.CommandContext(t.Context(), "mlr", strings.Split("--"+filepath.Ext(path)[1:]+"|--headerless-csv-output|"+verbs, "|")...)
			cmd.Stdin = strings.NewReader(text)
			out, err := cmd.Output()
			testkit.Must(t, err)
			return string(out)
		}
		input, args := readFile(t, path), append(strings.Split(c.ours, "|"), path)
		got := succeed(t, "", args...)
		if miller(got, "cat") != miller(input, c.theirs) {
			t.Errorf("%s: %s differs from Miller's %s", c.file, c.ours, c.theirs)
		}
		if succeed(t, "", append(args, "-m", "1M")...) != got {
			t.Errorf("%s: %s differs at the smallest budget", c.file, c.ours)
		}
		if !strings.HasSuffix(input, "\n") {
			input += "\r\n"
		}
		if args[0] == "sort" && !slices.Equal(slices.Sorted(strings.Lines(got)), slices.Sorted(strings.Lines(input))) {
			t.Errorf("%s: %s changes the rows", c.file, c.ours)
		}
	}
}
