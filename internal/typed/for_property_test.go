package typed

import (
	"bytes"
	"cmp"
	"database/sql"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
)

type (
	stamp time.Time
	level int8
	tree  struct {
		Label    string `tungsort:"desc"`
		next     *tree  `tungsort:"desc"`
		children []tree
	}
	lateNils struct {
		Null     sql.NullInt64      `tungsort:"nilLast"`
		Pointer  **int8             `tungsort:"nilLast"`
		Reversed *int8              `tungsort:"desc,nilLast"`
		Text     sql.Null[[]string] `tungsort:"nilLast,desc"`
	}
)

var (
	timeType, stampType, addrType = reflect.TypeFor[time.Time](), reflect.TypeFor[stamp](), reflect.TypeFor[netip.Addr]()
	ipType, prefixType            = reflect.TypeFor[net.IP](), reflect.TypeFor[netip.Prefix]()
	bigIntType                    = reflect.TypeFor[big.Int]()

	leafTypes = typesOf(false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		uintptr(0), float32(0), 0.0, "", []byte{}, [3]byte{}, time.Time{}, stamp{}, level(0), netip.Addr{}, struct{}{}, tree{},
		net.IP{}, netip.Prefix{}, netip.AddrPort{}, big.Int{}, lateNils{})
	nullTypes = typesOf(sql.Null[string]{}, sql.Null[int]{}, sql.Null[uint8]{}, sql.Null[bool]{}, sql.Null[float32]{}, sql.Null[[]byte]{},
		sql.Null[time.Time]{}, sql.Null[netip.Addr]{}, sql.Null[net.IP]{}, sql.Null[netip.Prefix]{}, sql.Null[struct{}]{}, sql.Null[tree]{},
		sql.Null[*int16]{}, sql.Null[[]string]{}, sql.Null[[2]int8]{}, sql.Null[[0]int]{}, sql.Null[sql.NullString]{}, sql.Null[[]sql.NullBool]{},
		sql.Null[big.Int]{}, sql.Null[lateNils]{},
		sql.Null[struct {
			Name string `tungsort:"desc"`
			At   *level
		}]{})
	mapKeyTypes = typesOf(false, 0, uint16(0), "", [2]level{}, netip.Addr{}, struct{}{})
)

func typesOf(values ...any) (types []reflect.Type) {
	for _, v := range values {
		types = append(types, reflect.TypeOf(v))
	}
	return types
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomType(r *rand.Rand, depth int, ordered bool) reflect.Type {
	if depth == 0 {
		return oneOf(r, leafTypes...)
	}
	switch choice := r.IntN(12); {
	case choice == 0:
		return reflect.ArrayOf(r.IntN(3), randomType(r, depth-1, ordered))
	case choice == 1:
		return reflect.SliceOf(randomType(r, depth-1, ordered))
	case choice == 2:
		return reflect.PointerTo(randomType(r, depth-1, ordered))
	case choice == 3 && !ordered:
		return reflect.MapOf(oneOf(r, mapKeyTypes...), randomType(r, depth-1, ordered))
	case choice == 4 && !ordered:
		return oneOf(r, typesOf(complex64(0), complex128(0))...)
	case choice < 7:
		return oneOf(r, leafTypes...)
	case choice == 7:
		return oneOf(r, nullTypes...)
	case choice == 8: // it only looks like a Null
		return reflect.StructOf([]reflect.StructField{{Name: "V", Type: randomType(r, depth-1, ordered)}, {Name: "Valid", Type: reflect.TypeFor[bool]()}})
	}
	fields := make([]reflect.StructField, 1+r.IntN(4))
	for i := range fields {
		tag := oneOf[reflect.StructTag](r, "", "", "", `tungsort:"desc"`, `tungsort:"desc"`, `tungsort:"-"`)
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: randomType(r, depth-1, ordered), Tag: tag}
		if r.IntN(2) == 0 {
			fields[i].Name = fmt.Sprint("f", i)
			fields[i].PkgPath = "typed"
		}
	}
	return reflect.StructOf(fields)
}

