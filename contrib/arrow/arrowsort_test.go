package arrowsort_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/memory"

	arrowsort "github.com/tungsort/tungsort/contrib/arrow"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var (
	text    = arrow.BinaryTypes.String
	integer = arrow.PrimitiveTypes.Int32
)

func fieldOf(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

func schemaOf(fields ...arrow.Field) *arrow.Schema { return arrow.NewSchema(fields, nil) }

// readerOf has a batch for each array of rows in JSON. The test fails if a job keeps one.
func readerOf(t *testing.T, schema *arrow.Schema, rows ...string) array.RecordReader {
	t.Helper()
	checked := memory.NewCheckedAllocator(memory.NewGoAllocator())
	var batches []arrow.RecordBatch
	for _, text := range rows {
		batch, _, err := array.RecordFromJSON(checked, schema, strings.NewReader(text))
		testkit.Must(t, err)
		defer batch.Release()
		batches = append(batches, batch)
	}
	reader, err := array.NewRecordReader(schema, batches)
	testkit.Must(t, err)
	t.Cleanup(func() {
		reader.Release()
		checked.AssertSize(t, 0)
	})
	return reader
}

// rowsOf returns the values of each row in JSON, with spaces between them.
func rowsOf(t *testing.T, batch arrow.RecordBatch) (rows []string) {
	for row := range int(batch.NumRows()) {
		var cells []string
		for _, column := range batch.Columns() {
			cell, err := json.Marshal(column.GetOneForMarshal(row))
			testkit.Must(t, err)
			cells = append(cells, string(cell))
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return rows
}

func run(t *testing.T, job table.Job, opts unsafesort.Options, inputs ...array.RecordReader) (schema *arrow.Schema, rows []string) {
	t.Helper()
	result, err := arrowsort.Run(t.Context(), job, opts, inputs...)
	testkit.Must(t, err)
	defer result.Release()
	for result.Next() {
		testkit.Must(t, array.ValidateRecordFull(result.RecordBatch()))
		rows = append(rows, rowsOf(t, result.RecordBatch())...)
	}
	testkit.Must(t, result.Err())
	return result.Schema(), rows
}

func sortBy(keys ...table.Column) table.Job { return table.Job{Verb: table.Sort, Keys: keys} }

type sample struct {
	arrow.DataType
	values string // ascending, if the type has an order
}

func ordered() []sample {
	numbers, words := `[-100, -1, 0, 7, 100]`, `["", "a", "a\u0000", "longer than twelve bytes", "é"]`
	return []sample{
		{arrow.FixedWidthTypes.Boolean, `[false, true]`},
		{arrow.PrimitiveTypes.Int8, numbers}, {arrow.PrimitiveTypes.Int16, numbers}, {arrow.PrimitiveTypes.Int64, numbers},
		{arrow.PrimitiveTypes.Uint8, `[0, 127, 128, 255]`}, {arrow.PrimitiveTypes.Uint32, `[0, 1, 4294967295]`},
		{arrow.PrimitiveTypes.Uint64, `[0, 1, 9223372036854775808, 18446744073709551615]`},
		{arrow.FixedWidthTypes.Float16, numbers}, {arrow.PrimitiveTypes.Float32, numbers},
		{arrow.PrimitiveTypes.Float64, `["-Inf", -1e300, 0, 1e-300, 0.1, "+Inf", "NaN"]`},
		{&arrow.Decimal32Type{Precision: 9, Scale: 2}, `["-1.50", "0.01", "2.00"]`},
		{&arrow.Decimal128Type{Precision: 38, Scale: 2}, `["-99999999999999999999999.01", "-1.50", "0", "99999999999999999999999.01"]`},
		{&arrow.Decimal256Type{Precision: 60, Scale: 0}, `["-1", "0", "100000000000000000000000000000000000000000000"]`},
		{arrow.FixedWidthTypes.Date32, numbers}, {arrow.FixedWidthTypes.Date64, `[-86400000, 0, 86400000]`},
		{&arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "UTC"}, numbers}, {arrow.FixedWidthTypes.Timestamp_s, numbers},
		{arrow.FixedWidthTypes.Time32ms, `[0, 1, 86399999]`}, {arrow.FixedWidthTypes.Duration_us, numbers},
		{text, words}, {arrow.BinaryTypes.LargeString, words}, {arrow.BinaryTypes.StringView, words},
		{arrow.BinaryTypes.Binary, `["", "AA==", "/w=="]`}, {&arrow.FixedSizeBinaryType{ByteWidth: 1}, `["AA==", "fw==", "/w=="]`},
		{&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text}, words},
		{arrow.RunEndEncodedOf(arrow.PrimitiveTypes.Int16, text), words},
		{extensions.NewUUIDType(), `["00000000-0000-0000-0000-000000000001", "f0000000-0000-0000-0000-000000000000"]`},
	}
}

func unordered() []sample {
	lists, members := `[[], [1], [null, 2, 3]]`, []arrow.Field{fieldOf("n", integer), fieldOf("s", text)}
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Uint16, ValueType: text}
	return []sample{
		{arrow.Null, `[null]`},
		{arrow.FixedWidthTypes.MonthDayNanoInterval, `[{"months": 1, "days": 2, "nanoseconds": 3}]`},
		{arrow.ListOf(integer), lists}, {arrow.LargeListOf(integer), lists}, {arrow.ListViewOf(integer), lists}, {arrow.LargeListViewOf(integer), lists},
		{arrow.FixedSizeListOf(2, text), `[["a", null], ["", "b"]]`},
		{arrow.MapOf(text, arrow.ListOf(integer)), `[[], [{"key": "a", "value": [1]}, {"key": "b", "value": null}]]`},
		{arrow.StructOf(fieldOf("in", arrow.StructOf(members...)), fieldOf("words", arrow.ListOf(words))),
			`[{"in": null, "words": ["x", null, "y"]}, {"in": {"n": null, "s": ""}, "words": []}]`},
		{arrow.SparseUnionOf(members, []arrow.UnionTypeCode{3, 7}), `[[3, 1], [7, "a"], [7, null]]`},
		{arrow.DenseUnionOf(members, []arrow.UnionTypeCode{3, 7}), `[[3, 1], [7, "a"], [7, null]]`},
	}
}

