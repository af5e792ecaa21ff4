package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/tungsort/tungsort/internal/testkit"
)

const orders = "city,price\nOslo,9\nLima,4\nOslo,30\nBern,\nLima,5.0\nOslo,9.00\nOslo,12\n"

func TestLimitPerKey(t *testing.T) {
	const top = "sort -k city -k price:num:desc --limit "
	sorted := files{"a.csv": "k,n\na,1\na,3\nb,1\n", "b.csv": "k,n\na,2\nb,2\nb,3\n"}
	play(t, []scenario{
		{name: "the dearest", args: top + "1 --per city", stdin: orders, want: "city,price\nBern,\nLima,5.0\nOslo,30\n"},
		{name: "none", args: top + "0 --per city", stdin: orders, want: "city,price\n"},
		{name: "reversed", args: top + "1 --per city -r", stdin: orders, want: "city,price\nOslo,9\nLima,4\nBern,\n"},
		{name: "after -u", args: "sort -u -k city -k price:num --limit 2 --per city", stdin: orders, want: "city,price\nBern,\nLima,4\nLima,5.0\nOslo,9\nOslo,12\n"},
		{name: "all keys, in any order", args: top + "1 --per price --per city", stdin: orders, want: "city,price\nBern,\nLima,5.0\nLima,4\nOslo,30\nOslo,12\nOslo,9\n"},
		{name: "a merge", args: "sort --merge -k k -k n --limit 2 --per k a.csv b.csv", files: sorted, want: "k,n\na,1\na,2\nb,1\nb,2\n"},
		{name: "one key starts with another", args: "sort -d , -k 1 --limit 1 --per 1", stdin: "ab,1\na,2\nab,3\na,4\n", want: "a,2\nab,1\n"},
		{name: "the last of each month", args: "sort -k t:month -k t:time:desc --limit 1 --per t:month",
			stdin: "t\n2024-03-09\n2024-04-02\n2024-03-30\n", want: "t\n2024-03-30\n2024-04-02\n"},
		{name: "not a first key", args: top + "1 --per price", status: exitUsage, says: []string{"one of the first columns"}},
		{name: "no limit", args: "sort -k a --per a", status: exitUsage, says: []string{"--per needs --limit"}},
	})
}

func TestRanks(t *testing.T) {
	const all = "reduce --distinct price --distinct price:num --median price --percentile 50:price "
	const header = "distinct_price,distinct_price_2,median_price,p50_price\n"
	total := func(cells string) string { return "n\n" + strings.ReplaceAll(cells, " ", "\n") }
	play(t, []scenario{
		{name: "by key", args: all + "-k city", stdin: orders, want: "city," + header + "Bern,0,0,,\nLima,2,2,4.5,4\nOslo,4,3,10.5,9\n"},
		{name: "no rows", args: all + "--total", stdin: "price\n", want: header + "0,0,,\n"},
		{name: "exact", args: "reduce --total --median n", stdin: total("100000000000000000000001 100000000000000000000002"), want: "median_n\n100000000000000000000001.5\n"},
		{name: "negative", args: "reduce --total --median n", stdin: total("-1e-70 -3e-70 -inf inf"), want: "median_n\n-0." + strings.Repeat("0", 69) + "2\n"},
		{name: "infinite", args: "reduce --total --median n", stdin: total("1 inf"), want: "median_n\nInfinity\n"},
		{name: "decimal comma", args: "reduce -k k --decimal-comma --median n --percentile 0:n", stdin: "k;n\na;1,50\na;2\n", want: "k;median_n;p0_n\na;1,75;1,50\n"},
		{name: "times and text", args: "reduce --total --percentile 50:t:time --percentile 100:t:text",
			stdin: "t\n1 Mar 2024\n2 Jan 2024\n3 Feb 2024\n", want: "p50_t,p100_t\n3 Feb 2024,3 Feb 2024\n"},
		{name: "an empty string of JSON is a value", args: "reduce --total --distinct u", stdin: `{"u":""}` + "\n" + `{"u":null}` + "\n{}\n" + `{"u":1}`, want: `{"distinct_u":2}` + "\n"},
		{name: "and so is an empty line", args: "reduce --total --distinct 1", stdin: "a\n\na\n", want: "2\n"},
		{name: "a space after each separator", args: "reduce -k b --percentile 50:c:text --to jsonl", stdin: "a, b, c\n1, x, y\n", want: `{"b":"x","p50_c":"y"}` + "\n"},
		{name: "no key", args: "reduce --median n", status: exitUsage, says: []string{"--total"}},
		{name: "a median of times", args: "reduce --total --median t:time", status: exitUsage, says: []string{"--percentile 50:COL"}},
		{name: "no percent", args: "reduce --total --percentile n", status: exitUsage, says: []string{"99:ms"}},
		{name: "too many percent", args: "reduce --total --percentile 101:n", status: exitUsage, says: []string{"0 to 100"}},
	})
}