// exposed gives full access to an unexported field.
func exposed(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

func randomText(r *rand.Rand) string {
	return strings.Repeat("a", oneOf(r, 0, 0, 0, 6, 7, 8, 15, 62, 63, 126, 200)) + oneOf(r, "", "\x00", "\x01", "\xff", "\x80") + oneOf(r, "", "", "\x00", "b", "long tail")
}

func randomFloat(r *rand.Rand) float64 {
	return oneOf(r, 0, math.Copysign(0, -1), math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 5e-324, -1e-45, r.NormFloat64())
}

func randomTime(r *rand.Rand) time.Time {
	t := oneOf(r, time.Time{}, time.Unix(-1, 999_999_999), time.Unix(0, 0), time.Unix(0, 1), time.Unix(r.Int64N(1<<40), 0))
	return t.In(oneOf(r, time.UTC, time.UTC, time.Local, time.FixedZone("west", -12600)))
}

func randomAddr(r *rand.Rand) netip.Addr {
	addr, _ := netip.ParseAddr(oneOf(r, "", "0.0.0.0", "255.0.0.1", "::", "::ffff:0.0.0.0", "fe80::1", "fe80::1%a", "fe80::1%ab"))
	return addr
}

// fill sets a zero value from few choices, mostly extreme ones.
func fill(r *rand.Rand, v reflect.Value, depth int) {
	length := r.IntN(max(0, min(3, 6-depth))+1) - 1 // -1 stands for nil
	switch t := v.Type(); {
	case t == timeType || t == stampType:
		v.Set(reflect.ValueOf(randomTime(r)).Convert(t))
	case t == addrType:
		v.Set(reflect.ValueOf(randomAddr(r)))
	case t == bigIntType:
		n := big.NewInt(oneOf[int64](r, 0, 1, -1, 255, -255, 256, -256, r.Int64()))
		v.Set(reflect.ValueOf(*n.Lsh(n, oneOf[uint](r, 0, 0, 64, 8*123, 8*124, 8*300))))
	case t == ipType:
		v.SetBytes(randomAddr(r).AsSlice())
	case t == prefixType:
		v.Set(reflect.ValueOf(netip.PrefixFrom(randomAddr(r), oneOf(r, -1, 0, 8, 32, 128))))
	case v.CanInt():
		v.SetInt(oneOf(r, 0, -1, 1, math.MinInt64, math.MaxInt64, int64(r.Uint64())) >> oneOf(r, 0, 64-t.Bits()))
	case v.CanUint():
		v.SetUint(oneOf(r, 0, 1, math.MaxUint64, r.Uint64()))
	case v.CanFloat():
		v.SetFloat(randomFloat(r))
	case v.CanComplex():
		v.SetComplex(complex(randomFloat(r), randomFloat(r)))
	case t.Kind() == reflect.Bool:
		v.SetBool(r.IntN(2) == 0)
	case t.Kind() == reflect.String:
		v.SetString(randomText(r))
	case t.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(r, exposed(field), depth+1)
		}
	case t.Kind() == reflect.Pointer && length >= 0:
		v.Set(reflect.New(t.Elem()))
		fill(r, v.Elem(), depth+1)
	case t.Kind() == reflect.Slice && length >= 0:
		v.Set(reflect.MakeSlice(t, length, length+1))
		fallthrough
	case t.Kind() == reflect.Array:
		for _, element := range v.Seq2() {
			fill(r, element, depth+1)
		}
	case t.Kind() == reflect.Map && length >= 0:
		v.Set(reflect.MakeMap(t))
		for range 2 * length {
			v.SetMapIndex(randomValue(r, t.Key(), depth+1), randomValue(r, t.Elem(), depth+1))
		}
	}
}

func randomValue(r *rand.Rand, t reflect.Type, depth int) reflect.Value {
	v := reflect.New(t).Elem()
	fill(r, v, depth)
	return v
}

// branching repeats a seeded sequence for some draws, and then departs from it. Values drawn from two of
// them agree up to some field, so that the order of later fields is tested too.
type branching struct {
	common, own rand.Source
	shared      int
}

func (b *branching) Uint64() uint64 {
	b.shared--
	if b.shared < 0 {
		return b.own.Uint64()
	}
	return b.common.Uint64()
}

func similarValues(r *rand.Rand, t reflect.Type) (a, b reflect.Value) {
	seed, shared := r.Uint64(), r.IntN(oneOf(r, 4, 16, 100))
	draw := func() reflect.Value { return randomValue(rand.New(&branching{rand.NewPCG(seed, 0), r, shared}), t, 0) }
	return draw(), draw()
}

func addressable(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

func compareBools(a, b bool) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }

func sortsAsNil(v reflect.Value) bool {
	if v.Kind() == reflect.Pointer {
		return v.IsNil()
	}
	return !v.Field(1).Bool()
}

