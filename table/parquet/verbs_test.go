package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/unsafesort"
)

func describeLeaves(t *testing.T, file []byte) string {
	var leaves []string
	for _, leaf := range must(newSchema(footerOf[otherFooter](t, file).Schema)).leaves {
		leaves = append(leaves, leaf.path()+" "+strings.TrimPrefix(leaf.describe(), "optional "))
	}
	return strings.Join(leaves, "; ")
}

func compact(rows []byte) string {
	return strings.NewReplacer("\n", " ", `"`, "").Replace(strings.TrimSpace(string(rows)))
}

func keys(columns ...table.Column) []table.Column { return columns }

func TestVerbs(t *testing.T) {
	sales := fromJSON(t, `{"city":"Oslo","price":9.50,"by":{"n":1},"on":"2024-03-02"}
		{"city":"","price":-4.25,"on":"1969-12-31"}
		{"city":"Oslo","price":30,"by":{"n":9223372036854775807},"on":"2024-03-01"}
		{"by":{"n":2}}
		{"by":{"n":2}}`, "on:time")
	lands := fromJSON(t, `{"city":"Rome","price":[2]}`+"\n"+`{"city":"Oslo","price":[]}`+"\n"+`{"city":"","price":[1,null]}`)
	of := func(f table.Function, c table.Column) table.Aggregate { return table.Aggregate{Function: f, Column: c} }
	for _, c := range []struct {
		job          table.Job
		leaves, rows string
	}{
		{job: table.Job{Verb: table.Reduce, Keys: keys("city"), Aggregates: []table.Aggregate{
			of(table.Count, ""), of(table.Sum, "by.n"), of(table.Mean, "price"), of(table.Min, "price"), of(table.Max, "on"), of(table.Max, "city")}},
			leaves: "city BYTE_ARRAY STRING; count INT64; sum_by.n FIXED_LEN_BYTE_ARRAY(16) DECIMAL(38,0); mean_price DOUBLE; " +
				"min_price INT64 DECIMAL(18,2); max_on INT32 DATE; max_city BYTE_ARRAY STRING",
			rows: "{city:,count:1,sum_by.n:null,mean_price:-4.25,min_price:-4.25,max_on:1969-12-31,max_city:} " +
				"{city:Oslo,count:2,sum_by.n:9223372036854775808,mean_price:19.75,min_price:9.50,max_on:2024-03-02,max_city:Oslo} " +
				"{city:null,count:2,sum_by.n:4,mean_price:null,min_price:null,max_on:null,max_city:null}"},
		{job: table.Job{Verb: table.Reduce, Keys: keys("city:desc"), Aggregates: []table.Aggregate{of(table.Sum, "price")}},
			rows: "{city:Oslo,sum_price:39.50} {city:,sum_price:-4.25} {city:null,sum_price:null}"},
		{job: table.Job{Verb: table.Reduce, Keys: keys("on:month"), Aggregates: []table.Aggregate{
			of(table.Median, "by.n"), of(table.Median, "price"), of(table.Percentile(50), "on"), of(table.Distinct, "city")}},
			leaves: "on BYTE_ARRAY STRING; median_by.n FIXED_LEN_BYTE_ARRAY(16) DECIMAL(38,1); median_price FIXED_LEN_BYTE_ARRAY(16) DECIMAL(38,3); " +
				"p50_on INT32 DATE; distinct_city INT64"},
		{job: table.Job{Verb: table.Reduce, Keys: keys("on:year"), Aggregates: []table.Aggregate{of(table.Percentile(100), "price"), of(table.Distinct, "city")}},
			rows: "{on:1969,p100_price:-4.25,distinct_city:1} {on:2024,p100_price:30.00,distinct_city:1} {on:null,p100_price:null,distinct_city:0}"},
		{job: table.Job{Verb: table.Reduce, Total: true, Aggregates: []table.Aggregate{of(table.Count, "")}}, rows: "{count:5}"},
		{job: table.Job{Verb: table.Reduce, Aggregates: []table.Aggregate{of(table.Count, "")}},
			rows: "{city:,price:-4.25,by:null,on:1969-12-31,count:1} {city:Oslo,price:9.50,by:{n:1},on:2024-03-02,count:1} " +
				"{city:Oslo,price:30.00,by:{n:9223372036854775807},on:2024-03-01,count:1} {city:null,price:null,by:{n:2},on:null,count:2}"},
		{job: table.Job{Verb: table.Sort, Unique: true, Reverse: true, Limit: new(1)}, rows: "{city:Oslo,price:30.00,by:{n:9223372036854775807},on:2024-03-01}"},
		{job: table.Job{Verb: table.Sort, Keys: keys("1:desc"), Unique: true, Keep: of(table.Min, "on"), Limit: new(1)},
			rows: "{city:Oslo,price:30.00,by:{n:9223372036854775807},on:2024-03-01}"},
		{job: table.Job{Verb: table.Join, Keys: keys("city"), Kind: table.SemiJoin},
			rows: "{city:,price:-4.25,by:null,on:1969-12-31} {city:Oslo,price:9.50,by:{n:1},on:2024-03-02} {city:Oslo,price:30.00,by:{n:9223372036854775807},on:2024-03-01}"},
		{job: table.Job{Verb: table.Join, Keys: keys("city"), Kind: table.AntiJoin},
			rows: "{city:null,price:null,by:{n:2},on:null} {city:null,price:null,by:{n:2},on:null}"},
		{job: table.Job{Verb: table.Join, Keys: keys("city"), Kind: table.FullJoin},
			rows: "{city:,price:-4.25,by:null,on:1969-12-31,price_2:[1,null]} {city:Oslo,price:9.50,by:{n:1},on:2024-03-02,price_2:[]} " +
				"{city:Oslo,price:30.00,by:{n:9223372036854775807},on:2024-03-01,price_2:[]} {city:Rome,price:null,by:null,on:null,price_2:[2]} " +
				"{city:null,price:null,by:{n:2},on:null,price_2:null} {city:null,price:null,by:{n:2},on:null,price_2:null}"},
	} {
		inputs := [][]byte{sales}
		if c.job.Verb == table.Join {
			inputs = append(inputs, lands)
		}
		file := run(t, c.job, inputs...)
		if got := describeLeaves(t, file); c.leaves != "" && got != c.leaves {
			t.Errorf("%+v: %s", c.job, got)
		}
		c.job.To = "jsonl"
		if stored, direct := compact(run(t, toJSON, file)), compact(run(t, c.job, inputs...)); c.rows != "" && (stored != c.rows || direct != c.rows) {
			t.Errorf("%+v:\n%s\n%s", c.job, stored, direct)
		}
	}
}

