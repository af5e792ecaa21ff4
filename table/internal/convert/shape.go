package convert

import (
	"math"
	"strconv"
	"time"

	"github.com/tungsort/tungsort/internal/numeral"
	"github.com/tungsort/tungsort/table/internal/diag"
)

// A Shape is what the rows have at one path. That of a row itself is an Object.
type Shape struct {
	Name    string
	Members []*Shape // in the order in which they first came
	Element *Shape   // what all elements of its arrays have, or nil
	Numbers Numbers
	Times   Times
	// Unnamed says that a row's members have their positions for names.
	Unnamed bool

	kinds    uint8 // a bit for each
	parent   *Shape
	index    map[string]int // of the members
	pathSize int
	seenIn   int64 // the last object that had it
}

// Numbers say which types hold all of some numbers exactly.
type Numbers struct {
	Whole, Places int  // the most digits before and after the point
	NotInt64      bool // one is no such integer, or is written with places
	NotFloat64    bool // one is not the shortest text of such a float
	NotFinite     bool
	AreFloats     bool // they have been rounded to those already
}

// Times say which units hold all of some times exactly.
type Times struct {
	HasNanos bool // one is finer than a microsecond
	Far      bool // one is not within the years 1678 to 2262, which 64 bits of nanoseconds reach
}

// NewShape returns that of rows with no members.
func NewShape() *Shape { return &Shape{kinds: 1 << Object} }

// Add adds a member that has values of a kind. Its name must be new.
func (s *Shape) Add(name string, kind Kind) *Shape {
	if s.index == nil {
		s.index = map[string]int{}
	}
	member := &Shape{Name: name, kinds: 1 << kind, parent: s, pathSize: s.pathSize + 1 + len(name)}
	s.index[name] = len(s.Members)
	s.Members = append(s.Members, member)
	return member
}

// Find returns the index of a member, or -1. It is quick if that is the guess.
func (s *Shape) Find(name []byte, guess int) int {
	if guess < len(s.Members) && s.Members[guess].Name == string(name) {
		return guess
	}
	if i, found := s.index[string(name)]; found {
		return i
	}
	return -1
}

// Kind returns the kind of all values that are not Null. Dates among times count as times.
func (s *Shape) Kind() (_ Kind, isOne bool) {
	kinds := s.kinds &^ (1 << Null)
	if kinds&(1<<Time) != 0 {
		kinds &^= 1 << Date
	}
	for kind := Bool; kind <= Array; kind++ {
		if kinds == 1<<kind {
			return kind, true
		}
	}
	return Null, kinds == 0
}

// Path returns the names that lead to it, with dots between them.
func (s *Shape) Path() string {
	switch {
	case s.parent == nil:
		return ""
	case s.parent.Element == s:
		return s.parent.Path()
	}
	path := make([]byte, s.pathSize)
	for ; s.parent != nil; s = s.parent {
		path[s.parent.pathSize] = '.'
		copy(path[s.parent.pathSize+1:], s.Name)
	}
	return string(path[1:])
}

// Shapes lie outside the budget, and so have limits.
const maxPaths, maxPathBytes = 50_000, 8 << 20

var errPaths = diag.Inputf("the rows are over the limit of %d different paths, or %d MiB of them, of which each would be a column: "+
	"convert them to jsonl", maxPaths, maxPathBytes>>20)

// A Survey is a Visitor that adds what rows have to a shape.
type Survey struct {
	flat         bool
	open         []openShape // the row first
	objects      int64
	paths, bytes int
	name         []byte
	changed      bool
	err          error
}

type openShape struct {
	*Shape
	isArray bool
	next    int // the likeliest member, or an element's index
	object  int64
}

// NewSurvey takes the shape that is known so far. If it is to be flat, each index of an array is a member.
func NewSurvey(row *Shape, flat bool) *Survey {
	return &Survey{flat: flat, open: []openShape{{Shape: row, object: 1}}, objects: 1}
}

// EndRow follows each row, and reports whether that has changed the shape. No call may follow an error.
func (s *Survey) EndRow() (changed bool, _ error) {
	s.objects++
	s.open[0].next, s.open[0].object = 0, s.objects
	changed, s.changed = s.changed, false
	return changed, s.err
}

