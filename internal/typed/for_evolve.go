package typed

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/internal/errs"
)

// An evolver compiles programs that read a type from the bytes of its stored version. They cannot write.
type evolver struct {
	*evolution
	compiler compiler // for the parts that are unchanged
	programs map[storedType]*program
	depth    int // of the type that is being compiled; each call has its own copy
}

// maxTypeDepth stops a damaged description that unrolls a recursive type.
const maxTypeDepth = 1000

type storedType struct {
	t    reflect.Type
	file nodeID
}

// evolve compiles the program that reads t from the stored type at p.
func (rules ruleSet) evolve(e *evolution, t reflect.Type, p nodePair) *program {
	if err := e.shapes.measureFrom(p.file, e.bytes); err != nil {
		e.damage = err
	}
	v := evolver{evolution: e, compiler: rules.compiler(), programs: map[storedType]*program{}}
	root := v.shared(t, p)
	v.compiler.measure()
	return root
}

func (e evolver) newProgram(t reflect.Type, p nodePair) *program {
	return &program{t: t, size: t.Size(), least: e.shapes.all[p.file].least}
}

// shared compiles each program once, so that recursion ends.
func (e evolver) shared(t reflect.Type, p nodePair) *program {
	compiled := e.programs[storedType{t, p.file}]
	if compiled == nil {
		compiled = e.newProgram(t, p)
		e.programs[storedType{t, p.file}] = compiled
		e.add(compiled, t, p, 0, "")
	}
	return compiled
}

// fresh compiles a program anew, so that it reports the fields that it drops.
func (e evolver) fresh(t reflect.Type, p nodePair) *program {
	compiled := e.newProgram(t, p)
	e.add(compiled, t, p, 0, "")
	return compiled
}

// add extends to by a field of type t.
func (e evolver) add(to *program, t reflect.Type, p nodePair, offset uintptr, name string) {
	e.depth++
	if e.depth > maxTypeDepth {
		e.damage = errs.Corruptf("the description of the serializers nests types more than %d deep", maxTypeDepth)
	}
	if e.damage != nil {
		return
	}
	if e.unchanged(p) {
		e.compiler.add(to, t, plainValue, offset, name)
		return
	}
	from, into := numbers[e.file.Nodes[p.file].Kind], numbers[e.now.Nodes[p.now].Kind]
	if into.widens(from) {
		to.addWidened(from, into, t, offset, name)
		return
	}
	class := e.compiler.rules.classOf(t, false)
	if class == classSlice && e.file.Nodes[p.file].Kind == "bytes" {
		p.file = e.bytes
	}
	if !e.enter(p) {
		return
	}
	s := &step{offset: offset, name: name, t: t}
	switch class {
	case classStruct:
		fields, stored := writtenFields(t), e.file.Nodes[p.file].Parts
		if t.PkgPath() == "database/sql" && isNullable(t) && len(stored) == 2 && stored[1].Name == "Valid" {
			// Each has its own name for the value, and no caller can tag that.
			fields[0].was = []string{stored[0].Name}
		}
		e.addFields(to, fields, p, offset, name)
		return
	case classArray:
		s.op = opArray
		s.length = t.Len()
		s.element = e.fresh(t.Elem(), e.part(p, 0))
		if s.element.least == 0 { // there is nothing to read, however long the array is
			return
		}
	case classSlice:
		s.op = opSlice
		s.element = e.shared(t.Elem(), e.part(p, 0))
	case classPointer:
		s.op = opPointer
		s.element = e.shared(t.Elem(), e.part(p, 0))
	case classMap:
		s.op = opMap
		s.key = e.mapKey(t.Key(), e.part(p, 0))
		s.element = e.shared(t.Elem(), e.part(p, 1))
	case classUsed:
		if isNilable(t) {
			p = e.part(p, 0)
		}
		if !e.enter(p) {
			return
		}
		s.use(e.compiler.rules.used(t).evolved(e.evolution, e.part(p, 0)), plainValue)
	}
	to.steps = append(to.steps, s)
}

// mapKey refuses to drop a field. Every other change keeps keys apart.
func (e evolver) mapKey(t reflect.Type, p nodePair) *program {
	before := len(e.dropped)
	key := e.fresh(t, p)
	if len(e.dropped) > before {
		e.differ(e.dropped[before], e.wording.onlyFormer+", so two keys of the map could become one")
	}
	return key
}

func (e evolver) addFields(to *program, fields []taggedField, p nodePair, offset uintptr, name string) {
	stored := e.file.Nodes[p.file].Parts
	readers, gained := e.assign(fields, stored, p.path)
	var lost []string
	for i, source := range stored {
		j, isRead := readers[i]
		if !isRead {
			lost = append(lost, source.Name)
			to.addSkipped(&e.shapes.all[source.Node], name+"."+source.Name)
			e.dropped = append(e.dropped, p.path+"."+source.Name)
			continue
		}
		f := fields[j]
		pair := nodePair{p.path + "." + f.Name, source.Node, e.now.Nodes[p.now].Parts[j].Node}
		e.add(to, f.Type, pair, offset+f.Offset, name+"."+f.Name)
	}
	if len(lost) > 0 && len(gained) > 0 {
		paths := func(names []string) string { return p.path + "." + strings.Join(names, ", "+p.path+".") }
		e.differ(p.path, fmt.Sprintf(`has lost %.200s and gained %.200s: tag %s tungsort:"was=%s" if it was renamed, or else tungsort:"new"`,
			paths(lost), paths(gained), gained[0], lost[0]))
	}
}

// assign returns the index of the field that reads each stored field, and the names of the fields that read none
// and are not tagged new.
func (e evolver) assign(fields []taggedField, stored []edge, path string) (readers map[int]int, gained []string) {
	readers = map[int]int{}
	names := namesOf(stored)
	for i, f := range fields {
		switch sources := sourcesOf(fields, i, names); {
		case len(sources) > 0:
			readers[slices.Index(names, sources[0])] = i
			if len(sources) > 1 {
				e.differ(path+"."+f.Name, fmt.Sprintf("was both %s and %s, and the file has both", sources[0], sources[1]))
			}
		case !f.isNew:
			gained = append(gained, f.Name)
		}
	}
	return readers, gained
}

// sourcesOf returns the stored names that field i may be read from. Its own name comes first, unless the field that
// had it before needs it. Then come the old names that no field has now, and last those that one has.
func sourcesOf(fields []taggedField, i int, stored []string) []string {
	f := fields[i]
	if slices.Contains(stored, f.Name) {
		heir := heirOf(fields, f.Name) // checkRenames has seen that heirs form no cycle
		if heir < 0 || !slices.Contains(sourcesOf(fields, heir, stored), f.Name) {
			return []string{f.Name}
		}
	}
	var free, reused []string
	for _, name := range f.was {
		switch {
		case !slices.Contains(stored, name):
		case slices.ContainsFunc(fields, func(other taggedField) bool { return other.Name == name }):
			reused = append(reused, name)
		default:
			free = append(free, name)
		}
	}
	if len(free) > 0 {
		return free
	}
	return reused
}
