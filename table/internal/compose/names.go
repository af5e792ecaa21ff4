package compose

import (
	"slices"
	"strconv"
)

// A NameSet keeps the names of an output's columns apart. The zero value is empty.
type NameSet struct {
	inherited []string       // sorted, since a header may have a million and a map of them is large
	added     map[string]int // the last number that was put after each, or 1
}

// inherit takes names that are written as they are, even if some are the same.
func (s *NameSet) inherit(names []string) {
	s.inherited = append(s.inherited, names...)
	slices.Sort(s.inherited)
}

// Add takes a name and returns it, with _2 or the next free number after it if it is taken.
func (s *NameSet) Add(base string) string {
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

// AddAll takes names and returns them. The first of each keeps its name, and the others get numbers.
func (s *NameSet) AddAll(names []string) []string {
	seen := make(map[string]bool, len(names))
	s.inherit(names)
	names = slices.Clone(names)
	for i, name := range names {
		if seen[name] {
			names[i] = s.Add(name)
		}
		seen[name] = true
	}
	return names
}

func (s *NameSet) has(name string) bool {
	_, found := slices.BinarySearch(s.inherited, name)
	return found || s.added[name] > 0
}
