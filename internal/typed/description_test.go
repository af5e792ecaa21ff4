package typed

import (
	"cmp"
	"errors"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

func readerError[K, V any](stored []byte, keys Serializer[K], values Serializer[V]) error {
	_, err := ReaderOf(stored, keys, values)
	return err
}

func asKeys[A, B any](t *testing.T, file Serializer[A], now Serializer[B]) error {
	stored, err := Describe(file, Empty())
	testkit.Must(t, err)
	return readerError(stored, now, Empty())
}

func asValues[A, B any](t *testing.T, file Serializer[A], now Serializer[B]) error {
	stored, err := Describe(Empty(), file)
	testkit.Must(t, err)
	return readerError(stored, Empty(), now)
}

type (
	person struct {
		First, Last string
		Home        struct{ Zip int32 }
	}
	rising struct {
		A int
		B string
	}
	falling struct {
		A int `tungsort:"desc"`
		B string
	}
	boxed[T any] struct{}
)

var (
	firstName = FieldOf(String(), func(p *person) *string { return &p.First })
	lastName  = FieldOf(String(), func(p *person) *string { return &p.Last })
	homeZip   = FieldOf(Int32(), func(p *person) *int32 { return &p.Home.Zip })
	durations = Convert(Int64(), time.Duration.Nanoseconds, func(n int64) time.Duration { return time.Duration(n) })
)

func customOf[T any]() Serializer[T] {
	inner := For[T]().Value()
	return Custom(inner.Append, inner.Decode)
}

func personBy(fields ...Field[person]) Serializer[person] { return Composite(fields) }

func TestDescriptionsSayWhatDiffers(t *testing.T) {
	type swapped struct {
		B string
		A int
	}
	type renamed struct {
		A int
		C string
	}
	type tagged struct {
		A int    `json:"A,string"`
		B string `json:"b"`
	}
	type Home struct{ Zip int32 }
	type many struct{ C, D, E, F, G bool }
	ints := OrderedBy(Int(), cmp.Compare)
	unnamed := FieldOf(Bool(), func(p **bool) *bool { return *p })
	for _, test := range []struct {
		err  error
		want string
	}{
		{asKeys(t, Int64(), Uint64()), "key is Int64 in the file, but Uint64 now"},
		{asKeys(t, Float64(), For[float64]()), "key is Float64 in the file, but For(float64) now"},
		{asKeys(t, String(), Descending(Descending(String()))), "key is String in the file, but Descending(Descending(String)) now"},
		{asKeys(t, ints, Descending(ints)), "key is OrderedBy(Int64) in the file, but Descending(OrderedBy(Int64)) now"},
		{asKeys(t, durations, Int64()), "key is Convert[Duration](Int64) in the file, but Int64 now"},
		{asKeys(t, For[rising](), For[falling]()), "key.A is ascending in the file, but descending now"},
		{asKeys(t, For[rising](), For[swapped]()), "key has the fields A, B in the file, but B, A now"},
		{asKeys(t, personBy(firstName, lastName), personBy(lastName, firstName)), "key has the fields First, Last in the file, but Last, First now"},
		{asKeys(t, personBy(firstName), personBy(firstName, homeZip)), "key.Home.Zip is not in the file"},
		{asKeys(t, Composite([]Field[*bool]{unnamed, unnamed}), Composite([]Field[*bool]{unnamed})), "key.#2 is in the file, but is gone now"},
		{asValues(t, For[[]rising](), For[[]renamed]()),
			`value[] has lost value[].B and gained value[].C: tag C tungsort:"was=B" if it was renamed, or else tungsort:"new"`},
		{asValues(t, For[holder[int32]](), For[holder[*int]]()), "value.Inner[].field is int32 in the file, but pointer(int64) now"},
		{asValues(t, For[map[int][2]bool](), For[map[uint][3]bool]()),
			"value[key] is int64 in the file, but uint64 now; value[] is array[2](bool) in the file, but array[3](bool) now"},
		{asValues(t, Optional(Time(), sortkey.AbsentFirst), Optional(Time(), sortkey.AbsentLast)),
			"value is Optional(Time, AbsentFirst) in the file, but Optional(Time, AbsentLast) now"},
		{asValues(t, JSON[rising](), JSON[tagged]()),
			"value.B is in the file, but is gone now; value.b is not in the file; value.A is int64 in the file, but quoted(int64) now"},
		{asValues(t, JSON[struct{ Home }](), JSON[struct{ Home Home }]()), "value.Home is embedded(struct) in the file, but struct now"},
		{asValues(t, JSON[struct{ *Home }](), JSON[struct {
			*Home `json:"Home"`
		}]()), "value.Home is embedded(pointer(struct)) in the file, but pointer(struct) now"},
		{asValues(t, Binary[netip.Addr](), Binary[netip.Prefix]()), "value is Binary[Addr] in the file, but Binary[Prefix] now"},
		{asValues(t, customOf[boxed[rising]](), Slice(Bytes())), "value is Custom[boxed[rising]] in the file, but Slice(Bytes) now"},
	} {
		if !errors.Is(test.err, ErrOtherEncoding) || test.err.Error() != ErrOtherEncoding.Error()+": "+test.want {
			t.Errorf("got  %v\nwant %s", test.err, test.want)
		}
	}
	wantMessage(t, asKeys(t, For[rising](), For[many]()), "key.F is not in the file; and more")
}

func TestDescriptionsIgnoreWhatChangesNoBytes(t *testing.T) {
	type moved struct {
		A     time.Duration
		B     string
		Cache func() `tungsort:"-"`
	}
	type unrolled []nest
	for i, err := range []error{
		asKeys(t, For[rising](), For[moved]()),
		asKeys(t, For[nest](), For[unrolled]()),
		asKeys(t, Int(), Int64()),
		asKeys(t, personBy(lastName, homeZip), personBy(lastName, homeZip)),
		asValues(t, For[rising](), For[falling]()),
		asValues(t, String(), Descending(OrderedBy(String(), strings.Compare))),
	} {
		if err != nil {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func checkPinned(stored []byte) error {
	type row struct {
		Key    everything
		Person person
	}
	type document struct {
		At    time.Time `json:"at"`
		Count int       `json:",string"`
		Extra map[string]any
	}
	keys := Composite([]Field[row]{
		FieldOf(Descending(For[everything]()), func(r *row) *everything { return &r.Key }),
		FieldOf(personBy(lastName, homeZip), func(r *row) *person { return &r.Person }),
		unnamedField[row](Empty()), unnamedField[row](Bool()), unnamedField[row](Uint32()), unnamedField[row](Uint()),
		unnamedField[row](Float32()), unnamedField[row](Float64()), unnamedField[row](Time()), unnamedField[row](Bytes()),
		unnamedField[row](durations), unnamedField[row](Binary[netip.Addr]()), unnamedField[row](customOf[[]person]()),
	})
	values := Optional(Slice(JSON[document]()), sortkey.AbsentLast)
	return readerError(stored, OrderedBy(keys, func(_, _ row) int { return 0 }), values)
}

func unnamedField[T, F any](s Serializer[F]) Field[T] {
	return FieldOf(s, func(*T) *F { panic("needs more than a zero value") })
}

func readPinned(t testkit.TB) []byte {
	stored, err := os.ReadFile("testdata/description-v1.json")
	testkit.Must(t, err)
	return stored
}

// Users' files hold descriptions, so every release must accept this one.
func TestStoredDescriptionStillMatches(t *testing.T) {
	testkit.Must(t, checkPinned(readPinned(t)))
}

func TestUnreadableDescriptionsAreRefused(t *testing.T) {
	for _, stored := range []string{
		``, `null`, `{"version":1`, `{"nodes":[{"kind":"Bool"}]}`, `{"version":1,"key":-1,"nodes":[{"kind":"Bool"}]}`,
		`{"version":1,"nodes":[{"kind":"For","parts":[{"node":1}]}]}`,
	} {
		if err := readerError([]byte(stored), Bool(), Bool()); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("%s: %v", stored, err)
		}
	}
	wantMessage(t, readerError([]byte(`{"version":2,"key":"new"}`), Bool(), Bool()), "version 2")
}

func FuzzReaderOf(f *testing.F) {
	f.Add(readPinned(f))
	f.Add([]byte(`{"version":1,"nodes":[{"kind":"OrderedBy","parts":[{"node":0}]}]}`))
	f.Fuzz(func(t *testing.T, stored []byte) {
		err := checkPinned(stored)
		if err != nil && !errors.Is(err, ErrOtherEncoding) && !errors.Is(err, errs.ErrCorrupt) {
			wantMessage(t, err, "this release reads only")
		}
	})
}

func describedAs[K, V any](t testkit.TB, keys Serializer[K], values Serializer[V]) []byte {
	stored, err := Describe(keys, values)
	testkit.Must(t, err)
	return stored
}

func TestStoredDescriptionsAreMatchedWithEachOther(t *testing.T) {
	prefixes := For[netip.Prefix]()
	first := describedAs(t, prefixes, For[rising]())
	testkit.Must(t, MatchDescriptions(first, describedAs(t, prefixes, For[falling]())))
	for _, test := range []struct {
		second []byte
		want   error
		says   string
	}{
		{describedAs(t, Serializer[netip.Prefix]{prefixes.forms.legacy}, Int()), ErrOtherOrder, "key is prefix in the first file, but struct in the second"},
		{describedAs(t, prefixes, For[person]()), ErrOtherEncoding, "value.A is not in the second"},
		{[]byte("{}"), errs.ErrCorrupt, "description"},
	} {
		if err := MatchDescriptions(first, test.second); !errors.Is(err, test.want) || !strings.Contains(err.Error(), test.says) {
			t.Errorf("got %v, want %v with %q", err, test.want, test.says)
		}
	}
}

func TestDescriptionsAreToldFromOtherMeta(t *testing.T) {
	for meta, want := range map[string]bool{
		string(readPinned(t)): true, `{"version":2,"nodes":{}}`: true,
		``: false, `text`: false, `{"version":1}`: false, `{"version":7}`: false, `{"version":1,"nodes":[]}`: false,
	} {
		if IsDescription([]byte(meta)) != want {
			t.Errorf("that %.40q is a description is %t", meta, !want)
		}
	}
}

func TestACustomOrderIsFoundInADescription(t *testing.T) {
	custom := OrderedBy(Int64(), cmp.Compare)
	wrapped := Descending(Convert(custom, time.Duration.Nanoseconds, func(n int64) time.Duration { return time.Duration(n) }))
	for stored, want := range map[string]bool{
		string(describedAs(t, custom, Empty())):  true,
		string(describedAs(t, wrapped, Empty())): true,
		string(describedAs(t, Descending(durations), Composite([]Field[bool]{unnamedField[bool](custom)}))): false,
		`{"version":1,"nodes":[{"kind":"Descending","parts":[{"node":0}]}]}`:                                false,
	} {
		if got, err := HasCustomOrder([]byte(stored)); got != want || err != nil {
			t.Errorf("%s: %t, %v", stored, got, err)
		}
	}
}
