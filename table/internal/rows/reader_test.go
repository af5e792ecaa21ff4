package rows

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/diag"
)

func csvBy(names ...string) Options   { return keyed(Options{Format: CSV}, names...) }
func tsvBy(names ...string) Options   { return keyed(Options{Format: TSV}, names...) }
func jsonlBy(names ...string) Options { return keyed(Options{Format: JSONL}, names...) }

// inputs cuts text at each form feed.
func inputs(text string) []string { return strings.Split(text, "\f") }

func TestLayouts(t *testing.T) {
	price := csvBy("price")
	for _, c := range []struct {
		name    string
		opts    Options
		text    string
		titles  string
		columns Columns
		rows    []string
	}{
		{"bars", price, "a|price\n1|2", "", Columns{"a", "price"}, []string{"1|2\n"}},
		{"commas inside quotes", price, "price;\"x, y, z\"\r\n1;2", "", Columns{"price", "x, y, z"}, []string{"1;2\r\n"}},
		{"titles", price, "\nSales, by shop, by day\n\nid;Price \n1;2\n", "Sales, by shop, by day\n\n", Columns{"id", "Price "}, []string{"1;2\n"}},
		{"padded title", price, "Sales,,\n,,\na,b,price\n1,2,3\n", "Sales,,\n,,\n", Columns{"a", "b", "price"}, []string{"1,2,3\n"}},
		{"CR alone", price, "price,\"a\nb\"\r1,2\r\r3,4", "", Columns{"price", "a\nb"}, []string{"1,2\r", "3,4\r"}},
		{"a stray CR", price, "a\r,price\n1\r,2\n", "", Columns{"a\r", "price"}, []string{"1\r,2\n"}},
		{"CR CR LF", price, "a,price\r\r\n1,2\r\r\n", "", Columns{"a", "price"}, []string{"1,2\r\r\n"}},
		{"cut inside CRLF", price, "price\r\n1\r", "", Columns{"price"}, []string{"1\r\n"}},
		{"R's row names", price, "\"a\",\"price\"\n\"1\",5,6\n\"2\",7,8\n", "", Columns{"", "a", "price"}, []string{"\"1\",5,6\n", "\"2\",7,8\n"}},
		{"years as names", csvBy(), "city,2023,2024\nx,1,2\n", "", Columns{"city", "2023", "2024"}, []string{"x,1,2\n"}},
		{"one column of decimal commas", keyed(Options{Format: CSV, Notation: commaNotation}, "n"), "n\n1,5\n", "", Columns{"n"}, []string{"1,5\n"}},
		{"given delimiter", Options{Format: CSV, Delimiter: ':'}, "a,b,c:d\n", "", Columns{"a,b,c", "d"}, nil},
		{"tsv quotes", tsvBy(), "a\tb\n\"\t1\n2\t\"\n", "", Columns{"a", "b"}, []string{"\"\t1\n", "2\t\"\n"}},
		{"lines", Options{Format: Lines}, "\n\"a\rb\n\nc", "", nil, []string{"\n", "\"a\rb\n", "\n", "c\n"}},
		{"comments and no header", Options{Format: Lines, Comment: "#"}, "##a\n#b\nx\n#c\ny\n", "##a\n#b\n", nil, []string{"x\n", "y\n"}},
		{"only comments", Options{Format: Lines, Comment: "#"}, "#a\n#b", "#a\n#b\n", nil, nil},
		{"jsonl", jsonlBy(), " \n1\n\t\r\n 2\n", "", nil, []string{"1\n", " 2\n"}},
		{"titles of a later input", price, "\fOne\na,price\n1,2\f\fTwo\nA,Price\n3,4\n", "One\n", Columns{"a", "price"}, []string{"1,2\n", "3,4\n"}},
		{
			"rows rewritten in the first input's order", Options{Format: CSV, Header: true, Trim: true, ByValue: true, WholeRows: true},
			"a,b\n 1 , \"x\"\n,\n\fb,a\ny,2\n", "", Columns{"a", "b"}, []string{"1,\"x\"\n", "2,y\n"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, err := openStrings(c.opts, inputs(c.text)...)
			testkit.Must(t, err)
			got := inTurn(r)
			testkit.Must(t, got.err)
			var columns Columns
			if r.Header != nil {
				columns = r.Header.Columns
			}
			if string(r.Titles) != c.titles || !slices.Equal(columns, c.columns) || !slices.Equal(got.texts(), c.rows) {
				t.Errorf("titles %q, columns %q, rows %q", r.Titles, columns, got.texts())
			}
		})
	}
}

