package typed

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"time"
)

// A class is the types that [For] treats alike.
type class int

const (
	classRefused class = iota
	classBool
	classInteger
	classFloat
	classComplex
	classString
	classBytes
	classTime
	classAddr
	classArray
	classSlice
	classMap
	classPointer
	classStruct

	// Only keyClassOf gives these.
	classNullable
	classIP
	classIPNet
	classPrefix
	classLock
)

func classOf(t reflect.Type) class {
	switch t.Kind() {
	case reflect.Bool:
		return classBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return classInteger
	case reflect.Float32, reflect.Float64:
		return classFloat
	case reflect.Complex64, reflect.Complex128:
		return classComplex
	case reflect.String:
		return classString
	case reflect.Array:
		return classArray
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return classBytes
		}
		return classSlice
	case reflect.Map:
		return classMap
	case reflect.Pointer:
		return classPointer
	case reflect.Struct:
		return classOfStruct(t)
	}
	return classRefused
}

// keyRules say which types have a key that is not their fields in turn.
type keyRules int

const (
	legacyKeys  keyRules = iota // none: the rules of the first release, whose files stay readable
	currentKeys                 // those that keyClassOf singles out
)

func (rules keyRules) classOf(t reflect.Type, asKey bool) class {
	if asKey && rules == currentKeys {
		return keyClassOf(t)
	}
	return classOf(t)
}

// classOfStruct singles out the standard library's structs that depend on the identity of a pointer,
// and so cannot be copied field by field. Types defined as one of them count too.
func classOfStruct(t reflect.Type) class {
	switch {
	case t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return classTime
	case t.ConvertibleTo(reflect.TypeFor[netip.Addr]()):
		return classAddr
	case t.ConvertibleTo(reflect.TypeFor[time.Location]()), privatePackage(t) == "unique":
		return classRefused
	}
	return classStruct
}

// integerOf gives the bytes that an integer is written in, which do not depend on the platform.
func integerOf(t reflect.Type) (width int, signed bool) {
	signed = reflect.Zero(t).CanInt()
	if k := t.Kind(); k == reflect.Int || k == reflect.Uint || k == reflect.Uintptr {
		return 8, signed
	}
	return int(t.Size()), signed
}

const (
	tagDescending = "desc"
	tagOmit       = "-"
)

type taggedField struct {
	reflect.StructField
	tag string
}

// fieldsOf lists a struct's fields, but for the blank ones, which no program can read.
func fieldsOf(t reflect.Type) []taggedField {
	var fields []taggedField
	for f := range t.Fields() {
		if f.Name != "_" {
			fields = append(fields, taggedField{f, f.Tag.Get("tungsort")})
		}
	}
	return fields
}

// writtenFields lists the fields that are not left out.
func writtenFields(t reflect.Type) []taggedField {
	return slices.DeleteFunc(fieldsOf(t), func(f taggedField) bool { return f.tag == tagOmit })
}

// An inspection is what is found in a type and in all that it refers to. Each error is the first of its kind.
type inspection struct {
	keyLimits
	unusable  error
	omits     bool // some field is tagged "-"
	reordered bool // the key of some part is not its fields in turn

	visited map[visit]bool
}

type visit struct {
	t        reflect.Type
	inMapKey bool
}

func inspect(t reflect.Type) inspection {
	found := inspection{visited: map[visit]bool{}}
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
	class := classOf(t)
	in.reordered = in.reordered || keyClassOf(t) != class
	if in.noByteOrder == nil && (class == classMap || class == classComplex || lacksOrder(t)) {
		in.noByteOrder = fmt.Errorf("%s has the type %s, which tungsort.For cannot order: %w", path, t, ErrUnordered)
	}
	if in.noEquality == nil && lacksEquality(t) {
		in.noEquality = fmt.Errorf("%s has the type %s, whose equal values tungsort.For may write differently, "+
			"so it cannot be hashed or grouped: convert it with tungsort.Convert", path, t)
	}
	switch class {
	case classRefused:
		in.refuse(`%s has the type %s, which tungsort.For cannot keep: to leave a field out, tag it tungsort:"-"`, path, t)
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
			switch f.tag {
			case "", tagDescending:
				in.visit(f.Type, path+"."+f.Name, inMapKey)
			case tagOmit:
				in.omits = true
			default:
				in.refuse(`%s.%s is tagged tungsort:%q, but the only tags are "desc" and "-"`, path, f.Name, f.tag)
			}
		}
	}
}

func (in *inspection) refuse(format string, args ...any) {
	if in.unusable == nil {
		in.unusable = fmt.Errorf(format, args...)
	}
}
