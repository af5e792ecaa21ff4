package typed

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/tungsort/tungsort/sortkey"
)

var derivedSerializers sync.Map // from the reflect.Type of T to a Serializer[T]

// For derives a serializer from T. Every call for one T gives the same one, unless T holds a type that is
// overridden. docs/keys.md has its bytes.
func For[T any](with ...Override) Serializer[T] {
	t := reflect.TypeFor[T]()
	if len(with) > 0 {
		overrides, err := overridesOf(with)
		if err != nil {
			return unusable[T](err)
		}
		if found := (ruleSet{current: true, overrides: overrides}).inspect(t); found.overridden {
			return derive[T](t, found)
		}
	}
	s, known := derivedSerializers.Load(t)
	if !known {
		s, _ = derivedSerializers.LoadOrStore(t, derive[T](t, currentKeys.inspect(t)))
	}
	return s.(Serializer[T])
}

func derive[T any](t reflect.Type, found inspection) Serializer[T] {
	if found.unusable != nil {
		return unusable[T](found.unusable)
	}
	value := encodingOf[T](found.rules.compile(t, plainValue))
	if found.mayLose {
		value.Loss = derivedLoss(found.rules, value)
	}
	legacy := formsOf(t, ruleSet{overrides: found.rules.overrides}, value)
	derived := *legacy
	if found.reordered {
		derived = *formsOf(t, found.rules, value)
	}
	derived.evolve = func(e *evolution, part nodePair) decodeFunc[T] {
		return encodingOf[T](found.rules.evolve(e, t, part)).Decode
	}
	derived.keyLimits = found.keyLimits
	if found.reordered || found.noByteOrder != nil { // a stored file may be sorted by a type that has no order now
		derived.legacy = legacy
	}
	return Serializer[T]{&derived}
}

// formsOf adds keys to value.
func formsOf[T any](t reflect.Type, rules ruleSet, value Encoding[T]) *forms[T] {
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
