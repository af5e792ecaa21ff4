package typed

import (
	"bytes"
	"database/sql"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/sortkey"
)

// A keyPart is what a prefix counts. One that is not valid stands for nil.
type keyPart struct {
	value reflect.Value
	depth int // of the pointers before it
}

func partsOf(v reflect.Value, depth int) (parts []keyPart) {
	switch t := v.Type(); {
	case t == timeType, t == stampType, t == ipType, t.PkgPath() == "net/netip", t.PkgPath() == "database/sql", t.PkgPath() == "math/big":
	case t.Kind() == reflect.Pointer && v.IsNil():
		return []keyPart{{depth: depth}}
	case t.Kind() == reflect.Pointer:
		return partsOf(v.Elem(), depth+1)
	case t.Kind() == reflect.String, t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		for i := range v.Len() {
			parts = append(parts, keyPart{v.Index(i), depth})
		}
		return parts
	case t.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			if f.Name != "_" && f.Tag.Get("tungsort") != "-" {
				parts = append(parts, keyPart{exposed(value), depth})
			}
		}
		return parts
	}
	return []keyPart{{v, depth}}
}

// checkPrefixes takes a function that says whether two parts of one type are equal as keys.
func checkPrefixes(t *testing.T, a, b reflect.Value, keyOfB []byte, prefixOfA func(n int) ([]byte, error), equal func(x, y reflect.Value) bool) {
	t.Helper()
	x, y := partsOf(a, 0), partsOf(b, 0)
	shared := true
	for i := range x {
		shared = shared && i < len(y) && x[i].depth == y[i].depth && x[i].value.IsValid() == y[i].value.IsValid() &&
			(!x[i].value.IsValid() || equal(x[i].value, y[i].value))
		if prefix, err := prefixOfA(i + 1); err != nil || bytes.HasPrefix(keyOfB, prefix) != shared {
			t.Fatalf("%d parts of %#v give %x, %v, and %#v gives %x", i+1, a, prefix, err, b, keyOfB)
		}
	}
	_, err := prefixOfA(len(x) + 1)
	wantMessage(t, err, "the key has only")
}

func equalKeys(x, y reflect.Value) bool { return compareValues(x, y, false) == 0 }

func equalLegacyKeys(x, y reflect.Value) bool {
	p := legacyKeys.compile(x.Type(), ascendingKey)
	first, _ := p.append(nil, addressable(x).Addr().UnsafePointer(), nil)
	second, _ := p.append(nil, addressable(y).Addr().UnsafePointer(), nil)
	return bytes.Equal(first, second)
}

func TestPrefixesOfRandomTypes(t *testing.T) {
	t.Parallel()
	r := testkit.Rand(5)
	for i := range testkit.Size(1000, 200) {
		typ, l := randomType(r, 3, true), oneOf(r, ascendingKey, descendingKey)
		rules, equal := currentKeys, equalKeys
		if i%3 == 0 {
			rules, equal = legacyKeys, equalLegacyKeys
		}
		p := rules.compile(typ, l)
		for range 5 {
			a, b := similarValues(r, typ)
			key, err := p.append(nil, b.Addr().UnsafePointer(), nil)
			testkit.Must(t, err)
			checkPrefixes(t, a, b, key, func(n int) ([]byte, error) {
				return rules.compiler().appendPrefix(nil, typ, l, a.Addr().UnsafePointer(), n)
			}, equal)
		}
	}
}

func checkPrefixesOf[T any](t *testing.T, r *rand.Rand, s Serializer[T], equal func(x, y reflect.Value) bool) {
	t.Helper()
	for _, s := range []Serializer[T]{s, Descending(s), OrderedBy(s, func(_, _ T) int { return 0 })} {
		for range 50 {
			a, b := similarValues(r, reflect.TypeFor[T]())
			key, err := s.Key().Append(nil, b.Interface().(T))
			testkit.Must(t, err)
			checkPrefixes(t, a, b, key, func(n int) ([]byte, error) { return s.KeyPrefix(a.Interface().(T), n) }, equal)
		}
	}
}

func TestPrefixesOfEverySerializer(t *testing.T) {
	t.Parallel()
	type name string
	type row struct {
		Name  string
		Count *int32
		Null  sql.NullInt16
	}
	r := testkit.Rand(6)
	rows := Composite([]Field[row]{
		FieldOf(Descending(String()), func(r *row) *string { return &r.Name }),
		FieldOf(Optional(Int32(), sortkey.AbsentLast), func(r *row) **int32 { return &r.Count }),
		FieldOf(For[sql.NullInt16](), func(r *row) *sql.NullInt16 { return &r.Null }),
	})
	names := Convert(String(), func(n name) string { return string(n) }, func(s string) name { return name(s) })
	checkPrefixesOf(t, r, String(), equalKeys)
	checkPrefixesOf(t, r, Bytes(), equalKeys)
	checkPrefixesOf(t, r, Int(), equalKeys)
	checkPrefixesOf(t, r, Time(), equalKeys)
	checkPrefixesOf(t, r, names, equalKeys)
	checkPrefixesOf(t, r, Optional(names, sortkey.AbsentFirst), equalKeys)
	checkPrefixesOf(t, r, rows, equalKeys)
	checkPrefixesOf(t, r, Optional(rows, sortkey.AbsentLast), equalKeys)
	checkPrefixesOf(t, r, Serializer[row]{rows.forms.legacy}, equalLegacyKeys)
	checkPrefixesOf(t, r, For[name](), equalKeys)
	checkPrefixesOf(t, r, For[flatRecord](), equalKeys)
	checkPrefixesOf(t, r, Serializer[net.IP]{For[net.IP]().forms.legacy}, equalLegacyKeys)
}

func prefixError[T any](s Serializer[T], key T, n int) error {
	_, err := s.KeyPrefix(key, n)
	return err
}

func TestPrefixesThatDoNotExist(t *testing.T) {
	var loop self
	loop = &loop
	wantMessage(t, prefixError(String(), "ab", -1), "length -1", "negative")
	wantMessage(t, prefixError(String(), "ab", 3), "length 3", "only 2 bytes")
	wantMessage(t, prefixError(For[time.Time](), time.Time{}, 2), "only 1 field")
	wantMessage(t, prefixError(For[self](), loop, 1), "deep")
	wantMessage(t, prefixError(OrderedBy(JSON[string](), strings.Compare), "a", 1), "has no fields")
	wantMessage(t, prefixError(Descending(Binary[netip.Addr]()), netip.Addr{}, 1), "has no fields")
	if prefix, err := JSON[string]().KeyPrefix("a", 0); len(prefix) > 0 || err != nil {
		t.Errorf("no fields give %x, %v", prefix, err)
	}
	err := prefixError(Composite([]Field[int]{unnamedField[int](Bool())}), 0, 1)
	if _, panicked := errors.AsType[*errs.PanicError](err); !panicked {
		t.Errorf("a panic gives %v", err)
	}
}
