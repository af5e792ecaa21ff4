package tungsort

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/sortkey"
)

// The files here were committed by the release that wrote every key field by field, and are never written again.
const storedDir = "testdata/typed-v1/"

func squeezed(v any) string { return strings.Join(strings.Fields(fmt.Sprint(v)), " ") }

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s gives %.2000s, want %.2000s", what, squeezed(got), squeezed(want))
	}
}

// recordsOf returns a file's meta, and the bytes of its keys and values.
func recordsOf(t *testing.T, prefix string) (meta string, records []Pair[string, string]) {
	f, err := partfile.Open(prefix)
	testkit.Must(t, err)
	defer f.Close()
	for record, err := range f.Records(t.Context(), 0, 1) {
		testkit.Must(t, err)
		records = append(records, Pair[string, string]{string(record.Key), string(record.Value)})
	}
	return string(f.Meta()), records
}

// padded gives each key a value that fills a block, so that the file has fences to seek by.
func padded[K any](keys []K) (pairs []Pair[K, string]) {
	for i, key := range keys {
		pairs = append(pairs, Pair[K, string]{key, fmt.Sprint(i, strings.Repeat(" ", 40<<10))})
	}
	return pairs
}

// checkOldOrder takes the keys of a stored file in its order. current orders them for a new sorter.
func checkOldOrder[K any](t *testing.T, name string, keys, current Serializer[K], inOrder ...K) {
	t.Run(name, func(t *testing.T) {
		ctx, want := t.Context(), padded(inOrder)
		f := opened(t, storedDir+name, keys, String, OpenOptions{})
		all, err := collect(f.All(ctx))
		testkit.Must(t, err)
		wantEqual(t, "All", all, want)
		groups, err := count(f.Groups(ctx))
		testkit.Must(t, err)
		wantEqual(t, "Groups", groups, len(want))

		_, records := recordsOf(t, storedDir+name)
		for i, pair := range want {
			value, _, errGet := f.Get(ctx, pair.Key)
			rest, errRange := collect(f.Range(ctx, &pair.Key, nil))
			undescribed, errDecode := keys.DecodeKey([]byte(records[i].Key))
			testkit.Must(t, errors.Join(errGet, errRange, errDecode))
			wantEqual(t, "Get", value, pair.Value)
			wantEqual(t, "Range", rest, want[i:])
			wantEqual(t, "DecodeKey", undescribed, pair.Key)
		}

		bounds, err := f.Split(ctx, 2)
		if err != nil || len(bounds) != 1 {
			t.Fatalf("Split gives %v, %v", bounds, err)
		}
		head, errHead := collect(f.Range(ctx, nil, &bounds[0]))
		tail, errTail := collect(f.Range(ctx, &bounds[0], nil))
		testkit.Must(t, errors.Join(errHead, errTail))
		wantEqual(t, "Split", append(head, tail...), want)

		twin := opened(t, storedDir+name, keys, String, OpenOptions{})
		merged, errMerge := collect(Merge(ctx, f, twin))
		rows, errJoin := count(Join(ctx, f, twin, FullJoin))
		testkit.Must(t, errors.Join(errMerge, errJoin))
		var doubled []Pair[K, string]
		for _, pair := range want {
			doubled = append(doubled, pair, pair)
		}
		wantEqual(t, "Merge", merged, doubled)
		wantEqual(t, "Join", rows, len(want))

		sorter := sorterOf(t, current, String, Options{}, want)
		for _, fresh := range []Sorted[K, string]{sorter, opened(t, commitOf(t, sorter), current, String, OpenOptions{})} {
			wantFailure(t, Merge(ctx, f, fresh), ErrOtherOrder)
			wantFailure(t, Join(ctx, fresh, f, InnerJoin), ErrOtherOrder)
		}
	})
}

