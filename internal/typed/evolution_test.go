package typed

import (
	"bytes"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

func wantOtherEncoding(t *testing.T, err error, says ...string) {
	t.Helper()
	if !errors.Is(err, ErrOtherEncoding) {
		t.Errorf("got %v, want ErrOtherEncoding with %q", err, says)
	}
	wantMessage(t, err, says...)
}

// wantReadWith writes stored with old, and reads it with now.
func wantReadWith[A, B any](t *testing.T, old Serializer[A], now Serializer[B], stored A, want B, dropped ...string) {
	t.Helper()
	testkit.Must(t, errors.Join(old.Err(), now.Err()))
	written, err := old.Value().Append(nil, stored)
	testkit.Must(t, err)
	reader, err := ReaderOf(describedAs(t, Empty(), old), Empty(), now)
	testkit.Must(t, err)
	got, err := reader.Decoder.Decode(written)
	if err != nil || !reflect.DeepEqual(got, want) || !slices.Equal(reader.Dropped, dropped) {
		t.Errorf("got %+v without %q, %v; want %+v without %q", got, reader.Dropped, err, want, dropped)
	}
	if unchanged := bytes.Equal(describedAs(t, Empty(), old), describedAs(t, Empty(), now)); reader.Changed == unchanged {
		t.Errorf("that a %T has changed is %t", want, reader.Changed)
	}
}

func wantRead[A, B any](t *testing.T, stored A, want B, dropped ...string) {
	t.Helper()
	wantReadWith(t, For[A](), For[B](), stored, want, dropped...)
}

func TestRenamesAreFollowed(t *testing.T) {
	type chained struct {
		C int `tungsort:"was=B,was=A"`
	}
	wantRead(t, struct{ A int }{1}, chained{1})
	wantRead(t, struct{ B int }{1}, chained{1})
	wantRead(t, chained{1}, chained{1})
	wantRead(t, struct{ A, C int }{1, 2}, chained{2}, "value.A")
	wantOtherEncoding(t, asValues(t, For[struct{ A, B int }](), For[chained]()), "value.C was both B and A")

	type reused struct {
		A int
		C int `tungsort:"was=A,was=B"`
	}
	wantRead(t, struct{ A int }{1}, reused{C: 1})
	wantRead(t, struct{ A, B int }{1, 2}, reused{1, 2})
	wantRead(t, struct{ C, A int }{1, 2}, reused{2, 1})

	type shifted struct {
		B int `tungsort:"was=A"`
		C int `tungsort:"was=B"`
	}
	wantRead(t, struct{ A, B int }{1, 2}, shifted{1, 2})
	wantRead(t, shifted{1, 2}, shifted{1, 2})

	type replaced struct {
		B int `tungsort:"new"`
		C int
	}
	wantRead(t, struct{ A, C int }{1, 2}, replaced{C: 2}, "value.A")
	wantOtherEncoding(t, asValues(t, For[struct{ A int }](), For[replaced]()), "lost value.A and gained value.C", `tag C tungsort:"was=A"`)
}

func TestAKeyDoesNotChange(t *testing.T) {
	type renamed struct {
		A int    `tungsort:"new"`
		C string `tungsort:"was=B"`
	}
	type late struct {
		P *int `tungsort:"nilLast"`
	}
	testkit.Must(t, asKeys(t, For[struct {
		A int
		C string
	}](), For[renamed]()))
	wantOtherEncoding(t, asKeys(t, For[rising](), For[renamed]()), "key.B is in the file, but is gone now")
	wantOtherEncoding(t, asKeys(t, For[int32](), For[int64]()), "key is int32")
	wantOtherEncoding(t, asKeys(t, For[struct{ P *int }](), For[late]()), "key.P is pointer(int64) in the file, but nilLast(pointer(int64)) now")
	testkit.Must(t, asValues(t, For[struct{ P *int }](), For[late]()))
}

func TestBadTagsAreRefused(t *testing.T) {
	for tags, says := range map[[2]string]string{
		{"desc,desc"}:      `.A is tagged tungsort:"desc,desc", but "desc" is there twice`,
		{"-,desc"}:         `"-" alone`,
		{"desc,"}:          `"-" alone`,
		{"desc, new"}:      `"-" alone`,
		{"was="}:           `"" is not the name of a field`,
		{"was=X.Y"}:        `"X.Y" is not the name of a field`,
		{"nilLast"}:        ".A is tagged nilLast, but has the type []int",
		{"was=A"}:          "tags of A lead back to its own name",
		{"was=B", "was=A"}: "tags of A lead back to its own name",
		{"was=X", "was=X"}: "A and B are both tagged was=X",
	} {
		field := func(name, tag string) reflect.StructField {
			return reflect.StructField{Name: name, Type: reflect.TypeFor[[]int](), Tag: reflect.StructTag(fmt.Sprintf("tungsort:%q", tag))}
		}
		wantMessage(t, forType(reflect.StructOf([]reflect.StructField{field("A", tags[0]), field("B", tags[1])})).Err(), says)
	}
}

type (
	oldBranch struct {
		Size     int16
		Notes    graph
		Children []oldBranch
		Next     *oldBranch
	}
	newBranch struct {
		Next  *newBranch
		Kids  []newBranch `tungsort:"was=Children"`
		Size  float32
		Added string `tungsort:"new"`
	}
)

var anOldBranch = oldBranch{-1, graph{"a": {"b": nil}}, []oldBranch{{Size: 2}}, &oldBranch{Size: 3, Notes: graph{}}}

func TestANullableNumberGrows(t *testing.T) {
	wantRead(t, sql.NullInt32{Int32: -7, Valid: true}, sql.NullInt64{Int64: -7, Valid: true})
	wantRead(t, []sql.NullString{{}, {String: "a", Valid: true}}, []sql.Null[string]{{}, {V: "a", Valid: true}})
}

func TestRecursiveTypesChange(t *testing.T) {
	wantRead(t, anOldBranch, newBranch{&newBranch{Size: 3}, []newBranch{{Size: 2}}, -1, ""}, "value.Notes")
	wantRead(t, anOldBranch, struct{ Size int }{-1}, "value.Notes", "value.Children", "value.Next")
}

func TestEmptyAndFlattenedTypesChange(t *testing.T) {
	type one struct{ A int8 }
	wantRead(t, make([]struct{}, 2), make([]one, 2))
	wantRead(t, []one{{1}, {2}}, make([]struct{}, 2), "value[].A")
	wantRead(t, [2]one{{1}, {2}}, [2]struct{}{}, "value[].A")
	wantRead(t, map[struct{}]*struct{}{{}: {}}, map[one]*one{{}: {}})
	wantRead(t, []byte{0, 255}, []uint16{0, 255})
	wantRead(t, [2]byte{0, 255}, [2]int16{0, 255})
	wantOtherEncoding(t, asValues(t, For[[]byte](), For[[]int8]()), "value[] is uint8 in the file, but int8 now")
	wantOtherEncoding(t, asValues(t, For[[]byte](), For[string]()), "value is bytes")
	wantOtherEncoding(t, asValues(t, For[time.Time](), For[struct{}]()), "value is time")
	wantOtherEncoding(t, asValues(t, For[one](), For[netip.Addr]()), "but addr now")
}

func TestTheKeyOfAMapLosesNoField(t *testing.T) {
	type point struct{ X, Y int8 }
	type wider struct{ Y, X, Z int }
	type plot[P comparable] struct {
		Origins []P
		Counts  map[[1]P]int
	}
	wantRead(t, map[point]int{{1, 2}: 3, {2, 1}: 4}, map[wider]int{{2, 1, 0}: 3, {1, 2, 0}: 4})
	wantOtherEncoding(t, asValues(t, For[plot[point]](), For[plot[struct{ X int8 }]]()), "value.Counts[key][].Y", "could become one")
}

type wrapping[T any] struct{ inner T }

func wrapped[T any](s Serializer[T]) Serializer[*any] {
	converted := Convert(s, func(v any) T { return v.(T) }, func(v T) any { return v })
	return Optional(Descending(OrderedBy(Descending(converted), func(_, _ any) int { return 0 })), sortkey.AbsentLast)
}

func TestStructsChangeInsideOtherSerializers(t *testing.T) {
	type before struct{ A, B int8 }
	type after struct{ B int }
	wantReadWith(t, wrapped(For[before]()), wrapped(For[after]()), new(any(before{1, 2})), new(any(after{2})), "value.A")
	wantReadWith(t, For[wrapping[[]*before]](Use(For[*before]())), For[wrapping[[]*after]](Use(For[*after]())),
		wrapping[[]*before]{[]*before{nil, {1, 2}}}, wrapping[[]*after]{[]*after{nil, {2}}}, "value.inner[].A")
	wantReadWith(t, For[wrapping[[]any]](Use(JSON[any]())), For[struct{}](), wrapping[[]any]{[]any{nil, "a"}}, struct{}{}, "value.inner")

	wantOtherEncoding(t, asValues(t, JSON[before](), JSON[after]()), "value.A")
	wantOtherEncoding(t, asValues(t, For[before](), For[before](Use(For[int8]()))), "value.A is int8 in the file, but Use(For(int8)) now")
	wantOtherEncoding(t, asValues(t,
		Composite([]Field[wrapping[before]]{FieldOf(For[before](), func(w *wrapping[before]) *before { return &w.inner })}),
		Composite([]Field[wrapping[after]]{FieldOf(For[after](), func(w *wrapping[after]) *after { return &w.inner })})), "value.inner.A")
}

// withField describes For of a struct whose one field is node 3, the first of nodes.
func withField(nodes ...string) []byte {
	return []byte(`{"version":1,"value":1,"nodes":[{"kind":"Empty"},{"kind":"For","parts":[{"node":2}]},` +
		`{"kind":"struct","parts":[{"name":"next","node":3}]},` + strings.Join(nodes, ",") + `]}`)
}

// nested gives n nodes from node 3 on. Each is format with the index of the next, and the last is an empty struct.
func nested(n int, format string) (nodes []string) {
	for i := range n {
		nodes = append(nodes, fmt.Sprintf(format, 4+i))
	}
	return append(nodes, `{"kind":"struct"}`)
}

func TestDamagedDescriptionsOfValuesAreRefused(t *testing.T) {
	for _, stored := range [][]byte{
		withField(`{"kind":"struct","parts":[{"name":"A","node":3}]}`),
		withField(`{"kind":"array","length":1,"parts":[{"node":3}]}`),
		withField(`{"kind":"array","length":-1,"parts":[{"node":4}]}`, `{"kind":"bool"}`),
		withField(`{"kind":"pointer"}`),
		withField(`{"kind":"map","parts":[{"node":2}]}`),
		withField(`{"kind":"int7"}`),
		withField(nested(10_000, `{"kind":"struct","parts":[{"name":"A","node":%d}]}`)...),
	} {
		if err := readerError(stored, Empty(), For[struct{}]()); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("%.300s: %v", stored, err)
		}
	}
	unrolled := withField(nested(maxTypeDepth+1, `{"kind":"pointer","parts":[{"node":%d}]}`)...)
	if err := readerError(unrolled, Empty(), For[struct{ next self }]()); !errors.Is(err, errs.ErrCorrupt) {
		t.Errorf("an unrolled type: %v", err)
	}
	wantOtherEncoding(t, readerError(withField(`{"kind":"int8","length":1}`), Empty(), For[struct{ next int8 }]()), "value.next")
}