func TestInputsWithOneReading(t *testing.T) {
	for _, c := range []struct {
		name       string
		opts       Options
		text, want string
	}{
		{"escaped quotes", csvBy("a", "b"), "a,b\n\"say \\\"x, y\\\"\",1\n\"c:\\\",2\n", `2:say "x, y"|1 3:c:\|2`},
		{"a space before a quote", csvBy("b", "c"), "a,b,c\n1, \"x, y\",2\n", "2:x, y|2"},
		{"text after a quote", csvBy("a", "b"), "a,b\n\"x\"y,5\" disk\n", `2:xy|5" disk`},
		{"a line break in a tsv", tsvBy("b", "c"), "a\tb\tc\n1\t\"x\ny\"\t2\n3\t\"z\"\t4\n", "2:x\ny|2 4:\"z\"|4"},
		{"a tab in a tsv's quotes", tsvBy("b"), "a\tb\n\"x\ty\"\t1\n", "2:1"},
		{"a tsv with quoted names", tsvBy("b"), "\"a\"\t\"b\"\n1\t\"x\"\n", "2:x"},
		{"headers joined by cat", csvBy("b"), "a,b\n1,2\na,b\r\n3,4\n\"a\",\"b\"\n" + Mark + "a,b\n5,6\n", "2:2 4:4 7:6"},
		{"R's row names", tsvBy("b"), "a\tb\nr1\t1\t2\nr2\t3\t4\n", "2:2 3:4"},
		{"a short row with the key", csvBy("a"), "a,b\n1\n2,3\n", "2:1 3:2"},
		{"empty extra fields", csvBy("b"), "a,b\n1,2,,\n", "2:2"},
		{"an extra field after the first", keyed(Options{Format: CSV, OnlyOrders: true}, "a"), "a,b\n1,2,3\n", "2:1"},
		{"ragged", keyed(Options{Format: CSV, Ragged: true}, "b", "a"), "a,b\n1\n2,\n3,4,5\n", "2:" + absent + "|1 3:|2 4:4|3"},
		{"a number that is a name", csvBy("2024"), "city,2023,2024\nx,1,2\n", "2:2"},
		{"a position that is another's name", csvBy("#2"), "2,b\nx,y\n", "2:y"},
		{"the exact name first", csvBy("A", "é"), "a,A, E\u0301\n1,2,3\n", "2:2|3"},
		{"trim", keyed(Options{Format: CSV, Trim: true}, "a", "b"), "a , b\n x\t, \" y \" \n", "2:x| y "},
		{"blanks", keyed(Options{Format: Lines, Blanks: true}, "2", "3"), "  a \t b c\nd e \n", "1:b|c 2:e|" + absent},
		{"columns in another order", keyed(Options{Format: CSV, ByValue: true}, "a", "2"), "a,b\n1,2\n\fB,a\n4,3\n", "2:1|2 2:3|4"},
		{"the last rows of each input", keyed(Options{Format: CSV, SkipLast: 2}, "a"), "a,b\n1,2\n\"x\ny\",3\n\nend\n\n\fa,b\nend\fa,b\n4,5\nx\ny", "2:1 2:4"},
		{"a firm called Total", keyed(Options{Format: CSV, Totals: true}, "n"), "firm,n\nShell,5\nBP,7\nTotal,3\n", "2:5 3:7 4:3"},
		{"a pipe of JSON", keyed(Options{}, "a"), "\n {\"a\":1}\n", "2:1"},
		{"a pipe of csv", keyed(Options{}, "b"), "a;b\n1;\"x\"\n", "2:x"},
		{"a pipe of tsv", keyed(Options{}, "b"), "a\tb\n1\t\"x\"\n", `2:"x"`},
		{"paths", jsonlBy("a.1", "a.0.b", "c"), `{"a":[{"b":"x"}, 2],"\u0063":null}` + "\n{\"a\":{\"1\":3}}", `1:2|"x"|null 2:3|` + absent + "|" + absent},
		{"a position in JSON", jsonlBy("1"), "[5]\n{\"0\":6,\"1\":7}\n", "1:5 2:" + absent},
		{"another member twice", jsonlBy("a"), `{"b":1,"b":{"a":2},"a":3}`, "1:3"},
		{"a JSON document as lines", keyed(Options{Format: Lines, PlainLines: true}, "1"), "[\n1\n]\n", "1:[ 2:1 3:]"},
	} {
		if got := read(c.opts, inputs(c.text)...); got.err != nil || got.String() != c.want {
			t.Errorf("%s: %q, %v; want %q", c.name, got, got.err, c.want)
		}
	}
}