// compareValues is the order that For promises. If exact, it also tells apart all that a value keeps. For
// maps and complex numbers it only says whether they differ.
func compareValues(a, b reflect.Value, exact bool) int {
	switch t := a.Type(); {
	case t == timeType || t == stampType:
		x, y := a.Convert(timeType).Interface().(time.Time), b.Convert(timeType).Interface().(time.Time)
		if exact {
			return cmp.Compare(x.Format(time.RFC3339Nano), y.Format(time.RFC3339Nano))
		}
		return x.Compare(y)
	case t == addrType:
		return a.Interface().(netip.Addr).Compare(b.Interface().(netip.Addr))
	case t == prefixType:
		return a.Interface().(netip.Prefix).Compare(b.Interface().(netip.Prefix))
	case t == bigIntType:
		return new(a.Interface().(big.Int)).Cmp(new(b.Interface().(big.Int)))
	case t == ipType && !exact:
		x, _ := netip.AddrFromSlice(a.Bytes())
		y, _ := netip.AddrFromSlice(b.Bytes())
		return x.Unmap().Compare(y.Unmap())
	case t.PkgPath() == "database/sql" && !exact && (!a.Field(1).Bool() || !b.Field(1).Bool()):
		return compareBools(a.Field(1).Bool(), b.Field(1).Bool())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat() && exact:
		return cmp.Compare(math.Float64bits(a.Float()), math.Float64bits(b.Float()))
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case a.CanComplex():
		parts := func(c complex128) reflect.Value { return reflect.ValueOf([]float64{real(c), imag(c)}) }
		return compareValues(parts(a.Complex()), parts(b.Complex()), exact)
	case t.Kind() == reflect.Bool:
		return compareBools(a.Bool(), b.Bool())
	case t.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case t.Kind() == reflect.Struct:
		for i := range t.NumField() {
			tag := t.Field(i).Tag.Get("tungsort")
			x, y := exposed(a.Field(i)), exposed(b.Field(i))
			switch c := compareValues(x, y, exact); {
			case c == 0, tag == "-":
			case strings.Contains(tag, "nilLast") && sortsAsNil(x) != sortsAsNil(y):
				return compareBools(sortsAsNil(x), sortsAsNil(y))
			case strings.Contains(tag, "desc"):
				return -c
			default:
				return c
			}
		}
		return 0
	case t.Kind() == reflect.Pointer && !a.IsNil() && !b.IsNil():
		return compareValues(a.Elem(), b.Elem(), exact)
	case t.Kind() == reflect.Pointer, t.Kind() != reflect.Array && exact && a.IsNil() != b.IsNil():
		return compareBools(!a.IsNil(), !b.IsNil())
	case t.Kind() == reflect.Map:
		for key, element := range a.Seq2() {
			if other := b.MapIndex(key); !other.IsValid() || compareValues(addressable(element), addressable(other), exact) != 0 {
				return 1
			}
		}
	default:
		for i := range min(a.Len(), b.Len()) {
			if c := compareValues(a.Index(i), b.Index(i), exact); c != 0 {
				return c
			}
		}
	}
	return cmp.Compare(a.Len(), b.Len())
}

// writeAndRead checks that v comes back from p, also between other bytes, and returns its own.
func writeAndRead(t *testing.T, r *rand.Rand, p *program, v reflect.Value, exact bool) []byte {
	t.Helper()
	framed, err := p.append(append(make([]byte, 0, r.IntN(100)), '<'), v.Addr().UnsafePointer(), nil)
	testkit.Must(t, err)
	written := bytes.Clone(framed[1:])
	following := oneOf(r, "", ">")
	src := slices.Concat(written, []byte(following))
	decoded := reflect.New(p.t)
	rest, err := p.decode(decoded.UnsafePointer(), src, &reading{unclaimed: len(src) - p.least})
	if err != nil || framed[0] != '<' || string(rest) != following {
		t.Fatalf("%#v is written as %x, and reading leaves %x: %v", v, framed, rest, err)
	}
	clear(src)
	if compareValues(v, decoded.Elem(), exact) != 0 {
		t.Fatalf("%#v came back as %#v", v, decoded.Elem())
	}
	if len(written) > 0 {
		cut := written[:r.IntN(len(written))]
		if _, err := p.decode(reflect.New(p.t).UnsafePointer(), cut, &reading{unclaimed: len(cut) - p.least}); err == nil {
			t.Fatalf("%#v is written as %x, and yet %x decodes", v, written, cut)
		}
	}
	return written
}

