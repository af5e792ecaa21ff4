package column

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/instant"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestParse(t *testing.T) {
	for spec, want := range map[string]Column{
		"Flight Date:time":     {Name: "Flight Date", Type: Time, Typed: true},
		"3:num:desc":           {Name: "3", Position: 3, Type: Number, Typed: true, Direction: sortkey.Descending},
		"#2:text":              {Name: "#2", Position: 2, Typed: true},
		"a:natural:fold":       {Name: "a", Typed: true, Fold: true, Natural: true},
		`"2024":num`:           {Name: "2024", Literal: true, Type: Number, Typed: true},
		`"a:"b":c":desc`:       {Name: `a:"b":c`, Literal: true, Type: NumberOrText, Direction: sortkey.Descending},
		`""`:                   {Literal: true, Type: NumberOrText},
		"1a2":                  {Name: "1a2", Type: NumberOrText},
		"0":                    {Name: "0", Type: NumberOrText},
		"99999999999999999999": {Name: "99999999999999999999", Type: NumberOrText},
	} {
		if got, err := Parse(spec, NumberOrText); got != want || err != nil {
			t.Errorf("Parse(%s) = %+v, %v", spec, got, err)
		}
	}
	for _, spec := range []string{"", ":num", "a:", "a:b", "a:desc:num", "a:num:time", "a:num:fold", `"a`, `"a"b`} {
		if got, err := Parse(spec, Text); err == nil {
			t.Errorf("Parse(%s) = %+v, want an error", spec, got)
		}
	}
	for spec, want := range map[string][]string{"a.0.b:num": {"a", "0", "b"}, `"a.b"`: {"a.b"}, "2": nil} {
		if got, _ := Parse(spec, Text); !slices.Equal(got.Path(), want) {
			t.Errorf("the path of %s is %q", spec, got.Path())
		}
	}
}

// lacking stands for the cell of a row that lacks the column.
const lacking = "<lacking>"

// A setup is a selection, but for its columns.
type setup struct {
	Notation
	formats                  []string
	untyped                  Type
	json, semicolons, ragged bool
}

func (s setup) selection(t *testing.T, specs ...string) *Selection {
	s.Times = instant.NewParser(s.formats)
	selection := &Selection{JSON: s.json, Semicolons: s.semicolons, Ragged: s.ragged, Notation: &s.Notation, Log: new(diag.Log)}
	for _, spec := range specs {
		c, err := Parse(spec, s.untyped)
		testkit.Must(t, err)
		selection.Columns, selection.Labels = append(selection.Columns, c), append(selection.Labels, c.Name)
	}
	return selection
}

func parseRow(p *Parser, line int, texts ...string) error {
	p.Input = diag.Place{Name: "in"}
	cells := make([][][]byte, len(texts))
	for i, text := range texts {
		if cells[i] = [][]byte{nil}; text != lacking {
			cells[i][0] = []byte(text)
		}
	}
	_, err := p.Parse(cells, []int64{int64(line)})
	return err
}

