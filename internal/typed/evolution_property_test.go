package typed

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

// forType is For, as a serializer of values, for a type that is made at run time.
func forType(t reflect.Type) Serializer[reflect.Value] {
	decoderOf := func(p *program) decodeFunc[reflect.Value] {
		return func(src []byte) (reflect.Value, error) {
			v := reflect.New(t)
			rest, err := p.decode(v.UnsafePointer(), src, &reading{unclaimed: len(src) - p.least})
			if len(rest) > 0 {
				err = p.errTrailing(rest)
			}
			return v.Elem(), err
		}
	}
	if err := currentKeys.inspect(t).unusable; err != nil {
		return unusable[reflect.Value](err)
	}
	p := currentKeys.compile(t, plainValue)
	s := unordered(Encoding[reflect.Value]{
		Append: func(dst []byte, v reflect.Value) ([]byte, error) { return p.append(dst, v.Addr().UnsafePointer(), nil) },
		Decode: decoderOf(p),
	})
	s.forms.describe = func(d *describer, _ bool) nodeID {
		return d.around(node{Kind: "For"}, d.derivedType(typeUse{t: t, rules: currentKeys}))
	}
	s.forms.evolve = func(e *evolution, part nodePair) decodeFunc[reflect.Value] {
		return decoderOf(currentKeys.evolve(e, t, part))
	}
	return s
}

var (
	numberTypes = typesOf(int8(0), int16(0), int32(0), int64(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), 0.0, complex64(0), 0i)
	widerTypes  = map[reflect.Kind][]reflect.Type{
		reflect.Int8:      typesOf(int16(0), int32(0), int64(0), 0, float32(0), 0.0, complex64(0), 0i),
		reflect.Int16:     typesOf(int32(0), int64(0), 0, float32(0), 0.0, complex64(0), 0i),
		reflect.Int32:     typesOf(int64(0), 0, 0.0, 0i),
		reflect.Int:       typesOf(int64(0)),
		reflect.Uint8:     typesOf(int16(0), int32(0), int64(0), uint16(0), uint32(0), uint64(0), float32(0), 0.0, complex64(0), 0i),
		reflect.Uint16:    typesOf(int32(0), int64(0), uint32(0), uint64(0), uint(0), float32(0), 0.0, complex64(0), 0i),
		reflect.Uint32:    typesOf(int64(0), uint64(0), uint(0), 0.0, 0i),
		reflect.Uint:      typesOf(uint64(0)),
		reflect.Uintptr:   typesOf(uint64(0)),
		reflect.Float32:   typesOf(0.0, complex64(0), 0i),
		reflect.Float64:   typesOf(0i),
		reflect.Complex64: typesOf(0i),
	}
)

// A carry sets a zero value of a changed type from one of the old type.
type carry func(now, old reflect.Value)

func carryNumber(now, old reflect.Value) {
	if now.CanComplex() && !old.CanComplex() {
		old = reflect.ValueOf(complex(old.Convert(reflect.TypeFor[float64]()).Float(), 0))
	}
	now.Set(old.Convert(now.Type()))
}

// A changer changes a type at random, in the ways that are allowed and, if asked, in one that is not.
type changer struct {
	r       *rand.Rand
	toBreak bool
	broken  string // the path of the forbidden change
	dropped map[string]bool
}

func (c *changer) change(t reflect.Type, path string) (reflect.Type, carry) {
	if wider := widerTypes[t.Kind()]; wider != nil && c.r.IntN(2) == 0 {
		return oneOf(c.r, wider...), carryNumber
	}
	switch kind := t.Kind(); {
	case t.Name() != "":
		return t, reflect.Value.Set
	case kind == reflect.Struct:
		return c.changeStruct(t, path)
	case kind == reflect.Pointer:
		element, carryElement := c.change(t.Elem(), path)
		return reflect.PointerTo(element), func(now, old reflect.Value) {
			if !old.IsNil() {
				now.Set(reflect.New(element))
				carryElement(now.Elem(), old.Elem())
			}
		}
	case kind == reflect.Map:
		key, carryKey := c.change(t.Key(), path+"[key]")
		element, carryElement := c.change(t.Elem(), path+"[]")
		return reflect.MapOf(key, element), func(now, old reflect.Value) {
			if !old.IsNil() {
				now.Set(reflect.MakeMap(now.Type()))
			}
			for k, v := range old.Seq2() {
				now.SetMapIndex(carried(carryKey, key, k), carried(carryElement, element, v))
			}
		}
	}
	element, carryElement := c.change(t.Elem(), path+"[]")
	changed := reflect.SliceOf(element)
	if t.Kind() == reflect.Array {
		changed = reflect.ArrayOf(t.Len(), element)
	}
	return changed, func(now, old reflect.Value) {
		if t.Kind() == reflect.Slice && !old.IsNil() {
			now.Set(reflect.MakeSlice(changed, old.Len(), old.Len()))
		}
		for i := range old.Len() {
			carryElement(now.Index(i), old.Index(i))
		}
	}
}

func carried(carry carry, t reflect.Type, old reflect.Value) reflect.Value {
	now := reflect.New(t).Elem()
	carry(now, addressable(old))
	return now
}

