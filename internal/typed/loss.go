package typed

import (
	"cmp"
	"fmt"
	"reflect"
)

// jsonLoss finds what e would lose by trying it, since encoding/json has too many rules to foretell.
func jsonLoss[T any](e Encoding[T], boxes *boxes[T]) func(T) error {
	return func(v T) error {
		const room = 128 // for most values, so that appending allocates once
		serialized, err := e.Append(make([]byte, 0, room), v)
		if err != nil {
			return err
		}
		decoded, err := e.Decode(serialized)
		if err != nil {
			return fmt.Errorf("its JSON does not decode: %w", err)
		}
		before, after := boxes.put(v), boxes.put(decoded)
		defer boxes.release(before)
		defer boxes.release(after)
		if d := differenceOf(before, after, true); d != nil {
			return fmt.Errorf("in JSON, %s%s %s", reflect.TypeFor[T](), d.path, d.cause)
		}
		return nil
	}
}

// compositeLoss compares a value with a copy of only its listed fields.
func compositeLoss[T any](fields []Field[T], boxes *boxes[T]) func(T) error {
	return func(v T) error {
		var zero T
		whole, listed := boxes.put(v), boxes.put(zero)
		defer boxes.release(whole)
		defer boxes.release(listed)
		for _, f := range fields {
			if err := f.copy(listed, whole); err != nil {
				return err
			}
		}
		if d := differenceOf(whole, listed, false); d != nil {
			return fmt.Errorf("%s%s is not zero, and is not listed in its Composite", reflect.TypeFor[T](), d.path)
		}
		return nil
	}
}

// derivedLoss finds a field that is tagged "-" and is not zero, or that its serializer from [Use] would not keep.
func derivedLoss[T any](rules ruleSet, e Encoding[T]) func(T) error {
	return func(v T) error {
		if _, err := e.Append(nil, v); err != nil { // so that the search meets no cycle
			return err
		}
		if d := rules.lostPart(reflect.ValueOf(&v).Elem()); d != nil {
			return fmt.Errorf("%s%s %s", reflect.TypeFor[T](), d.path, d.cause)
		}
		return nil
	}
}

func (rules ruleSet) lostPart(v reflect.Value) *difference {
	switch t := v.Type(); rules.classOf(t, false) {
	case classUsed:
		if s := rules.used(t); s.mayLose() && (!isNilable(t) || !v.IsNil()) {
			if err := s.loss(v); err != nil {
				return &difference{cause: "is not kept by its serializer: " + err.Error()}
			}
		}
	case classStruct:
		return rules.lostField(v)
	case classPointer:
		if !v.IsNil() {
			return rules.lostPart(v.Elem())
		}
	case classArray, classSlice, classMap:
		for index, element := range v.Seq2() {
			var inKey *difference
			if t.Kind() == reflect.Map {
				inKey = rules.lostPart(index)
			}
			if d := cmp.Or(inKey, rules.lostPart(element)); d != nil {
				return d.within(fmt.Sprintf("[%.40s]", fmt.Sprint(index)))
			}
		}
	}
	return nil
}

// lostField reaches fields by their addresses, since reflection would not hand an unexported one to a serializer.
func (rules ruleSet) lostField(v reflect.Value) *difference {
	if !v.CanAddr() {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		v = copied
	}
	for _, f := range fieldsOf(v.Type()) {
		value := reflect.NewAt(f.Type, v.FieldByIndex(f.Index).Addr().UnsafePointer()).Elem()
		if !f.omit {
			if d := rules.lostPart(value); d != nil {
				return d.within("." + f.Name)
			}
		} else if !value.IsZero() {
			return &difference{path: "." + f.Name, cause: `is not zero, and is tagged tungsort:"-"`}
		}
	}
	return nil
}
