package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

type jobStats struct {
	Records    int
	Spills     int
	BytesOut   int `json:"bytes_out"`
	PeakMemory int `json:"peak_memory"`
}

// withStats returns the output and the statistics of a run that must not fail. It is quiet, since the
// temporary directory may be a tmpfs, of which a spill warns.
func withStats(t *testing.T, stdin string, args ...string) (stdout string, stats jobStats) {
	t.Helper()
	got := tungsort(t, stdin, append(args, "--stats", "-q")...)
	if err := json.Unmarshal([]byte(got.stderr), &stats); err != nil || got.status != exitOK {
		t.Fatalf("%q: status %d: %s", args, got.status, got.stderr)
	}
	return got.stdout, stats
}

func TestStatsCountTheOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "f", "a\nb\nb\n")
	for _, args := range []string{"sort f", "sort -u f", "sort --merge f f", "reduce --count f", "join -k 1 f f"} {
		if got, stats := withStats(t, "", strings.Fields(args)...); got == "" || stats.BytesOut != len(got) {
			t.Errorf("%s: bytes_out is %d for %q", args, stats.BytesOut, got)
		}
	}
}

func TestHelpAndCompletionOfTheVerbs(t *testing.T) {
	for args, want := range map[string]string{
		"join --help":               "tungsort join -k",
		"split --help":              "tungsort split -k",
		"__complete j":              "join",
		"__complete join --a":       "--anti",
		"__complete split --format": "--format",
		"__complete sort --keep m":  "max:",
	} {
		if got := succeed(t, "", strings.Fields(args)...); !strings.Contains(got, want) {
			t.Errorf("%s prints %q, without %q", args, got, want)
		}
	}
}

func TestLimitAndKeep(t *testing.T) {
	const csv, visits = "sort --format csv ", "id,n,at\n1,9,\n1,10,2024-03-01\n2,,\n1,10.0,2024-01-01T23:00-05:00\n1,9,2024-01-02\n2,,\"\"\n"
	play(t, []scenario{
		{name: "limit", args: csv + "-k n:num:desc --limit 2", stdin: "n,x\n1,a\n3,b\n2,c\n3,d\n", want: "n,x\n3,b\n3,d\n"},
		{name: "limit of 0", args: csv + "--limit 0", stdin: "n\n1\n", want: "n\n"},
		{name: "limit past the end", args: "sort --limit 9", stdin: "b\na\n", want: "a\nb\n"},
		{name: "limit counts what -u keeps", args: "sort -u --limit 2", stdin: "c\na\na\nb\n", want: "a\nb\n"},
		{name: "greatest, the first in a tie", args: csv + "-k id -u --keep max:n:num", stdin: visits, want: "id,n,at\n1,10,2024-03-01\n2,,\n"},
		{name: "greatest with no type", args: csv + "-k id -u --keep max:n", stdin: visits, want: "id,n,at\n1,10,2024-03-01\n2,,\n"},
		{name: "greatest text", args: csv + "-k id -u --keep max:n:text", stdin: visits, want: "id,n,at\n1,9,\n2,,\n"},
		{name: "least, and never an absent one", args: csv + "-r -k id -u --keep min:at:time", stdin: visits, want: "id,n,at\n2,,\n1,9,2024-01-02\n"},

		{name: "negative limit", args: "sort --limit -1", status: exitUsage, says: []string{"--limit"}},
		{name: "greatest of what", args: "sort -u --keep max", status: exitUsage, says: []string{"max:COL"}},
		{name: "greatest, descending", args: "sort -k 1 -u --keep max:1:desc", status: exitUsage, says: []string{":desc"}},
		{name: "greatest of equal rows", args: "sort -u --keep max:1", status: exitUsage, says: []string{"needs -k"}},
		{name: "greatest of words", args: csv + "-k id -u --keep max:at:num", stdin: visits, status: exitFailure, says: []string{`line 3: column "at"`}},
	})
}

func TestCheck(t *testing.T) {
	play(t, []scenario{
		{name: "sorted", args: "sort --check", stdin: "\na\na\r\na\nb"},
		{name: "empty", args: "sort --check"},
		{name: "reversed", args: "sort -c -r -u", stdin: "b\na\n\n"},
		{name: "an empty line is no duplicate", args: "sort -c -u", stdin: "\na\n"},
		{name: "by key, under a header", args: "sort --check -k n:num a.csv", files: files{"a.csv": "n,x\n9,b\n9,a\n10,a\n,a\n"}},

		{name: "out of order", args: "sort --check", stdin: "a\nc\nb\na\n", status: exitFailure, says: []string{"standard input, line 3: ", "out of order"}},
		{name: "lines in quotes count", args: "sort --check -k x a.csv", files: files{"a.csv": "x\n\"b\nb\"\n\na\n"}, status: exitFailure, says: []string{"a.csv, line 5"}},
		{name: "duplicate", args: "sort --check -u -k 1:num", stdin: "1\n1.0\n", status: exitFailure, says: []string{"line 2", "-u"}},
		{name: "across inputs", args: "sort --check a b", files: files{"a": "a\nc\n", "b": "b\n"}, status: exitFailure, says: []string{"b, line 1"}},
		{name: "with an output", args: "sort --check -o out", status: exitUsage, says: []string{"-o"}},
	})
}

