package tungsort_test

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

func TestForSortsStructsThroughSpills(t *testing.T) {
	t.Parallel()
	type rank struct {
		team  string
		score float64 `tungsort:"desc"`
	}
	type player struct {
		rank
		goals map[string]int
	}
	s, err := tungsort.New(t.Context(), tungsort.For[rank](), tungsort.For[player](), tungsort.Options{Memory: 1 << 20, TempDir: t.TempDir()})
	testkit.Must(t, err)
	defer s.Close()
	r := testkit.Rand(1)
	players := make([]player, 30_000)
	for i := range players {
		players[i] = player{rank{fmt.Sprint("team ", r.IntN(20)), math.Sqrt(float64(r.IntN(50) - 2))}, map[string]int{"home": i}}
		testkit.Must(t, s.Add(players[i].rank, players[i]))
	}
	slices.SortStableFunc(players, func(a, b player) int { return cmp.Or(cmp.Compare(a.team, b.team), cmp.Compare(b.score, a.score)) })
	for pair, err := range s.All(t.Context()) {
		testkit.Must(t, err)
		if got, want := fmt.Sprint(pair.Key, pair.Value), fmt.Sprint(players[0].rank, players[0]); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		players = players[1:]
	}
	if len(players) > 0 || s.Stats().Spills == 0 {
		t.Errorf("%d pairs are missing after %d spills", len(players), s.Stats().Spills)
	}
}

func newError[K, V any](t *testing.T, keys tungsort.Serializer[K], values tungsort.Serializer[V]) error {
	s, err := tungsort.New(t.Context(), keys, values, tungsort.Options{})
	if err != nil {
		return err
	}
	return s.Close()
}

func TestNewNamesTheFieldThatForRefuses(t *testing.T) {
	type job struct{ Done chan int }
	type batch struct{ first job }
	jobs := tungsort.For[job]()
	_, errAppend := jobs.AppendKey(nil, job{})
	_, errDecode := jobs.DecodeValue(nil)
	for i, err := range []error{
		errAppend, errDecode,
		newError(t, jobs, tungsort.Int),
		newError(t, tungsort.Int, jobs),
		newError(t, tungsort.Descending(tungsort.OrderedBy(jobs, func(_, _ job) int { return 0 })), tungsort.Int),
		newError(t, tungsort.Int, tungsort.Optional(jobs, sortkey.AbsentLast)),
		newError(t, tungsort.Int, tungsort.Convert(jobs, func(b batch) job { return b.first }, func(j job) batch { return batch{j} })),
		newError(t, tungsort.Int, tungsort.Composite(tungsort.FieldOf(jobs, func(b *batch) *job { return &b.first }))),
	} {
		if err == nil || !strings.Contains(err.Error(), "job.Done has the type chan int") {
			t.Errorf("case %d: %v", i, err)
		}
	}

	type post struct{ tags map[string]bool }
	posts := tungsort.For[post]()
	err := newError(t, tungsort.Descending(tungsort.Optional(posts, sortkey.AbsentLast)), tungsort.Int)
	if !errors.Is(err, tungsort.ErrUnordered) || !strings.Contains(err.Error(), "post.tags") {
		t.Errorf("a map in a key: %v", err)
	}
	testkit.Must(t, newError(t, tungsort.OrderedBy(posts, func(a, b post) int { return len(a.tags) - len(b.tags) }), posts))
}

func TestNilFunctionsAreRefusedUpFront(t *testing.T) {
	ints, same := tungsort.Int, func(n int) int { return n }
	for constructor, serializers := range map[string][]tungsort.Serializer[int]{
		"Custom":    {tungsort.Custom(nil, ints.DecodeValue), tungsort.Custom(ints.AppendValue, nil)},
		"Convert":   {tungsort.Convert(ints, nil, same), tungsort.Convert(ints, same, nil)},
		"OrderedBy": {tungsort.OrderedBy(ints, nil)},
		"FieldOf":   {tungsort.Composite(tungsort.FieldOf[int](ints, nil))},
	} {
		for _, s := range serializers {
			_, errOpen := tungsort.Open(t.Context(), "testdata/typed-v1/pairs", ints, s, tungsort.OpenOptions{})
			_, errDecode := s.DecodeKey(nil)
			for i, err := range []error{
				errOpen, errDecode,
				newError(t, s, ints),
				newError(t, ints, s),
				newError(t, ints, tungsort.Optional(tungsort.Descending(s), sortkey.AbsentLast)),
			} {
				if err == nil || !strings.Contains(err.Error(), "tungsort."+constructor+" is nil") {
					t.Errorf("%s, case %d: %v", constructor, i, err)
				}
			}
		}
	}
}

