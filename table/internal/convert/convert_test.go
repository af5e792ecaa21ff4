package convert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// flatten takes rows that each end in LF.
func flatten(from Source, to rows.Format, text string) (string, error) {
	shape, _ := from.Shape()
	survey, decode := NewSurvey(shape, true), from.NewDecoder()
	for row := range strings.Lines(text) {
		decodeErr := decode([]byte(row), survey)
		if _, err := survey.EndRow(); cmp.Or(decodeErr, err) != nil {
			return "", cmp.Or(decodeErr, err)
		}
	}
	table := NewTable(to, shape)
	out, err := table.Header()
	if err != nil {
		return "", err
	}
	encoder := table.NewEncoder()
	for row := range strings.Lines(text) {
		err := decode([]byte(row), encoder)
		if err == nil {
			out, err = encoder.AppendRow(out)
		}
		if err != nil {
			return "", err
		}
	}
	return string(out), nil
}

func TestEachPathIsAColumn(t *testing.T) {
	csv := rows.StandardCSV(',')
	for _, c := range []struct {
		from     Source
		to       rows.Format
		in, want string
	}{
		{JSONLines{}, rows.CSV, `{"a":1.50,"u":{"n":"x,\"y\""}}` + "\n" + ` { "t" : [true, {"k":null}], "u":{"m":"\u00e9\n"} }` + "\n",
			"a,u.n,u.m,t.0,t.1.k\n1.50,\"x,\"\"y\"\"\",,,\n,,\"é\n\",true,\n"},
		{JSONLines{}, rows.CSV, `{"a":{},"b":[],"c":[]}` + "\n" + `{"a":{"x":1},"b":2,"c":null}` + "\n", "a.x,b,c\n,[],[]\n1,2,\n"},
		{JSONLines{}, rows.CSV, `{"a.b":1,"a":{"b":2},"a.b_2":3}` + "\n", "a.b,a.b_3,a.b_2\n1,2,3\n"},
		{JSONLines{}, rows.CSV, "[1,[2]]\n\"s\"\nnull\n", "1,2.0\n1,2\ns,\n,\n"},
		{JSONLines{}, rows.TSV, `{"a":"\"q\""}` + "\n" + `{"a":"t\tt"}` + "\n", "a\n\"q\"\n\"t\tt\"\n"},
		{JSONLines{}, rows.CSV, `{"a":""}` + "\n", "a\n\"\"\n"},
		{&Fields{Dialect: csv, Header: []string{"a", "a", ""}, Missing: func(text []byte) bool { return string(text) == "-" }}, rows.TSV, "\"1,\",-,3,,\r\n", "a\ta_2\t\n1,\t\t3\n"},
		{JSONLines{}, rows.TSV, `{"a":"\"q","b":"t\tt"}` + "\n", "a\tb\n\"\"\"q\"\t\"t\tt\"\n"},
		{&Fields{Dialect: csv, Header: []string{"2"}, Ragged: true}, rows.TSV, "x\nx,y\n", "2\t2_2\nx\t\nx\ty\n"},
		{&Fields{Dialect: csv}, rows.TSV, "x\nx,y\n", "x\t\nx\ty\n"},
	} {
		if got, err := flatten(c.from, c.to, c.in); got != c.want || err != nil {
			t.Errorf("%s: %q, %v", c.in, got, err)
		}
	}
}

func TestWhatNoTableHoldsIsRefused(t *testing.T) {
	var manyNames strings.Builder
	for i := range maxPaths + 1 {
		fmt.Fprintf(&manyNames, `{"%d":1}`+"\n", i)
	}
	for in, says := range map[string]string{
		`{"u":{"a":1,"b":2,"a":3}}`: `"u.a" twice`,
		`{"a":""}`:                  "one empty field",
		`{"a":"\r","b":1}`:          "carriage return",
		manyNames.String():          "50000 different paths",
		strings.Repeat(`{"name":`, 5000) + "1" + strings.Repeat("}", 5000): "8 MiB",
	} {
		if _, err := flatten(JSONLines{}, rows.TSV, in); !errors.Is(err, diag.ErrInput) || !strings.Contains(err.Error(), says) {
			t.Errorf("%v, want %s", err, says)
		}
	}
}

func FuzzJSONKeepsItsValues(f *testing.F) {
	f.Add([]byte(` {"a\n": [1e5, -0.10, "\u00e9\\", {}, [[]], null] , "":{"b":false}} `))
	f.Fuzz(func(t *testing.T, text []byte) {
		var want, got any // JSON of any shape
		if json.Unmarshal(text, &want) != nil {
			return
		}
		encoder := JSONEncoder{Bare: true}
		new(JSONDecoder).Decode(nil, text, &encoder)
		again, err := encoder.AppendRow(nil)
		if err != nil && (!utf8.Valid(text) || strings.Contains(strings.ToLower(string(text)), `\ud`)) {
			return
		}
		if err := errors.Join(err, json.Unmarshal(again, &got)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %s, %v", text, again, err)
		}
	})
}