func TestMerge(t *testing.T) {
	tables := files{"0.csv": "", "1.csv": "k,v\n1,a\n3,b\n3,e", "2.csv": "k,v\r\n2,c\r\n3,d\r\n"}
	sparse := files{"a.jsonl": `{"at":1}` + "\n", "b.jsonl": `{"x":2}` + "\n"}
	const all = " -k k:num 0.csv 1.csv 2.csv"
	play(t, []scenario{
		{name: "lines", args: "sort --merge a - b", stdin: "\nb\r\n", files: files{"a": "a\nc", "b": "b\n"}, want: "\na\nb\r\nb\nc\n"},
		{name: "reversed", args: "sort --merge -r a b", files: files{"a": "c\na\x00\n", "b": "b\na\n"}, want: "c\nb\na\x00\na\n"},
		{name: "nothing", args: "sort --merge"},
		{name: "tables", args: "sort --merge" + all, files: tables, want: "k,v\n1,a\n2,c\r\n3,b\n3,e\n3,d\r\n"},
		{name: "unique", args: "sort --merge -u --keep last" + all, files: tables, want: "k,v\n1,a\n2,c\r\n3,d\r\n"},
		{name: "greatest", args: "sort --merge -u --keep max:v" + all, files: tables, want: "k,v\n1,a\n2,c\r\n3,e\n"},
		{name: "a path that one input lacks", args: "sort --merge -k at a.jsonl b.jsonl", files: sparse, want: sparse["a.jsonl"] + sparse["b.jsonl"]},
		{name: "and the same checked", args: "sort --check -k at a.jsonl b.jsonl", files: sparse},
		{name: "a field that one input lacks", args: "sort --merge --strict -d , -k 2 a b", files: files{"a": "x\n", "b": "y,1\n"}, want: "y,1\nx\n"},
		{name: "limit", args: "sort --merge --limit 2" + all, files: tables, want: "k,v\n1,a\n2,c\r\n"},

		{name: "out of order", args: "sort --merge a b -o out", files: files{"a": "a\n", "b": "b\nd\nc\n"}, status: exitFailure, says: []string{"b, line 3", "out of order"}},
		{name: "out of order far past the limit", args: "sort --merge --limit 1 -o out", stdin: strings.Repeat("b\n", 50000) + "a\n", status: exitFailure, says: []string{"line 50001"}},
		{name: "columns differ", args: "sort --merge 1.csv 2.csv", files: files{"1.csv": "a,b\n1,2\n", "2.csv": "a,c\n1,2\n"}, status: exitFailure, says: []string{"inputs differ"}},
		{name: "standard input twice", args: "sort --merge - -", status: exitUsage, says: []string{"standard input"}},
	})
}

func byShop(a, b sale) int { return cmp.Compare(a.shop, b.shop) }

func TestMergeSpillsOnlyWhenTheInputsAreTooMany(t *testing.T) {
	t.Chdir(t.TempDir())
	_, all := sales()
	want := salesTable(slices.SortedStableFunc(slices.Values(all), byShop))
	for _, inputs := range []int{7, 100} {
		args := strings.Fields("sort --merge --format csv -k shop:num -m 1M")
		for part := range slices.Chunk(all, len(all)/inputs) {
			args = append(args, strconv.Itoa(len(args)))
			writeFile(t, args[len(args)-1], salesTable(slices.SortedStableFunc(slices.Values(part), byShop)))
		}
		got, stats := withStats(t, "", args...)
		if got != want || stats.Records != len(all) || (stats.Spills > 0) != (inputs == 100) {
			t.Errorf("%d inputs: %d of %d bytes, %+v", inputs, len(got), len(want), stats)
		}
		writeFile(t, "last", "shop,note,price\r\n2,,\r\n1,,\r\n")
		expect(t, scenario{args: strings.Join(args, " ") + " last -o out", status: exitFailure, says: []string{"last, line 3"}})
	}
}

func TestSettingsNeverChangeWhatIsKept(t *testing.T) {
	table, all := sales()
	slices.SortStableFunc(all, func(a, b sale) int { return cmp.Or(byShop(a, b), cmp.Compare(b.cents, a.cents)) })
	dearest := slices.CompactFunc(all, func(a, b sale) bool { return a.shop == b.shop })
	for _, setting := range testkit.Sample(settings, 2) {
		args := strings.Fields("sort --format csv -k shop:num -u --keep max:price:num " + setting)
		if succeed(t, table, args...) != salesTable(dearest) {
			t.Errorf("%s keeps the wrong rows", setting)
		}
		const limit = 100
		if got, stats := withStats(t, table, append(args, "--limit", fmt.Sprint(limit))...); got != salesTable(dearest[:limit]) || stats.Spills > 0 {
			t.Errorf("%s with a limit: %d bytes, %+v", setting, len(got), stats)
		}
	}
}