func TestAJoinByPeriodKeepsBothTimes(t *testing.T) {
	left, right := fromJSON(t, `{"on":"2024-03-02"}`, "on:time"), fromJSON(t, `{"on":"2024-03-20"}`, "on:time")
	if got := compact(run(t, toJSON, run(t, table.Job{Verb: table.Join, Keys: keys("on:month")}, left, right))); got != "{on:2024-03-02,on_2:2024-03-20}" {
		t.Error(got)
	}
}

// In an outer join, required fields become optional, and so every level below them changes.
func TestAFullJoinOfRandomRowsKeepsThemAll(t *testing.T) {
	for seed := range uint64(testkit.Size(60, 10)) {
		random := testkit.Rand(seed)
		var files [][]byte
		var want []string
		for side := range 2 {
			s := randomSchema(random)
			for _, field := range s.root.children[1:] {
				field.elements[0].Name = fmt.Sprint(field.Name, "of", side)
			}
			s = must(newSchema(s.elements))
			f, rows := newOtherFile(random, s, format.Snappy), randomRows(random, s, 10)
			f.addGroup(s, rows)
			files = append(files, f.bytes())
			for _, row := range rows {
				key, rest, _ := strings.Cut(strings.TrimSuffix(row.json, "}"), ",")
				want = append(want, key+",\x00"+rest)
			}
		}
		got := strings.Split(string(run(t, toJSON, run(t, table.Job{Verb: table.Join, Keys: keys("key"), Kind: table.FullJoin}, files...))), "\n")
		for _, row := range want {
			key, rest, _ := strings.Cut(row, "\x00")
			if !slices.ContainsFunc(got, func(joined string) bool { return strings.HasPrefix(joined, key) && strings.Contains(joined, rest) }) {
				t.Fatalf("seed %d: no row has %s%s", seed, key, rest)
			}
		}
	}
}

