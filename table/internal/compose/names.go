package compose

import (
	"slices"
	"strconv"
)

// A nameSet keeps the names of an output's columns apart. The zero value is empty.
type nameSet struct {
	inherited []string       // sorted, since a header may have a million and a map of them is large
	added     map[string]int // the last number that was put after each, or 1
}

// inherit takes names that are written as they are, even if some are the same.
func (s *nameSet) inherit(names []string) {
	s.inherited = append(s.inherited, names...)
	slices.Sort(s.inherited)
}

// add takes a name and returns it, with _2 or the next free number after it if it is taken.
func (s *nameSet) add(base string) string {
	name, n := base, max(s.added[base], 1)
	for s.has(name) {
		n++
		name = base + "_" + strconv.Itoa(n)
	}
	if s.added == nil {
		s.added = map[string]int{}
	}
	s.added[name] = 1
	s.added[base] = n
	return name
}

func (s *nameSet) has(name string) bool {
	_, found := slices.BinarySearch(s.inherited, name)
	return found || s.added[name] > 0
}