func (s sample) elements(t *testing.T) (elements []json.RawMessage) {
	testkit.Must(t, json.Unmarshal([]byte(s.values), &elements))
	return append(elements, json.RawMessage("null"))
}

func TestEveryTypeComesThroughASortThatSpills(t *testing.T) {
	random, samples := testkit.Rand(1), slices.Concat(ordered(), unordered())
	fields := []arrow.Field{{Name: "key", Type: integer, Metadata: arrow.NewMetadata([]string{"of"}, []string{"a field"})}}
	for i, s := range samples {
		fields = append(fields, fieldOf(fmt.Sprint("c", i), s.DataType))
	}
	schema := arrow.NewSchema(fields, new(arrow.NewMetadata([]string{"of"}, []string{"the schema"})))
	whole := randomBatch(t, random, schema, samples, 400)
	var batches []arrow.RecordBatch
	var want []string
	for len(want) < 9000 {
		from := random.Int64N(whole.NumRows())
		batches = append(batches, whole.NewSlice(from, from+random.Int64N(whole.NumRows()-from+1)))
		want = append(want, rowsOf(t, batches[len(batches)-1])...)
	}
	slices.SortStableFunc(want, func(a, b string) int { return cmp.Compare(a[:2], b[:2]) })
	input, err := array.NewRecordReader(schema, batches)
	testkit.Must(t, err)

	spills := new(spillCounter)
	got, rows := run(t, sortBy("key"), unsafesort.Options{Memory: 1 << 20, Workers: 2, Observer: spills}, input)
	if !got.Equal(schema) || !got.Metadata().Equal(schema.Metadata()) || spills.Load() == 0 {
		t.Errorf("after %d spills, the schema is %s", spills.Load(), got)
	}
	for i := range max(len(rows), len(want)) {
		if i >= min(len(rows), len(want)) || rows[i] != want[i] {
			t.Fatalf("%d rows of %d, which differ from row %d on: %q", len(rows), len(want), i, rows[min(i, len(rows)):min(i+1, len(rows))])
		}
	}
}

type spillCounter struct{ atomic.Int64 }

func (c *spillCounter) Observe(_ context.Context, e unsafesort.Event) {
	if e.Kind == unsafesort.EventSpill {
		c.Add(1)
	}
}

func randomBatch(t *testing.T, random *rand.Rand, schema *arrow.Schema, samples []sample, rows int) arrow.RecordBatch {
	keys := array.NewInt32Builder(memory.DefaultAllocator)
	for range rows {
		keys.Append(10 + random.Int32N(90))
	}
	columns := []arrow.Array{keys.NewArray()}
	for _, s := range samples {
		elements, chosen := s.elements(t), make([]json.RawMessage, rows)
		for i := range chosen {
			chosen[i] = elements[random.IntN(len(elements))]
		}
		columns = append(columns, arrayOf(t, s.DataType, chosen))
	}
	return array.NewRecordBatch(schema, columns, int64(rows))
}