// Each is refused with its place and a flag, is read under that flag, and in a lenient job is a warning.
func TestAmbiguousInputs(t *testing.T) {
	settle := map[string]func(*Options){
		"--ragged":       func(o *Options) { o.Ragged = true },
		"--header":       func(o *Options) { o.Header = true },
		"--no-header":    func(o *Options) { o.NoHeader = true },
		"--row-names":    func(o *Options) { o.RowNames = true },
		"--blanks":       func(o *Options) { o.Blanks = true },
		"--delimiter":    func(o *Options) { o.Delimiter = ';' },
		"--skip-last 0":  func(o *Options) { o.Totals = false },
		"--skip-last 1":  func(o *Options) { o.SkipLast = 1 },
		"--format lines": func(o *Options) { o.PlainLines = true },
		"--encoding":     func(o *Options) { o.EncodingNamed = true },
	}
	totals := keyed(Options{Format: CSV, Totals: true}, "a")
	for _, c := range []struct {
		opts                   Options
		text, line, flag, want string
	}{
		{csvBy("b"), "a,b\n1,2\n3\n", "3", "--ragged", "2:2 3:" + absent},
		{csvBy("b"), "a,b\n1,2\n3,4,5\n", "3", "--ragged", "2:2 3:4"},
		{Options{Format: CSV, AddsFields: true, Header: true}, "a,b\n1,2\n3,4,5\n", "3", "--ragged", "2: 3:"},
		{csvBy("b"), "a,b\nr,1,2\n", "2", "--row-names", "2:2"},
		{csvBy("b"), "a,b\nx, y,1\nz, w,2\n", "2", "--ragged", "2: y 3: w"},
		{tsvBy("a"), "a\tb\n1\t\"x\ny\n", "2", "--ragged", "2:1 3:y"},
		{csvBy("2"), "x,1.5\ny,2\n", "1", "--no-header", "1:1.5 2:2"},
		{csvBy("2"), "x,2024-01-01\ny,2024-01-02\n", "1", "--header", "2:2024-01-02"},
		{csvBy("1"), "Sales,,\na,b,c\n", "1", "--header", "2:a"},
		{csvBy("1"), "a,b\nx,y\na,b\n", "3", "--header", "2:x"},
		{csvBy("a"), "a,b\n1,2\nb,a\n", "3", "--header", "2:1 3:b"},
		{keyed(Options{Format: CSV, NoHeader: true}, "2"), "a;1,5\nb;2,5\n", "1", "--delimiter", "1:1,5 2:2,5"},
		{keyed(Options{Format: Lines, Delimiter: ' '}, "2"), "a b\nc  d\n", "2", "--blanks", "1:b 2:d"},
		{totals, "a,n\nx,5\ny,7\nTotal,12\n\n", "4", "--skip-last 1", "2:x 3:y"},
		{totals, "a,n\nx,5\nGrand total,1", "3", "--skip-last 0", "2:x 3:Grand total"},
		{totals, "a,b,c\nx,y,z\nSource: us\n", "3", "--skip-last 1", "2:x"},
		{keyed(Options{Format: Lines}, "1"), "a\rb\r", "1", "--format lines", "1:a\rb"},
		{Options{Format: Lines}, "a\x00\n\x00", "1", "--encoding", "1: 2:"},
	} {
		got := read(c.opts, c.text)
		if !errors.Is(got.err, diag.ErrAmbiguous) || !says(got.err, "in1, line "+c.line+": ", c.flag) {
			t.Errorf("%q: %v; want line %s and %s", c.text, got.err, c.line, c.flag)
			continue
		}
		lenient := c.opts
		lenient.Log = &diag.Log{Lenient: true}
		if err := read(lenient, c.text).err; err != nil || !strings.Contains(strings.Join(lenient.Log.Warnings(), LF), "in1, line "+c.line) {
			t.Errorf("%q, lenient: %v, with the warnings %q", c.text, err, lenient.Log.Warnings())
		}
		settle[c.flag](&c.opts)
		if got := read(c.opts, c.text); got.err != nil || got.String() != c.want {
			t.Errorf("%q with %s: %q, %v; want %q", c.text, c.flag, got, got.err, c.want)
		}
	}
}