func TestForKeepsRandomTypesAndTheirOrder(t *testing.T) {
	t.Parallel()
	r := testkit.Rand(1)
	for i := range testkit.Size(3000, 300) {
		typ := randomType(r, 3, i%2 == 0)
		found := currentKeys.inspect(typ)
		if found.unusable != nil || i%2 == 0 && found.noByteOrder != nil {
			t.Fatalf("%s: %v, %v", typ, found.unusable, found.noByteOrder)
		}
		value, ascending, descending := currentKeys.compile(typ, plainValue), currentKeys.compile(typ, ascendingKey), currentKeys.compile(typ, descendingKey)
		for range 10 {
			a, b := similarValues(r, typ)
			same := bytes.Equal(writeAndRead(t, r, value, a, true), writeAndRead(t, r, value, b, true))
			if same != (compareValues(a, b, true) == 0) {
				t.Fatalf("that %#v and %#v are written alike is %t", a, b, same)
			}
			want := compareValues(a, b, false)
			up := bytes.Compare(writeAndRead(t, r, ascending, a, false), writeAndRead(t, r, ascending, b, false))
			down := bytes.Compare(writeAndRead(t, r, descending, a, false), writeAndRead(t, r, descending, b, false))
			if (up == 0) != (want == 0) || found.noByteOrder == nil && (up != want || down != -want) {
				t.Fatalf("%#v against %#v: %d ascending and %d descending, want %d", a, b, up, down, want)
			}
		}
	}
}

// Keys may be stored with no description, so that nothing says which rules wrote them.
func TestForReadsLegacyKeysOfRandomTypes(t *testing.T) {
	t.Parallel()
	r := testkit.Rand(4)
	for i := range testkit.Size(3000, 300) {
		typ, l := randomType(r, 3, i%2 == 0), oneOf(r, ascendingKey, descendingKey)
		legacy, current, value := legacyKeys.compile(typ, l), currentKeys.compile(typ, l), currentKeys.compile(typ, plainValue)
		wasWritable := !currentKeys.inspect(typ).nilLast // the first release refused that tag
		for range 5 {
			v := randomValue(r, typ, 0)
			written := writeAndRead(t, r, legacy, v, false)
			decoded := reflect.New(typ)
			rest, err := current.decode(decoded.UnsafePointer(), written, &reading{unclaimed: len(written) - current.least})
			if wasWritable && (err != nil || len(rest) > 0 || compareValues(v, decoded.Elem(), false) != 0) {
				t.Fatalf("%#v was written as %x, and is read as %#v before %x: %v", v, written, decoded.Elem(), rest, err)
			}

			// A Composite's value relies on this, to tell when the legacy key is enough.
			decoded = reflect.New(typ)
			_, err = legacy.decode(decoded.UnsafePointer(), written, &reading{unclaimed: len(written) - legacy.least})
			testkit.Must(t, err)
			same := bytes.Equal(writeAndRead(t, r, value, v, true), writeAndRead(t, r, value, decoded.Elem(), true))
			if !same && !legacy.drops(v.Addr().UnsafePointer()) {
				t.Fatalf("%#v comes back from its key as %#v, and no loss is reported", v, decoded.Elem())
			}
		}
	}
}

// flatRecord has every kind of field that flatEncoding takes.
type flatRecord struct {
	Flag  bool
	Small level `tungsort:"desc"`
	Name  string
	Note  string `tungsort:"desc"`
	At    time.Time
	Port  uint16
	Count int
	Size  uint
	Ratio float32
	Until stamp   `tungsort:"desc"`
	Score float64 `tungsort:"desc"`
	Code  int32
	Tail  string
}

func TestFlatEncodingAgreesWithItsProgram(t *testing.T) {
	t.Parallel()
	r, typ := testkit.Rand(2), reflect.TypeFor[flatRecord]()
	for l, e := range []Encoding[flatRecord]{plainValue: For[flatRecord]().Value(), ascendingKey: For[flatRecord]().Key()} {
		p, exact := currentKeys.compile(typ, layout(l)), layout(l) == plainValue
		if !p.isFlat() {
			t.Fatal("the record is not flat")
		}
		for range testkit.Size(3000, 300) {
			v := randomValue(r, typ, 0)
			written, err := e.Append(make([]byte, 0, r.IntN(300)), v.Interface().(flatRecord))
			if want := writeAndRead(t, r, p, v, exact); err != nil || !bytes.Equal(written, want) {
				t.Fatalf("%#v is written as %x, %v; want %x", v, written, err, want)
			}
			decoded, err := e.Decode(written)
			if err != nil || compareValues(v, reflect.ValueOf(&decoded).Elem(), exact) != 0 {
				t.Fatalf("%#v came back as %#v, %v", v, decoded, err)
			}
		}
	}
}
