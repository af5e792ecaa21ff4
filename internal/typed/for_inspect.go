package typed

import (
	"fmt"
	"reflect"
)

// An inspection is what is found in a type and in all that it refers to. Each error is the first of its kind.
type inspection struct {
	keyLimits
	unusable   error
	mayLose    bool // some field is tagged "-", or has a serializer that may lose a part of it
	reordered  bool // the key of some part is not its legacy key
	overridden bool // some part has a serializer from Use
	nilLast    bool // some field's tag moves nil

	rules   ruleSet
	visited map[visit]bool
}

type visit struct {
	t        reflect.Type
	inMapKey bool
}

func (rules ruleSet) inspect(t reflect.Type) inspection {
	found := inspection{rules: rules, visited: map[visit]bool{}}
	found.visit(t, pathOf(t), false)
	return found
}

// pathOf starts the path to a field. The text of a type that has no name may be of any length.
func pathOf(t reflect.Type) string {
	const longest = 60
	if text := t.String(); t.Name() != "" || len(text) <= longest {
		return text
	}
	return t.Kind().String()
}

func (in *inspection) visit(t reflect.Type, path string, inMapKey bool) {
	if in.visited[visit{t, inMapKey}] {
		return
	}
	in.visited[visit{t, inMapKey}] = true
	class := in.rules.classOf(t, false)
	if class == classUsed {
		in.visitUsed(t, path)
		return
	}
	in.reordered = in.reordered || keyClassOf(t) != classOf(t)
	if in.noByteOrder == nil && (class == classMap || class == classComplex || lacksOrder(t)) {
		in.noByteOrder = fmt.Errorf("%s has the type %s, which tungsort.For cannot order: %w", path, t, ErrUnordered)
	}
	if in.noEquality == nil && lacksEquality(t) {
		in.noEquality = fmt.Errorf("%s has the type %s, whose equal values tungsort.For may write differently, "+
			"so it cannot be hashed or grouped: convert it with tungsort.Convert", path, t)
	}
	switch class {
	case classRefused:
		in.refuse(`%s has the type %s, which tungsort.For cannot keep: give it a serializer with tungsort.Use, `+
			`or tag the field tungsort:"-" to leave it out`, path, t)
	case classPointer:
		if inMapKey {
			in.refuse("%s is a pointer in a map's key, which tungsort.For cannot keep: its copy would be another key", path)
		}
		in.visit(t.Elem(), path, inMapKey)
	case classArray, classSlice:
		in.visit(t.Elem(), path+"[]", inMapKey)
	case classMap:
		in.visit(t.Key(), path+"[key]", true)
		in.visit(t.Elem(), path+"[]", inMapKey)
	case classStruct:
		for _, f := range fieldsOf(t) {
			in.visitField(f, path+"."+f.Name, inMapKey)
		}
		if err := checkRenames(writtenFields(t)); err != nil {
			in.refuse("in %s, %w", path, err)
		}
	}
}

func (in *inspection) visitUsed(t reflect.Type, path string) {
	s := in.rules.used(t)
	in.overridden = true
	in.mayLose = in.mayLose || s.mayLose()
	in.reordered = in.reordered || s.legacy() != nil
	if err := s.limits().noByteOrder; in.noByteOrder == nil && err != nil {
		in.noByteOrder = fmt.Errorf("%s has the type %s, whose serializer from tungsort.Use does not order its bytes, "+
			"so only the whole key can be given an order: %w", path, t, err)
	}
	if err := s.limits().noEquality; in.noEquality == nil && err != nil {
		in.noEquality = fmt.Errorf("%s has a serializer from tungsort.Use, in which %w", path, err)
	}
}

func (in *inspection) visitField(f taggedField, path string, inMapKey bool) {
	switch {
	case f.omit:
		in.mayLose = true
		return
	case f.badTag != nil:
		in.refuse("%s is tagged tungsort:%q, but %w", path, f.Tag.Get("tungsort"), f.badTag)
	case f.nilLast && !isNilable(f.Type) && in.rules.classOf(f.Type, true) != classNullable:
		in.refuse("%s is tagged nilLast, but has the type %s: the tag is for a pointer, an interface, "+
			"or a Null that has no serializer from tungsort.Use", path, f.Type)
	}
	in.nilLast = in.nilLast || f.movesNil()
	in.visit(f.Type, path, inMapKey)
}

func (in *inspection) refuse(format string, args ...any) {
	if in.unusable == nil {
		in.unusable = fmt.Errorf(format, args...)
	}
}
