package rows

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/bytemask"
	"github.com/tungsort/tungsort/table/internal/diag"
)

var commas = Dialect{Format: CSV, Delimiter: ',', LineEnd: LF, quoting: doubled}

// readCSV reads text below a header that settles the dialect, and has a width that tells the rows nothing.
func readCSV(text string, splitSize int) (rows [][]string, _ error) {
	got := read(Options{Format: CSV, Delimiter: ',', Header: true, Ragged: true, EncodingNamed: true, SplitSize: splitSize}, "h\n"+text)
	d := commas
	d.width, d.ragged = 1, true
	for _, r := range got.rows {
		body := d.Body([]byte(r.Text))
		rows = append(rows, d.Of(body).columns(body))
	}
	return rows, got.err
}

func FuzzRowsAgreeWithEncodingCSV(f *testing.F) {
	for _, seed := range []string{
		"", "a", "a,b\n1,2\n", "a,\"b\nc\",d\r\n\r\n\"\"\"\",\"\"\r\n", "\"a\"\"\n\"\"b\"", "5\" disk,x\ny\n", "\"open\n", "\"a\\\",\" \"\n",
		"\"a\"b,c\n", "\"a\n\"b\n", ",\n,,\n", "\"\"\n\"\"", "a\rb\n\x00,\xff\n", "\"a\",\"b\"\n\"c\",\"d\"\n", "\"\\\"\"\"\n",
		"\"\\\",\"\n\"", "\"C:\\\",\",x\"\n",
	} {
		f.Add(seed, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, splitSize uint8) {
		got, err := readCSV(text, int(splitSize)+1)
		oracle := csv.NewReader(strings.NewReader(text))
		oracle.FieldsPerRecord = -1
		// Its lazy mode agrees with us on quotes inside bare fields, and only on those.
		oracle.LazyQuotes = !slices.ContainsFunc([]string{`,"`, "\n\"", ` "`}, func(opening string) bool { return strings.Contains(LF+text, opening) })
		want, oracleErr := oracle.ReadAll()
		// To us, CR CR LF is a line end, and the header after a byte order mark is no row.
		if oracleErr != nil || strings.Contains(text, "\r\r") || strings.Contains(text, Mark) {
			return
		}
		for _, fields := range got {
			for i := range fields {
				fields[i] = strings.ReplaceAll(fields[i], CRLF, LF) // as encoding/csv does
			}
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}

func FuzzFieldsSurviveQuoting(f *testing.F) {
	f.Add("a,\"b\"\n", "\r")
	f.Add("", `"`)
	f.Add(`\`, ` "x\"`)
	f.Fuzz(func(t *testing.T, a, b string) {
		row := commas.AppendField(append(commas.AppendField([]byte("x,"), []byte(a)), ','), []byte(b))
		got := read(keyed(Options{Format: CSV, EncodingNamed: true, SplitSize: 7}, "a", "b"), "key,a,b\n"+string(row))
		if got.err != nil || len(got.rows) != 1 || !slices.Equal(got.rows[0].Cells, []string{a, b}) {
			t.Fatalf("%q reads as %q, %v", row, got, got.err)
		}
	})
}

// The scanner and the cutting of single rows are the twin of the masks.
func FuzzPlainRowsAgreeWithTheScanner(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,2\n", "a,\"b\nc\"\r\n\r\n\"\"\"\",\"\"\r\r\n", "5\" disk,x\ny,z\n", "\"a\\\",\" \"\n", "\"a\"b,c\n1,2\n", "\"a\n\"b\n",
		"#,\"\n1,2\n", "1, \"2,3\"\n4,5\n", "a\t\"b\n1\t2\n", "1\n2,3,4\n,\n",
	} {
		f.Add(seed, uint16(stretchWords*bytemask.Size-3), uint8(len(seed)))
	}
	f.Fuzz(func(t *testing.T, text string, lead uint16, variant uint8) {
		opts := keyed(Options{Format: []Format{CSV, CSV, TSV}[variant%3], Header: true, EncodingNamed: true, Log: &diag.Log{Lenient: true}}, "b", "a")
		opts.Ragged, opts.Comment = variant&4 != 0, []string{"", "#"}[variant>>3&1]
		delimiter := map[Format]string{CSV: ",", TSV: "\t"}[opts.Format]
		opts.Delimiter = delimiter[0]
		r, err := openStrings(opts, "a"+delimiter+"b\n1"+delimiter+"2\n")
		testkit.Must(t, err)
		defer r.Close()
		in, start := r.first, int(lead)%(2*stretchWords*bytemask.Size)
		data := in.dialect.terminate([]byte(strings.Repeat("x", start) + "\n" + strings.Repeat(text, 3)))

		masked, scanned := segment{data: data}, segment{data: data}
		s := scanner{Dialect: &in.dialect, atEOF: true}
		ends, wantErr := s.rowEnds(make([]int32, 0, len(data)+1), data)
		scanned.ends.grow(len(data))
		scanned.stops.grow(len(data))
		scanned.note(ends)
		scanned.limit, scanned.multiline = s.rowStart, true
		if err := masked.scan(&scanner{Dialect: &in.dialect, atEOF: true}); !errors.Is(err, wantErr) {
			t.Fatalf("got %v, want %v", err, wantErr)
		}
		readAll := func(g segment) (o outcome) {
			s := &Split{in: in, reader: r, body: g, ready: true}
			o.readSplit(s)
			return o
		}
		if got, want := readAll(masked), readAll(scanned); !slices.EqualFunc(got.rows, want.rows, sameRow) || fmt.Sprint(got.err) != fmt.Sprint(want.err) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func FuzzReaderKeepsEveryByte(f *testing.F) {
	for _, seed := range []string{"title\n\nk;v\r\n1;2", "k,v\r1,\"2\n\"\r", "\n\"k\"|\"x\"\n", "k\r", "\"k", "k,,v\r "} {
		f.Add(seed)
	}
	squeeze := strings.NewReplacer("\r", "", "\n", "", " ", "", "\t", "").Replace // Blank lines are no rows.
	f.Fuzz(func(t *testing.T, text string) {
		r, err := openStrings(keyed(Options{Format: CSV, Log: &diag.Log{Lenient: true}}, "k"), text)
		if err != nil || r.Empty {
			return
		}
		rows := inTurn(r)
		got := string(r.Titles) + string(r.Header.Row) + strings.Join(rows.texts(), "")
		mayRepeatHeader := strings.Count(strings.ToLower(text), "k") > 1
		if rows.err == nil && !mayRepeatHeader && squeeze(got) != squeeze(text) {
			t.Fatalf("read as %q", got)
		}
	})
}

// membersOf returns an object's members, or nil.
func membersOf(value []byte) (members map[string]json.RawMessage) {
	_ = json.Unmarshal(value, &members) // Other values have none.
	return members
}

func FuzzJSONAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":{"b":[1,"]\\"]},"c":"\"}"}`, ` { "\u0061" : { "b" : null } , "" : -1e3 } `, `{}`, `[{"a":1}]`, `"a"`, `{"a":1,}`, `{"a":01}`, `1 2`,
		`{"a":1,"a":2}`, `{"c":1,"c":2,"a":true}`, "{\"a\":\"\x01\"}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, CRLF) || strings.Trim(text, jsonBlanks) == "" {
			return
		}
		got := read(keyed(Options{Format: JSONL, EncodingNamed: true}, "a", "a.b"), text)
		if !json.Valid([]byte(text)) {
			if !errors.Is(got.err, diag.ErrInput) {
				t.Fatalf("invalid JSON reads as %q, %v", got, got.err)
			}
			return
		}
		if says(got.err, "twice") && strings.Count(text, ":") > 1 {
			return
		}
		testkit.Must(t, got.err)
		members := membersOf([]byte(text))
		for i, want := range []json.RawMessage{members["a"], membersOf(members["a"])["b"]} {
			if cell := got.rows[0].Cells[i]; want == nil && cell != absent || want != nil && cell != string(want) {
				t.Fatalf("cell %d is %s, want %s", i, cell, want)
			}
		}
		// Package json replaces invalid UTF-8 and lone surrogates in names.
		if members == nil || !utf8.ValidString(text) || strings.Contains(strings.ToLower(text), `\ud`) {
			return
		}
		walked := map[string]json.RawMessage{}
		for m := MembersOf(bytes.TrimSpace([]byte(text))); m.Next(); {
			walked[string(m.Name)] = m.Value
		}
		if !maps.EqualFunc(walked, members, slices.Equal) {
			t.Fatalf("the members are %s, want %s", walked, members)
		}
	})
}