func (c *changer) changeStruct(t reflect.Type, path string) (reflect.Type, carry) {
	var fields []reflect.StructField
	var carries []carry
	lost := false
	for old := range t.Fields() {
		f := reflect.StructField{Name: old.Name, PkgPath: old.PkgPath, Type: old.Type}
		switch choice := c.r.IntN(8); {
		case old.Tag.Get("tungsort") == "-":
			continue
		case c.toBreak && choice < 3:
			c.toBreak = false
			c.broken = path + "." + f.Name
			fields = append(fields, c.forbiddenChange(f))
			continue
		case choice == 3:
			lost = true
			c.dropped[path+"."+f.Name] = true
			if c.r.IntN(2) == 0 {
				f.Tag = `tungsort:"-"`
				fields = append(fields, f)
			}
			continue
		case choice == 4:
			f.Name += "Renamed"
			f.Tag = reflect.StructTag(fmt.Sprintf(oneOf(c.r, `tungsort:"was=%s"`, `tungsort:"was=%[1]sLater,desc,was=%[1]s"`), old.Name))
			if c.r.IntN(2) == 0 {
				fields = append(fields, reflect.StructField{Name: old.Name, PkgPath: old.PkgPath, Type: old.Type, Tag: `tungsort:"new"`})
			}
		}
		var carryField carry
		f.Type, carryField = c.change(f.Type, path+"."+f.Name)
		fields = append(fields, f)
		carries = append(carries, func(now, was reflect.Value) {
			carryField(exposed(now.FieldByName(f.Name)), exposed(was.FieldByName(old.Name)))
		})
	}
	for i := range c.r.IntN(3) {
		f := reflect.StructField{Name: fmt.Sprint("Added", i), Type: randomType(c.r, 1, false)}
		if strings.Contains(path, "[key]") {
			f.Type = oneOf(c.r, mapKeyTypes...)
		}
		if lost || c.broken != "" {
			f.Tag = `tungsort:"new"`
		}
		fields = append(fields, f)
	}
	c.r.Shuffle(len(fields), reflect.Swapper(fields))
	return reflect.StructOf(fields), func(now, old reflect.Value) {
		for _, carryField := range carries {
			carryField(now, old)
		}
	}
}

func (c *changer) forbiddenChange(f reflect.StructField) reflect.StructField {
	old := f.Type
	if c.r.IntN(4) == 0 {
		f.Name += "Untagged"
		return f
	}
	for f.Type.Kind() == old.Kind() || slices.Contains(widerTypes[old.Kind()], f.Type) {
		f.Type = oneOf(c.r, oneOf(c.r, numberTypes...), oneOf(c.r, numberTypes...), reflect.TypeFor[string](), reflect.PointerTo(old), reflect.ArrayOf(1, old))
	}
	return f
}

// A Reread writes values with one serializer, and reads them with another.
type Reread func(t *testing.T, old, now Serializer[reflect.Value], values []reflect.Value) ([]reflect.Value, error)

// CheckRandomChanges is exported for a test that goes through package tungsort, which imports this one.
func CheckRandomChanges(t *testing.T, r *rand.Rand, cases int, reread Reread) {
	for i := range cases {
		oldType := reflect.StructOf([]reflect.StructField{
			{Name: "A", Type: randomType(r, 3, false)}, {Name: "B", Type: randomType(r, 2, false)}, {Name: "C", Type: randomType(r, 0, false)},
		})
		c := changer{r: r, toBreak: i%3 == 0, dropped: map[string]bool{}}
		nowType, carry := c.change(oldType, "value")
		old, now := forType(oldType), forType(nowType)
		testkit.Must(t, errors.Join(old.Err(), now.Err()))
		values := []reflect.Value{randomValue(r, oldType, 0), randomValue(r, oldType, 0), randomValue(r, oldType, 0)}
		got, err := reread(t, old, now, values)
		if c.broken != "" {
			wantOtherEncoding(t, err, c.broken)
			continue
		}
		if err != nil || len(got) != len(values) {
			t.Fatalf("%s as %s: %d values, %v", oldType, nowType, len(got), err)
		}
		for j, v := range values {
			want := carried(carry, nowType, v)
			x, errGot := now.Value().Append(nil, got[j])
			y, errWant := now.Value().Append(nil, want)
			if err := errors.Join(errGot, errWant); err != nil || !bytes.Equal(x, y) {
				t.Fatalf("%#v is read as %#v, want %#v: %v", v, got[j], want, err)
			}
		}
		reader, err := ReaderOf(describedAs(t, Empty(), old), Empty(), now)
		testkit.Must(t, err)
		if want := slices.Sorted(maps.Keys(c.dropped)); !slices.Equal(slices.Sorted(slices.Values(reader.Dropped)), want) {
			t.Fatalf("%s as %s drops %q, want %q", oldType, nowType, reader.Dropped, want)
		}
	}
}

func TestRandomStructsChange(t *testing.T) {
	t.Parallel()
	r := testkit.Rand(7)
	CheckRandomChanges(t, r, testkit.Size(1500, 200), func(t *testing.T, old, now Serializer[reflect.Value], values []reflect.Value) (got []reflect.Value, _ error) {
		reader, err := ReaderOf(describedAs(t, Empty(), old), Empty(), now)
		if err != nil {
			return nil, err
		}
		for _, v := range values {
			written, err := old.Value().Append(nil, v)
			testkit.Must(t, err)
			decoded, err := reader.Decoder.Decode(written)
			testkit.Must(t, err)
			got = append(got, decoded)
			if len(written) > 0 {
				_, err = reader.Decoder.Decode(written[:r.IntN(len(written))])
				wantMessage(t, err, "malformed")
			}
		}
		return got, nil
	})
}
