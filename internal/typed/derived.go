package typed

import (
	"reflect"

	"github.com/tungsort/tungsort/sortkey"
)

// buildOn applies build to s, and to its legacy form for that of the result. It passes on the error of a
// serializer that cannot be used, so that the mistake is reported once, where the result is used.
func buildOn[T, U any](s Serializer[U], build func(Serializer[U]) Serializer[T]) Serializer[T] {
	if err := s.Err(); err != nil {
		return unusable[T](err)
	}
	built := build(s)
	if s.forms.legacy != nil {
		built.forms.legacy = build(Serializer[U]{s.forms.legacy}).forms
	}
	return built
}

// Convert spells a T as s spells to(T).
func Convert[T, U any](s Serializer[U], to func(T) U, from func(U) T) Serializer[T] {
	if to == nil || from == nil {
		return unusable[T](errNilFunction("Convert"))
	}
	return buildOn(s, func(s Serializer[U]) Serializer[T] {
		converted := convert(s, to, func(u U) (T, error) { return from(u), nil })
		converted.forms.evolve = func(e *evolution, part nodePair) decodeFunc[T] {
			return Convert(s.evolved(e, part), to, from).Value().Decode
		}
		converted.forms.describe = func(d *describer, asKey bool) nodeID {
			return d.around(node{Kind: "Convert", Type: typeName(reflect.TypeFor[T]())}, s.forms.describe(d, asKey))
		}
		return converted
	})
}

func convert[T, U any](s Serializer[U], to func(T) U, from func(U) (T, error)) Serializer[T] {
	inner := s.forms
	back := func(u U, err error) (v T, _ error) {
		if err != nil {
			return v, err
		}
		return from(u)
	}
	encoding := func(e Encoding[U]) Encoding[T] {
		return Encoding[T]{
			Append: func(dst []byte, v T) ([]byte, error) { return e.Append(dst, to(v)) },
			Decode: func(src []byte) (T, error) { return back(e.Decode(src)) },
		}
	}
	converted := &forms[T]{
		key: encoding(inner.key), value: encoding(inner.value),
		describe: inner.describe, keyLimits: inner.keyLimits, hash: inner.hash,
	}
	converted.key.prefix = func(dst []byte, v T, n int) ([]byte, error) { return inner.key.prefix(dst, to(v), n) }
	converted.field = field[T]{
		append: func(dst []byte, v T, dir sortkey.Direction) ([]byte, error) {
			return inner.field.append(dst, to(v), dir)
		},
		decode: func(src []byte, dir sortkey.Direction) (T, []byte, error) {
			u, rest, err := inner.field.decode(src, dir)
			v, err := back(u, err)
			return v, rest, err
		},
		prefix: func(dst []byte, v T, n int, dir sortkey.Direction) ([]byte, error) {
			return inner.field.appendPrefix(dst, to(v), n, dir)
		},
	}
	if loss := inner.value.Loss; loss != nil {
		converted.value.Loss = func(v T) error { return loss(to(v)) }
	}
	if inner.fieldDrops != nil {
		converted.fieldDrops = func(v T) bool { return inner.fieldDrops(to(v)) }
	}
	if inner.compare != nil {
		converted.compare = func(a, b T) int { return inner.compare(to(a), to(b)) }
	}
	return Serializer[T]{converted}
}

// OrderedBy spells a T as s does, and orders it by compare.
func OrderedBy[T any](s Serializer[T], compare func(a, b T) int) Serializer[T] {
	if compare == nil {
		return unusable[T](errNilFunction("OrderedBy"))
	}
	return buildOn(s, func(s Serializer[T]) Serializer[T] { return orderedBy("OrderedBy", s, compare) })
}

func orderedBy[T any](kind nodeKind, s Serializer[T], compare func(a, b T) int) Serializer[T] {
	ordered := *s.forms
	ordered.noByteOrder = ErrUnordered
	ordered.compare = compare
	ordered.describe = describeOrder(kind, s)
	return Serializer[T]{&ordered}
}

// Descending reverses the order of s.
func Descending[T any](s Serializer[T]) Serializer[T] { return buildOn(s, descending[T]) }

