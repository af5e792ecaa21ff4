// Package typed turns Go values into the bytes of keys and values, and back.
package typed

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tungsort/tungsort/internal/murmur"
	"github.com/tungsort/tungsort/sortkey"
)

// ErrUnordered says that keys were to be sorted by a serializer that gives them no order.
var ErrUnordered = errors.New("the key serializer does not keep order: give it one with tungsort.OrderedBy")

// ErrZero says that a serializer was left at its zero value.
var ErrZero = errors.New("a serializer is missing")

// An Encoding spells a T as a whole key or value. Decode keeps no reference to src.
type Encoding[T any] struct {
	Append func(dst []byte, v T) ([]byte, error)
	Decode func(src []byte) (T, error)
	// Loss names a part of v that Decode would not give back. It is nil where nothing can be lost, or
	// where the caller's own code decides what is kept.
	Loss func(v T) error
	// inPlace, if not nil, lifts a function that combines two values to their bytes, of which each has as many.
	inPlace func(combine func(older, newer T) T) func(older, newer []byte) bool
	// prefix appends the first n parts of a key, where n is at least 1.
	prefix func(dst []byte, v T, n int) ([]byte, error)
}

// A field spells a T so that more can follow it, as package sortkey does.
type field[T any] struct {
	append func(dst []byte, v T, dir sortkey.Direction) ([]byte, error)
	decode func(src []byte, dir sortkey.Direction) (v T, rest []byte, err error)
	// prefix is as in an [Encoding]. It is nil where a T is one part.
	prefix func(dst []byte, v T, n int, dir sortkey.Direction) ([]byte, error)
}

// forms is every way in which one serializer spells a T. It never changes once it is shared.
type forms[T any] struct {
	key   Encoding[T] // equal keys have equal bytes
	value Encoding[T] // keeps what a key may not, such as a time's zone
	field field[T]

	// fieldDrops reports whether field loses a part of v that value keeps. It is nil if it never does, and is
	// asked only once field has taken v, so v has no cycle.
	fieldDrops func(v T) bool

	describe func(d *describer, asKey bool) nodeID // a field is described as a key is

	// evolve returns the decoder of values that another version of T wrote. It takes the one part of the
	// serializer's node, and is nil if nothing there may change.
	evolve func(e *evolution, part nodePair) decodeFunc[T]

	// legacy is the same serializer under [legacyKeys], which reads the files that were sorted so. It is
	// nil where they make no difference, and in a legacy serializer.
	legacy *forms[T]

	keyLimits
	unusable error                  // if not nil, nothing else is set
	compare  func(a, b T) int       // an order that the bytes do not have, or nil
	hash     func(key []byte) int32 // nil hashes the key's bytes
	clone    func(T) T              // nil shares the value
}

// keyLimits say what the bytes of a key or field cannot be used for. Each is nil, or the reason.
type keyLimits struct {
	noByteOrder error // they do not sort as the values do
	noEquality  error // they may differ for equal values
}

// A Serializer is comparable: copies are equal, and two that were made apart are not.
type Serializer[T any] struct{ forms *forms[T] }

// Err says why s cannot be used: it was never made, it was given a nil function, or [For] refused its
// type. No other method may be called then.
func (s Serializer[T]) Err() error {
	if s.forms == nil {
		return ErrZero
	}
	return s.forms.unusable
}

func unusable[T any](err error) Serializer[T] { return Serializer[T]{&forms[T]{unusable: err}} }

func errNilFunction(constructor string) error {
	return fmt.Errorf("a function given to tungsort.%s is nil", constructor)
}

// Key is the encoding for keys.
func (s Serializer[T]) Key() Encoding[T] { return s.forms.key }

// Value is the encoding for values.
func (s Serializer[T]) Value() Encoding[T] { return s.forms.value }

