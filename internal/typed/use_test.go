package typed

import (
	"database/sql"
	"errors"
	"math/big"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

// A version has fields that For would order otherwise than its serializer does.
type version struct{ minor, major int32 }

var (
	versions = Composite([]Field[version]{
		FieldOf(Int32(), func(v *version) *int32 { return &v.major }),
		FieldOf(Int32(), func(v *version) *int32 { return &v.minor }),
	})
	// These two panic on nil.
	versionPointers = Convert(versions, func(v *version) version { return *v }, func(v version) *version { return &v })
	texts           = Convert(String(), func(v any) string { return v.(string) }, func(s string) any { return s })
)

func wantRoundTrip[T any](t *testing.T, s Serializer[T], v T) {
	t.Helper()
	testkit.Must(t, s.Err())
	inComposite := Composite([]Field[T]{FieldOf(s, func(v *T) *T { return v })})
	for i, e := range []Encoding[T]{s.Value(), s.Key(), Descending(s).Key(), inComposite.Value()} {
		written, err := e.Append([]byte("<"), v)
		testkit.Must(t, err)
		if got, err := e.Decode(written[1:]); err != nil || !reflect.DeepEqual(got, v) || written[0] != '<' {
			t.Errorf("encoding %d gives %+v, %v; want %+v", i, got, err, v)
		}
		if _, err := e.Decode(written[1 : len(written)-1]); err == nil {
			t.Errorf("encoding %d of %+v decodes without its last byte", i, v)
		}
	}
}

func TestUsedTypesComeBackAtAnyDepth(t *testing.T) {
	type record struct {
		Any     any
		None    any
		Long    any `tungsort:"desc"`
		Pointer []*version
		Array   [2]version
		Map     map[any]map[version]any
		Null    []sql.Null[any]
		Next    *record
	}
	with := []Override{Use(texts), Use(versions), Use(versionPointers)}
	wantRoundTrip(t, For[record](with...), record{
		Any: "", Long: strings.Repeat("long", 100), Pointer: []*version{nil, {1, 2}}, Array: [2]version{{3, 4}},
		Map:  map[any]map[version]any{nil: nil, "a": {{1, 2}: "x", {2, 1}: nil}},
		Null: []sql.Null[any]{{}, {Valid: true}, {V: "a", Valid: true}}, Next: &record{Any: "b"},
	})
	wantRoundTrip(t, For[any](with...), "a")
	wantRoundTrip(t, For[any](with...), nil)
	wantRoundTrip(t, For[*version](with...), nil)
}

func TestUseReachesIntoWhatForWritesWhole(t *testing.T) {
	type record struct {
		Slice   []byte
		Array   [2]byte
		Complex complex128
		Null    sql.NullInt16
		Big     *big.Int
	}
	calls := 0
	widened := Convert(Uint32(), func(b byte) uint32 { calls++; return uint32(b) }, func(n uint32) byte { return byte(n) })
	s := For[record](Use(widened), Use(JSON[float64]()), Use(JSON[bool]()))
	v := record{[]byte{1}, [2]byte{2, 3}, 1i, sql.NullInt16{Int16: 4, Valid: true}, big.NewInt(-5)}
	if _, err := s.Value().Append(nil, v); err != nil || calls != 3 {
		t.Errorf("%d bytes went through their serializer: %v", calls, err)
	}
	wantRoundTrip(t, s, v)
}

func TestASerializerThatIgnoresItsDestinationLosesNothing(t *testing.T) {
	careless := Custom(func(_ []byte, s string) ([]byte, error) { return []byte(s), nil }, String().Value().Decode)
	wantReadWith(t, For[rising](Use(careless)), For[rising](Use(careless)), rising{1, "a long enough text"}, rising{1, "a long enough text"})
}

func TestUsedTypesHaveTheOrderOfTheirSerializer(t *testing.T) {
	type key struct {
		First *version
		Last  any     `tungsort:"nilLast"`
		Down  version `tungsort:"desc"`
	}
	wantOrderWith(t, For[key](Use(texts), Use(versions), Use(versionPointers)),
		equal(key{Last: "a", Down: version{0, 1}}), equal(key{Last: "a", Down: version{1, 0}}), equal(key{Last: "b"}), equal(key{}),
		equal(key{First: &version{9, 1}}), equal(key{First: &version{0, 2}}))
	wantOrderWith(t, For[sql.Null[any]](Use(texts)), equal(nullOf[any]("a", false), nullOf[any](nil, false)), equal(nullOf[any](nil, true)), equal(nullOf[any]("", true)))

	for _, s := range []Serializer[string]{JSON[string](), OrderedBy(String(), strings.Compare)} {
		_, err := For[holder[string]](Use(s)).Order()
		wantMessage(t, err, ".Inner[].field has the type string")
		if !errors.Is(err, ErrUnordered) {
			t.Errorf("%v is not ErrUnordered", err)
		}
	}
	wantMessage(t, For[holder[big.Rat]](Use(For[big.Rat]())).CheckEquality(), ".Inner[].field", "cannot be hashed")
	testkit.Must(t, For[holder[big.Rat]](Use(JSON[big.Rat]())).CheckEquality())
}

func TestPrefixesGoThroughUse(t *testing.T) {
	r := testkit.Rand(9)
	pointers := Convert(String(), func(s *string) string { return *s }, func(s string) *string { return &s })
	checkPrefixesOf(t, r, For[string](Use(Descending(String()))), equalKeys)
	checkPrefixesOf(t, r, For[**string](Use(pointers)), equalKeys)
	checkPrefixesOf(t, r, For[rising](Use(Descending(String()))), equalKeys)
}

func TestBadOverridesAreRefused(t *testing.T) {
	wantMessage(t, For[int](Override{}).Err(), "an Override is zero")
	wantMessage(t, For[int](Use(Serializer[string]{})).Err(), "Use of string", ErrZero.Error())
	wantMessage(t, For[int](Use(String()), Use(JSON[string]())).Err(), "twice for string")
	wantMessage(t, For[int](Use(Empty())).Err(), "nothing to write")
	wantMessage(t, For[holder[error]](Use(texts)).Err(), ".Inner[].field has the type error", "tungsort.Use")
	if For[rising](Use(texts)) != For[rising]() {
		t.Error("an override that is never met makes another serializer")
	}
}

func TestErrorsOfAUsedSerializerSayWhere(t *testing.T) {
	failure := errors.New("no such version")
	failing := Custom(func(dst []byte, _ *version) ([]byte, error) { return dst, failure }, func([]byte) (*version, error) { return nil, failure })
	e := For[wrapping[[]*version]](Use(failing)).Value()
	_, errAppend := e.Append(nil, wrapping[[]*version]{[]*version{nil, {}}})
	_, errDecode := e.Decode([]byte{3, markNone, markOne, 0})
	for _, err := range []error{errAppend, errDecode} {
		wantMessage(t, err, ".inner[1]: no such version")
		if !errors.Is(err, failure) {
			t.Errorf("%v does not wrap its cause", err)
		}
	}
	refusesCheaply(t, e, []byte{2, markOne, 0xff, 0xff, 0xff, 0x7f})
	refusesCheaply(t, For[map[version]struct{}](Use(versions)).Key(), []byte{0xff, 0xff, 0xff, 0x7f})
}

func TestUseIsDescribed(t *testing.T) {
	type record = wrapping[any]
	wantOtherEncoding(t, asValues(t, For[record](Use(texts)), For[record](Use(JSON[any]()))), "value.inner is Convert[interface {}](String) in the file, but JSON(interface) now")
	wantOtherEncoding(t, asKeys(t, For[record](Use(texts)), For[record](Use(Descending(texts)))), "key.inner")
	wantOtherEncoding(t, asKeys(t, For[sql.NullInt16](), For[sql.NullInt16](Use(Bool()))), "key is nullable(int16)")
	if !slices.ContainsFunc(describe(For[record](Use(texts)), Empty()).Nodes, node.hidesCode) {
		t.Error("a Convert within Use is taken as described")
	}
}

func TestUseReportsWhatItsSerializerLoses(t *testing.T) {
	loss := For[map[int]wrapping[*version]](Use(JSON[*version]())).Value().Loss
	testkit.Must(t, loss(map[int]wrapping[*version]{1: {}, 2: {&version{}}}))
	wantMessage(t, loss(map[int]wrapping[*version]{2: {&version{minor: 1}}}), "[2].inner is not kept", "minor is unexported")
}

func TestACompositeValueKeepsWhatAUsedKeyDrops(t *testing.T) {
	type visit struct {
		At   *time.Time
		From net.IP
	}
	s := For[visit](Use(Optional(Time(), sortkey.AbsentFirst)), Use(For[net.IP]()))
	values := Composite([]Field[visit]{FieldOf(s, func(v *visit) *visit { return v })})
	for _, v := range []visit{{At: new(time.Unix(1, 0).In(time.FixedZone("", 3600)))}, {From: net.ParseIP("10.0.0.1")}} {
		wantReadWith(t, values, values, v, v)
	}
}

func TestUseEncodesWithoutAllocating(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector empties pools, and moves what unsafe pointers lead to")
	}
	type record struct {
		Any     any
		Version version
	}
	s := For[record](Use(texts), Use(versions))
	allocatesNothingIn(t, s.Key(), record{Any: "a"})
	allocatesNothingIn(t, s.Value(), record{Any: "a"})
}

func TestARecordOnTheStackSurvivesItsGrowth(t *testing.T) {
	var grow func(depth int) int
	grow = func(depth int) int {
		if depth == 0 {
			return 0
		}
		return grow(depth-1) + 1
	}
	deep := Convert(Int32(), func(n int) int32 { return int32(grow(n)) }, func(n int32) int { return grow(int(n)) })
	e := For[rising](Use(deep)).Value()
	written, err := e.Append(nil, rising{100_000, "after"})
	testkit.Must(t, err)
	decoded := make(chan rising)
	go func() { // a new goroutine has a small stack
		v, _ := e.Decode(written)
		decoded <- v
	}()
	if got := <-decoded; got != (rising{100_000, "after"}) {
		t.Errorf("got %v", got)
	}
}