func TestTheListsAndMapsOfOldWriters(t *testing.T) {
	list, number := groupOf("l", format.Required, 1, &format.ListType{}), leafOf("n", format.Required, format.Int32, 0, nil)
	oldMap := groupOf("l", format.Required, 1, nil)
	oldMap.Converted = thrift.New(deprecated.MapKeyValue)
	for _, c := range []struct {
		field []schemaElement
		want  string
	}{
		{[]schemaElement{list, leafOf("n", format.Repeated, format.Int32, 0, nil)}, "{l:[7]}"},
		{[]schemaElement{list, groupOf("bag", format.Repeated, 1, nil), number}, "{l:[7]}"},
		{[]schemaElement{list, groupOf("array", format.Repeated, 1, nil), number}, "{l:[{n:7}]}"},
		{[]schemaElement{list, groupOf("l_tuple", format.Repeated, 1, nil), number}, "{l:[{n:7}]}"},
		{[]schemaElement{list, groupOf("pair", format.Repeated, 2, nil), number, number}, "{l:[{n:7,n_2:7}]}"},
		{[]schemaElement{oldMap, groupOf("map", format.Repeated, 2, nil), number, number}, "{l:{7:7}}"},
		{[]schemaElement{oldMap, groupOf("map", format.Repeated, 1, nil), number}, "{l:[7]}"},
	} {
		s := mustSchema(c.field)
		f := newOtherFile(testkit.Rand(1), s, format.Snappy)
		f.addGroup(s, []modelRow{{leaves: slices.Repeat([][]triple{{{0, 1, []byte{7, 0, 0, 0}}}}, len(s.leaves))}})
		if got := compact(run(t, toJSON, f.bytes())); got != c.want {
			t.Errorf("%+v: %s", c.field, got)
		}
	}
}

func TestTheTypesOfConvertedValues(t *testing.T) {
	for _, c := range []struct {
		values       string
		as           table.Column
		leaves, rows string // of which the latter is the values again if it is empty
	}{
		{"1 -9223372036854775808 null", "", "v INT64", ""},
		{"9223372036854775808 -1", "", "v FIXED_LEN_BYTE_ARRAY(16) DECIMAL(38,0)", ""},
		{"1.5 -2 1e2 0.25", "", "v INT64 DECIMAL(18,2)", "1.50 -2.00 100.00 0.25"},
		{"1e+300 0.30000000000000004", "", "v DOUBLE", ""},
		{"1 0.300000000000000041", "v:float", "v DOUBLE", "1 0.30000000000000004"},
		{`"007" "inf" "NA"`, "v:num", "v DOUBLE", `7 "Infinity" null`},
		{"1e+300 0.300000000000000041", "v:text", "v BYTE_ARRAY STRING", `"1e+300" "0.300000000000000041"`},
		{`"2024-03-15" "15.03.1960"`, "v:time", "v INT32 DATE", `"2024-03-15" "1960-03-15"`},
		{`"2024-03-15" "0001-01-01T10:00:00.5+01:00"`, "v:time", "v INT64 TIMESTAMP(isAdjustedToUTC=true,unit=MICROS)",
			`"2024-03-15T00:00:00Z" "0001-01-01T09:00:00.5Z"`},
		{`"1969-12-31T23:59:59.999999999Z"`, "v:time", "v INT64 TIMESTAMP(isAdjustedToUTC=true,unit=NANOS)", ""},
		{`true false null`, "", "v BOOLEAN", ""},
		{`null`, "", "v BYTE_ARRAY STRING", ""},
		{`1 "1" [{"a":null}] {}`, "", "v BYTE_ARRAY JSON", ""},
		{`[] [[],null,[1]]`, "", "v.list.element.list.element INT64", ""},
		{`{"a":1} {"b":""} {}`, "", "v.a INT64; v.b BYTE_ARRAY STRING", `{"a":1,"b":null} {"a":null,"b":""} {"a":null,"b":null}`},
	} {
		asRows := func(values string) string { return `{"v":` + strings.ReplaceAll(values, " ", "}\n"+`{"v":`) + "}\n" }
		file := fromJSON(t, asRows(c.values), slices.DeleteFunc(keys(c.as), func(c table.Column) bool { return c == "" })...)
		if got, rows := describeLeaves(t, file), run(t, toJSON, file); got != c.leaves || string(rows) != asRows(cmp.Or(c.rows, c.values)) {
			t.Errorf("%s: %s\n%s", c.values, got, rows)
		}
	}
}

