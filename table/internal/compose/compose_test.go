package compose

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/column"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/instant"
	"github.com/tungsort/tungsort/table/internal/rows"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var (
	asCSV    = rows.Options{Format: rows.CSV}
	asTSV    = rows.Options{Format: rows.TSV}
	asJSONL  = rows.Options{Format: rows.JSONL}
	asLines  = rows.Options{Format: rows.Lines}
	noHeader = rows.Options{Format: rows.CSV, Delimiter: ',', NoHeader: true}
	blanks   = rows.Options{Format: rows.TSV, Blanks: true}
)

// An input is a short text, and the columns of its key.
type input struct {
	opts       rows.Options
	keys, text string
}

func (in input) fields() (fields []rows.Field) {
	for name := range strings.FieldsSeq(in.keys) {
		position, _ := strconv.Atoi(name)
		fields = append(fields, rows.Field{Name: name, Position: position, Path: strings.Split(name, ".")})
	}
	return fields
}

func (in input) read(t *testing.T) (*rows.Layout, rows.Batch) {
	opts := in.opts
	opts.Columns, opts.SplitSize, opts.Ragged = in.fields(), 1<<20, true
	opts.Notation, opts.Log = &column.Notation{Times: instant.NewParser(nil)}, new(diag.Log)
	source := rows.Source{Place: diag.Place{Name: "in"}, Open: func(context.Context) (rows.Text, error) {
		return rows.Text{ReadCloser: io.NopCloser(strings.NewReader(in.text))}, nil
	}}
	r, err := rows.Open(t.Context(), []rows.Source{source}, opts)
	testkit.Must(t, err)
	t.Cleanup(r.Close)
	split, err := r.Next()
	testkit.Must(t, err)
	t.Cleanup(split.Close)
	all := rows.Batch{Cells: make([][][]byte, len(opts.Columns))}
	for err == nil {
		var b rows.Batch
		err = split.Read(&b)
		all.Rows = append(all.Rows, b.Rows...)
		for i, cells := range b.Cells {
			for _, cell := range cells {
				all.Cells[i] = append(all.Cells[i], bytes.Clone(cell))
			}
		}
	}
	if err != io.EOF {
		t.Fatalf("%q: %v", in.text, err)
	}
	return &r.Layout, all
}

// join pairs rows with equal key cells. It writes the left rows in their order, and then, if full, the right ones that are left.
func join(t *testing.T, left, right input, full bool) (_ string, err error) {
	leftLayout, leftRows := left.read(t)
	rightLayout, rightRows := right.read(t)
	var pairs Pairs
	if leftLayout.Format == rows.JSONL {
		pairs = NewObjectPairs(leftLayout, left.fields(), right.fields())
	} else if pairs, err = NewFieldPairs(leftLayout, rightLayout, make([]rows.Field, len(rightLayout.Fields)), full); err != nil {
		return "", err
	}
	type half struct {
		key  string
		data []byte
	}
	halves := func(b rows.Batch, appendHalf func(dst, row []byte) ([]byte, error)) (all []half) {
		for i, row := range b.Rows {
			data, halfErr := appendHalf([]byte("before"), row)
			h := half{data: data[len("before"):]}
			for _, cells := range b.Cells {
				h.key += strconv.Quote(string(cells[i]))
			}
			all, err = append(all, h), errors.Join(err, halfErr)
		}
		return all
	}
	lefts, rights := halves(leftRows, pairs.AppendLeft), halves(rightRows, pairs.AppendRight)
	if err != nil {
		return "", err
	}
	out := slices.Clone(pairs.Top())
	for _, l := range lefts {
		var match []byte
		if i := slices.IndexFunc(rights, func(r half) bool { return r.key == l.key }); i >= 0 {
			match = rights[i].data
			rights = slices.Delete(rights, i, i+1)
		}
		out = pairs.AppendRow(out, l.data, match)
	}
	for i := 0; full && i < len(rights); i++ {
		out = pairs.AppendRow(out, nil, rights[i].data)
	}
	return string(out), nil
}

