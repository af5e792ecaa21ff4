package typed

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/tungsort/tungsort/sortkey"
)

// A layout is one of the ways in which [For] writes a type.
type layout int

const (
	plainValue layout = iota
	ascendingKey
	descendingKey
)

func keyLayout(dir sortkey.Direction) layout {
	if dir == sortkey.Descending {
		return descendingKey
	}
	return ascendingKey
}

func (l layout) reversed() layout {
	switch l {
	case ascendingKey:
		return descendingKey
	case descendingKey:
		return ascendingKey
	}
	return l
}

func (l layout) mask() uint64 {
	if l == descendingKey {
		return math.MaxUint64
	}
	return 0
}

// pick returns what belongs to l.
func pick[T any](l layout, ofValue, ofKey T) T {
	if l == plainValue {
		return ofValue
	}
	return ofKey
}

// A program writes and reads one type in one layout. Nested structs are flattened into it, so that a
// record is one loop without reflection. It never changes once it is compiled.
type program struct {
	t     reflect.Type
	size  uintptr
	steps []*step
	// least is a lower bound on the bytes that the type is written in. It leaves out all that lies behind
	// its pointers, slices and maps.
	least int
}

// A step writes or reads one field of any length, and then the block of fields that follow it.
type step struct {
	op     opcode
	mask   byte // FF in a descending key, and otherwise 00
	none   byte // the mark of nil, before the mask
	offset uintptr
	then   block

	name    string       // of the field, as in ".Address.City"
	t       reflect.Type // of the field
	length  int          // of an array
	key     *program     // of a map
	element *program
	sorters *sync.Pool // of *mapSorter, for a map

	used     usedSerializer
	skipped  *shape
	widening widening

	null        []byte  // the bytes of an invalid Null, or of any lock
	lead        []byte  // the bytes before the fields of a valid Null
	validOffset uintptr // of the field Valid in a Null
}

func (s *step) direction() sortkey.Direction { return s.mask != 0 }

type opcode uint8

const (
	opNone opcode = iota // before a block that starts a value
	opString
	opStringKey
	opBytes
	opBytesKey
	opAddr
	opByteArray
	opArray
	opSlice
	opSliceKey
	opMap
	opMapKey
	opPointer
	opNullable
	opIP
	opIPNet
	opPrefix
	opLock
	opBigInt
	opMarkedNull
	opNilable // a used pointer or interface, whose element has the step that calls its serializer
	opUsed
	opUsedKey
	opSkip // these two only read, for an evolver
	opWiden
)

// A compiler holds the programs of one type and of all that it refers to, so that recursion ends.
type compiler struct {
	programs map[typeLayout]*program
	rules    ruleSet
}

type typeLayout struct {
	t reflect.Type
	l layout
}

func (rules ruleSet) compiler() compiler { return compiler{map[typeLayout]*program{}, rules} }

// compile takes a type that [ruleSet.inspect] has found usable.
func (rules ruleSet) compile(t reflect.Type, l layout) *program {
	c := rules.compiler()
	root := c.program(t, l)
	c.measure()
	return root
}

// measure must follow the last call of [compiler.program].
func (c compiler) measure() {
	for _, p := range c.programs {
		p.least = p.measure()
	}
}

func (p *program) measure() (least int) {
	for _, s := range p.steps {
		least += s.then.size
		switch s.op {
		case opNone, opUsedKey: // a serializer may have no bytes for a key
		case opByteArray:
			least += s.length
		case opArray:
			least += s.length * s.element.measure()
		case opNullable, opLock:
			least += len(s.null)
		default:
			least++
		}
	}
	return least
}

func (c compiler) program(t reflect.Type, l layout) *program {
	p := c.programs[typeLayout{t, l}]
	if p == nil {
		p = &program{t: t, size: t.Size()}
		c.programs[typeLayout{t, l}] = p
		c.add(p, t, l, 0, "")
	}
	return p
}

// add extends p by a field of type t.
func (c compiler) add(p *program, t reflect.Type, l layout, offset uintptr, name string) {
	if t.Size() == 0 {
		return
	}
	switch c.rules.classOf(t, l != plainValue) {
	case classStruct:
		c.addFields(p, writtenFields(t), l, offset, name)
	case classComplex:
		half := reflect.TypeFor[float32]()
		if t.Kind() == reflect.Complex128 {
			half = reflect.TypeFor[float64]()
		}
		p.lastBlock().add(newCell(half, l, offset, name))
		p.lastBlock().add(newCell(half, l, offset+half.Size(), name))
	case classBool, classInteger, classFloat, classTime:
		p.lastBlock().add(newCell(t, l, offset, name))
	default:
		p.steps = append(p.steps, c.step(t, l, offset, name))
	}
}

func (p *program) lastBlock() *block {
	if len(p.steps) == 0 {
		p.steps = []*step{{op: opNone}}
	}
	return &p.steps[len(p.steps)-1].then
}

// fields returns a program that writes a struct field by field, whatever its class.
func (c compiler) fields(t reflect.Type, l layout) *program {
	p := &program{t: t}
	c.addFields(p, writtenFields(t), l, 0, "")
	return p
}