func TestStoredFilesOpenInTheirOwnOrder(t *testing.T) {
	nulls := For[sql.NullInt64]()
	checkOldOrder(t, "null", nulls, nulls, sql.NullInt64{Int64: -1, Valid: true}, sql.NullInt64{}, sql.NullInt64{Valid: true}, sql.NullInt64{Int64: 7})

	ips := For[net.IP]()
	checkOldOrder(t, "ip", ips, ips, nil, net.ParseIP("::1"), net.ParseIP("10.0.0.1"), net.IP{9, 0, 0, 1}, net.IP{10, 0, 0, 1})

	prefixes, parse := For[netip.Prefix](), netip.MustParsePrefix
	checkOldOrder(t, "prefix", prefixes, prefixes, netip.Prefix{}, parse("10.0.0.0/16"), parse("10.9.0.0/8"), parse("::/0"))

	type nested struct {
		Tags    sql.Null[[]string] `tungsort:"desc"`
		Network net.IPNet
		Lock    *sync.Mutex
	}
	held := new(sync.Mutex)
	held.Lock()
	defer held.Unlock()
	checkOldOrder(t, "nested", For[nested](), For[nested](),
		nested{Tags: sql.Null[[]string]{V: []string{"a"}}}, nested{Tags: sql.Null[[]string]{Valid: true}},
		nested{Lock: new(sync.Mutex)}, nested{Lock: held},
		nested{Network: net.IPNet{IP: net.IP{10, 0, 0, 0}, Mask: net.CIDRMask(104, 128)}})

	type name struct{ sql.NullString }
	type row struct{ Name *name }
	names := Convert(For[sql.NullString](), func(n name) sql.NullString { return n.NullString }, func(s sql.NullString) name { return name{s} })
	rows := Composite(FieldOf(Descending(Optional(names, sortkey.AbsentLast)), func(r *row) **name { return &r.Name }))
	checkOldOrder(t, "wrapped", rows, rows, row{&name{sql.NullString{String: "b"}}}, row{&name{sql.NullString{String: "a", Valid: true}}}, row{})

	byPayload := Descending(OrderedBy(nulls, func(a, b sql.NullInt64) int { return cmp.Compare(a.Int64, b.Int64) }))
	checkOldOrder(t, "custom-order", byPayload, byPayload, sql.NullInt64{Int64: 3}, sql.NullInt64{Int64: 2, Valid: true}, sql.NullInt64{Int64: 1})

	byMagnitude := OrderedBy(For[*big.Int](), (*big.Int).CmpAbs)
	checkOldOrder(t, "bigint", byMagnitude, byMagnitude, new(big.Int), big.NewInt(-1), big.NewInt(2), big.NewInt(-300))
}

func TestStoredFilesOpenWithKeysThatAreNowRefused(t *testing.T) {
	byLength := func(a, b json.Number) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
	checkOldOrder(t, "number", For[json.Number](), OrderedBy(For[json.Number](), byLength), "-1", "10", "9")

	buffers, text := For[*bytes.Buffer](), bytes.NewBufferString
	checkOldOrder(t, "buffer", buffers, Convert(String, (*bytes.Buffer).String, text), text("a"), text("b"), text("c"))

	if _, err := New(t.Context(), For[json.Number](), String, Options{}); !errors.Is(err, ErrUnordered) {
		t.Errorf("a new sorter of json.Number: %v", err)
	}
}

// checkUnchanged takes the pairs that a stored file gives back. Written anew, they have its bytes and description.
func checkUnchanged[K, V any](t *testing.T, name string, keys Serializer[K], values Serializer[V], want ...Pair[K, V]) {
	f := opened(t, storedDir+name, keys, values, OpenOptions{})
	sorter := sorterOf(t, keys, values, Options{}, want)
	all, errAll := collect(f.All(t.Context()))
	merged, errMerge := count(Merge(t.Context(), f, sorter))
	testkit.Must(t, errors.Join(errAll, errMerge))
	wantEqual(t, "All", all, want)
	wantEqual(t, "Merge", merged, 2*len(want))

	oldMeta, oldRecords := recordsOf(t, storedDir+name)
	newMeta, newRecords := recordsOf(t, commitOf(t, sorter))
	wantEqual(t, "a new description", newMeta, oldMeta)
	wantEqual(t, "a new commit", newRecords, oldRecords)
}