func TestPeriods(t *testing.T) {
	const times = "t\n2024-04-01T00:30+02:00\n1969-12-31T23:59:59.5Z\nNA\n2024-03-31T22:00Z\n"
	play(t, []scenario{
		{name: "year", args: "reduce --count -k t:year", stdin: times, want: "t,count\n1969,1\n2024,2\n,1\n"},
		{name: "month", args: "reduce --count -k t:month:desc", stdin: times, want: "t,count\n2024-03,2\n1969-12,1\n,1\n"},
		{name: "day", args: "reduce --count -k t:day", stdin: times, want: "t,count\n1969-12-31,1\n2024-03-31,2\n,1\n"},
		{name: "hour", args: "reduce --count -k t:hour", stdin: times, want: "t,count\n1969-12-31T23,1\n2024-03-31T22,2\n,1\n"},
		{name: "an hour is read back", args: "sort -k t:time", stdin: "t\n2024-03-31T22\n2024-03-31T21:59Z\n", want: "t\n2024-03-31T21:59Z\n2024-03-31T22\n"},
		{name: "a string in JSON", args: "reduce -k t:year", stdin: `{"t":"2024-03-01"}`, want: `{"t":"2024"}` + "\n"},
		{name: "and when converted", args: "reduce -k t:year --to jsonl", stdin: "t\n2024-03-01\n", want: `{"t":"2024"}` + "\n"},
		{name: "rows keep their times", args: "uniq -k t:year --to jsonl", stdin: "t\n2024-03-02\n2024-01-01\n", want: `{"t":"2024-03-02"}` + "\n"},
		{name: "no year", args: "reduce -k t:hour --time-format %b-%d-%T", stdin: "t\nMar-05-10:20:30\n", want: "t\n03-05T10\n"},
		{name: "a year is read back", args: "reduce -k t:year --count", stdin: "t\n2024\n2024-05-01\n", want: "t,count\n2024,2\n"},
		{name: "no date", args: "reduce -k t:hour --count --time-format %R%z", stdin: "t\n23:10+0000\n00:20+0100\n09:00+0000\n", want: "t,count\n09,1\n23,2\n"},
		{name: "no date to keep", args: "reduce -k t:day --time-format %R", stdin: "t\n10:00\n", status: exitFailure, says: []string{"line 2", ":hour"}},
		{name: "a join keeps both times", args: "join -k t:month l.csv r.csv", files: files{"l.csv": "t\n2024-03-15\n", "r.csv": "t,n\n2024-03-01,1\n"},
			want: "t,t_2,n\n2024-03-15,2024-03-01,1\n"},
		{name: "in JSON too", args: "join -k t:month l.jsonl r.jsonl", files: files{"l.jsonl": `{"t":"2024-03-15"}`, "r.jsonl": `{"t":"2024-03-01"}`},
			want: `{"t":"2024-03-15","t_2":"2024-03-01"}` + "\n"},
		{name: "no year to keep", args: "reduce -k t:year --time-format %b-%d", stdin: "t\nMar-05\n", status: exitFailure, says: []string{"line 2", "no year"}},
	})
}

func TestUniq(t *testing.T) {
	const keyless = "k,n\n,1\na,2\n,3\na,4\nb,5\n"
	play(t, []scenario{
		{name: "lines", args: "uniq", stdin: "b\n\na\r\nb\n\na\nc", want: "b\n\na\r\nc\n"},
		{name: "repeated lines", args: "uniq --repeated", stdin: "b\n\na\nb\n\n", want: "b\n\nb\n\n"},
		{name: "rows with no key are kept", args: "uniq -k k", stdin: keyless, want: "k,n\n,1\na,2\n,3\nb,5\n"},
		{name: "and are not repeated", args: "uniq -k k --repeated", stdin: keyless, want: "k,n\na,2\na,4\n"},
		{name: "two sorts that do not fit", args: "uniq -m 1M --codec lz4", stdin: "a\n", status: exitUsage, says: []string{"two sorts", "--memory"}},
		{name: "a header that may be data", args: "uniq --format csv -k 1", stdin: "1,a\n2,b\n2,c\n", want: "1,a\n2,b\n"},
		{name: "or would become names", args: "uniq --format csv -k 1 --to jsonl", stdin: "1,a\n", status: exitFailure, says: []string{"--no-header"}},
		{name: "where that matters", args: "uniq --format csv -k 1", stdin: "1,a\n2,b\n1,c\n", status: exitFailure, says: []string{"--no-header"}},
	})
}

func TestNoDuplicatesMakeAnEmptyFileOfParquet(t *testing.T) {
	file := filepath.Join(t.TempDir(), "none.parquet")
	succeed(t, `{"a":1}`+"\n"+`{"a":2}`, "uniq", "-k", "a", "--repeated", "-o", file)
	if got := succeed(t, "", "convert", "--to", "csv", file); got != "a\n" {
		t.Errorf("%q", got)
	}
}

func TestSemiJoin(t *testing.T) {
	sides := files{"l.csv": "id,a\n2,x\n,y\n1,z\n3,w\n2,v\n", "r.csv": "id,b\n2,p\n2,q\n1,r\n4,s\n"}
	const want = "id,a\n1,z\n2,x\n2,v\n"
	play(t, []scenario{
		{name: "once each", args: "join --semi -k id l.csv r.csv", files: sides, want: want},
		{name: "statistics", args: "join --semi -k id l.csv r.csv --stats", files: sides, want: want, says: []string{`"left_unmatched":2,"right_unmatched":1}`}},
		{name: "near matches", args: "join --semi -k id l.csv r.csv", files: files{"l.csv": "id\n07\n", "r.csv": "id\n7\n"}, status: exitFailure, says: []string{":num"}},
	})
}

