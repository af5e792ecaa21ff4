package sortkey

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A field is one type's encoder and decoder, with the order that they must keep.
type field[T any] struct {
	append  func([]byte, T, Direction) []byte
	decode  func([]byte, Direction) (T, []byte, error)
	compare func(a, b T) int
	values  *rapid.Generator[T]
}

// A column is a field of any type, so that composite keys can mix them.
type column interface {
	draw(t *rapid.T, dir Direction) cells
	reencode(src []byte, dir Direction) (again, rest []byte, err error)
}

// cells is one column of two rows.
type cells struct {
	a, b    []byte
	order   int
	decodeA func(src []byte) (rest []byte)
}

func (f field[T]) draw(t *rapid.T, dir Direction) cells {
	a := f.values.Draw(t, "a")
	return f.cells(t, a, rapid.OneOf(f.values, rapid.Just(a)).Draw(t, "b"), dir)
}

func (f field[T]) cells(t rapid.TB, a, b T, dir Direction) cells {
	order := f.compare(a, b)
	if dir == Descending {
		order = -order
	}
	return cells{f.append(nil, a, dir), f.append(nil, b, dir), order, func(src []byte) []byte {
		got, rest, err := f.decode(src, dir)
		if err != nil || f.compare(got, a) != 0 {
			t.Fatalf("%x decodes to %v, %v; want %v", src, got, err, a)
		}
		return rest
	}}
}

func (f field[T]) reencode(src []byte, dir Direction) (again, rest []byte, err error) {
	v, rest, err := f.decode(src, dir)
	return f.append(nil, v, dir), rest, err
}

func optional[T any](f field[T], place Placement) field[*T] {
	return field[*T]{
		append: func(dst []byte, v *T, dir Direction) []byte {
			if v == nil {
				return AppendAbsent(dst, place)
			}
			return f.append(AppendPresent(dst), *v, dir)
		},
		decode: func(src []byte, dir Direction) (*T, []byte, error) {
			present, rest, err := Present(src, place)
			if !present {
				return nil, rest, err
			}
			v, rest, err := f.decode(rest, dir)
			return &v, rest, err
		},
		compare: func(a, b *T) int {
			if a != nil && b != nil {
				return f.compare(*a, *b)
			}
			return compareBools(a == nil == bool(place), b == nil == bool(place))
		},
		values: rapid.Ptr(f.values, true),
	}
}

// fixedDirection ignores the direction drawn for a column, which must not move absent values.
type fixedDirection struct{ column }

func (c fixedDirection) draw(t *rapid.T, _ Direction) cells { return c.column.draw(t, Ascending) }

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// compareFloats puts NaN last, where cmp.Compare puts it first.
func compareFloats[T float32 | float64](a, b T) int { return cmp.Compare(-b, -a) }

func floats[T float32 | float64](finite *rapid.Generator[T]) *rapid.Generator[T] {
	nan, inf := T(math.NaN()), T(math.Inf(1))
	return rapid.OneOf(finite, rapid.SampledFrom([]T{nan, -nan, inf, -inf, 0, T(math.Copysign(0, -1))}))
}

// mustAppendDecimal also takes the empty text that comes with a decoder's error.
func mustAppendDecimal(dst []byte, text string, dir Direction) []byte {
	dst, err := AppendDecimal(dst, cmp.Or(text, "0"), dir)
	if err != nil {
		panic(err)
	}
	return dst
}

func compareDecimals(a, b string) int {
	x, _ := new(big.Rat).SetString(a)
	y, _ := new(big.Rat).SetString(b)
	return x.Cmp(y)
}

var (
	numerals = rapid.OneOf(
		rapid.StringMatching(`[+-]?[019]{1,3}(\.[019]{0,3})?`),
		rapid.StringMatching(`[+-]?[0-9]{0,20}\.[0-9]{1,20}([eE][+-]?[0-9]{1,2})?`),
		rapid.StringMatching(`-?[89][0-9]{17}`),
	)
	texts = rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.SliceOf(rapid.SampledFrom([]byte{0, 1, 0xfe, 0xff})))
	times = rapid.Custom(func(t *rapid.T) time.Time {
		seconds := rapid.Int64Range(-1<<62, 1<<62).Draw(t, "seconds")
		return time.Unix(seconds, rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).In(time.FixedZone("", 3600))
	})

	uint32s  = field[uint32]{AppendUint32, Uint32, cmp.Compare[uint32], rapid.Uint32()}
	uint64s  = field[uint64]{AppendUint64, Uint64, cmp.Compare[uint64], rapid.Uint64()}
	int32s   = field[int32]{AppendInt32, Int32, cmp.Compare[int32], rapid.Int32()}
	int64s   = field[int64]{AppendInt64, Int64, cmp.Compare[int64], rapid.Int64()}
	float32s = field[float32]{AppendFloat32, Float32, compareFloats[float32], floats(rapid.Float32())}
	float64s = field[float64]{AppendFloat64, Float64, compareFloats[float64], floats(rapid.Float64())}
	bools    = field[bool]{AppendBool, Bool, compareBools, rapid.Bool()}
	instants = field[time.Time]{AppendTime, Time, time.Time.Compare, times}
	blobs    = field[[]byte]{AppendBytes, Bytes, bytes.Compare, texts}
	strs     = field[string]{AppendString, String, cmp.Compare[string], rapid.Map(texts, func(b []byte) string { return string(b) })}
	decimals = field[string]{mustAppendDecimal, Decimal, compareDecimals, numerals}

	columns = map[string]column{
		"uint32": uint32s, "uint64": uint64s, "int32": int32s, "int64": int64s,
		"float32": float32s, "float64": float64s, "bool": bools, "time": instants, "bytes": blobs, "string": strs, "decimal": decimals,
		"absent first": fixedDirection{optional(strs, AbsentFirst)},
		"absent last":  fixedDirection{optional(int64s, AbsentLast)},
	}
)