func descending[T any](s Serializer[T]) Serializer[T] {
	inner := s.forms
	if inner.compare != nil {
		return orderedBy("Descending", s, func(a, b T) int { return inner.compare(b, a) })
	}
	reversed := field[T]{
		append: func(dst []byte, v T, dir sortkey.Direction) ([]byte, error) { return inner.field.append(dst, v, !dir) },
		decode: func(src []byte, dir sortkey.Direction) (T, []byte, error) { return inner.field.decode(src, !dir) },
		prefix: func(dst []byte, v T, n int, dir sortkey.Direction) ([]byte, error) {
			return inner.field.appendPrefix(dst, v, n, !dir)
		},
	}.serializer(inner.keyLimits)
	reversed.forms.describe = describeOrder("Descending", s)
	reversed.forms.value = inner.value
	reversed.forms.evolve = inner.evolve
	reversed.forms.fieldDrops = inner.fieldDrops
	reversed.forms.clone = inner.clone
	return reversed
}

// Optional spells nil as absent.
func Optional[T any](s Serializer[T], place sortkey.Placement) Serializer[*T] {
	return buildOn(s, func(s Serializer[T]) Serializer[*T] { return optionalOf(s, place) })
}

func optionalOf[T any](s Serializer[T], place sortkey.Placement) Serializer[*T] {
	optional := optionalField(s.forms.field, place).serializer(s.forms.keyLimits)
	optional.forms.describe = func(d *describer, asKey bool) nodeID {
		return d.around(node{Kind: "Optional", NilLast: place == sortkey.AbsentLast}, s.forms.describe(d, asKey))
	}
	optional.forms.evolve = func(e *evolution, part nodePair) decodeFunc[*T] {
		return optionalOf(s.evolved(e, part), place).Value().Decode
	}
	value := s.Value()
	optional.forms.value = optionalField(field[T]{ // nothing follows a value, so it needs no end
		append: func(dst []byte, v T, _ sortkey.Direction) ([]byte, error) { return value.Append(dst, v) },
		decode: func(src []byte, _ sortkey.Direction) (T, []byte, error) {
			v, err := value.Decode(src)
			return v, nil, err
		},
	}, place).whole()
	if drops := s.forms.fieldDrops; drops != nil {
		optional.forms.fieldDrops = func(v *T) bool { return v != nil && drops(*v) }
	}
	if value.Loss != nil {
		optional.forms.value.Loss = func(v *T) error {
			if v == nil {
				return nil
			}
			return value.Loss(*v)
		}
	}
	return optional
}

func optionalField[T any](inner field[T], place sortkey.Placement) field[*T] {
	return field[*T]{
		append: func(dst []byte, v *T, dir sortkey.Direction) ([]byte, error) {
			if v == nil {
				return sortkey.AppendAbsent(dst, place), nil
			}
			return inner.append(sortkey.AppendPresent(dst), *v, dir)
		},
		decode: func(src []byte, dir sortkey.Direction) (*T, []byte, error) {
			present, rest, err := sortkey.Present(src, place)
			if !present {
				return nil, rest, err
			}
			v, rest, err := inner.decode(rest, dir)
			return &v, rest, err
		},
		prefix: func(dst []byte, v *T, n int, dir sortkey.Direction) ([]byte, error) {
			if v == nil {
				return sortkey.AppendAbsent(dst, place), checkPrefix(n, 1, "field")
			}
			return inner.appendPrefix(sortkey.AppendPresent(dst), *v, n, dir)
		},
	}
}

// Slice spells each element as a value, after its length. It has no order.
func Slice[T any](s Serializer[T]) Serializer[[]T] {
	if err := s.Err(); err != nil {
		return unusable[[]T](err)
	}
	element := unordered(s.Value()).forms.field
	slice := unordered(Encoding[[]T]{
		Append: func(dst []byte, elements []T) (_ []byte, err error) {
			for _, v := range elements {
				if dst, err = element.append(dst, v, sortkey.Ascending); err != nil {
					break
				}
			}
			return dst, err
		},
		Decode: func(src []byte) (elements []T, err error) {
			for len(src) > 0 {
				var v T
				if v, src, err = element.decode(src, sortkey.Ascending); err != nil {
					return nil, err
				}
				elements = append(elements, v)
			}
			return elements, nil
		},
	})
	slice.forms.describe = func(d *describer, _ bool) nodeID { return d.around(node{Kind: "Slice"}, s.forms.describe(d, false)) }
	if loss := s.Value().Loss; loss != nil {
		slice.forms.value.Loss = func(elements []T) error {
			for _, v := range elements {
				if err := loss(v); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return slice
}
