package typed

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unsafe"
)

// descriptionVersion changes when a description could be misread by an older release.
const descriptionVersion = 1

// A description says how keys and values are encoded. It is stored as JSON in users' files, so the names
// here, the kinds and their meaning are a format: see docs/keys.md.
type description struct {
	Version int    `json:"version"`
	Key     nodeID `json:"key"`
	Value   nodeID `json:"value"`
	Nodes   []node `json:"nodes"`
}

// A nodeID is an index into a description's nodes. They form a graph, since a type may refer to itself.
type nodeID int

// A nodeKind is the name of a serializer, such as "Optional", or in lower case that of a type within For
// or JSON, such as "slice".
type nodeKind string

type node struct {
	Kind    nodeKind `json:"kind"`
	Type    string   `json:"type,omitempty"`    // where the caller's code does the work, all that is known of it
	Length  int      `json:"length,omitempty"`  // of an array
	NilLast bool     `json:"nilLast,omitempty"` // of an Optional
	Parts   []edge   `json:"parts,omitempty"`
}

// An edge leads from a node to one of its parts.
type edge struct {
	Name       string `json:"name,omitempty"`
	Descending bool   `json:"descending,omitempty"`
	Node       nodeID `json:"node"`
}

// Describe returns what a file stores to say how its keys and values are encoded, for [ReaderOf].
// Both serializers must be usable. It calls the functions given to [FieldOf], on a zero value.
func Describe[K, V any](keys Serializer[K], values Serializer[V]) ([]byte, error) {
	return json.Marshal(describe(keys, values))
}

func describe[K, V any](keys Serializer[K], values Serializer[V]) description {
	d := &describer{types: map[typeUse]nodeID{}}
	key := keys.forms.describe(d, true)
	value := values.forms.describe(d, false)
	return description{Version: descriptionVersion, Key: key, Value: value, Nodes: d.nodes}
}

// A describer collects the nodes of one description.
type describer struct {
	nodes []node
	types map[typeUse]nodeID
}

type typeUse struct {
	t           reflect.Type
	json, asKey bool
	rules       ruleSet
}

func (d *describer) add(n node) nodeID {
	d.nodes = append(d.nodes, n)
	return nodeID(len(d.nodes) - 1)
}

// around adds a node whose one part is inner.
func (d *describer) around(n node, inner nodeID) nodeID {
	n.Parts = []edge{{Node: inner}}
	return d.add(n)
}

// once gives a type its ID before it builds the node, which may lead back to the type.
func (d *describer) once(use typeUse, build func() node) nodeID {
	id, known := d.types[use]
	if !known {
		id = d.add(node{})
		d.types[use] = id
		built := build()
		d.nodes[id] = built
	}
	return id
}

func describeAs(kind nodeKind) func(*describer, bool) nodeID {
	return func(d *describer, _ bool) nodeID { return d.add(node{Kind: kind}) }
}

func describeByType[T any](kind nodeKind) func(*describer, bool) nodeID {
	return func(d *describer, _ bool) nodeID {
		return d.add(node{Kind: kind, Type: typeName(reflect.TypeFor[T]())})
	}
}

// describeOrder is for a serializer that changes the order of s, and leaves its values as they are.
func describeOrder[T any](kind nodeKind, s Serializer[T]) func(*describer, bool) nodeID {
	return func(d *describer, asKey bool) nodeID {
		inner := s.forms.describe(d, asKey)
		if !asKey {
			return inner
		}
		return d.around(node{Kind: kind}, inner)
	}
}

// derivedType describes a type as [For] writes it. The names of types play no part.
func (d *describer) derivedType(use typeUse) nodeID {
	t := use.t
	part := func(inner reflect.Type) nodeID {
		return d.derivedType(typeUse{t: inner, asKey: use.asKey, rules: use.rules})
	}
	return d.once(use, func() node {
		class := use.rules.classOf(t, use.asKey)
		switch class {
		case classUsed:
			n := node{Kind: "Use", Parts: []edge{{Node: use.rules.used(t).describe(d, use.asKey)}}}
			if isNilable(t) {
				return node{Kind: "pointer", Parts: []edge{{Node: d.add(n)}}}
			}
			return n
		case classNullable:
			n := node{Kind: "nullable", Parts: []edge{{Node: part(t.Field(0).Type)}}}
			if use.rules.marksNull(t) {
				n.Kind = "pointer"
			}
			return n
		case classBigInt:
			return node{Kind: "bigint"}
		case classIP:
			return node{Kind: "ip"}
		case classIPNet:
			return node{Kind: "ipnet"}
		case classPrefix:
			return node{Kind: "prefix"}
		case classLock:
			return node{Kind: "lock", Parts: []edge{{Node: d.derivedType(typeUse{t: t})}}}
		case classTime:
			return node{Kind: "time"}
		case classAddr:
			return node{Kind: "addr"}
		case classStruct:
			n := node{Kind: "struct"}
			for _, f := range writtenFields(t) {
				field := edge{f.Name, use.asKey && f.descending, part(f.Type)}
				if use.asKey && f.movesNil() { // a node, since an older release would ignore a new member of the edge
					field.Node = d.around(node{Kind: "nilLast"}, field.Node)
				}
				n.Parts = append(n.Parts, field)
			}
			return n
		}
		return plainNode(t, class, part)
	})
}

