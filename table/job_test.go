package table

import (
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/mergespill"
	"github.com/tungsort/tungsort/partfile"
)

func TestEveryFieldOfAJobSurvivesJSON(t *testing.T) {
	var sent, received Job
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Struct:
			for _, field := range v.Fields() {
				fill(field)
			}
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem())) // A zero that was given is not one that was left out.
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Int, reflect.Int64:
			v.SetInt(7)
		default:
			v.SetString(`"é":num`)
		}
	}
	fill(reflect.ValueOf(&sent).Elem())
	data, err := json.Marshal(sent)
	testkit.Must(t, err)
	if err := json.Unmarshal(data, &received); err != nil || !reflect.DeepEqual(sent, received) {
		t.Errorf("%s became %+v, %v", data, received, err)
	}
}

func TestAWrongJobReadsNothing(t *testing.T) {
	unread := Input{Name: "a.csv", Reader: readFunc(func([]byte) (int, error) { return 0, errors.New("it was read") })}
	one, two, out, key := []Input{unread}, []Input{unread, unread}, Output{Writer: io.Discard}, []Column{"k"}
	for _, c := range []struct {
		job    Job
		inputs []Input
		output Output
		says   string
	}{
		{Job{}, one, out, "unknown verb"},
		{Job{Verb: Sort}, nil, out, "no input"},
		{Job{Verb: Sort}, []Input{{}}, out, "no name"},
		{Job{Verb: Sort}, one, Output{}, "no output"},
		{Job{Verb: Sort, Check: true}, one, out, "writes no rows"},
		{Job{Verb: Sort, Total: true}, one, out, "for reduce"},
		{Job{Verb: Sort, Kind: LeftJoin}, one, out, "for join"},
		{Job{Verb: Sort, Partitions: 2}, one, out, "for split and shuffle"},
		{Job{Verb: Sort, Limit: new(-1)}, one, out, "negative"},
		{Job{Verb: Sort, SkipLast: new(-1)}, one, out, "--skip-last"},
		{Job{Verb: Sort, Keys: []Column{""}}, one, out, "no column"},
		{Job{Verb: Sort, Keys: key, Unique: true, Keep: Aggregate{Sum, "n"}}, one, out, `"sum" is not one of`},
		{Job{Verb: Sort, Keys: key, Unique: true, Keep: Aggregate{Column: "n"}}, one, out, "takes no column"},
		{Job{Verb: Sort, Format: "xml"}, one, out, "unknown format"},
		{Job{Verb: Sort, Encoding: "klingon"}, one, out, "unknown encoding"},
		{Job{Verb: Sort, Delimiter: "::"}, one, out, "one byte"},
		{Job{Verb: Sort, Repeated: true}, one, out, "for uniq"},
		{Job{Verb: Sort, Force: true}, one, out, "--force is for"},
		{Job{Verb: Sort, FileRows: -1}, one, out, "negative"},
		{Job{Verb: Sort, FileRows: 1}, one, out, "a name alone"},
		{Job{Verb: Sort, FileSize: 1}, one, Output{Name: "a.csv"}, "{}"},
		{Job{Verb: Sort, Keys: key, FileSize: 1}, one, Output{Name: "{}/{}.csv"}, "one {}"},
		{Job{Verb: Sort, Keys: key, Limit: new(1), Per: []Column{"k", "k"}}, one, out, "--per k"},
		{Job{Verb: Sort, Keys: key, Limit: new(1), Per: []Column{"k:num"}}, one, out, "--per k:num"},
		{Job{Verb: Sort, Keys: key, Unique: true, Keep: Aggregate{"p50", "n"}}, one, out, `"p50" is not one of`},
		{Job{Verb: Reduce, Total: true, Aggregates: []Aggregate{{Percentile(101), "n"}}}, one, out, `"p101" is not one of`},
		{Job{Verb: Reduce, Unique: true}, one, out, "for sort"},
		{Job{Verb: Reduce, Aggregates: []Aggregate{{Function: Last}}}, one, out, `"last" is not one of`},
		{Job{Verb: Reduce, Aggregates: []Aggregate{{Function: Sum}}}, one, out, "no column"},
		{Job{Verb: Join, Keys: key}, one, out, "two inputs"},
		{Job{Verb: Join, Keys: key, Kind: "outer"}, two, out, "kind"},
		{Job{Verb: Split, Keys: key}, one, out, "a name alone"},
		{Job{Verb: Shuffle, Partitions: -1}, one, Output{Name: "p"}, "--partitions"},
	} {
		if _, err := c.job.Run(t.Context(), c.inputs, c.output, Options{}); !errors.Is(err, ErrJob) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v: %v, want ErrJob with %q", c.job, err, c.says)
		}
	}
}

