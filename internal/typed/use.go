package typed

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/tungsort/tungsort/sortkey"
)

// An Override has [For] write one type with a serializer of its own.
type Override struct {
	t          reflect.Type
	serializer usedSerializer
	unusable   error
}

// Use makes s the serializer of every T.
func Use[T any](s Serializer[T]) Override {
	t := reflect.TypeFor[T]()
	switch {
	case s.Err() != nil:
		return Override{unusable: fmt.Errorf("tungsort.Use of %s: %w", t, s.Err())}
	case t.Size() == 0:
		return Override{unusable: fmt.Errorf("tungsort.Use of %s: the type is empty, so there is nothing to write", t)}
	}
	return Override{t: t, serializer: used[T](s)}
}

// overrides are those of one call of [For].
type overrides struct {
	byType map[reflect.Type]usedSerializer
}

func overridesOf(with []Override) (*overrides, error) {
	byType := map[reflect.Type]usedSerializer{}
	for _, o := range with {
		switch {
		case o.unusable != nil:
			return nil, o.unusable
		case o.t == nil:
			return nil, errors.New("an Override is zero: make it with tungsort.Use")
		case byType[o.t] != nil:
			return nil, fmt.Errorf("tungsort.Use is given twice for %s", o.t)
		}
		byType[o.t] = o.serializer
	}
	return &overrides{byType}, nil
}

// isNilable reports whether [For] writes the nil of a used type itself. The first word of such a type is
// nil exactly if its value is.
func isNilable(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface
}

// A usedSerializer is a serializer's [forms] for a program, which knows a value only by its address. No
// method keeps v.
type usedSerializer interface {
	appendValue(dst []byte, v unsafe.Pointer) ([]byte, error)
	decodeValue(v unsafe.Pointer, src []byte) error
	appendField(dst []byte, v unsafe.Pointer, dir sortkey.Direction) ([]byte, error)
	decodeField(v unsafe.Pointer, src []byte, dir sortkey.Direction) (rest []byte, err error)
	appendPrefix(dst []byte, v unsafe.Pointer, n int, dir sortkey.Direction) ([]byte, error)
	fieldDrops(v unsafe.Pointer) bool
	mayLose() bool
	loss(v reflect.Value) error
	limits() keyLimits
	describe(d *describer, asKey bool) nodeID
	evolved(e *evolution, p nodePair) usedSerializer
	// legacy is nil if the serializer has no legacy form.
	legacy() usedSerializer
}

type used[T any] struct{ forms *forms[T] }

func (u used[T]) appendValue(dst []byte, v unsafe.Pointer) ([]byte, error) {
	return u.forms.value.Append(dst, *(*T)(v))
}

func (u used[T]) decodeValue(v unsafe.Pointer, src []byte) (err error) {
	*(*T)(v), err = u.forms.value.Decode(src)
	return err
}

func (u used[T]) appendField(dst []byte, v unsafe.Pointer, dir sortkey.Direction) ([]byte, error) {
	return u.forms.field.append(dst, *(*T)(v), dir)
}

func (u used[T]) decodeField(v unsafe.Pointer, src []byte, dir sortkey.Direction) (rest []byte, err error) {
	*(*T)(v), rest, err = u.forms.field.decode(src, dir)
	return rest, err
}

func (u used[T]) appendPrefix(dst []byte, v unsafe.Pointer, n int, dir sortkey.Direction) ([]byte, error) {
	return u.forms.field.appendPrefix(dst, *(*T)(v), n, dir)
}

func (u used[T]) fieldDrops(v unsafe.Pointer) bool {
	return u.forms.fieldDrops != nil && u.forms.fieldDrops(*(*T)(v))
}

func (u used[T]) mayLose() bool { return u.forms.value.Loss != nil }

func (u used[T]) loss(v reflect.Value) error {
	value, _ := reflect.TypeAssert[T](v)
	return u.forms.value.Loss(value)
}

func (u used[T]) limits() keyLimits { return u.forms.keyLimits }

func (u used[T]) describe(d *describer, asKey bool) nodeID { return u.forms.describe(d, asKey) }

func (u used[T]) evolved(e *evolution, p nodePair) usedSerializer {
	return used[T](Serializer[T](u).evolved(e, p))
}

func (u used[T]) legacy() usedSerializer {
	if u.forms.legacy == nil {
		return nil
	}
	return used[T]{u.forms.legacy}
}