func TestKeyOrder(t *testing.T) {
	for _, c := range []struct {
		spec           string
		setup          setup
		values, absent string // "<" stands between cells that ascend, and "=" between equal ones
	}{
		{"k", setup{Notation: Notation{Missing: []string{"-"}}}, "<\x00<10<9<NA<a<a\x00<ab<\xff", "-"},
		{"k:fold", setup{}, "a=A<ez<é=E\u0301<f<Straße=STRASSE", ""},
		{"k:natural", setup{}, "Chr9<chr<chr-<chr0=chr00<chr2=chr02<chr2a<chr10<chrX", ""},
		{"k:fold:natural", setup{}, "a9=A09<A10<é2=É2<É10", ""},
		{
			"k:num", setup{Notation: Notation{Missing: []string{"999"}}},
			"-inf=-Infinity<-1e3=-1000<0=-0=0.00<.097<1=1.0= +1 <12 500=12'500=12,500.00<1,234,567=12,34,567<9007199254740992<9007199254740993<INF",
			`= =NA=N/A=#N/A=null=NULL=None=\N=nan= NaN =999`,
		},
		{"k:num", setup{Notation: Notation{DecimalComma: true}}, "1,5<12,500=12,5<12.500,00=12500", "NA"},
		{"k:num", setup{Notation: Notation{Thousands: true}}, "12.500<12,500=12500", "NA"},
		{"k:time", setup{}, "1969-12-31<2024-03-15=15 Mar 2024=2024-03-15T01:00+01:00<2024-03-15 00:00:00.000000001", "=N/A=null"},
		{"k:time", setup{formats: []string{"%d/%m/%Y"}}, "02/01/2024=2024-01-02<01/02/2024", "None"},
		{"k:time", setup{formats: []string{"%s"}}, "-274877906945<-274877906944<-274877906943<0.5<274877906942<274877906943<274877906943.5", ""},
		{"k:month", setup{}, "1969-12-01=1969-12-31T23:59:59.9Z<1970-01-31<2024-02-01=2024-02-29=2024-03-01T00:30+01:00<2024-03-01", "NA"},
		{"k", setup{json: true}, `false<true<-1<2=2.0=0.2e1<10<""<"10"<"2"<"a"="\u0061"<"null"<"\ud800"<"\ud801"<"😀"="\ud83d\ude00"`, "null"},
		{"k:num", setup{json: true, Notation: Notation{DecimalComma: true, Missing: []string{"-1"}}}, `1.5="1,5"<2=" 2"`, `null=""="NA"=-1`},
		{"k:time", setup{json: true, formats: []string{"%s"}}, `5<1709251200="2024-03-01"`, "null"},
	} {
		groups := strings.Split(c.values, "<")
		for suffix, sign := range map[string]int{"": 1, ":desc": -1} {
			type key struct {
				text  string
				rank  int
				bytes []byte
				hash  int32
			}
			var keys []key
			p := c.setup.selection(t, c.spec+suffix).NewParser()
			add := func(text string, rank int) {
				testkit.Must(t, parseRow(p, 1, text))
				if isAbsent := rank == len(groups); p.AnyAbsent() != isAbsent {
					t.Errorf("%s: %q is absent: %t", c.spec, text, !isAbsent)
				}
				if field := p.AppendKey(nil, 1); FieldsSize(append(field, 0, 1, 0xff, 0xfe), p.Columns) != len(field) {
					t.Errorf("%s%s: the field of %q has another size", c.spec, suffix, text)
				}
				// What follows a field must not change the order of those that differ.
				keys = append(keys, key{text, rank, append(p.AppendKey(nil, 1), byte(-rank*sign)), p.Value(0).Hash(42)})
			}
			for i, group := range groups {
				for text := range strings.SplitSeq(group, "=") {
					add(text, sign*i)
				}
			}
			if add(lacking, len(groups)); c.absent != "" {
				for text := range strings.SplitSeq(c.absent, "=") {
					add(text, len(groups))
				}
			}
			for _, a := range keys {
				for _, b := range keys {
					if got := bytes.Compare(a.bytes, b.bytes); got != cmp.Compare(a.rank, b.rank) || (got == 0) != (a.hash == b.hash) {
						t.Errorf("%s%s: %q against %q is %d, with the hashes %d and %d", c.spec, suffix, a.text, b.text, got, a.hash, b.hash)
					}
				}
			}
		}
	}
}

func TestNaturalOrderOfLongNumbers(t *testing.T) {
	lengths := []int{1, 2, 254, 255, 256, 70_000}
	for _, a := range lengths {
		for _, b := range lengths {
			nines, one := strings.Repeat("9", a), "001"+strings.Repeat("0", b-1)
			got := bytes.Compare(appendNatural(nil, []byte(nines)), appendNatural(nil, []byte(one)))
			if want := cmp.Or(cmp.Compare(a, b), 1); got != want {
				t.Errorf("%d nines against %d digits: %d", a, b, got)
			}
		}
	}
}