func arrayOf(t *testing.T, of arrow.DataType, elements []json.RawMessage) arrow.Array {
	text, err := json.Marshal(elements)
	testkit.Must(t, err)
	a, _, err := array.FromJSON(memory.DefaultAllocator, of, strings.NewReader(string(text)))
	if err != nil {
		t.Fatal(of, err)
	}
	return a
}

func TestKeysHaveTheOrderOfTheirType(t *testing.T) {
	for _, s := range ordered() {
		schema, elements := schemaOf(fieldOf("k", s.DataType)), s.elements(t)
		batchOf := func() arrow.RecordBatch {
			return array.NewRecordBatch(schema, []arrow.Array{arrayOf(t, s.DataType, elements)}, int64(len(elements)))
		}
		want := rowsOf(t, batchOf())
		slices.Reverse(elements)
		for _, job := range []table.Job{sortBy("k"), sortBy(), {Verb: table.Reduce, Keys: []table.Column{"1"}}} {
			input, err := array.NewRecordReader(schema, []arrow.RecordBatch{batchOf()})
			testkit.Must(t, err)
			if _, got := run(t, job, unsafesort.Options{}, input); !slices.Equal(got, want) {
				t.Errorf("%s by %q of %s: %q, want %q", job.Verb, job.Keys, s.DataType, got, want)
			}
		}
	}
}

func describe(schema *arrow.Schema) string {
	var fields []string
	for _, f := range schema.Fields() {
		fields = append(fields, fmt.Sprint(f.Name, ":", f.Type.Name()))
	}
	return strings.Join(fields, " ")
}

func TestReduceAndJoin(t *testing.T) {
	sales := schemaOf(fieldOf("city", text), fieldOf("price", &arrow.Decimal64Type{Precision: 9, Scale: 2}), fieldOf("by", arrow.StructOf(fieldOf("n", integer))))
	salesRows := []string{`[{"city":"Oslo","price":"9.50","by":{"n":1}}, {"city":"","price":"4.25"}]`, `[{"city":"Oslo","price":"30.25","by":{"n":4}}, {"by":{"n":2}}]`}
	lands := schemaOf(fieldOf("city", text), arrow.Field{Name: "price", Type: integer})
	city := []table.Column{"city"}
	for _, c := range []struct {
		job          table.Job
		schema, rows string
	}{
		{table.Job{Verb: table.Reduce, Keys: city, Aggregates: []table.Aggregate{
			{Function: table.Count}, {Function: table.Sum, Column: "price"}, {Function: table.Min, Column: "price"},
			{Function: table.Sum, Column: "by.n"}, {Function: table.Mean, Column: "by.n"},
		}}, "city:utf8 count:int64 sum_price:decimal min_price:decimal64 sum_by.n:int64 mean_by.n:float64",
			`"" 1 "4.25" "4.25" null null|"Oslo" 2 "39.75" "9.5" 5 2.5|null 1 null null 2 2`},
		{table.Job{Verb: table.Reduce, Total: true, Aggregates: []table.Aggregate{{Function: table.Count}}}, "count:int64", "4"},
		{table.Job{Verb: table.Reduce, Keys: city, Aggregates: []table.Aggregate{
			{Function: table.Median, Column: "price"}, {Function: table.Percentile(50), Column: "by.n"}, {Function: table.Distinct, Column: "price"},
		}}, "city:utf8 median_price:decimal p50_by.n:int32 distinct_price:int64", `"" "4.25" null 1|"Oslo" "19.875" 1 2|null null 2 0`},
		{table.Job{Verb: table.Uniq, Keys: city}, "city:utf8 price:decimal64 by:struct", `"Oslo" "9.5" {"n":1}|"" "4.25" null|null null {"n":2}`},
		{table.Job{Verb: table.Join, Keys: city, Kind: table.SemiJoin}, "city:utf8 price:decimal64 by:struct", `"Oslo" "9.5" {"n":1}|"Oslo" "30.25" {"n":4}`},
		{table.Job{Verb: table.Join, Keys: city}, "city:utf8 price:decimal64 by:struct price_2:int32", `"Oslo" "9.5" {"n":1} 1|"Oslo" "30.25" {"n":4} 1`},
		{table.Job{Verb: table.Join, Keys: city, Kind: table.AntiJoin}, "city:utf8 price:decimal64 by:struct", `"" "4.25" null|null null {"n":2}`},
		{table.Job{Verb: table.Join, Keys: city, Kind: table.FullJoin}, "city:utf8 price:decimal64 by:struct price_2:int32",
			`"" "4.25" null null|"Oslo" "9.5" {"n":1} 1|"Oslo" "30.25" {"n":4} 1|"Rome" null null 2|null null {"n":2} null`},
	} {
		inputs := []array.RecordReader{readerOf(t, sales, salesRows...)}
		if c.job.Verb == table.Join {
			inputs = append(inputs, readerOf(t, lands, `[{"city":"Rome","price":2}, {"city":"Oslo","price":1}]`))
		}
		schema, rows := run(t, c.job, unsafesort.Options{}, inputs...)
		if got := strings.Join(rows, "|"); describe(schema) != c.schema || got != c.rows {
			t.Errorf("%+v:\n%s\n%s", c.job, describe(schema), got)
		}
	}
}