func TestErrorsHaveTheirClass(t *testing.T) {
	for _, c := range []struct {
		text      string
		ambiguous bool
	}{{"k,n\na,x\n", false}, {"k,m\n", false}, {"k,n\n\"a", false}, {"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03cut", false}, {"k,n\na\n", true}} {
		_, _, err := runJob(t, Job{Verb: Sort, Keys: []Column{"n:num"}}, readers("", c.text), Options{})
		if !errors.Is(err, ErrInput) || errors.Is(err, ErrAmbiguous) != c.ambiguous || errors.Is(err, ErrJob) || !strings.Contains(err.Error(), "input 1") {
			t.Errorf("%q: %v", c.text, err)
		}
	}
}

func TestNamedTakesAnyName(t *testing.T) {
	for _, name := range []string{"1", "#1", "a:num", "a.b", `a":desc`, ""} {
		header := `x,"` + strings.ReplaceAll(name, `"`, `""`) + "\"\n"
		got, _, err := runJob(t, Job{Verb: Sort, Keys: []Column{Named(name) + ":num"}}, readers("a.csv", header+"a,10\nb,9\n"), Options{})
		if got != header+"b,9\na,10\n" || err != nil {
			t.Errorf("%q: %q, %v", name, got, err)
		}
	}
}

func TestChoiceOfFormat(t *testing.T) {
	pipe := Input{Name: "pipe", Reader: strings.NewReader("")}
	for _, c := range []struct {
		named      string
		inputs     []Input
		wantsTable bool
		want       string
	}{
		{"tsv", []Input{{Name: "a.csv"}}, false, "tsv"},
		{"", []Input{{Name: "a.TAB.gz"}, pipe}, false, "tsv"},
		{"", []Input{{Name: "a.txt"}, pipe}, false, "lines"},
		{"", []Input{{Name: "a.txt"}, pipe}, true, ""},
		{"", []Input{{Name: "a.txt"}, {Name: "b.ndjson"}}, true, "jsonl"},
		{"", []Input{{Name: "a.txt"}, {Name: "b.csv"}}, false, "an error"},
		{"", []Input{{Name: "a.tsv"}, {Name: "b.csv"}}, true, "an error"},
	} {
		got := "an error"
		for i, in := range c.inputs {
			c.inputs[i].format = formats(textFormats).ofFile(in.Name)
		}
		if format, err := formats(textFormats).choose(c.named, c.inputs, c.wantsTable); err == nil {
			got = format.Name()
		}
		if got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestPlanOfSplits(t *testing.T) {
	const kib, mib = 1 << 10, 1 << 20
	for _, c := range []struct {
		budget  int64
		workers int
		want    splitPlan
	}{
		{mib, 1, splitPlan{256 * kib, 1, 95_320}},
		{mib, 16, splitPlan{256 * kib, 1, 95_320}},
		{6 * mib, 16, splitPlan{768 * kib, 3, 142_984}},
		{256 * mib, 3, splitPlan{8 * mib, 3, 1_000_000}},
		{256 * mib, 15, splitPlan{8 * mib, 15, 381_296}},
		{1 << 40, 1000, splitPlan{8 * mib, 32, 184_872}},
	} {
		if got := planSplits(c.budget, c.workers); got != c.want {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

// Package mergespill reads the meta that a Shuffle writes, and imports nothing of this package.
func TestMergingShufflesChecksTheirColumns(t *testing.T) {
	dir := t.TempDir()
	shuffled := func(name, text string) *partfile.File {
		prefix := filepath.Join(dir, name)
		_, err := Job{Verb: Shuffle, Partitions: 1}.Run(t.Context(), readers("a.csv", text), Output{Name: prefix}, Options{})
		testkit.Must(t, err)
		file, err := partfile.Open(prefix)
		testkit.Must(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	a, b, other := shuffled("a", "k,n\na,1\n"), shuffled("b", "k,n\nb,2\n"), shuffled("c", "n,k\n3,c\n")
	merged := filepath.Join(dir, "merged")
	if _, err := mergespill.Commit(t.Context(), merged, []*partfile.File{a, other}, mergespill.Options{}); err == nil {
		t.Error("tables with other columns were merged")
	}
	_, err := mergespill.Commit(t.Context(), merged, []*partfile.File{a, b}, mergespill.Options{})
	testkit.Must(t, err)
	var rows strings.Builder
	if err := Cat(t.Context(), &rows, []string{merged}, 0, 0); err != nil || rows.String() != "k,n\na,1\nb,2\n" {
		t.Errorf("%q, %v", &rows, err)
	}
}