func TestNumberOutranksAWordForNoValue(t *testing.T) {
	for dir, texts := range map[sortkey.Direction][]string{sortkey.Ascending: {"9", "10", "NA", lacking}, sortkey.Descending: {"10", "9", "NA", lacking}} {
		p := setup{untyped: NumberOrText}.selection(t, "k").NewParser()
		var last []byte
		for _, text := range texts {
			testkit.Must(t, parseRow(p, 1, text))
			rank := p.Value(0).AppendRank(nil, dir)
			if bytes.Compare(last, rank) >= 0 {
				t.Errorf("%s is out of place in %q", text, texts)
			}
			last = rank
		}
	}
}

// A shuffle's partitions depend on this.
func TestTimeWithNoYearHashesAsIn1900(t *testing.T) {
	p := setup{formats: []string{"%b %d"}}.selection(t, "1:time").NewParser()
	hash := func(text string) int32 {
		testkit.Must(t, parseRow(p, 1, text))
		return p.Value(0).Hash(42)
	}
	if hash("Jan 5") != hash("1900-01-05") || hash("Mar 1") != hash("1900-03-01") {
		t.Error("the hashes differ")
	}
}

func TestKeyThatEqualsNothing(t *testing.T) {
	for _, c := range []struct {
		json   bool
		a, b   string
		hasKey bool
	}{
		{false, "", lacking, false},
		{false, lacking, "NA", false},
		{false, "NA", "", true},
		{false, "", "0", true},
		{true, "null", `""`, false},
		{true, `""`, lacking, true},
	} {
		p := setup{json: c.json}.selection(t, "a", "b:num", "other").NewParser()
		if testkit.Must(t, parseRow(p, 1, c.a, c.b, "1")); p.HasKey(2) != c.hasKey {
			t.Errorf("%+v: %t", c, !c.hasKey)
		}
	}
}