func TestDictionaries(t *testing.T) {
	words := func(isOrdered bool) *arrow.Schema {
		return schemaOf(fieldOf("w", &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text, Ordered: isOrdered}))
	}
	t.Run("one that grows is kept", func(t *testing.T) {
		input := readerOf(t, words(true), `[{"w":"low"},{"w":"mid"}]`, `[{"w":"low"},{"w":"mid"},{"w":"high"}]`)
		result, err := arrowsort.Run(t.Context(), table.Job{Verb: table.Sort, Limit: new(1)}, unsafesort.Options{}, input)
		testkit.Must(t, err)
		defer result.Release()
		result.Next()
		if got := result.RecordBatch().Column(0).(*array.Dictionary); got.Dictionary().String() != `["low" "mid" "high"]` || got.GetValueIndex(0) != 2 {
			t.Error(got)
		}
	})
	t.Run("ordered ones that differ are refused", func(t *testing.T) {
		input := readerOf(t, words(true), `[{"w":"low"},{"w":"high"}]`, `[{"w":"high"},{"w":"low"}]`)
		if _, err := arrowsort.Run(t.Context(), sortBy("w"), unsafesort.Options{}, input); !errors.Is(err, table.ErrInput) {
			t.Error(err)
		}
	})
	t.Run("more values than an index counts", func(t *testing.T) {
		var batches, want []string
		for i := range 1000 {
			batches, want = append(batches, fmt.Sprintf(`[{"w":"%03d"}]`, 999-i)), append(want, fmt.Sprintf(`"%03d"`, i))
		}
		if _, got := run(t, sortBy("w"), unsafesort.Options{}, readerOf(t, words(false), batches...)); !slices.Equal(got, want) {
			t.Error(got)
		}
	})
}

type failingReader struct{ array.RecordReader }

var errSource = errors.New("the source has failed")

func (failingReader) Err() error { return errSource }

func TestErrors(t *testing.T) {
	schema := schemaOf(fieldOf("n", integer), fieldOf("list", arrow.ListOf(integer)))
	input := func() array.RecordReader { return readerOf(t, schema, `[{"n":1}]`) }
	for _, c := range []struct {
		job    table.Job
		inputs []array.RecordReader
		want   error
	}{
		{sortBy("n"), nil, table.ErrJob},
		{sortBy("m"), []array.RecordReader{input()}, table.ErrJob},
		{sortBy("list"), []array.RecordReader{input()}, table.ErrJob},
		{sortBy("n:time"), []array.RecordReader{input()}, table.ErrJob},
		{table.Job{Verb: table.Split}, []array.RecordReader{input()}, table.ErrJob},
		{sortBy("n"), []array.RecordReader{input(), readerOf(t, schemaOf(fieldOf("n", text)))}, table.ErrInput},
		{sortBy("n"), []array.RecordReader{failingReader{input()}}, errSource},
	} {
		if _, err := arrowsort.Run(t.Context(), c.job, unsafesort.Options{}, c.inputs...); !errors.Is(err, c.want) {
			t.Errorf("%+v: %v, want %v", c.job, err, c.want)
		}
	}
}

func TestAResultThatIsLeftFreesThePool(t *testing.T) {
	pool, err := pagealloc.NewPool(32 << 20)
	testkit.Must(t, err)
	defer pool.Close()
	rows := slices.Repeat([]string{`[{"s":"` + strings.Repeat("x", 100_000) + `"}]`}, 40)
	for _, cancels := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		result, err := arrowsort.Run(ctx, sortBy("s"), unsafesort.Options{Pool: pool}, readerOf(t, schemaOf(fieldOf("s", text)), rows...))
		testkit.Must(t, err)
		if !result.Next() || pool.Stats().Used == 0 {
			t.Fatal("the job has ended:", result.Err())
		}
		if cancels {
			for cancel(); result.Next(); {
				continue
			}
			if !errors.Is(result.Err(), context.Canceled) {
				t.Error(result.Err())
			}
		}
		if result.Release(); pool.Stats().Used != 0 {
			t.Errorf("%+v", pool.Stats())
		}
		cancel()
	}
}
