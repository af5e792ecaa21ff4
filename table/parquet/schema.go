package parquet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tungsort/tungsort/table"
	"github.com/tungsort/tungsort/table/cell"
	"github.com/tungsort/tungsort/table/internal/diag"
	"github.com/tungsort/tungsort/table/internal/rows"
)

// A schema is a tree of fields. Each leaf is a column.
type schema struct {
	elements []schemaElement // depth first, as a footer has them
	root     *node
	leaves   []*node
}

type node struct {
	schemaElement
	annotation
	parent     *node
	children   []*node
	def, rep   uint32          // its maximum definition and repetition levels
	first, end int             // of its leaves
	elements   []schemaElement // its own, and those below it
}

// maxDepth keeps levels within a byte.
const maxDepth = 200

func newSchema(elements []schemaElement) (*schema, error) {
	s := &schema{elements: elements}
	root, rest, err := s.parse(nil, elements, 0)
	if err == nil && len(rest) > 0 {
		err = damagef("its schema has fields outside the root")
	}
	s.root = root
	return s, err
}

func (s *schema) parse(parent *node, elements []schemaElement, depth int) (n *node, rest []schemaElement, err error) {
	switch {
	case len(elements) == 0:
		return nil, nil, damagef("its schema lacks fields that it counts")
	case depth > maxDepth:
		return nil, nil, unsupportedf("its schema is over the limit of %d levels", maxDepth)
	}
	n, rest = &node{schemaElement: elements[0], parent: parent, first: len(s.leaves)}, elements[1:]
	if parent != nil {
		n.def, n.rep = parent.def, parent.rep
		if n.Repetition.V != format.Required {
			n.def++
		}
		if n.repeats() {
			n.rep++
		}
	}
	if n.annotation, err = annotationOf(&n.schemaElement, n.isLeaf()); err != nil {
		return nil, nil, damagef("field %q: %v", n.path(), err)
	}
	if n.isLeaf() {
		s.leaves = append(s.leaves, n)
	}
	for range n.Children.V {
		var child *node
		if child, rest, err = s.parse(n, rest, depth+1); err != nil {
			return nil, nil, err
		}
		n.children = append(n.children, child)
	}
	n.end, n.elements = len(s.leaves), elements[:len(elements)-len(rest)]
	return n, rest, nil
}

func (n *node) isLeaf() bool { return n.parent != nil && n.Type.Valid && n.Children.V == 0 }

func (n *node) repeats() bool { return n.parent != nil && n.Repetition.V == format.Repeated }

func (n *node) steps() (names []string) {
	for ; n.parent != nil; n = n.parent {
		names = append(names, n.Name)
	}
	slices.Reverse(names)
	return names
}

func (n *node) path() string { return strings.Join(n.steps(), ".") }

func (n *node) names() (names rows.Columns) {
	for _, child := range n.children {
		names = append(names, child.Name)
	}
	return names
}

// find returns the leaf that a job means by a column. A position counts the root's own fields.
func (s *schema) find(f table.Field) (*node, error) {
	n, names := s.root, s.root.names()
	matches, isPosition := names.Matches(f.Name), f.Position > 0 && f.Position <= len(names)
	switch {
	case isPosition && matches != nil && matches[0] != f.Position-1:
		return nil, fmt.Errorf(`%s is both a position and the name of column %d: write '"%[1]s"' for the name, or '#%[1]s' for the position`,
			f.Name, matches[0]+1)
	case isPosition:
		n = n.children[f.Position-1]
	case len(matches) > 1:
		return nil, fmt.Errorf("columns %d and %d are both called %q: choose one by its position", matches[0]+1, matches[1]+1, f.Name)
	case len(matches) == 1:
		n = n.children[matches[0]]
	default:
		if n = s.root.descend(f.Path); n == nil || n == s.root {
			return nil, fmt.Errorf("there is no column %q: the columns are %s", f.Name, diag.List(names))
		}
	}
	switch {
	case n.rep > 0 || n.isList || n.isMap:
		return nil, fmt.Errorf("column %q is a list or a map, or lies in one, and so is not one value to compare", n.path())
	case !n.isLeaf():
		return nil, fmt.Errorf("column %q is a struct, and not a value to compare: give the path to one of %s", n.path(), diag.List(n.names()))
	}
	return n, nil
}

// descend returns nil if there is no such path. It stops at a list or a map.
func (n *node) descend(path []string) *node {
	for _, name := range path {
		if n.isList || n.isMap || n.repeats() {
			break
		}
		i := slices.Index(n.names(), name)
		if i < 0 {
			return nil
		}
		n = n.children[i]
	}
	return n
}

// differs describes the first field in which two schemas mean different things, or returns "".
func (n *node) differs(other *node) string {
	for i := range max(len(n.children), len(other.children)) {
		switch {
		case i == len(n.children):
			return fmt.Sprintf("only the second has the column %q", other.children[i].path())
		case i == len(other.children):
			return fmt.Sprintf("only the first has the column %q", n.children[i].path())
		}
		a, b := n.children[i], other.children[i]
		switch {
		case a.Name != b.Name:
			return fmt.Sprintf("the first has the column %q where the second has %q", a.path(), b.path())
		case a.Repetition.V != b.Repetition.V || !a.hasTypeOf(b):
			return fmt.Sprintf("the column %q is %s in the first, and %s in the second", a.path(), a.describe(), b.describe())
		case a.FieldID.Valid && b.FieldID.Valid && a.FieldID != b.FieldID:
			return fmt.Sprintf("the column %q has the field id %d in the first, and %d in the second", a.path(), a.FieldID.V, b.FieldID.V)
		}
		if difference := a.differs(b); difference != "" {
			return difference
		}
	}
	return ""
}

func (n *node) hasTypeOf(other *node) bool {
	return n.isLeaf() == other.isLeaf() && n.annotation == other.annotation && (!n.isLeaf() || n.Type == other.Type)
}

func (n *node) describe() string {
	physical := "group"
	if n.isLeaf() {
		physical = n.Type.V.String()
	}
	if n.isLeaf() && n.Type.V == format.FixedLenByteArray {
		physical += fmt.Sprintf("(%d)", n.cell.Size)
	}
	return strings.TrimSpace(strings.ToLower(n.Repetition.V.String()) + " " + physical + " " + n.logical)
}

func typesOf(leaves []*node) (names []string, types []cell.Type) {
	for _, leaf := range leaves {
		names, types = append(names, leaf.path()), append(types, leaf.cell)
	}
	return names, types
}