// The verdict is the same however the cells are shared among parsers.
func TestCellsThatAreRefused(t *testing.T) {
	comma, mixed, semicolons := setup{Notation: Notation{DecimalComma: true}}, setup{untyped: NumberOrText}, setup{semicolons: true}
	dayFirst := setup{formats: []string{"%d/%m/%Y"}}
	for _, c := range []struct {
		spec  string
		setup setup
		cells string
		class error
		says  []string
	}{
		{"k:num", setup{}, "1|1,5", diag.ErrInput, []string{`in, line 2: column "k": "1,5" is not a number`, "pass --decimal-comma"}},
		{"2:num", comma, "1.5", diag.ErrInput, []string{"column 2:", "leave out --decimal-comma"}},
		{"k:num", setup{}, "12,500", diag.ErrInput, []string{"--thousands", "--decimal-comma"}},
		{"k:num", setup{}, "$5", diag.ErrInput, []string{"no units"}},
		{"k:num", setup{}, "tbd", diag.ErrInput, []string{`--missing "tbd"`}},
		{"k:num", setup{}, "1e2000", diag.ErrInput, []string{"limit of 1000 digits"}},
		{"k", setup{json: true}, "1e2000", diag.ErrInput, []string{"limit of 1000 digits"}},
		{"k:num", setup{json: true}, "true", diag.ErrInput, []string{"not a number"}},
		{"k", setup{json: true}, "1|[1]", diag.ErrInput, []string{"line 2:", "give the path"}},
		{"k:time", setup{}, "03/04/2024", diag.ErrInput, []string{"--time-format"}},
		{"k:time", dayFirst, "03/04/24", diag.ErrAmbiguous, []string{"line 1:", "%y"}},
		{"k:time", setup{formats: []string{"%d/%m/%Y", "%m/%d/%Y"}}, "13/04/2024|03/04/2024", diag.ErrAmbiguous, []string{"line 2:"}},
		{"k:time", setup{formats: []string{"%Y-%d-%m"}}, "2024-03-04|2024-13-04", nil, nil},
		{"k:time", setup{formats: []string{"%Y-%d-%m"}}, "2024-03-13|2024-03-04", diag.ErrAmbiguous, []string{"line 2:"}},
		{"k", mixed, "NA|1||2", nil, nil},
		{"k", mixed, "NA|1|2|x|y", diag.ErrAmbiguous, []string{`line 4: column "k": "x" is text, and its first value, "1",`, ":text"}},
		{"k", mixed, "x|y|2|1", diag.ErrAmbiguous, []string{`line 3: column "k": "2" is a number, and its first value, "x",`}},
		{"k", mixed, "1,5", diag.ErrInput, []string{"--decimal-comma", ":text"}},
		{"k:num", semicolons, "7|4.175|-12.000", diag.ErrAmbiguous, []string{"line 2:", "--decimal-comma --thousands"}},
		{"k:num", semicolons, "4.175|0.175", nil, nil},
		{"k:num", semicolons, "4.175|4.17", nil, nil},
		{"k:num", setup{semicolons: true, Notation: Notation{Thousands: true}}, "4.175", nil, nil},
		{"k:num", setup{}, "4.175", nil, nil},
		{"3", setup{}, lacking + "|" + lacking, diag.ErrAmbiguous, []string{"line 1: no row has column 3", "--ragged"}},
		{"3", setup{}, lacking + "|", nil, nil},
		{"3", setup{ragged: true}, lacking, nil, nil},
		{"a.b", setup{json: true}, lacking, diag.ErrInput, []string{`no row has the path "a.b"`}},
		{"7", setup{json: true}, lacking, diag.ErrInput, []string{`'"7"'`}},
		{"a.b", setup{json: true}, lacking + "|null", nil, nil},
	} {
		for count := 1; count <= 3; count++ {
			selection := c.setup.selection(t, c.spec)
			parsers := make([]*Parser, count)
			for i := range parsers {
				parsers[i] = selection.NewParser()
			}
			var err error
			for i, cell := range strings.Split(c.cells, "|") {
				err = cmp.Or(err, parseRow(parsers[i%count], i+1, cell))
			}
			err = cmp.Or(err, selection.Review(parsers))
			lacks := func(part string) bool { return !strings.Contains(err.Error(), part) }
			if !errors.Is(err, c.class) || errors.Is(err, diag.ErrAmbiguous) != errors.Is(c.class, diag.ErrAmbiguous) || slices.ContainsFunc(c.says, lacks) {
				t.Errorf("%q as %s, in %d parsers: %v; want %v, with %q", c.cells, c.spec, count, err, c.class, c.says)
			}
		}
	}
}

func TestTypeOf(t *testing.T) {
	n := Notation{Times: instant.NewParser(nil), Missing: []string{"0"}}
	for want, texts := range map[Type][]string{
		Number: {" 1.5 ", "1,5", "12,500", "-1e3", "20240315"},
		Time:   {"2024-03-15", "15 Mar 2024"},
		Text:   {"price", "inf", "Q1", "03/04/2024"},
	} {
		for _, text := range texts {
			if got, hasValue := n.TypeOf([]byte(text)); got != want || !hasValue {
				t.Errorf("%q has the type %d, %t; want %d", text, got, hasValue, want)
			}
		}
	}
	for _, text := range []string{"", " ", "NA", "0"} {
		if _, hasValue := n.TypeOf([]byte(text)); hasValue {
			t.Errorf("%q has a value", text)
		}
	}
}

