package typed

import (
	"reflect"
	"unsafe"
)

// appendPrefix writes the first n parts of the key at v. It compiles what it needs for each call, which is
// little beside the read that follows.
func (c compiler) appendPrefix(dst []byte, t reflect.Type, l layout, v unsafe.Pointer, n int) ([]byte, error) {
	// A legacy key has as many parts as a current one, though it may be written as a struct or as bytes.
	parts := ruleSet{current: true, overrides: c.rules.overrides}
	isNil := func() bool { return isNilable(t) && *(*unsafe.Pointer)(v) == nil }
	for depth := 0; parts.classOf(t, true) == classPointer && !isNil(); depth++ {
		if depth == maxDepth {
			return dst, errTooDeep
		}
		dst = append(dst, markOne^byte(l.mask()))
		t, v = t.Elem(), *(*unsafe.Pointer)(v)
	}
	switch class := parts.classOf(t, true); {
	case class == classUsed && !isNil():
		if isNilable(t) {
			dst = append(dst, markOne^byte(l.mask()))
		}
		return c.rules.used(t).appendPrefix(dst, v, n, l == descendingKey)
	case class == classString:
		return escapedTextPrefix(dst, *(*string)(v), n, l == descendingKey)
	case class == classBytes:
		return escapedTextPrefix(dst, *(*[]byte)(v), n, l == descendingKey)
	case class == classArray:
		return c.step(t, l, 0, "").appendFirstElements(dst, sliceHeader{data: v, len: t.Len()}, n)
	case class == classSlice:
		return c.step(t, l, 0, "").appendFirstElements(dst, *(*sliceHeader)(v), n)
	case class == classStruct && privatePackage(t) != "net/netip":
		return c.appendFirstFields(dst, t, l, v, n)
	}
	if err := checkPrefix(n, 1, "field"); err != nil {
		return dst, err
	}
	return c.program(t, l).append(dst, v, nil)
}

func (s *step) appendFirstElements(dst []byte, elements sliceHeader, n int) ([]byte, error) {
	if err := checkPrefix(n, elements.len, "element"); err != nil {
		return dst, err
	}
	dst, err := s.appendElements(dst, elements.data, n, nil)
	if err != nil {
		return dst, at(s.t, "", err)
	}
	return dst, nil
}

func (c compiler) appendFirstFields(dst []byte, t reflect.Type, l layout, v unsafe.Pointer, n int) ([]byte, error) {
	fields := writtenFields(t)
	if err := checkPrefix(n, len(fields), "field"); err != nil {
		return dst, err
	}
	p := &program{t: t}
	c.addFields(p, fields[:n], l, 0, "")
	return p.append(dst, v, nil)
}