func TestRefusals(t *testing.T) {
	number, text := fromJSON(t, `{"a":1,"s":{"b":[1]}}`), fromJSON(t, `{"a":"1","s":{"b":[1]}}`)
	sortBy := func(key table.Column) table.Job { return table.Job{Verb: table.Sort, Keys: keys(key)} }
	for _, c := range []struct {
		job    table.Job
		inputs [][]byte
		class  error
		says   string
	}{
		{sortBy("a"), [][]byte{number, text}, table.ErrInput, `"a" is optional INT64 in the first, and optional BYTE_ARRAY STRING`},
		{sortBy("a"), [][]byte{number, fromJSON(t, `{"a":1,"s":{"b":[1],"c":1}}`)}, table.ErrInput, `only the second has the column "s.c"`},
		{sortBy("b"), [][]byte{number}, table.ErrInput, `no column "b": the columns are "a", "s"`},
		{sortBy("s"), [][]byte{number}, table.ErrInput, "is a struct"},
		{sortBy("s.b.0"), [][]byte{number}, table.ErrInput, "is a list"},
		{sortBy("a:fold"), [][]byte{number}, table.ErrJob, "holds numbers"},
		{sortBy("a:time"), [][]byte{text}, table.ErrInput, "0.parquet, row 1"},
		{table.Job{Verb: table.Join, Keys: keys("a")}, [][]byte{number, text}, table.ErrJob, "add :num"},
		{table.Job{Verb: table.Reduce, Total: true, Aggregates: []table.Aggregate{{Function: table.Sum, Column: "a"}}}, [][]byte{text}, table.ErrJob, "add :num"},
		{table.Job{Verb: table.Reduce, Total: true, Aggregates: []table.Aggregate{{Function: table.Sum, Column: "a"}}},
			slices.Repeat([][]byte{fromJSON(t, `{"a":9e37}`)}, 2), table.ErrInput, "too large"},
		{table.Job{Verb: table.Sort, Compression: "lzo"}, [][]byte{number}, table.ErrJob, "unknown compression"},
		{table.Job{Verb: table.Sort, RowGroupSize: 200 << 20}, [][]byte{number}, table.ErrJob, "raise --memory"},
		{table.Job{Verb: table.Sort, Types: keys("a:num")}, [][]byte{text}, table.ErrJob, "stay parquet"},
		{table.Job{Verb: table.Sort, Merge: true, Keys: keys("a")}, [][]byte{fromJSON(t, "{\"a\":2}\n{\"a\":1}")}, table.ErrInput, "row 2: the row is out of order"},
	} {
		if _, _, err := runOn(t.Context(), c.job, unsafesort.Options{}, inputsOf(c.inputs...)); !errors.Is(err, c.class) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v: %v, want %s", c.job, err, c.says)
		}
	}
}

func TestGeoMetadataHoldsForAllInputs(t *testing.T) {
	geo := func(crs, box, types string) string {
		return fmt.Sprintf(`{"columns":{"g":{%s"crs":%s,"geometry_types":[%s]}},"version":"1.1.0"}`, box, crs, types)
	}
	first := geo(`{"id":1}`, `"bbox":[0,0,1,1],`, `"Point"`)
	for second, want := range map[string]string{
		geo(`{"id": 1}`, `"bbox":[0,0,1,1],`, `"Point"`):  first,
		geo(`{"id":1}`, `"bbox":[5,5,6,6],`, `"Polygon"`): geo(`{"id":1}`, "", ""),
		geo(`{"id":2}`, `"bbox":[0,0,1,1],`, `"Point"`):   "",
		"": "",
	} {
		if got, err := mergeGeo(first, second); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: %s, %v", second, got, err)
		}
	}
}