func TestSkippingTakesLittleWhateverIsDescribed(t *testing.T) {
	decoderOf := func(nodes ...string) Encoding[struct{}] {
		reader, err := ReaderOf(withField(nodes...), Empty(), For[struct{}]())
		testkit.Must(t, err)
		return reader.Decoder.encoding
	}
	const hugeArray = `{"kind":"array","length":2147483647,"parts":[{"node":%d}]}`
	for _, empty := range [][]string{nested(60, `{"kind":"struct","parts":[{"node":%d},{"node":%[1]d}]}`), nested(3, hugeArray)} {
		_, err := decoderOf(empty...).Decode(nil)
		testkit.Must(t, err)
	}
	huge := binary.AppendUvarint(nil, math.MaxUint64)
	for _, element := range []string{`{"kind":"int64"}`, `{"kind":"string"}`} {
		refusesCheaply(t, decoderOf(append(nested(3, hugeArray)[:3], element)...), make([]byte, 100))
	}
	refusesCheaply(t, decoderOf(nested(1, `{"kind":"slice","parts":[{"node":%d}]}`)...), huge)
	refusesCheaply(t, decoderOf(nested(1, `{"kind":"map","parts":[{"node":%d},{"node":%[1]d}]}`)...), huge)
	refusesCheaply(t, decoderOf(`{"kind":"slice","parts":[{"node":3}]}`), huge)
	_, err := decoderOf(`{"kind":"pointer","parts":[{"node":3}]}`).Decode(bytes.Repeat([]byte{markOne}, 2*maxDepth))
	wantMessage(t, err, ".next", "more than 10000 deep")
}

func FuzzChangedValue(f *testing.F) {
	written, err := For[oldBranch]().Value().Append(nil, anOldBranch)
	testkit.Must(f, err)
	f.Add(describedAs(f, Empty(), For[oldBranch]()), written)
	f.Add(describedAs(f, Empty(), For[wrapping[everything]]()), make([]byte, 200))
	f.Fuzz(func(t *testing.T, stored, src []byte) {
		decodesOrRefuses[newBranch](t, stored, src)
		decodesOrRefuses[struct{}](t, stored, src)
	})
}

func decodesOrRefuses[T any](t *testing.T, stored, src []byte) {
	reader, err := ReaderOf(stored, Empty(), For[T]())
	if err != nil {
		return
	}
	if _, err := reader.Decoder.Decode(src); err != nil && !errors.Is(err, sortkey.ErrMalformed) {
		t.Errorf("%x under %s: %v", src, stored, err)
	}
}
