package typed

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A matching walks two descriptions side by side, from the outside in.
type matching struct {
	file, now   description
	wording     wording
	pending     []nodePair
	met         map[[2]nodeID]bool
	differences []string
}

type nodePair struct {
	path      string
	file, now nodeID
}

// A wording names the two sides of a matching, in the clauses that say how they differ.
type wording struct{ former, latter, onlyFormer, onlyLatter string }

var fileAndNow = wording{"in the file", "now", "is in the file, but is gone now", "is not in the file"}

func wordingOf(former, latter string) wording {
	return wording{former, latter, "is not " + latter, "is not " + former}
}

func newMatching(file, now description, words wording) *matching {
	return &matching{file: file, now: now, wording: words, met: map[[2]nodeID]bool{}}
}

// match wraps mismatch in an error that says how two descriptions differ under root, if they do.
func match(mismatch error, file, now description, words wording, root nodePair) error {
	m := newMatching(file, now, words)
	m.push(root)
	return m.result(mismatch)
}

func matchKeys(a, b description, words wording) error {
	return match(ErrOtherOrder, a, b, words, nodePair{"key", a.Key, b.Key})
}

// result compares the pairs that were pushed, and wraps mismatch in an error that has the first few differences.
func (m *matching) result(mismatch error) error {
	const most = 6
	for len(m.pending) > 0 && len(m.differences) <= most {
		next := m.pending[0]
		m.pending = m.pending[1:]
		m.compare(next)
	}
	switch {
	case len(m.differences) == 0:
		return nil
	case len(m.differences) > most:
		m.differences = append(m.differences[:most], "and more")
	}
	return fmt.Errorf("%w: %s", mismatch, strings.Join(m.differences, "; "))
}

// part returns a pair of parts that are not fields.
func (m *matching) part(p nodePair, i int) nodePair {
	file, now := m.file.Nodes[p.file], m.now.Nodes[p.now]
	return nodePair{p.path + now.stepTo(i), file.Parts[i].Node, now.Parts[i].Node}
}

// push passes over a pair that was met before, if it could lead back to itself.
func (m *matching) push(p nodePair) {
	if ids := [2]nodeID{p.file, p.now}; !m.met[ids] || len(m.now.Nodes[p.now].Parts) == 0 {
		m.met[ids] = true
		m.pending = append(m.pending, p)
	}
}

func (m *matching) differ(subject, clause string) {
	m.differences = append(m.differences, subject+" "+clause)
}

func (m *matching) contrast(subject, verb, former, latter string) {
	m.differ(subject, fmt.Sprintf("%s %s %s, but %s %s", verb, former, m.wording.former, latter, m.wording.latter))
}

func (m *matching) compare(p nodePair) {
	file, now := m.file.Nodes[p.file], m.now.Nodes[p.now]
	switch alike := file.isLike(now); {
	case alike && now.hasFields():
		m.compareFields(p.path, file.Parts, now.Parts)
	case alike && len(file.Parts) == len(now.Parts):
		for i := range now.Parts {
			m.push(m.part(p, i))
		}
	default:
		const depth = 4
		m.contrast(p.path, "is", m.file.spell(p.file, depth), m.now.spell(p.now, depth))
	}
}

func (m *matching) compareFields(path string, file, now []edge) {
	fileNames, nowNames := namesOf(file), namesOf(now)
	before := len(m.differences)
	for _, name := range fileNames {
		if !slices.Contains(nowNames, name) {
			m.differ(path+"."+name, m.wording.onlyFormer)
		}
	}
	for _, name := range nowNames {
		if !slices.Contains(fileNames, name) {
			m.differ(path+"."+name, m.wording.onlyLatter)
		}
	}
	if len(m.differences) == before && !slices.Equal(fileNames, nowNames) {
		m.contrast(path, "has the fields", strings.Join(fileNames, ", "), strings.Join(nowNames, ", "))
		return
	}
	for i, name := range nowNames {
		j := i
		if j >= len(file) || fileNames[j] != name { // a Composite may list one name twice
			j = slices.Index(fileNames, name)
		}
		if j < 0 {
			continue
		}
		if file[j].Descending != now[i].Descending {
			m.contrast(path+"."+name, "is", file[j].direction(), now[i].direction())
		}
		m.push(nodePair{path + "." + name, file[j].Node, now[i].Node})
	}
}

// namesOf calls a field whose name is not known by its place, as in "#2".
func namesOf(fields []edge) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = cmp.Or(f.Name, fmt.Sprint("#", i+1))
	}
	return names
}

func (p edge) direction() string {
	if p.Descending {
		return "descending"
	}
	return "ascending"
}

// isLike compares two nodes, but not their parts.
func (n node) isLike(other node) bool {
	return n.Kind == other.Kind && n.Type == other.Type && n.Length == other.Length && n.NilLast == other.NilLast
}

func (n node) hasFields() bool { return n.Kind == "struct" || n.Kind == "Composite" }

// stepTo extends a path to a part that is not a field.
func (n node) stepTo(part int) string {
	switch {
	case n.Kind == "map" && part == 0:
		return "[key]"
	case n.Kind == "map", n.Kind == "array", n.Kind == "slice", n.Kind == "Slice":
		return "[]"
	}
	return ""
}

// spell writes a node much as a program would, down to a depth.
func (d description) spell(id nodeID, depth int) string {
	n := d.Nodes[id]
	text := string(n.Kind)
	switch {
	case n.Type != "":
		text += "[" + n.Type + "]"
	case n.Kind == "array":
		text += fmt.Sprintf("[%d]", n.Length)
	}
	if len(n.Parts) == 0 || n.hasFields() {
		return text
	}
	if depth == 0 || len(n.Parts) > 2 {
		return text + "(...)"
	}
	var arguments []string
	for _, p := range n.Parts {
		arguments = append(arguments, d.spell(p.Node, depth-1))
	}
	if n.NilLast {
		arguments = append(arguments, "AbsentLast")
	} else if n.Kind == "Optional" {
		arguments = append(arguments, "AbsentFirst")
	}
	return text + "(" + strings.Join(arguments, ", ") + ")"
}