func TestMergedGeoMetadataHasNoStaleCopy(t *testing.T) {
	var files [][]byte
	for _, box := range []string{"1", "2", "3"} {
		f := smallFile(format.Snappy, nil)
		f.KeyValues = []keyValue{{arrowKey, thrift.New(box)}, {geoKey, thrift.New(`{"columns":{"g":{"bbox":` + box + `}}}`)}, {"n", thrift.New(box)}}
		files = append(files, f.bytes())
	}
	want := []keyValue{{"n", thrift.New("1")}, {geoKey, thrift.New(`{"columns":{"g":{}}}`)}}
	if got := footerOf[otherFooter](t, run(t, table.Job{Verb: table.Convert}, files...)).KeyValues; !slices.Equal(got, want) {
		t.Error(got)
	}
}

func TestOnlyAnOrderThatHoldsIsRecorded(t *testing.T) {
	text := `{"s":"x","n":9,"at":"2024-03-15"}` + "\n" + `{"s":"NA","n":10,"at":"15.03.2023"}`
	for _, c := range []struct {
		job    table.Job
		sorted int // columns, when the input is that text and when it is Parquet
		again  int
	}{
		{table.Job{Keys: keys("n:desc", "s")}, 2, 2},
		{table.Job{Keys: keys("n", "at:time")}, 2, 1},
		{table.Job{Keys: keys("n", "s:fold", "at")}, 1, 1},
		{table.Job{Keys: keys("n", "s"), Missing: []string{"NA"}}, 0, 1},
		{table.Job{Keys: keys("n", "s"), Curve: table.Hilbert}, 0, 0},
		{table.Job{Keys: keys("s", "n:text"), Types: keys("n:text")}, 1, -1},
	} {
		c.job.Verb, c.job.To = table.Sort, "parquet"
		file, _, err := runOn(t.Context(), c.job, unsafesort.Options{}, []table.Input{{Name: "a.jsonl", Reader: strings.NewReader(text)}})
		testkit.Must(t, err)
		sorted, again := len(footerOf[otherFooter](t, file).Groups[0].SortingColumns), -1
		if c.job.Types == nil {
			again = len(footerOf[otherFooter](t, run(t, c.job, fromJSON(t, text))).Groups[0].SortingColumns)
		}
		if sorted != c.sorted || again != c.again {
			t.Errorf("%+v: %d and %d", c.job, sorted, again)
		}
	}
}

func TestACodecThatCannotBeWrittenIsNotClaimed(t *testing.T) {
	s, random := mustSchema(slices.Repeat([][]schemaElement{{leafOf("n", format.Required, format.Int32, 0, nil)}}, 2)...), testkit.Rand(1)
	f := newOtherFile(random, s, format.Gzip)
	f.addGroup(s, randomRows(random, s, 5))
	f.Groups[0].Columns[0].Meta.Codec = format.LZO
	if got := footerOf[otherFooter](t, run(t, table.Job{Verb: table.Reduce, Keys: keys("#2")}, f.bytes())); got.Groups[0].Columns[0].Meta.Codec != format.Snappy {
		t.Error(got)
	}
}

func TestFloatsAddUpAsTheirShortestDecimals(t *testing.T) {
	file := fromJSON(t, strings.ReplaceAll(`{"k":1,"f":0.1} {"k":1,"f":0.2} {"k":2,"f":1e308} {"k":2,"f":1e308}`, " ", "\n"))
	job := table.Job{Verb: table.Reduce, Keys: keys("k"), Aggregates: []table.Aggregate{{Function: table.Sum, Column: "f"}, {Function: table.Mean, Column: "f"}}}
	stored := run(t, table.Job{Verb: table.Convert, To: "jsonl", Types: keys("k:text")}, run(t, job, file))
	job.To, job.Types = "jsonl", keys("k:text")
	const want = `{"k":"1","sum_f":0.3,"mean_f":0.15}` + "\n" + `{"k":"2","sum_f":"Infinity","mean_f":1e+308}` + "\n"
	if direct := run(t, job, file); string(direct) != want || string(stored) != want {
		t.Errorf("%s%s", direct, stored)
	}
}