func TestNumberedFiles(t *testing.T) {
	const three = "k,t\nb,2024-03-01\na,2024-04-01\nb,2024-03-09\n"
	for _, c := range []struct {
		args, stdin string
		want        files
		says        string
	}{
		{"split --file-rows 2", "a\nb\nc", files{"00000": "a\nb\n", "00001": "c\n"}, ""},
		{"split --file-rows 2", "a\nb\n", files{"00000": "a\nb\n"}, ""},
		{"split --file-rows 2 --format csv", "k\n", files{"00000": "k\n"}, ""},
		{"split --file-size 6 --format csv", "k\na\nb\ncde\nf\n", files{"00000": "k\na\nb\n", "00001": "k\ncde\n", "00002": "k\nf\n"}, ""},
		{"split --file-size 5 --format csv", "k\na\nb\ncde\nf\n", files{}, "file 00002 takes 6 bytes"},
		{"split --file-rows 2 --format csv", "1,2\n3,4\n", files{}, "--no-header"},
		{"split --file-rows 1 -k t:month", three, files{"2024-03_00000": "k,t\nb,2024-03-01\n", "2024-03_00001": "k,t\nb,2024-03-09\n", "2024-04_00000": "k,t\na,2024-04-01\n"}, ""},
		{"sort --file-rows 1 -k k --limit 2", three, files{"00000": "k,t\na,2024-04-01\n", "00001": "k,t\nb,2024-03-01\n"}, ""},
		{"reduce --file-rows 1 -k k --count", three, files{"00000": "k,count\na,1\n", "00001": "k,count\nb,2\n"}, ""},
	} {
		dir, got := t.TempDir(), files{}
		ran := tungsort(t, c.stdin, append(strings.Fields(c.args), "-o", filepath.Join(dir, "{}"))...)
		for _, name := range testkit.Names(t, dir) {
			got[name] = readFile(t, filepath.Join(dir, name))
		}
		if diff := gocmp.Diff(c.want, got); diff != "" || !strings.Contains(ran.stderr, c.says) || (ran.status == 0) != (c.says == "") {
			t.Errorf("%s: status %d, %s%s", c.args, ran.status, ran.stderr, diff)
		}
	}
}

func TestNumberedFilesOfAnEarlierRun(t *testing.T) {
	t.Chdir(t.TempDir())
	cut := []string{"sort", "--file-rows", "1", "-o", "{}.txt"}
	succeed(t, "a\nb\n", cut...)
	for flag, says := range map[string]string{"-q": "--force", "--force": "00001.txt"} {
		if got := tungsort(t, "c\n", append(cut, flag)...); got.status != exitFailure || !strings.Contains(got.stderr, says) || readFile(t, "00000.txt") != "a\n" {
			t.Errorf("%s: %+v", flag, got)
		}
	}
	if succeed(t, "c\n", append(cut, "--force", "--beside")...); readFile(t, "00000.txt") != "c\n" {
		t.Error("the file was not replaced")
	}
	got := tungsort(t, "", "sort", "--file-rows", "2", "--force", "-o", "{}.txt", "00000.txt", "00001.txt")
	if got.status != exitFailure || !strings.Contains(got.stderr, "00001.txt: the input") || readFile(t, "00000.txt") != "c\n" {
		t.Errorf("an input would stay beside its own rows: %+v", got)
	}
}

var (
	exampleCall = regexp.MustCompile(`(?m)^  tungsort (.*)$`)
	questionRow = regexp.MustCompile("(?m)^\\|[^|]*\\? \\| `tungsort ([^`]*)` \\|$")
)

// No input exists, so a call whose flags are right fails on that, and not as wrong usage.
func TestHelpAndTheManualStartWithCallsThatAreRight(t *testing.T) {
	calls := questionRow.FindAllStringSubmatch(readFile(t, filepath.Join("..", "..", "docs", "command.md")), -1)
	if len(calls) == 0 {
		t.Error("the manual has no table of questions")
	}
	for verb := range strings.FieldsSeq("sort uniq reduce join split convert shuffle cat inspect") {
		start, _, _ := strings.Cut(succeed(t, "", verb, "--help"), "\n\n")
		examples := exampleCall.FindAllStringSubmatch(start, -1)
		if calls = append(calls, examples...); len(examples) < 2 || len(examples) > 3 {
			t.Errorf("the help of %s starts with %q", verb, start)
		}
	}
	t.Chdir(t.TempDir())
	for _, call := range calls {
		got := tungsort(t, "", strings.Fields(strings.ReplaceAll(call[1], "'", ""))...)
		if got.status != exitFailure || !strings.Contains(got.stderr, "no such file") && os.PathSeparator == '/' {
			t.Errorf("%s: %+v", call[1], got)
		}
	}
}