// jsonType describes the parts of a type that encoding/json sees.
func (d *describer) jsonType(t reflect.Type) nodeID {
	return d.once(typeUse{t: t, json: true}, func() node {
		if marshalsItself(t) {
			return node{Kind: "marshaler", Type: typeName(t)}
		}
		if t.Kind() != reflect.Struct {
			return plainNode(t, classOf(t), d.jsonType)
		}
		n := node{Kind: "struct"}
		for f := range t.Fields() {
			tag := f.Tag.Get("json")
			if tag == "-" || !f.IsExported() && !f.Anonymous {
				continue
			}
			name, options, _ := strings.Cut(tag, ",")
			field := edge{Name: cmp.Or(name, f.Name), Node: d.jsonType(f.Type)}
			if slices.Contains(strings.Split(options, ","), "string") {
				field.Node = d.around(node{Kind: "quoted"}, field.Node)
			}
			if name == "" && embedsStruct(f) { // JSON writes its fields among those of the outer struct
				field.Node = d.around(node{Kind: "embedded"}, field.Node)
			}
			n.Parts = append(n.Parts, field)
		}
		return n
	})
}

func embedsStruct(f reflect.StructField) bool {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return f.Anonymous && t.Kind() == reflect.Struct
}

// plainNode describes any type but a struct.
func plainNode(t reflect.Type, class class, describe func(reflect.Type) nodeID) node {
	switch class {
	case classInteger:
		width, signed := integerOf(t)
		if signed {
			return node{Kind: nodeKind(fmt.Sprint("int", 8*width))}
		}
		return node{Kind: nodeKind(fmt.Sprint("uint", 8*width))}
	case classBytes:
		return node{Kind: "bytes"}
	case classArray:
		return node{Kind: "array", Length: t.Len(), Parts: []edge{{Node: describe(t.Elem())}}}
	case classSlice:
		return node{Kind: "slice", Parts: []edge{{Node: describe(t.Elem())}}}
	case classPointer:
		return node{Kind: "pointer", Parts: []edge{{Node: describe(t.Elem())}}}
	case classMap:
		return node{Kind: "map", Parts: []edge{{Node: describe(t.Key())}, {Node: describe(t.Elem())}}}
	}
	return node{Kind: nodeKind(t.Kind().String())}
}

var packageQualifier = regexp.MustCompile(`[\pL\pN_./~%-]+\.|·\d+`)

// typeName leaves out packages, and the number that the compiler gives a local type, so that a type can
// be moved or be declared in two programs.
func typeName(t reflect.Type) string { return packageQualifier.ReplaceAllString(t.String(), "") }

// fieldName finds the field of a struct that at points to, as in "Address.City". It is empty if at points
// elsewhere, or needs more than a zero T.
func fieldName[T, F any](at func(*T) *F) (name string) {
	defer func() { _ = recover() }()
	whole := new(T)
	offset := uintptr(unsafe.Pointer(at(whole))) - uintptr(unsafe.Pointer(whole))
	return fieldAt(reflect.TypeFor[T](), offset, reflect.TypeFor[F]())
}

func fieldAt(t reflect.Type, offset uintptr, wanted reflect.Type) string {
	if t.Kind() != reflect.Struct {
		return ""
	}
	for f := range t.Fields() {
		if offset == f.Offset && f.Type == wanted {
			return f.Name
		}
		if offset >= f.Offset && offset-f.Offset < f.Type.Size() {
			if inner := fieldAt(f.Type, offset-f.Offset, wanted); inner != "" {
				return f.Name + "." + inner
			}
		}
	}
	return ""
}
