package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

func shuffle(t *testing.T, stdin, args string) {
	t.Helper()
	succeed(t, stdin, strings.Fields("shuffle "+args)...)
}

// expect runs scenarios in the current directory, one after another.
func expect(t *testing.T, scenarios ...scenario) {
	t.Helper()
	for _, s := range scenarios {
		s.check(t, tungsort(t, s.stdin, strings.Fields(s.args)...))
	}
}

func TestShuffleWritesWhatSparkWould(t *testing.T) {
	t.Chdir(t.TempDir())
	expect(t, scenario{args: "shuffle -p 200 --codec none -o out", stdin: "a\nhello\n\nZürich\nabcd", says: []string{"out.data", "rows        5"}})
	if got, want := readFile(t, "out.data"), "\x00\x00\x00\x05hello\x00\x00\x00\x04abcd\x00\x00\x00\x01a\x00\x00\x00\x00\x00\x00\x00\x07Zürich"; got != want {
		t.Errorf("data = %q, want %q", got, want)
	}
	if got := testkit.Names(t, "."); !slices.Equal(got, []string{"out.checksum.CRC32", "out.data", "out.index"}) {
		t.Errorf("files = %q", got)
	}
	expect(t,
		scenario{args: "cat out -p 48", want: "hello\n"},
		scenario{args: "cat out.index -p 100-172", want: "abcd\na\n\n"},
		scenario{args: "cat out -p 199-200", status: exitFailure, says: []string{"0 to 199"}},
	)

	// Spark leaves no checksums if told not to.
	testkit.Must(t, os.Remove("out.checksum.CRC32"))
	if got := succeed(t, "", "inspect", "--json", "out"); !strings.HasPrefix(got, `{"codec":"none","checksum":null,"keyed":false,"records":5,"record_bytes":17,"bytes":37,"partitions":200,`) {
		t.Errorf("inspect prints %s", got)
	}
}

func TestCatGivesBackTheBytes(t *testing.T) {
	for _, c := range []struct{ format, text string }{
		{"lines", ""},
		{"lines", "a\r\nb\n\r\n\n\x00\xff\r\r\n"},
		{"csv", "Title\r\n\r\nk;\xff\r\n\"a\n\";1\r\nb;2\n"},
		{"csv", "k\r\"a\n\"\rb\r"},
		{"tsv", "k\tv\n"},
		{"jsonl", "{\"k\": 1}\r\n"},
	} {
		t.Chdir(t.TempDir())
		args := "-p 1 -o out --format " + c.format
		if c.format != "lines" {
			args += " -k k"
		}
		shuffle(t, c.text, args)
		expect(t, scenario{args: "cat out", want: c.text})
	}
}

func TestEqualKeysMeet(t *testing.T) {
	for _, c := range []struct{ args, text, partition string }{
		{"", "hello\r\nhello\n", "48"},
		{"--format csv --no-header --ragged -k 1 -k 3", "hello,1\n\"hello\",2\n", "48"},
		{"--format jsonl -k k:desc", "{\"k\":\"hell\\u006f\"}\n", "48"},
		{"-k 1:num --missing NA", "NA\n\nNaN\n", "42"},
		{"-k 1:num", "1\n1.0\n01\n10e-1\n", "162"},
		{"-k 1:time", "2024-01-01\n2024-01-01T01:00:00+01:00\n", "132"},
	} {
		t.Chdir(t.TempDir())
		shuffle(t, c.text, "-p 200 -o out "+c.args)
		expect(t, scenario{args: "cat out -p " + c.partition, want: c.text})
	}
}

func TestShuffleKeepsArrivalOrderInEverySetting(t *testing.T) {
	t.Chdir(t.TempDir())
	table, all := sales()
	shuffle(t, table, "--format csv -k shop:num -p 7 -o plain --codec none")
	want := succeed(t, "", "cat", "plain")
	if args := strings.Fields("sort --format csv -k shop:num"); succeed(t, want, args...) != succeed(t, table, args...) {
		t.Error("the rows of a key changed, or changed their order")
	}
	for _, c := range []struct{ codec, checksum, setting string }{
		{"lz4", "crc32c", "-m 1M --workers 1"},
		{"snappy", "adler32", "-m 2M --workers 3"},
		{"zstd", "crc32", "--sync"},
	} {
		shuffle(t, table, "--format csv -k shop:num -p 7 --force -o out --codec "+c.codec+" --checksum "+c.checksum+" "+c.setting)
		var got struct {
			Codec, Checksum string
			Records         int
		}
		testkit.Must(t, json.Unmarshal([]byte(succeed(t, "", "inspect", "--json", "out.meta")), &got))
		if succeed(t, "", "cat", "out") != want || got.Codec != c.codec || got.Checksum != c.checksum || got.Records != len(all) {
			t.Errorf("%v: wrong rows, or %+v", c, got)
		}
	}
}

