package rows

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/tungsort/tungsort/internal/testkit"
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

func FuzzLineEndsAgreeWithPackageBytes(f *testing.F) {
	f.Add(bytes.Repeat([]byte("\n\x0b\x8a\n\n\t\x00\xff seven\n"), 40), uint8(150))
	f.Add(bytes.Repeat([]byte{'\n'}, 4*stretch), uint8(2*stretch))
	f.Fuzz(func(t *testing.T, text []byte, limit uint8) {
		var want []int32
		end := 0
		for line := range bytes.Lines(text) {
			if end += len(line); text[end-1] == '\n' && len(want) < int(limit) {
				want = append(want, int32(end))
			}
		}
		s := scanner{Dialect: &Dialect{Format: Lines, LineEnd: LF}}
		if got, err := s.rowEnds(make([]int32, 0, limit), text); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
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