func TestAFailedCallOfASerializerChangesNothing(t *testing.T) {
	type ring struct {
		name string
		next *ring
	}
	loop := &ring{name: "a"}
	loop.next = loop
	if dst, err := tungsort.For[*ring]().AppendValue([]byte("kept"), loop); err == nil || string(dst) != "kept" {
		t.Errorf("a cycle gives %q, %v", dst, err)
	}
	if v, err := tungsort.For[ring]().DecodeValue([]byte("\x01a\x07")); !errors.Is(err, sortkey.ErrMalformed) || v != (ring{}) {
		t.Errorf("a damaged mark gives %v, %v", v, err)
	}
	if _, err := (tungsort.Serializer[int]{}).AppendKey(nil, 1); err == nil {
		t.Error("the zero Serializer encodes")
	}
}

// pin gives a line of testdata/for.txt, once its bytes are seen to decode.
func pin[T any](t *testing.T, name string, v T, with ...tungsort.Override) string {
	s := tungsort.For[T](with...)
	return fmt.Sprintf("%s | %x | %x | %x", name,
		rewritten(t, s.AppendKey, s.DecodeKey, v),
		rewritten(t, tungsort.Descending(s).AppendKey, tungsort.Descending(s).DecodeKey, v),
		rewritten(t, s.AppendValue, s.DecodeValue, v))
}

func rewritten[T any](t *testing.T, write func([]byte, T) ([]byte, error), read func([]byte) (T, error), v T) []byte {
	first, err := write(nil, v)
	testkit.Must(t, err)
	decoded, err := read(first)
	testkit.Must(t, err)
	if second, err := write(nil, decoded); err != nil || !bytes.Equal(first, second) {
		t.Errorf("%v is written as %x, and then as %x, %v", v, first, second, err)
	}
	return first
}

