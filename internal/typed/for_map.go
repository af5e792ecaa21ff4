package typed

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

var errKeysAlike = errors.New("two keys of the map are written alike, so one would be lost")

// A mapSorter puts the entries of a map in the order of their keys' bytes. It is reused, so that writing
// a map allocates nothing.
type mapSorter struct {
	m        reflect.Value // these three can be set
	key      reflect.Value
	elements reflect.Value // a slice, in the order of iteration

	iterator reflect.MapIter
	keys     []byte
	entries  []mapEntry
}

type mapEntry struct {
	keyStart, keyEnd int
	element          int
}

func newMapSorter(t reflect.Type) *mapSorter {
	return &mapSorter{m: reflect.New(t).Elem(), key: reflect.New(t.Key()).Elem(), elements: reflect.New(reflect.SliceOf(t.Elem())).Elem()}
}

func (m *mapSorter) keyOf(e mapEntry) []byte { return m.keys[e.keyStart:e.keyEnd] }

func (m *mapSorter) sort(address unsafe.Pointer, key *program) (err error) {
	*(*unsafe.Pointer)(m.m.Addr().UnsafePointer()) = address
	m.elements.Grow(m.m.Len())
	m.elements.SetLen(m.m.Len())
	m.iterator.Reset(m.m)
	for i := 0; m.iterator.Next(); i++ {
		m.key.SetIterKey(&m.iterator)
		m.elements.Index(i).SetIterValue(&m.iterator)
		start := len(m.keys)
		if m.keys, err = key.append(m.keys, m.key.Addr().UnsafePointer(), nil); err != nil {
			return err
		}
		m.entries = append(m.entries, mapEntry{start, len(m.keys), i})
	}
	slices.SortFunc(m.entries, func(a, b mapEntry) int { return bytes.Compare(m.keyOf(a), m.keyOf(b)) })
	for i := 1; i < len(m.entries); i++ {
		if bytes.Equal(m.keyOf(m.entries[i-1]), m.keyOf(m.entries[i])) {
			return errKeysAlike
		}
	}
	return nil
}

// reset lets go of the caller's memory.
func (m *mapSorter) reset() {
	m.m.SetZero()
	m.key.SetZero()
	m.elements.Clear()
	m.elements.SetLen(0)
	m.iterator.Reset(reflect.Value{})
	m.keys = m.keys[:0]
	m.entries = m.entries[:0]
}

func (s *step) appendMap(dst []byte, address unsafe.Pointer, from *trail) ([]byte, error) {
	if address == nil {
		return appendCount(dst, 0, true), nil
	}
	sorter := s.sorters.Get().(*mapSorter)
	defer s.sorters.Put(sorter)
	defer sorter.reset()
	if err := sorter.sort(address, s.key); err != nil {
		return dst, err
	}
	if len(sorter.entries) == 0 {
		return appendCount(dst, 0, s.op == opMapKey), nil
	}
	inner, err := from.follow(reference{s.element, address, -1}, len(dst))
	if err != nil {
		return dst, err
	}
	dst = appendCount(dst, len(sorter.entries), false)
	for _, e := range sorter.entries {
		element := sorter.elements.Index(e.element).Addr().UnsafePointer()
		if dst, err = s.element.append(append(dst, sorter.keyOf(e)...), element, &inner); err != nil {
			return dst, s.atKey(sorter.keyOf(e), err)
		}
	}
	return dst, nil
}

// atKey adds a map's key, which is given as it is written, to the front of err's path.
func (s *step) atKey(written []byte, err error) error {
	key := reflect.New(s.key.t)
	r := reading{unclaimed: len(written) - s.key.least}
	if _, unreadable := s.key.decode(key.UnsafePointer(), written, &r); unreadable != nil {
		return at(nil, "[]", err)
	}
	return at(nil, fmt.Sprintf("[%.40s]", fmt.Sprint(key.Elem())), err)
}

func (s *step) decodeMap(src []byte, r *reading) (address unsafe.Pointer, rest []byte, err error) {
	count, src, err := decodeUvarint(src)
	if err != nil || count == 0 {
		return nil, src, err
	}
	n := count - 1
	if n == 0 && s.op == opMapKey {
		return nil, nil, malformed("an empty map in a key is written as nil")
	}
	keyLeast := s.key.least
	if n > 1 { // keys that differ have bytes
		keyLeast = max(keyLeast, 1)
	}
	if err := r.claim(n, keyLeast+s.element.least); err != nil {
		return nil, nil, err
	}
	m := reflect.MakeMapWithSize(s.t, int(n))
	if n == 0 {
		return m.UnsafePointer(), src, nil
	}
	if err := r.enter(); err != nil {
		return nil, nil, err
	}
	rest, err = s.decodeEntries(m, int(n), src, r)
	r.depth--
	return m.UnsafePointer(), rest, err
}

func (s *step) decodeEntries(m reflect.Value, n int, src []byte, r *reading) ([]byte, error) {
	key, element := reflect.New(s.key.t), reflect.New(s.element.t)
	var previous []byte
	for i := range n {
		key.Elem().SetZero()
		element.Elem().SetZero()
		rest, err := s.key.decode(key.UnsafePointer(), src, r)
		if err != nil {
			return nil, at(nil, "[key]", err)
		}
		written := src[:len(src)-len(rest)]
		if src, err = s.element.decode(element.UnsafePointer(), rest, r); err != nil {
			return nil, s.atKey(written, err)
		}
		m.SetMapIndex(key.Elem(), element.Elem())
		if i > 0 && bytes.Compare(previous, written) >= 0 || m.Len() <= i {
			return nil, malformed("the keys of a map are repeated or out of order")
		}
		previous = written
	}
	return src, nil
}