func TestRespell(t *testing.T) {
	for _, c := range []struct {
		spec        string
		json        bool
		text, plain string
		differs     Spelling
	}{
		{"k", false, "007", "7", Numeral},
		{"k", false, "+1.50", "1.5", Numeral},
		{"k", false, "1e3", "1000", Numeral},
		{"k", false, " 07\t", "7", Padded},
		{"k", false, "x ", "x", Padded},
		{"k", false, " ", "", Padded},
		{"k", false, `"a""b"`, `a"b`, Quoted},
		{"k", false, "e\u0301", "é", Decomposed},
		{"k", false, "caf\xe9", "café", NotUTF8},
		{"k", true, `"7"`, "7", InString},
		{"k", true, `"7.0"`, "7", Numeral},
		{"k", false, "70", "70", Plain},
		{"k", false, "Émile", "Émile", Plain},
		{"k", false, "00e123", "00e123", Plain},
		{"k:text", false, " 007", " 007", Plain},
	} {
		p := setup{json: c.json}.selection(t, "first", c.spec).NewParser()
		testkit.Must(t, parseRow(p, 1, lacking, c.plain))
		want := p.AppendKey(nil, 2)
		testkit.Must(t, parseRow(p, 1, lacking, c.text))
		got := p.Respell()
		if got.Differs != c.differs || c.differs != Plain && got.Column != 1 || !bytes.Equal(p.AppendKey(nil, 2), want) {
			t.Errorf("%q becomes %q, %+v; want %q, %d", c.text, p.Value(1).Text(), got, c.plain, c.differs)
		}
	}
}

func TestTextIn(t *testing.T) {
	for _, spec := range []string{"k", "k:desc"} {
		p := setup{json: true}.selection(t, spec).NewParser()
		for cell, want := range map[string]string{`"a\u0000b"`: "a\x00b", "1": "", "true": "", "null": ""} {
			testkit.Must(t, parseRow(p, 1, cell))
			if got := TextIn(p.AppendKey(nil, 1), p.Columns[0].Direction); string(got) != want {
				t.Errorf("%s as %s has the text %q", cell, spec, got)
			}
		}
	}
}

func FuzzUnquoteAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{"", `a\"\\\/\b\f\n\r\t`, `\u00e9\uD83D\ude00é`, `\ud800`, `\ud800\u0041\udc00\ud800\ud800\udc00`, `\\u0041`,
		`more than a word\tand\nless\u00e9, twice over`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := []byte(`"` + text + `"`)
		var want string
		if !utf8.Valid(quoted) || json.Unmarshal(quoted, &want) != nil {
			return
		}
		// Only a lone surrogate is invalid. It has three bytes, where package json writes one U+FFFD.
		var got []byte
		for rest := UnquoteJSON(quoted, new([]byte)); len(rest) > 0; {
			r, size := utf8.DecodeRune(rest)
			if r == utf8.RuneError {
				size = 3
			}
			got, rest = utf8.AppendRune(got, r), rest[size:]
		}
		if string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestParsingAllocatesNothing(t *testing.T) {
	for _, c := range []struct {
		setup setup
		row   string
	}{
		{setup{}, "a| -12.50 |2024-03-01T10:00:00+01:00|Chr10"},
		{setup{formats: []string{"%d/%m/%Y"}, semicolons: true}, "a|1e3|01/03/2024|x"},
		{setup{}, "|1,234,567.5|NA|"},
		{setup{json: true}, `"a"|1.5|"2024-03-01"|null`},
	} {
		c.setup.Missing = []string{"-"}
		p := c.setup.selection(t, "1", "2:num", "3:time", "4:fold:natural").NewParser()
		lines := []int64{1}
		var cells [][][]byte
		for cell := range strings.SplitSeq(c.row, "|") {
			cells = append(cells, [][]byte{[]byte(cell)})
		}
		key := make([]byte, 0, 128)
		allocations := testing.AllocsPerRun(10, func() {
			_, err := p.Parse(cells, lines)
			testkit.Must(t, err)
			p.AppendKey(key, len(cells))
			for i := range cells {
				p.Value(i).Hash(0)
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations", c.row, allocations)
		}
	}
}