// Users' files hold these bytes, so no release may change them.
func TestForBytesNeverChange(t *testing.T) {
	type record struct {
		Name  string
		_     int32
		score int16 `tungsort:"desc"`
		Cache int   `tungsort:"-"`
		Next  *record
	}
	type late struct {
		Pointer *int8         `tungsort:"nilLast"`
		Null    sql.NullInt16 `tungsort:"nilLast"`
	}
	texts := tungsort.Use(tungsort.Convert(tungsort.String, func(v any) string { return v.(string) }, func(s string) any { return s }))
	got := []string{
		"what | key | descending key | value",
		pin(t, "true", true),
		pin(t, "int8 -2", int8(-2)),
		pin(t, "int16 -2", int16(-2)),
		pin(t, "int32 -2", int32(-2)),
		pin(t, "int64 -2", int64(-2)),
		pin(t, "int -2", -2),
		pin(t, "uint8 2", uint8(2)),
		pin(t, "uint16 258", uint16(258)),
		pin(t, "uint32 258", uint32(258)),
		pin(t, "uint64 258", uint64(258)),
		pin(t, "uint 258", uint(258)),
		pin(t, "uintptr 258", uintptr(258)),
		pin(t, "float32 -1.5", float32(-1.5)),
		pin(t, "float32 NaN", math.Float32frombits(0x7fc00002)),
		pin(t, "float64 1.5", 1.5),
		pin(t, "float64 -0", math.Copysign(0, -1)),
		pin(t, "float64 NaN", math.Float64frombits(0x7ff8000000000002)),
		pin(t, "complex64 1-2i", complex64(1-2i)),
		pin(t, "string with a zero", "a\x00b"),
		pin(t, "string of 9 bytes", "123456789"),
		pin(t, "bytes", []byte{0, 1}),
		pin(t, "nil bytes", []byte(nil)),
		pin(t, "empty bytes", []byte{}),
		pin(t, "time in UTC", time.Unix(1, 2).UTC()),
		pin(t, "time an hour west", time.Unix(1, 2).In(time.FixedZone("", -3600))),
		pin(t, "no address", netip.Addr{}),
		pin(t, "1.2.3.4", netip.MustParseAddr("1.2.3.4")),
		pin(t, "fe80::1%a", netip.MustParseAddr("fe80::1%a")),
		pin(t, "byte array", [2]byte{0, 1}),
		pin(t, "array", [2]int8{0, 1}),
		pin(t, "slice", []int8{0, 1}),
		pin(t, "nil slice", []int8(nil)),
		pin(t, "empty slice", []int8{}),
		pin(t, "slice of empty structs", make([]struct{}, 2)),
		pin(t, "map", map[string]int8{"b": 1, "aa": 2}),
		pin(t, "nil map", map[string]int8(nil)),
		pin(t, "empty map", map[string]int8{}),
		pin(t, "pointer", new(int8(1))),
		pin(t, "nil pointer", (*int8)(nil)),
		pin(t, "struct", record{Name: "a", score: 1, Cache: 9, Next: &record{}}),
		pin(t, "valid NullInt16", sql.NullInt16{Int16: -2, Valid: true}),
		pin(t, "invalid NullInt16", sql.NullInt16{Int16: -2}),
		pin(t, "valid NullString", sql.NullString{String: "a", Valid: true}),
		pin(t, "invalid NullString", sql.NullString{String: "a"}),
		pin(t, "valid Null of a slice", sql.Null[[]int8]{V: []int8{1}, Valid: true}),
		pin(t, "invalid Null of a slice", sql.Null[[]int8]{V: []int8{1}}),
		pin(t, "IP 1.2.3.4 in 16 bytes", net.ParseIP("1.2.3.4")),
		pin(t, "IP fe80::1", net.ParseIP("fe80::1")),
		pin(t, "IP of 1 byte", net.IP{7}),
		pin(t, "IPNet 1.0.0.0/8", net.IPNet{IP: net.IP{1, 0, 0, 0}, Mask: net.CIDRMask(104, 128)}),
		pin(t, "prefix 1.2.3.4/8", netip.MustParsePrefix("1.2.3.4/8")),
		pin(t, "big.Int 0", big.Int{}),
		pin(t, "big.Int 258", *big.NewInt(258)),
		pin(t, "big.Int -258", *big.NewInt(-258)),
		pin(t, "nilLast with nil", late{}),
		pin(t, "nilLast with values", late{new(int8(1)), sql.NullInt16{Int16: -2, Valid: true}}),
		pin(t, "Use of String", "a", tungsort.Use(tungsort.String)),
		pin[any](t, "Use for an interface", "a", texts),
		pin[any](t, "Use for a nil interface", nil, texts),
		pin(t, "Use in a valid Null", sql.Null[any]{V: "a", Valid: true}, texts),
	}
	long := rewritten(t, tungsort.For[*big.Int]().AppendKey, tungsort.For[*big.Int]().DecodeKey, new(big.Int).Lsh(big.NewInt(1), 8*124))
	got = append(got, fmt.Sprintf("start of a pointer to a big.Int of 125 bytes | %x", long[:8]))
	pinned, err := os.ReadFile("testdata/for.txt")
	testkit.Must(t, err)
	want := strings.FieldsFunc(string(pinned), func(r rune) bool { return r == '\r' || r == '\n' })
	if !slices.Equal(got, want) {
		t.Errorf("testdata/for.txt differs from:\n%s", strings.Join(got, "\n"))
	}
}

func ExampleFor() {
	type byUser struct {
		User string
		At   time.Time `tungsort:"desc"`
	}
	ctx := context.Background()
	s, err := tungsort.New(ctx, tungsort.For[byUser](), tungsort.For[Event](), tungsort.Options{})
	check(err)
	defer s.Close()
	for _, event := range events {
		check(s.Add(byUser{event.User, event.At}, event))
	}
	for pair, err := range s.All(ctx) {
		check(err)
		fmt.Println(pair.Key.User, pair.Key.At.Format(time.DateOnly), pair.Value.What)
	}
	// Output:
	// ada 2024-05-03 logout
	// ada 2024-05-01 login
	// bob 2024-05-02 login
}

func ExampleSerializer_AppendKey() {
	keys := tungsort.Descending(tungsort.Uint32)
	written, err := keys.AppendKey(nil, 258)
	check(err)
	n, err := keys.DecodeKey(written)
	check(err)
	fmt.Printf("%x is %d\n", written, n)
	// Output: fffffefd is 258
}
