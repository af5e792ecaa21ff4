package main

import (
	"os"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestEveryVerbConverts(t *testing.T) {
	in := files{
		"a.csv":   "Sales\nzip;n;at\n00501;1.000,50;15.03.2024 10:00\n90210;NA;2024-03-16\n00501;-2;2024-03-15T10:00:00+02:00\n",
		"b.tsv":   "zip\tn\n00501\t\"7\"\n",
		"c.jsonl": `{"u":{"id":2},"at":"2024-03-15"}` + "\n" + `{"u":{"id":1},"tags":["x"]}` + "\n",
		"lines":   "b\tc\n\"a\n",
		"latin":   "k,v\n\xe9,1\n",
	}
	const german = " --decimal-comma --time-format=%d.%m.%Y%n%H:%M --comment Sales"
	play(t, []scenario{
		{name: "types", args: "convert --to jsonl --type n:num --type 3:time a.csv" + german, files: in, want: `{"zip":"00501","n":1000.50,"at":"2024-03-15T10:00:00Z"}
{"zip":"90210","n":null,"at":"2024-03-16"}
{"zip":"00501","n":-2,"at":"2024-03-15T08:00:00Z"}
`},
		{name: "a key's type", args: "sort -k n:num --limit 1 --to jsonl a.csv" + german, files: in, want: `{"zip":"00501","n":-2,"at":"2024-03-15T10:00:00+02:00"}` + "\n"},
		{name: "cells keep their text", args: "sort -k n:num:desc --limit 1 --to tsv a.csv" + german, files: in, want: "zip\tn\tat\n00501\t1.000,50\t15.03.2024 10:00\n"},
		{name: "no rows", args: "sort --limit 0 --to csv b.tsv", files: in, want: "zip,n\n"},
		{name: "whole rows", args: "sort -ru --to csv c.jsonl c.jsonl", files: in, want: "u.id,at,tags.0\n2,2024-03-15,\n1,,x\n"},
		{name: "merge", args: "sort --merge -k u.id:desc --to csv c.jsonl c.jsonl", files: in, want: "u.id,at,tags.0\n2,2024-03-15,\n2,2024-03-15,\n1,,x\n1,,x\n"},
		{name: "reduce", args: "reduce -k zip --count --sum n --max at:time --to jsonl a.csv" + german, files: in,
			want: `{"zip":"00501","count":2,"sum_n":998.50,"max_at":"2024-03-15T10:00:00Z"}` + "\n" + `{"zip":"90210","count":1,"sum_n":null,"max_at":"2024-03-16"}` + "\n"},
		{name: "missing keys", args: "reduce -k n --missing NA --to jsonl a.csv" + german, files: in, want: `{"n":"-2"}` + "\n" + `{"n":"1.000,50"}` + "\n" + `{"n":null}` + "\n"},
		{name: "reduce of JSON", args: "reduce -k u.id --min at:time --to csv c.jsonl", files: in, want: "u.id,min_at\n1,\n2,2024-03-15\n"},
		{name: "reduce of whole rows", args: "reduce --count --to csv c.jsonl", files: in, want: "row.u.id,row.tags.0,row.at,count\n1,x,,1\n2,,2024-03-15,1\n"},
		{name: "reduce of lines", args: "reduce --count --format lines --to csv lines", files: in, want: "\"\"\"a\",1\nb\tc,1\n"},
		{name: "join", args: "join -k zip:num --to jsonl b.tsv b.tsv --type n_2:text", files: in, want: `{"zip":501,"n":"\"7\"","n_2":"\"7\""}` + "\n"},
		{name: "a side with no row", args: "join -k k --full --to jsonl l.csv r.csv", files: files{"l.csv": "k,a\n1,\n2,x\n", "r.csv": "k,b\n2,\n3,y\n"},
			want: `{"k":"1","a":"","b":null}` + "\n" + `{"k":"2","a":"x","b":""}` + "\n" + `{"k":"3","a":null,"b":"y"}` + "\n"},
		{name: "an object as text", args: "convert --type u:text --type tags:text --to csv c.jsonl", files: in,
			want: "u,at,tags\n" + `"{""id"":2}",2024-03-15,` + "\n" + `"{""id"":1}",,"[""x""]"` + "\n"},
		{name: "join of JSON", args: "join -k at --to tsv c.jsonl c.jsonl", files: in, want: "u.id\tat\tu_2.id\n2\t2024-03-15\t2\n"},
		{name: "a pipe", args: "convert --to jsonl", stdin: "a,b\n1,2\n", want: `{"a":"1","b":"2"}` + "\n"},
		{name: "a space after each comma", args: "convert --to jsonl --type n:num", stdin: "a, b, n\n x, \"y, z\", 1\n", want: `{"a":" x","b":"y, z","n":1}` + "\n"},
		{name: "encoding", args: "convert --to jsonl --encoding latin1 latin", files: in, want: `{"k":"é","v":"1"}` + "\n"},

		{name: "not UTF-8", args: "convert -o b.parquet latin", files: in, status: exitFailure, says: []string{`column "k"`, "--encoding"}},
		{name: "no number", args: "convert --type n:num -o b.jsonl b.tsv", files: in, status: exitFailure, says: []string{"b.tsv, line 2", "not a number"}},
		{name: "no such output column", args: "join -k zip --type m:num -o b.jsonl b.tsv b.tsv", files: in, status: exitUsage, says: []string{`no column "m"`}},
		{name: "a type and no conversion", args: "sort --type zip:num b.tsv", files: in, status: exitUsage, says: []string{"stay tsv"}},
		{name: "no columns", args: "sort --limit 0 -o b.parquet c.jsonl", files: in, status: exitFailure, says: []string{"no columns"}},
		{name: "no type", args: "convert --type zip --to csv b.tsv", files: in, status: exitUsage, says: []string{"COL:num"}},
		{name: "two formats", args: "convert --to csv -o b.parquet b.tsv", files: in, status: exitUsage, says: []string{"another format"}},
		{name: "Parquet in gzip", args: "convert -o b.parquet.gz b.tsv", files: in, status: exitUsage, says: []string{"--compression"}},
		{name: "a codec for text", args: "convert --compression zstd b.tsv", files: in, status: exitUsage, says: []string{"not Parquet"}},
	})
}

func TestDirectoriesOfParquet(t *testing.T) {
	t.Chdir(t.TempDir())
	succeed(t, "k,n\nb,1\na,2.5\nb,3\n", strings.Fields("split -k k --type n:num -o parts/k={}/part.parquet")...)
	testkit.Must(t, os.Rename("parts/k=a/part.parquet", "parts/k=a/000000_0"))
	writeFile(t, "parts/_SUCCESS", "")
	writeFile(t, "parts/k=a/.part.crc", "")
	for _, s := range []scenario{
		{args: "sort -k n:desc --to csv parts", want: "k,n\nb,3.0\na,2.5\nb,1.0\n"},
		{args: "join -k n --to csv parts/k=a parts", want: "k,n,k_2\na,2.5,a\n"},
		{args: "convert --format parquet --to csv", stdin: readFile(t, "parts/k=a/000000_0"), want: "k,n\na,2.5\n"},
		{args: "split -k n -o by/{}.csv parts"},
		{args: "convert by/3.0.csv", want: "k,n\nb,3.0\n"},
		{args: "sort parts -o parts/k=a/all.parquet", status: exitUsage, says: []string{"read twice"}},
		{args: "split -k k parts -o parts/{}.parquet", status: exitUsage, says: []string{"read twice"}},
		{args: "sort by", status: exitFailure, says: []string{"by is a directory", "1.0.csv"}},
		{args: "join -k k parts by/1.0.csv", status: exitUsage, says: []string{"convert"}},
		{args: "shuffle -p 2 -o out parts", status: exitUsage, says: []string{"rows of text"}},
	} {
		s.check(t, tungsort(t, s.stdin, strings.Fields(s.args)...))
	}
	for directory, says := range map[string]string{"parts/year=1": `"year" only in its path`, "parts/_delta_log": "whose log"} {
		testkit.Must(t, os.Rename("parts/k=b", directory))
		s := scenario{args: "sort parts", status: exitFailure, says: []string{says}}
		s.check(t, tungsort(t, "", strings.Fields(s.args)...))
		testkit.Must(t, os.Rename(directory, "parts/k=b"))
	}
}