func TestInputsThatEvenALenientJobRefuses(t *testing.T) {
	for _, c := range []struct {
		opts       Options
		text, says string
	}{
		{csvBy("c"), "a,b\n1,2\n", `in1 has no column "c"; its columns are "a", "b"`},
		{csvBy("Oslo"), "id,city\n1,Oslo\n2,Rome\n", `its columns are "id", "city"`},
		{csvBy("é"), "\xe9,b\n", "--encoding"},
		{tsvBy("b"), "a,b\n1,2\n", "--format csv"},
		{csvBy("2"), "2,b\nx,y\n", `'"2"' for the name, or '#2'`},
		{csvBy("a"), "a,b,a\n", `columns 1 and 3 are both called "a"`},
		{csvBy("a"), "a,b\n\fa,c\n", `in1 has the columns "a", "b", and in2 has "a", "c"`},
		{csvBy("a"), "a,b\n\fb,a\n", "only the order of the columns differs"},
		{csvBy("a"), "a,b\n\fa;b\n", "in1 separates fields with ',', and in2 with ';'"},
		{csvBy("a"), "a,b\n\fa,b\r1,2\r", `in1 ends lines with "\n", and in2 with "\r"`},
		{jsonlBy("a"), "{}\n\f{}\n{\"a\":1} x\n", "in2, line 2: not one whole JSON value"},
		{jsonlBy("a.b"), `{"a":{"b":1,"\u0062":2}}`, `line 1: an object has the member "b" twice`},
		{jsonlBy("a"), "[\n {\"a\": 1}\n]\n", "a JSON document over several lines"},
		{Options{Format: Lines}, "{\n" + strings.Repeat(`"a":1,`, sniffSize/4), "--format lines"},
	} {
		c.opts.Log = &diag.Log{Lenient: true}
		if got := read(c.opts, inputs(c.text)...); !errors.Is(got.err, diag.ErrInput) || !says(got.err, c.says) {
			t.Errorf("%.60q: %v; want %s", c.text, got.err, c.says)
		}
	}
}

func TestReplacementCharacterIsSuspectOnlyInDecodedText(t *testing.T) {
	for _, decoded := range []bool{false, true} {
		text := textOf(strings.NewReader("a\n\ufffd\n"))
		text.Decoded = decoded
		if err := readOpened(open(Options{Format: Lines}, text)).err; decoded && !says(err, "line 2:", "--encoding") || !decoded && err != nil {
			t.Errorf("decoded %t: %v", decoded, err)
		}
	}
}

func TestHeaderThatMayBeDataIsLeftToTheCaller(t *testing.T) {
	opts := keyed(Options{Format: CSV, DefersHeader: true}, "2")
	var b Batch
	r, err := openStrings(opts, "x,n\ny,2\n")
	if testkit.Must(t, err); r.HeaderAsRow(&b) {
		t.Errorf("names are the row %q", b.Rows)
	}
	r, err = openStrings(opts, "x,\"1\"\ny,2\n")
	if testkit.Must(t, err); !r.HeaderAsRow(&b) || string(b.Rows[0]) != "x,\"1\"\n" || string(b.Cells[0][0]) != "1" {
		t.Errorf("data is the row %q, with the cells %q", b.Rows, b.Cells)
	}
	if err := r.NoteHeaderIsData(); !errors.Is(err, diag.ErrAmbiguous) || !says(err, "line 1:", "--no-header", "--header") {
		t.Error(err)
	}
}
