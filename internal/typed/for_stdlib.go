package typed

import (
	"math/big"
	"net/netip"
	"reflect"
	"slices"
)

// This file recognizes the standard library's types whose fields do not give their order or their
// equality. It goes by names and shapes where an import would link a large package into every program.

// keyClassOf is [classOf] for a key, where some types are not written field by field.
func keyClassOf(t reflect.Type) class {
	switch class := classOf(t); {
	case class == classBytes && qualifiedName(t) == "net.IP":
		return classIP
	case class != classStruct:
		return class
	case isNullable(t):
		return classNullable
	case isIPNet(t):
		return classIPNet
	case t.ConvertibleTo(reflect.TypeFor[netip.Prefix]()):
		return classPrefix
	case privatePackage(t) == "sync":
		return classLock
	case isBigInt(t):
		return classBigInt
	}
	return classStruct
}

// isNullable reports whether a struct is a Null of database/sql, or is made like one: a payload and the
// field Valid, with the method Scan. Without that method it may be any struct, whose fields all count.
func isNullable(t reflect.Type) bool {
	type scanner interface{ Scan(src any) error }
	if t.NumField() != 2 || !reflect.PointerTo(t).Implements(reflect.TypeFor[scanner]()) {
		return false
	}
	payload, valid := tagged(t.Field(0)), tagged(t.Field(1))
	plain := !payload.Anonymous && payload.Name != "_" && payload.isPlain() && valid.isPlain()
	return plain && valid.Name == "Valid" && valid.Type == reflect.TypeFor[bool]()
}

// isIPNet reports whether a struct has exactly the fields of net.IPNet. That is all that reflection shows of
// a type defined as one.
func isIPNet(t reflect.Type) bool {
	has := func(i int, name, typeName string) bool {
		f := t.Field(i)
		return f.Name == name && f.Tag == "" && qualifiedName(f.Type) == typeName
	}
	return t.NumField() == 2 && has(0, "IP", "net.IP") && has(1, "Mask", "net.IPMask")
}

func isBigInt(t reflect.Type) bool { return t.ConvertibleTo(reflect.TypeFor[big.Int]()) }

// statefulPackages keep more than a value in their structs: a read position, a precision, a cache or a handle.
var statefulPackages = []string{"bytes", "crypto/rsa", "hash/maphash", "math/big", "os", "strings", "syscall"}

// lacksEquality reports whether equal values of t can differ in their fields.
func lacksEquality(t reflect.Type) bool {
	if isBigInt(t) { // it is always normalized
		return false
	}
	return slices.Contains(statefulPackages, privatePackage(t)) || qualifiedName(t) == "regexp/syntax.Regexp"
}

// lacksOrder reports whether t is a number that its fields do not order, or lacks even equality.
func lacksOrder(t reflect.Type) bool {
	name := qualifiedName(t)
	return name == "encoding/json.Number" || name == "expvar.Float" || lacksEquality(t)
}

func qualifiedName(t reflect.Type) string { return t.PkgPath() + "." + t.Name() }

// privatePackage is the package of a struct's unexported fields, and otherwise empty. Unlike the type's
// own package, it is the same for every type that is defined as that struct.
func privatePackage(t reflect.Type) string {
	if t.Kind() != reflect.Struct {
		return ""
	}
	for _, f := range fieldsOf(t) {
		if !f.IsExported() {
			return f.PkgPath
		}
	}
	return ""
}