// checkKey joins the cells into two keys, and checks their order and the decoding of the first.
func checkKey(t rapid.TB, row ...cells) {
	var a, b []byte
	order := 0
	for _, c := range row {
		a, b, order = append(a, c.a...), append(b, c.b...), cmp.Or(order, c.order)
	}
	if got := bytes.Compare(a, b); got != order {
		t.Fatalf("%x and %x compare as %d, their values as %d", a, b, got, order)
	}
	for _, c := range row {
		a = c.decodeA(a)
	}
	if len(a) > 0 {
		t.Fatalf("%x is left over", a)
	}
}

func drawDirection(t *rapid.T) Direction { return Direction(rapid.Bool().Draw(t, "descending")) }

func TestEachTypeKeepsOrderAndDecodes(t *testing.T) {
	for name, c := range columns {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) { checkKey(t, c.draw(t, drawDirection(t))) }))
	}
}

func TestCompositesKeepOrderAndDecode(t *testing.T) {
	names := slices.Sorted(maps.Keys(columns))
	rapid.Check(t, func(t *rapid.T) {
		var row []cells
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(names), 2, 5).Draw(t, "columns") {
			row = append(row, columns[name].draw(t, drawDirection(t)))
		}
		checkKey(t, row...)
	})
}

func TestCutFieldsAreErrors(t *testing.T) {
	for name, c := range columns {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			whole := c.draw(t, Ascending).a
			for size := range whole {
				if _, _, err := c.reencode(whole[:size], Ascending); !errors.Is(err, ErrMalformed) {
					t.Fatalf("%d bytes of %x: %v", size, whole, err)
				}
			}
		}))
	}
}