// Order gives the order of keys, which is nil where it is the order of their bytes.
func (s Serializer[T]) Order() (compare func(a, b T) int, err error) {
	if s.forms.compare != nil {
		return s.forms.compare, nil
	}
	return nil, s.forms.noByteOrder
}

// CheckEquality says why keys cannot be hashed or grouped by their bytes, if they cannot.
func (s Serializer[T]) CheckEquality() error { return s.forms.noEquality }

// Hash is Spark SQL's hash of a serialized key.
func (s Serializer[T]) Hash(key []byte) int32 {
	if s.forms.hash != nil {
		return s.forms.hash(key)
	}
	return murmur.Hash(key, murmur.Seed)
}

// Keep returns a v that may be held: a copy of a byte slice, which callers like to reuse, and
// otherwise v itself.
func (s Serializer[T]) Keep(v T) T {
	if s.forms.clone != nil {
		return s.forms.clone(v)
	}
	return v
}

// Comparer lifts an order of values to their bytes, and leaves nil as it is. A comparison has no
// way to fail, so bytes that do not decode make it panic with the error, which sorters return.
func (e Encoding[T]) Comparer(compare func(a, b T) int) func(a, b []byte) int {
	if compare == nil {
		return nil
	}
	decode := func(src []byte) T {
		v, err := e.Decode(src)
		if err != nil {
			panic(fmt.Errorf("decode a key to compare it: %w", err))
		}
		return v
	}
	return func(a, b []byte) int {
		if bytes.Equal(a, b) {
			return 0
		}
		return compare(decode(a), decode(b))
	}
}

// Lossless is like e, but refuses to append a value that would not come back whole. It is for combiners
// that are serialized between two folds, since the budget decides where that happens.
func (e Encoding[T]) Lossless() Encoding[T] {
	if e.Loss == nil {
		return e
	}
	return Encoding[T]{Decode: e.Decode, Append: func(dst []byte, v T) ([]byte, error) {
		if err := e.Loss(v); err != nil {
			return dst, fmt.Errorf("the serializer would lose part of a combined or rewritten value: %w", err)
		}
		return e.Append(dst, v)
	}}
}

// Combiner lifts a function that folds two values to their bytes, and leaves nil as it is. A result
// that would not come back whole is an error.
func (e Encoding[T]) Combiner(combine func(older, newer T) T) func(dst, key, older, newer []byte) ([]byte, error) {
	if combine == nil {
		return nil
	}
	e = e.Lossless()
	return func(dst, _, older, newer []byte) ([]byte, error) {
		a, errOlder := e.Decode(older)
		b, errNewer := e.Decode(newer)
		if err := errors.Join(errOlder, errNewer); err != nil {
			return dst, fmt.Errorf("decode a value to combine it: %w", err)
		}
		return e.Append(dst, combine(a, b))
	}
}

// InPlaceCombiner is like Combiner, but overwrites the older value. It returns nil unless values are machine words.
func (e Encoding[T]) InPlaceCombiner(combine func(older, newer T) T) func(older, newer []byte) bool {
	if combine == nil || e.inPlace == nil {
		return nil
	}
	return e.inPlace(combine)
}

// whole makes a field the only content of a key or value.
func (f field[T]) whole() Encoding[T] {
	return Encoding[T]{
		Append: func(dst []byte, v T) ([]byte, error) { return f.append(dst, v, sortkey.Ascending) },
		Decode: func(src []byte) (T, error) {
			v, rest, err := f.decode(src, sortkey.Ascending)
			if err == nil && len(rest) > 0 {
				err = fmt.Errorf("%w: %d bytes follow its last field", sortkey.ErrMalformed, len(rest))
			}
			return v, err
		},
		prefix: func(dst []byte, v T, n int) ([]byte, error) { return f.appendPrefix(dst, v, n, sortkey.Ascending) },
	}
}

func (f field[T]) serializer(limits keyLimits) Serializer[T] {
	return Serializer[T]{&forms[T]{key: f.whole(), value: f.whole(), field: f, keyLimits: limits}}
}
