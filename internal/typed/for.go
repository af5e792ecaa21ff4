package typed

import (
	"cmp"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/tungsort/tungsort/sortkey"
)

var derivedSerializers sync.Map // from the reflect.Type of T to a Serializer[T]

// For derives a serializer from T. Every call for one T gives the same one. docs/keys.md has its bytes.
func For[T any]() Serializer[T] {
	t := reflect.TypeFor[T]()
	s, known := derivedSerializers.Load(t)
	if !known {
		s, _ = derivedSerializers.LoadOrStore(t, derive[T](t))
	}
	return s.(Serializer[T])
}

func derive[T any](t reflect.Type) Serializer[T] {
	found := inspect(t)
	if found.unusable != nil {
		return unusable[T](found.unusable)
	}
	value := encodingOf[T](currentKeys.compile(t, plainValue))
	if found.omits {
		value.Loss = omittedLoss(value)
	}
	legacy := formsOf(t, legacyKeys, value)
	derived := *legacy
	if found.reordered {
		derived = *formsOf(t, currentKeys, value)
	}
	derived.keyLimits = found.keyLimits
	if found.reordered || found.noByteOrder != nil { // a stored file may be sorted by a type that has no order now
		derived.legacy = legacy
	}
	return Serializer[T]{&derived}
}

// formsOf adds keys to value.
func formsOf[T any](t reflect.Type, rules keyRules, value Encoding[T]) *forms[T] {
	ascending, descending := rules.compile(t, ascendingKey), rules.compile(t, descendingKey)
	toward := func(dir sortkey.Direction) *program {
		if dir == sortkey.Descending {
			return descending
		}
		return ascending
	}
	made := &forms[T]{
		key:   encodingOf[T](ascending),
		value: value,
		field: field[T]{
			append: func(dst []byte, v T, dir sortkey.Direction) ([]byte, error) {
				return toward(dir).append(dst, unsafe.Pointer(&v), nil)
			},
			decode: func(src []byte, dir sortkey.Direction) (v T, rest []byte, err error) {
				r := reading{unclaimed: len(src) - toward(dir).least}
				rest, err = toward(dir).decode(unsafe.Pointer(&v), src, &r)
				return v, rest, err
			},
			prefix: func(dst []byte, v T, n int, dir sortkey.Direction) ([]byte, error) {
				return rules.compiler().appendPrefix(dst, t, keyLayout(dir), unsafe.Pointer(&v), n)
			},
		},
		fieldDrops: func(v T) bool { return ascending.drops(unsafe.Pointer(&v)) },
		describe: func(d *describer, asKey bool) nodeID {
			return d.around(node{Kind: "For"}, d.derivedType(typeUse{t: t, asKey: asKey, rules: rules}))
		},
	}
	made.key.prefix = made.field.whole().prefix
	return made
}

// encodingOf relies on a program's letting no pointer to v escape, so that v stays on the stack.
func encodingOf[T any](p *program) Encoding[T] {
	e := Encoding[T]{
		Append: func(dst []byte, v T) ([]byte, error) { return p.append(dst, unsafe.Pointer(&v), nil) },
		Decode: func(src []byte) (v T, err error) {
			r := reading{unclaimed: len(src) - p.least}
			rest, err := p.decode(unsafe.Pointer(&v), src, &r)
			if len(rest) > 0 {
				err = p.errTrailing(rest)
			}
			return v, err
		},
	}
	if p.isFlat() {
		return flatEncoding(p, e.Decode)
	}
	return e
}

// omittedLoss finds a field that is tagged "-" and is not zero.
func omittedLoss[T any](e Encoding[T]) func(T) error {
	return func(v T) error {
		if _, err := e.Append(nil, v); err != nil { // so that the search meets no cycle
			return err
		}
		if d := omittedField(reflect.ValueOf(&v).Elem()); d != nil {
			return fmt.Errorf("%s%s %s", reflect.TypeFor[T](), d.path, d.cause)
		}
		return nil
	}
}

func omittedField(v reflect.Value) *difference {
	switch classOf(v.Type()) {
	case classStruct:
		for _, f := range fieldsOf(v.Type()) {
			value := v.FieldByIndex(f.Index)
			if f.tag != tagOmit {
				if d := omittedField(value); d != nil {
					return d.within("." + f.Name)
				}
			} else if !value.IsZero() {
				return &difference{path: "." + f.Name, cause: `is not zero, and is tagged tungsort:"-"`}
			}
		}
	case classPointer:
		if !v.IsNil() {
			return omittedField(v.Elem())
		}
	case classArray, classSlice, classMap:
		for index, element := range v.Seq2() {
			if d := cmp.Or(omittedField(index), omittedField(element)); d != nil {
				return d.within(fmt.Sprintf("[%.40s]", fmt.Sprint(index)))
			}
		}
	}
	return nil
}
