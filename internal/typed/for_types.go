package typed

import (
	"net/netip"
	"reflect"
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
	classBigInt

	classUsed // only a ruleSet gives this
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

// A ruleSet says which types are not written as [classOf] has it.
type ruleSet struct {
	current   bool       // keys are as [keyClassOf] has them, and not field by field as in the first release
	overrides *overrides // may be nil
}

var legacyKeys, currentKeys = ruleSet{}, ruleSet{current: true}

// used returns the serializer that was given to [Use] for t, or nil.
func (rules ruleSet) used(t reflect.Type) usedSerializer {
	if rules.overrides == nil {
		return nil
	}
	s := rules.overrides.byType[t]
	if s != nil && !rules.current && s.legacy() != nil {
		return s.legacy()
	}
	return s
}

func (rules ruleSet) classOf(t reflect.Type, asKey bool) class {
	class := classOf(t)
	if asKey && rules.current {
		class = keyClassOf(t)
	}
	switch {
	case rules.used(t) != nil:
		return classUsed
	case class == classBytes && rules.used(t.Elem()) != nil:
		return classSlice
	}
	return class
}

// marksNull reports whether a Null is written as a pointer to its payload is. Only one that the first release
// could write needs the longer form, which cannot be mistaken for that release's.
func (rules ruleSet) marksNull(t reflect.Type) bool {
	found := rules.inspect(t)
	return found.overridden || found.nilLast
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