func (c compiler) addFields(p *program, fields []taggedField, l layout, offset uintptr, name string) {
	for _, f := range fields {
		offset, name := offset+f.Offset, name+"."+f.Name
		switch {
		case f.descending:
			c.add(p, f.Type, l.reversed(), offset, name)
		case f.nilLast && l != plainValue && c.rules.classOf(f.Type, true) != classStruct: // a legacy Null is a struct
			p.steps = append(p.steps, c.nilLastStep(f.Type, l, offset, name))
		default:
			c.add(p, f.Type, l, offset, name)
		}
	}
}

func (c compiler) nilLastStep(t reflect.Type, l layout, offset uintptr, name string) *step {
	s := c.step(t, l, offset, name)
	s.none = markLast
	if s.op == opNullable {
		c.markNull(s, l)
	}
	return s
}

func (c compiler) markNull(s *step, l layout) {
	s.op = opMarkedNull
	s.element = c.program(s.t.Field(0).Type, l)
}

// use makes s a step that calls a serializer from [Use].
func (s *step) use(serializer usedSerializer, l layout) {
	call := s
	if isNilable(s.t) {
		call = &step{mask: s.mask, t: s.t}
		s.op = opNilable
		s.element = &program{t: s.t, steps: []*step{call}}
	}
	call.op = pick(l, opUsed, opUsedKey)
	call.used = serializer
}

func (c compiler) step(t reflect.Type, l layout, offset uintptr, name string) *step {
	s := &step{offset: offset, mask: byte(l.mask()), name: name, t: t}
	switch c.rules.classOf(t, l != plainValue) {
	case classUsed:
		s.use(c.rules.used(t), l)
	case classString:
		s.op = pick(l, opString, opStringKey)
	case classBytes:
		s.op = pick(l, opBytes, opBytesKey)
	case classAddr:
		s.op = opAddr
	case classArray:
		s.op = opArray
		if t.Elem().Kind() == reflect.Uint8 && c.rules.used(t.Elem()) == nil {
			s.op = opByteArray
		}
		s.length = t.Len()
		s.element = c.program(t.Elem(), l)
	case classSlice:
		s.op = pick(l, opSlice, opSliceKey)
		s.element = c.program(t.Elem(), l)
	case classPointer:
		s.op = opPointer
		s.element = c.program(t.Elem(), l)
	case classMap:
		s.op = pick(l, opMap, opMapKey)
		within := pick(l, plainValue, ascendingKey) // a map has no order to reverse
		s.key = c.program(t.Key(), within)
		s.element = c.program(t.Elem(), within)
		s.sorters = &sync.Pool{New: func() any { return newMapSorter(t) }}
	case classNullable:
		s.validOffset = t.Field(1).Offset
		if c.rules.marksNull(t) {
			c.markNull(s, l)
			break
		}
		s.op = opNullable
		s.null, s.lead = nullMarks(t.Field(0).Type, l)
		s.element = c.fields(t, l)
	case classIP:
		s.op = opIP
	case classIPNet:
		s.op = opIPNet
		s.element = currentKeys.compiler().fields(t, l)
	case classPrefix:
		s.op = opPrefix
		s.element = legacyKeys.compile(t, l)
	case classBigInt:
		s.op = opBigInt
		s.element = legacyKeys.compile(t, l)
	case classLock:
		s.op = opLock
		s.element = legacyKeys.compile(t, l)
		s.null = s.element.zeroKey()
	}
	return s
}

func newCell(t reflect.Type, l layout, offset uintptr, name string) *cell {
	c := &cell{offset: offset, mask: l.mask(), name: name}
	switch t.Kind() {
	case reflect.Bool:
		c.kind = cellBool
	case reflect.Float32:
		c.kind = pick(l, cell32, cellFloat32Key)
	case reflect.Float64:
		c.kind = pick(l, cell64, cellFloat64Key)
	case reflect.Struct:
		c.kind = pick(l, cellTime, cellTimeKey)
	default:
		width, signed := integerOf(t)
		if signed {
			c.mask ^= 1 << (8*width - 1)
		}
		switch {
		case width == int(t.Size()):
			c.kind = map[int]cellKind{1: cell8, 2: cell16, 4: cell32, 8: cell64}[width]
		case signed:
			c.kind = cellNarrowInt
		default:
			c.kind = cellNarrowUint
		}
	}
	return c
}

// maxDepth is how many pointers, slices and maps may lie within each other. It is part of the format.
const maxDepth = 10_000

var errTooDeep = fmt.Errorf("pointers, slices and maps are nested more than %d deep", maxDepth)

// A pathError says where in a value writing or reading failed.
type pathError struct {
	root  reflect.Type
	steps []string // from the failure outward
	err   error
}

// at adds a step, which was taken from a value of type root, to the front of err's path.
// It is not inlined, to keep the loops that call it small.
//
//go:noinline
func at(root reflect.Type, step string, err error) error {
	located, ok := err.(*pathError) //nolint:errorlint // it is never wrapped on the way out of a value
	if !ok {
		located = &pathError{err: err}
	}
	located.root = root
	if step != "" {
		located.steps = append(located.steps, step)
	}
	return located
}

func atIndex(i int, err error) error { return at(nil, fmt.Sprintf("[%d]", i), err) }

func (e *pathError) Error() string {
	const shown = 12
	steps := slices.Clone(e.steps)
	slices.Reverse(steps)
	if len(steps) > shown {
		steps = append(steps[:shown], "...")
	}
	return fmt.Sprintf("%s%s: %v", pathOf(e.root), strings.Join(steps, ""), e.err)
}

func (e *pathError) Unwrap() error { return e.err }