func TestPairs(t *testing.T) {
	for _, c := range []struct {
		name        string
		left, right input
		want, alone string // alone is what a full join adds
	}{
		{
			"left dialect", input{asCSV, "k", "a;k\r\n\"x\";1\r\ny;2\r\n"}, input{asCSV, "id", "b,id\np;q,1\n\"r,s\",3\n"},
			"a;k;b\r\n\"x\";1;\"p;q\"\r\ny;2;\r\n", ";3;r,s\r\n",
		},
		{"bytes are kept", input{asCSV, "k", "k\n1\n"}, input{asCSV, "k", "k,b\n1,\"x\"\n\"2\",y\n"}, "k,b\n1,\"x\"\n", "\"2\",y\n"},
		{"names in use", input{asCSV, "k", "k,v,v_2\n"}, input{asCSV, "k", "v,k,v,w\n"}, "k,v,v_2,v_3,v_4,w\n", ""},
		{"two keys", input{asCSV, "a b", "b,x,a\n1,2,3\n"}, input{asCSV, "a b", "a,y,b\n3,4,1\n5,6,7\n"}, "b,x,a,y\n1,2,3,4\n", "7,,5,6\n"},
		{
			"short and long rows", input{asCSV, "k", "k,a\n1\n2,x,L\n3,y,,\n"}, input{asCSV, "k", "k,b\n1,p,R\n2\n4,q,S\n"},
			"k,a,b\n1,,p,R\n2,x,,L\n3,y,\n", "4,,q,S\n",
		},
		{"no headers", input{noHeader, "1", "a\nb,x,y\n"}, input{noHeader, "2", "p,a\nq,c,r\n"}, "a,,,p,\nb,x,y,,\n", "c,,,q,r\n"},
		{"no right header", input{asCSV, "k", "k,3\na,x\n"}, input{noHeader, "2", "p,a,q\n"}, "k,3,1,3_2\na,x,p,q\n", ""},
		{"plain lines", input{asLines, "1", "a,b\n"}, input{asCSV, "k", "k,v\n\"a,b\",x\n"}, "a,b\tx\n", ""},
		{"a tsv's quotes", input{asCSV, "k", "k\n1\n"}, input{asTSV, "k", "k\tv\n1\t5\" x\n"}, "k,v\n1,\"5\"\" x\"\n", ""},
		{"escaped quotes", input{asCSV, "k", "k\n1\n"}, input{asCSV, "k", "k,v\n1,\"a\\\"b,c\"\n"}, "k,v\n1,\"a\"\"b,c\"\n", ""},
		{"blanks", input{blanks, "k", "a k\nx 1\n"}, input{asCSV, "k", "k,b,c\n2,,y\n"}, "a k b c\nx 1 - -\n", "- 2 - y\n"},
		{
			"objects", input{asJSONL, "k", ` {"k":1, "a":[1, 2]} ` + "\r\n" + `{"k":2}`}, input{asJSONL, "id", `{"b" : {"id":"}"},"id":1}` + "\n" + `{"id":3}`},
			`{"k":1, "a":[1, 2],"b":{"id":"}"}}` + "\r\n" + `{"k":2}` + "\r\n", `{"k":3}` + "\r\n",
		},
		{
			"a member has one name in all rows", input{asJSONL, "k", `{"k":1}` + "\n" + `{"k":2,"v":0}`},
			input{asJSONL, "k", `{"k":1,"v":1}` + "\n" + `{"k":3,"\u0076":2,"v_2":3}`},
			`{"k":1,"v_3":1}` + "\n" + `{"k":2,"v":0}` + "\n", `{"k":3,"v_3":2,"v_2":3}` + "\n",
		},
		{
			"a nested key stays", input{asJSONL, "u.id", `{"u":{"id":1}}`}, input{asJSONL, "u.id", `{"u":{"id":1,"n":2}}`},
			`{"u":{"id":1},"u_2":{"id":1,"n":2}}` + "\n", "",
		},
	} {
		for full, want := range map[bool]string{false: c.want, true: c.want + c.alone} {
			if got, err := join(t, c.left, c.right, full); got != want || err != nil {
				t.Errorf("%s, full %t: %q, %v; want %q", c.name, full, got, err, want)
			}
		}
	}
}