// The value was added with its time an hour east, -0 and an empty slice, which that release did not keep.
func TestAStoredCompositeValueStillOpens(t *testing.T) {
	type visit struct {
		At    time.Time
		Score float64
		Pages []string
		User  sql.NullString
		From  net.IP
	}
	visits := Composite(
		FieldOf(Time, func(v *visit) *time.Time { return &v.At }),
		FieldOf(Descending(Float64), func(v *visit) *float64 { return &v.Score }),
		FieldOf(For[[]string](), func(v *visit) *[]string { return &v.Pages }),
		FieldOf(For[sql.NullString](), func(v *visit) *sql.NullString { return &v.User }),
		FieldOf(For[net.IP](), func(v *visit) *net.IP { return &v.From }),
	)
	stored := visit{time.Unix(1, 2).UTC(), 0, nil, sql.NullString{String: "stale"}, net.ParseIP("10.0.0.1")}
	checkUnchanged(t, "composite-value", Int, visits, Pair[int, visit]{1, stored})

	type account struct{ Balance *big.Int }
	accounts := Composite(FieldOf(For[*big.Int](), func(a *account) **big.Int { return &a.Balance }))
	checkUnchanged(t, "composite-bigint", Int, accounts, Pair[int, account]{1, account{big.NewInt(-300)}})
}

// everyType has each kind of node under For.
type everyType struct {
	Bool       bool
	Int8       int8
	Int16      int16 `tungsort:"desc"`
	Int32      int32
	Int64      int64
	Uint8      uint8
	Uint16     uint16
	Uint32     uint32
	Uint64     uint64
	Float32    float32
	Float64    float64
	Complex64  complex64
	Complex128 complex128
	String     string
	Bytes      []byte
	Time       time.Time
	AddrPort   netip.AddrPort
	Array      [2]int
	Map        map[string]uint
	Slice      []*everyType
}

// everyJSON has each kind of node that only JSON has.
type everyJSON struct {
	storedValue
	At    time.Time `json:"at"`
	Count int       `json:",string"`
	Extra any
	Done  chan int `json:",omitzero"`
}

// everySerializer has a field for each serializer but JSON, and for a list of shuffle.GroupByKey.
type everySerializer struct {
	Bool    bool
	Int32   int32
	Int64   [1]time.Duration
	Uint32  uint32
	Uint64  *uint64
	Float32 *float32
	Float64 float64
	Time    time.Time
	String  string
	Bytes   []byte
	Empty   struct{}
	Binary  netip.Addr
	Custom  int
	For     everyType
}