// Value implements Visitor.
func (s *Survey) Value(name []byte, v *Value) {
	switch shape := s.enter(name, v.Kind); {
	case s.flat:
	case v.Kind == Number:
		before := shape.Numbers
		shape.Numbers.AreFloats = before.AreFloats || v.IsFloat
		if err := shape.Numbers.add(v.Text); err != nil && s.err == nil {
			s.err = diag.Inputf("column %s: %s is %w", diag.Excerpt(shape.Path()), diag.Excerpt(v.Text), err)
		}
		s.changed = s.changed || shape.Numbers != before
	case v.Kind == Date || v.Kind == Time:
		before := shape.Times
		shape.Times.add(v.Time)
		s.changed = s.changed || shape.Times != before
	}
}

// Open implements Visitor.
func (s *Survey) Open(name []byte, kind Kind) {
	s.objects++
	s.open = append(s.open, openShape{Shape: s.enter(name, kind), isArray: kind == Array, object: s.objects})
}

// Close implements Visitor.
func (s *Survey) Close() { s.open = s.open[:len(s.open)-1] }

// enter returns the shape of the next value. After an error that is any shape.
func (s *Survey) enter(name []byte, kind Kind) (shape *Shape) {
	parent := &s.open[len(s.open)-1]
	switch {
	case s.err != nil:
		return parent.Shape
	case parent.isArray && !s.flat:
		if parent.Element == nil {
			parent.Element = &Shape{parent: parent.Shape, pathSize: parent.pathSize}
			s.count(parent.Element)
		}
		shape = parent.Element
	case parent.isArray:
		s.name = strconv.AppendInt(s.name[:0], int64(parent.next), 10)
		shape, _ = s.member(parent, s.name)
		parent.next++
	default:
		shape, parent.next = s.member(parent, name)
	}
	s.changed = s.changed || shape.kinds&(1<<kind) == 0
	shape.kinds |= 1 << kind
	return shape
}

func (s *Survey) member(parent *openShape, name []byte) (member *Shape, next int) {
	i := parent.Find(name, parent.next)
	if i < 0 {
		i = len(parent.Members)
		s.count(parent.Add(string(name), Null))
	}
	if member = parent.Members[i]; member.seenIn == parent.object {
		s.err = diag.Inputf("an object has the member %s twice, and a column can hold only one", diag.Excerpt(member.Path()))
	}
	member.seenIn = parent.object
	return member, i + 1
}

func (s *Survey) count(added *Shape) {
	s.changed = true
	s.paths++
	s.bytes += added.pathSize
	if s.paths > maxPaths || s.bytes > maxPathBytes {
		s.err = errPaths
	}
}

func (n *Numbers) add(text []byte) error {
	const floatDigits = 15 // which every float64 of an ordinary size keeps
	if !isFinite(text) {
		n.NotInt64, n.NotFinite = true, true
		return nil
	}
	number, err := numeral.Parse(text, '.')
	if err != nil {
		return err
	}
	whole, places := max(number.Point, 0), number.Scale
	n.Whole, n.Places = max(n.Whole, whole), max(n.Places, places)
	if n.NotInt64 = n.NotInt64 || places > 0; !n.NotInt64 && whole > 18 {
		_, err := strconv.ParseInt(string(text), 10, 64)
		n.NotInt64 = err != nil
	}
	if !n.NotFloat64 && whole+places > floatDigits {
		f, _ := strconv.ParseFloat(string(text), 64) // One that is too large gives an infinity.
		shortest, err := numeral.Parse(strconv.AppendFloat(nil, f, 'e', -1, 64), '.')
		n.NotFloat64 = err != nil || string(shortest.AppendPlain(nil)) != string(number.AppendPlain(nil))
	}
	return nil
}

func (t *Times) add(at time.Time) {
	const reach = math.MaxInt64 / int64(time.Second)
	t.HasNanos = t.HasNanos || at.Nanosecond()%1000 != 0
	t.Far = t.Far || at.Unix() >= reach || at.Unix() < -reach
}