func TestOutputsThatExistOrDiffer(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "input.data", "mine\n")
	const csv = "shuffle -q --format csv -k k "
	expect(t,
		scenario{args: csv + "-p 200 -o one", stdin: "k,v\nold,0\n"},
		scenario{args: csv + "-p 200 -o one", stdin: "k\n", status: exitFailure, says: []string{"--force"}},
		scenario{args: csv + "-p 200 -o one --force", stdin: "k\n\"", status: exitFailure, says: []string{"quote"}},
		scenario{args: "cat one", want: "k,v\nold,0\n"},
		scenario{args: csv + "-p 200 -o one.data --force", stdin: "k,v\na,1\nhello,2\n"},
		scenario{args: csv + "-p 200 -o two", stdin: "k,v\na,3\nhello,4\n"},
		scenario{args: csv + "-p 200 -o empty"},
		scenario{args: "cat empty one two", want: "k,v\nhello,2\nhello,4\na,1\na,3\n"},
		scenario{args: "cat one.data one.index one.meta", want: "k,v\nhello,2\na,1\n"},
		scenario{args: "cat one one -p 48", want: "k,v\nhello,2\nhello,2\n"},
		scenario{args: csv + "-p 200 -o other", stdin: "k,w\n"},
		scenario{args: "cat one other", status: exitFailure, says: []string{`"w"`}},
		scenario{args: csv + "-p 200 -o semicolons", stdin: "k;v\n"},
		scenario{args: "cat one semicolons", status: exitFailure, says: []string{"';'"}},
		scenario{args: csv + "-p 3 -o fewer", stdin: "k,v\n"},
		scenario{args: "cat one fewer", status: exitFailure, says: []string{"200 partitions"}},
		scenario{args: "cat none", status: exitFailure, says: []string{"none"}},
		scenario{args: "shuffle -p 1 -o input input.data", status: exitFailure, says: []string{"replace the input"}},
	)
}

func TestDamageIsAnError(t *testing.T) {
	t.Chdir(t.TempDir())
	shuffle(t, "hello\n", "-p 200 --codec none -o out")
	writeFile(t, "out.data", "\x00\x00\x00\x05jello")
	expect(t,
		scenario{args: "cat out", status: exitFailure, says: []string{"partition 48"}},
		scenario{args: "inspect out", status: exitFailure, says: []string{"partition 48"}},
	)
}

func TestKeyedOutputOfTheLibrary(t *testing.T) {
	t.Chdir(t.TempDir())
	sorter, err := unsafesort.NewKeySorter(t.Context(), unsafesort.KeyOptions{Options: unsafesort.Options{Partitions: 2, Codec: partfile.None}})
	testkit.Must(t, err)
	defer sorter.Close()
	for i, key := range []string{"b", "a"} {
		testkit.Must(t, sorter.Add(1, []byte(key), []byte(strconv.Itoa(i))))
	}
	_, err = sorter.CommitWith(t.Context(), "out", partfile.CommitOptions{Meta: []byte(`{"top":"bm90IG91cnM="}`)})
	testkit.Must(t, err)
	expect(t,
		scenario{args: "cat out", want: "a\t1\nb\t0\n"},
		scenario{args: "inspect out", want: `output      out
codec       none
checksum    crc32, verified
records     2, 4B, with keys
stored      14B
partitions  2, 1 empty
sizes       0B to 14B
skew        2.00

partition  size
        0    0B
        1   14B  ` + strings.Repeat("█", 63) + "\n"},
	)
}

func TestCatEndsOnAWholeRowAtDamage(t *testing.T) {
	t.Chdir(t.TempDir())
	var rows []byte
	for i := range 300_000 { // they compress to more than is checked at once
		rows = fmt.Appendln(rows, i)
	}
	succeed(t, string(rows), strings.Fields("shuffle -p 1 -o parts")...)
	data := []byte(readFile(t, "parts.data"))
	data[len(data)-100]++
	writeFile(t, "parts.data", string(data))
	got := tungsort(t, "", "cat", "parts")
	if got.status != exitFailure || !strings.HasSuffix(got.stdout, "\n") || !strings.HasPrefix(string(rows), got.stdout) {
		t.Errorf("status %d, after %d bytes", got.status, len(got.stdout))
	}
}