func TestPairsThatAreRefused(t *testing.T) {
	tabs, object := input{asTSV, "k", "k\ta\n"}, input{asJSONL, "k", "{}"}
	for _, c := range []struct {
		left, right input
		says        string
	}{
		{tabs, input{asCSV, "k", "k,v\n1,x\ty\n"}, "swap the inputs"},
		{tabs, input{asCSV, "k", "k,v\n\"1\n\",x\n"}, "swap the inputs"},
		{tabs, input{asCSV, "k", "k,v\n1,x,\"\r\"\"\"\n"}, "swap the inputs"},
		{tabs, input{asCSV, "k", "k,\"v\tw\"\n"}, `in, line 1: the field "v\tw"`},
		{object, input{asJSONL, "k", "[1]"}, "not a JSON object"},
		{input{asJSONL, "k", "1"}, object, "not a JSON object"},
	} {
		if got, err := join(t, c.left, c.right, true); !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("%q with %q: %q, %v", c.left.text, c.right.text, got, err)
		}
	}
}

func TestJoinedFieldsReadBackWithEncodingCSV(t *testing.T) {
	rnd := testkit.Rand(0)
	pieces := []string{"", "x", " ", ",", ";", `"`, "\n", `\`}
	cell := func() string { return pieces[rnd.IntN(len(pieces))] + pieces[rnd.IntN(len(pieces))] }
	write := func(records [][]string, comma rune) input {
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = comma
		testkit.Must(t, w.WriteAll(records))
		return input{rows.Options{Format: rows.CSV, Delimiter: byte(comma)}, "k", text.String()}
	}
	for _, comma := range ",;" {
		left, right, want := [][]string{{"a", "k"}}, [][]string{{"b", "k", "c"}}, [][]string{{"a", "k", "b", "c"}}
		for i := range 200 {
			a, k, b, c := cell(), strconv.Itoa(i)+cell(), cell(), cell()
			if i < 150 {
				left = append(left, []string{a, k})
			} else {
				a = ""
			}
			if i >= 50 {
				right = append(right, []string{b, k, c})
			} else {
				b, c = "", ""
			}
			want = append(want, []string{a, k, b, c})
		}
		text, err := join(t, write(left, ','), write(right, comma), true)
		testkit.Must(t, err)
		if got, err := csv.NewReader(strings.NewReader(text)).ReadAll(); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("from %q: %q, %v\nwant %q", comma, got, err, want)
		}
	}
}

func TestHalvesAreMadeConcurrently(t *testing.T) {
	const workers = 4
	layout, _ := input{noHeader, "1", "k\n"}.read(t)
	fields, err := NewFieldPairs(layout, layout, make([]rows.Field, len(layout.Fields)), false)
	testkit.Must(t, err)
	objects := NewObjectPairs(layout, nil, nil)
	var group sync.WaitGroup
	for i := range workers {
		group.Go(func() {
			_, fieldErr := fields.AppendLeft(nil, []byte("k"+strings.Repeat(",x", i)+"\n"))
			_, objectErr := objects.AppendLeft(nil, fmt.Appendf(nil, `{"m%d":0}`, i))
			if err := errors.Join(fieldErr, objectErr); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	left, err := fields.AppendLeft(nil, []byte("k\n"))
	if got := fields.AppendRow(nil, left, nil); string(got) != "k,,,\n" || err != nil {
		t.Errorf("padded to the widest: %q, %v", got, err)
	}
	right, err := objects.AppendRight(nil, []byte(`{"m0":0,"m3":0,"m4":0}`))
	if got := objects.AppendRow(nil, nil, right); string(got) != `{"m0_2":0,"m3_2":0,"m4":0}`+"\n" || err != nil {
		t.Errorf("renamed: %q, %v", got, err)
	}
}

func TestLimitOnMembers(t *testing.T) {
	for size, fit := range map[int]int{8: 50_000, 1 << 16: 32} {
		pairs := NewObjectPairs(new(rows.Layout), nil, nil)
		add := func(i int) error {
			_, err := pairs.AppendRight(nil, fmt.Appendf(nil, `{"%0*d":1}`, size, i))
			return err
		}
		for i := range fit {
			testkit.Must(t, add(i))
		}
		if known, other := add(0), add(fit); known != nil || !errors.Is(other, ErrMembers) {
			t.Errorf("after %d names of %d bytes: %v for a known one, and %v for another", fit, size, known, other)
		}
	}
}

func TestGroups(t *testing.T) {
	key, whole := Result{Name: "k"}, Result{Name: "row", Column: -1}
	sum := Result{Name: "sum", Column: 1, Computed: true}
	for _, c := range []struct {
		name    string
		in      input
		results []Result
		mark    byte
		groups  []string // the cells of each, between bars
		want    string
	}{
		{"csv", input{asCSV, "k", "Title\r\nk;v\r\n"}, []Result{key, sum, {Name: "a;b"}}, ',', []string{`x;"|1.5|1.5`}, "Title\r\nk;sum;\"a;b\"\r\n\"x;\"\"\";1,5;1.5\r\n"},
		{"a decimal comma among commas", input{asCSV, "k", "k,v\n"}, []Result{key, sum}, ',', []string{"|1.5"}, "k,sum\n,\"1,5\"\n"},
		{"one empty field", input{asCSV, "k", "k,v\n"}, []Result{key}, '.', []string{"x", ""}, "k\nx\n\"\"\n"},
		{"the same name", input{asTSV, "k", "k\tv\n"}, []Result{key, key, key}, '.', []string{"5\"|x\ny|"}, "k\tk_2\tk_3\n5\"\t\"x\ny\"\t\n"},
		{"blanks", input{blanks, "k", "k v\n"}, []Result{key, sum}, '.', []string{"|1"}, "k sum\n- 1\n"},
		{"lines", input{asLines, "", "x\n"}, []Result{whole, sum}, '.', []string{"a,b|2"}, "a,b\t2\n"},
		{"whole rows", input{asCSV, "", "\"a\",sum\n"}, []Result{whole, sum}, '.', []string{"x|1", `"x,",y,z|2`}, "\"a\",sum,sum_2\nx,,1\n\"x,\",y,2,z\n"},
		{"whole rows alone", input{asCSV, "", "a,b\n"}, []Result{whole}, '.', []string{"x", "x,y,z"}, "a,b\nx\nx,y,z\n"},
		{
			"jsonl", input{asJSONL, "", "{}\n"}, []Result{{Name: `a"b`}, sum}, ',', []string{`"x"|1.5`, "|-Infinity", "true|"},
			`{"a\"b":"x","sum":1.5}` + "\n" + `{"a\"b":null,"sum":"-Infinity"}` + "\n" + `{"a\"b":true,"sum":null}` + "\n",
		},
		{"whole JSON rows", input{asJSONL, "", "{}\n"}, []Result{whole, sum}, '.', []string{"[1]|2"}, `{"row":[1],"sum":2}` + "\n"},
		{"whole JSON rows alone", input{asJSONL, "", "{}\n"}, []Result{whole}, '.', []string{"[1]"}, "[1]\n"},
	} {
		layout, _ := c.in.read(t)
		groups := NewGroups(layout, c.results, c.mark)
		got := slices.Clone(groups.Top())
		for _, group := range c.groups {
			var cells [][]byte
			for cell := range strings.SplitSeq(group, "|") {
				cells = append(cells, []byte(cell))
			}
			got = groups.AppendRow(got, cells)
		}
		if string(got) != c.want {
			t.Errorf("%s: %q, want %q", c.name, got, c.want)
		}
	}
}
