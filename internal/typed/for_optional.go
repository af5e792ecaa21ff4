package typed

import "unsafe"

// This file runs the steps that mark nil as a pointer's step does, but follow no pointer: those of a used
// pointer or interface, and of a Null that has no legacy bytes.

func (s *step) isNil(v unsafe.Pointer) bool {
	if s.op == opMarkedNull {
		return !*(*bool)(unsafe.Add(v, s.validOffset))
	}
	return *(*unsafe.Pointer)(v) == nil
}

func (s *step) appendOptional(dst []byte, v unsafe.Pointer, from *trail) ([]byte, error) {
	if s.isNil(v) {
		return append(dst, s.none^s.mask), nil
	}
	return s.element.append(append(dst, markOne^s.mask), v, from)
}

func (s *step) decodeOptional(v unsafe.Pointer, src []byte, r *reading) ([]byte, error) {
	follows, src, err := cutMark(src, s.none, s.mask)
	if !follows {
		return src, err
	}
	if s.op == opMarkedNull {
		*(*bool)(unsafe.Add(v, s.validOffset)) = true
	}
	return s.element.decode(v, src, r)
}