func TestStoredBytesNeverChange(t *testing.T) {
	instant := time.Date(2001, 9, 9, 2, 46, 40, 5, time.FixedZone("", 3600))
	for _, c := range []struct {
		got  []byte
		want string
	}{
		{AppendUint32(nil, 258, Ascending), "00000102"},
		{AppendUint64(nil, 258, Descending), "fffffffffffffefd"},
		{AppendInt32(nil, -1, Ascending), "7fffffff"},
		{AppendInt64(nil, 1, Ascending), "8000000000000001"},
		{AppendInt64(nil, 1, Descending), "7ffffffffffffffe"},
		{AppendFloat32(nil, -1, Ascending), "407fffff"},
		{AppendFloat32(nil, float32(math.NaN()), Ascending), "ffc00000"},
		{AppendFloat64(nil, 1, Ascending), "bff0000000000000"},
		{AppendFloat64(nil, math.Copysign(0, -1), Ascending), "8000000000000000"},
		{AppendFloat64(nil, -math.NaN(), Ascending), "fff8000000000000"},
		{AppendBool(nil, true, Ascending), "01"},
		{AppendBool(nil, true, Descending), "fe"},
		{AppendTime(nil, instant, Ascending), "800000003b9aca0000000005"},
		{AppendString(nil, "", Ascending), "0001"},
		{AppendString(nil, "a\x00b", Ascending), "6100ff620001"},
		{AppendBytes([]byte{7}, []byte("a\x00b"), Descending), "079eff009dfffe"},
		{AppendString([]byte{7}, "a\x00b", Descending), "079eff009dfffe"},
		{AppendAbsent(nil, AbsentFirst), "00"},
		{AppendPresent(nil), "01"},
		{AppendAbsent(nil, AbsentLast), "02"},
	} {
		if got := hex.EncodeToString(c.got); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestDecimalBytesNeverChange(t *testing.T) {
	for text, want := range map[string]string{
		"0": "80", "-0.0e5000": "80", "1": "c114", "01.0": "c114", "10e-1": "c114", "-1": "3eeb",
		".097": "bfc2", "123.45": "c3194564", "1e999": "ff07d014", "1e-1000": "81000114",
	} {
		if got := hex.EncodeToString(mustAppendDecimal(nil, text, Ascending)); got != want {
			t.Errorf("key of %s = %s, want %s", text, got, want)
		}
	}
}

func TestDecimalsDecodeInTheirPlainestForm(t *testing.T) {
	for text, want := range map[string]string{"-0.0": "0", "+01.50": "1.5", "-.5e-1": "-0.05", "1e999": "1" + strings.Repeat("0", 999)} {
		if got, _, err := Decimal(mustAppendDecimal(nil, text, Descending), Descending); got != want || err != nil {
			t.Errorf("%s comes back as %s, %v", text, got, err)
		}
	}
}

func TestBadDecimalsAreRefused(t *testing.T) {
	for want, texts := range map[error][]string{
		strconv.ErrSyntax: {"", "-", ".", "+.e1", "1e", "1e+", "1,5", "1.2.3", "--1", "0x10", "1_000", "Inf", "NaN", "1 2", "1e1.5"},
		strconv.ErrRange:  {"1e1000", "1e-1001", "1e99999999999999999999", "1e-99999999999999999999", strings.Repeat("7", 1001)},
	} {
		for _, text := range texts {
			if dst, err := AppendDecimal([]byte("kept"), text, Ascending); !errors.Is(err, want) || string(dst) != "kept" {
				t.Errorf("%.20q gives %q, %v; want %v", text, dst, err, want)
			}
		}
	}
	for what, src := range map[string]string{
		"-0": "\x7f", "a leading zero": "\xc1\x02", "a trailing zero": "\xc1\x15\x00", "no digits": "\xc1\x00", "a pair above 99": "\xc1\xc8",
		"a long exponent": "\xff\x03\xe9\x14", "an unused head": "\xfd\x14", "too many digits": "\xff\x07\xd1\x14",
	} {
		if text, _, err := Decimal([]byte(src), Ascending); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s gives %.20q, %v", what, text, err)
		}
	}
}

func TestAppendingAllocatesNothing(t *testing.T) {
	key, now := make([]byte, 0, 128), time.Now()
	if n := testing.AllocsPerRun(10, func() {
		AppendTime(AppendFloat64(AppendString(key, "a\x00b", Descending), 1.5, Ascending), now, Descending)
		mustAppendDecimal(key, "-1234567890123456789012345678901234567890.5", Ascending)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// FuzzOrder builds two composite keys of every type. Rotating lets each type decide the order.
func FuzzOrder(f *testing.F) {
	f.Add("a", "a\x00", uint64(0), uint64(1<<63), uint8(0), false)
	f.Add("\x00\xff", "\x00\x01", uint64(0x7ff8<<48|1), uint64(0x7ff0<<48), uint8(7), true)
	f.Add("", "", uint64(0xffc00001), uint64(1<<31), uint8(6), false)
	f.Fuzz(func(t *testing.T, s, u string, x, y uint64, first uint8, descending bool) {
		dir := Direction(descending)
		instant := func(n uint64) time.Time { return time.Unix(int64(n)>>30, int64(n%1e9)) }
		decimal := func(n uint64) string { return fmt.Sprintf("%de%d", int64(n)>>8, int8(n)) }
		orAbsent := func(s string) *string {
			if len(s)%2 == 0 {
				return nil
			}
			return &s
		}
		row := []cells{
			strs.cells(t, s, u, dir),
			blobs.cells(t, []byte(s), []byte(u), dir),
			uint32s.cells(t, uint32(x), uint32(y), dir),
			uint64s.cells(t, x, y, dir),
			int32s.cells(t, int32(x), int32(y), dir),
			int64s.cells(t, int64(x), int64(y), dir),
			float32s.cells(t, math.Float32frombits(uint32(x)), math.Float32frombits(uint32(y)), dir),
			float64s.cells(t, math.Float64frombits(x), math.Float64frombits(y), dir),
			decimals.cells(t, decimal(x), decimal(y), dir),
			bools.cells(t, x&1 == 1, y&1 == 1, dir),
			instants.cells(t, instant(x), instant(y), dir),
			optional(strs, Placement(descending)).cells(t, orAbsent(s), orAbsent(u), Ascending),
		}
		n := int(first) % len(row)
		checkKey(t, slices.Concat(row[n:], row[:n])...)
	})
}

// FuzzDecode shows that a decoder takes only the bytes that its encoder would write.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"", "\x00", "a\x00\xffb\x00\x01c", "a\x00\x02", "\xc3\x19\x45\x64", "\xff\x07\xd0\x14", "\x7f\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff", "\xff\xf8\x00\x00\x00\x00\x00\x01"} {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, src []byte, descending bool) {
		for name, c := range columns {
			again, rest, err := c.reencode(src, Direction(descending))
			if !errors.Is(err, ErrMalformed) && !bytes.Equal(append(again, rest...), src) {
				t.Errorf("%s: %x came back as %x and %x, %v", name, src, again, rest, err)
			}
		}
	})
}