func TestAStoredFileOfEveryKindOfNodeIsUnchanged(t *testing.T) {
	type key = everySerializer
	keys := OrderedBy(Composite(
		FieldOf(Bool, func(k *key) *bool { return &k.Bool }),
		FieldOf(Descending(Int32), func(k *key) *int32 { return &k.Int32 }),
		FieldOf(durations, func(k *key) *time.Duration { return &k.Int64[0] }),
		FieldOf(Uint32, func(k *key) *uint32 { return &k.Uint32 }),
		FieldOf(Optional(Uint64, sortkey.AbsentFirst), func(k *key) **uint64 { return &k.Uint64 }),
		FieldOf(Optional(Float32, sortkey.AbsentLast), func(k *key) **float32 { return &k.Float32 }),
		FieldOf(Float64, func(k *key) *float64 { return &k.Float64 }),
		FieldOf(Time, func(k *key) *time.Time { return &k.Time }),
		FieldOf(String, func(k *key) *string { return &k.String }),
		FieldOf(Bytes, func(k *key) *[]byte { return &k.Bytes }),
		FieldOf(Empty, func(k *key) *struct{} { return &k.Empty }),
		FieldOf(Binary[netip.Addr](), func(k *key) *netip.Addr { return &k.Binary }),
		FieldOf(Custom(Int.AppendValue, Int.DecodeValue), func(k *key) *int { return &k.Custom }),
		FieldOf(For[everyType](), func(k *key) *everyType { return &k.For }),
	), func(a, b key) int { return cmp.Compare(a.Custom, b.Custom) })
	at, addr := time.Unix(1, 2).UTC(), netip.MustParseAddrPort("[fe80::1%a]:80")
	typeFull := everyType{
		true, -1, -2, -3, -4, 5, 6, 7, 8, -1.5, math.Inf(1), 1i, 2i, "a\x00", []byte{0, 1}, at, addr,
		[2]int{1, 2}, map[string]uint{"a": 1, "b": 2}, []*everyType{nil, {}},
	}
	keyFull := key{true, -1, [1]time.Duration{2}, 3, new(uint64(4)), new(float32(5)), -6, at, "a", []byte{0}, struct{}{}, addr.Addr(), 7, typeFull}
	checkUnchanged(t, "every-key", keys, wrap(typed.Slice(typed.JSON[everyJSON]())),
		Pair[key, []everyJSON]{key{Bytes: []byte{}}, nil},
		Pair[key, []everyJSON]{keyFull, []everyJSON{{}, {storedValue{"/", 1}, at, 2, "extra", nil}}})

	type value struct {
		Every  everyType
		Null   sql.NullInt64
		IP     net.IP
		Prefix netip.Prefix
		Number json.Number
	}
	checkUnchanged(t, "every-value", For[netip.AddrPort](), For[value](),
		Pair[netip.AddrPort, value]{},
		Pair[netip.AddrPort, value]{addr, value{typeFull, sql.NullInt64{Int64: 7}, net.ParseIP("10.0.0.1"), netip.MustParsePrefix("10.0.0.1/8"), "1.0"}})
}

func TestStoredFilesOpenWithChangedStructs(t *testing.T) {
	type visit struct {
		Referrer *string
		Score    float64
		URL      string `tungsort:"was=Page"`
	}
	var visits []Pair[storedKey, visit]
	for _, pair := range storedPairs {
		visits = append(visits, Pair[storedKey, visit]{pair.Key, visit{nil, pair.Value.Score, pair.Value.Page}})
	}
	testkit.Must(t, differs(opened(t, storedDir+"pairs", For[storedKey](), For[visit](), OpenOptions{}).All(t.Context()), visits))

	type fewTypes struct {
		Slice     []*fewTypes
		Bytes     []uint16
		Int8      float32
		Uint32    int64
		Float32   float64
		Complex64 complex128
		Map       map[string]uint64
	}
	type value struct {
		Number json.Number
		Few    fewTypes `tungsort:"was=Every"`
		Note   string   `tungsort:"new"`
	}
	all, err := collect(opened(t, storedDir+"every-value", For[netip.AddrPort](), For[value](), OpenOptions{}).All(t.Context()))
	testkit.Must(t, err)
	few := fewTypes{[]*fewTypes{nil, {}}, []uint16{0, 1}, -1, 7, -1.5, 1i, map[string]uint64{"a": 1, "b": 2}}
	wantEqual(t, "All", all, []Pair[netip.AddrPort, value]{{}, {netip.MustParseAddrPort("[fe80::1%a]:80"), value{"1.0", few, ""}}})

	for says, err := range map[string]error{
		`tag URL tungsort:"was=Page"`: openError(t, storedDir+"pairs", For[storedKey](), For[struct{ URL string }](), OpenOptions{}),
		"value.Score is float64":      openError(t, storedDir+"pairs", For[storedKey](), For[struct{ Score float32 }](), OpenOptions{}),
		"key.At is in the file":       openError(t, storedDir+"pairs", For[struct{ User string }](), For[storedValue](), OpenOptions{}),
	} {
		if !errors.Is(err, ErrOtherEncoding) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want ErrOtherEncoding with %q", err, says)
		}
	}
}
