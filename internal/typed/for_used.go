package typed

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/tungsort/tungsort/internal/errs"
)

// This file runs the steps that hand a field to the serializer given to [Use].

// noescape hides p from escape analysis, as the runtime's function of that name does. Otherwise one call of a
// [usedSerializer] would move every record to the heap, with or without overrides.
//
//go:nosplit
//go:nocheckptr
func noescape(p unsafe.Pointer) unsafe.Pointer {
	address := uintptr(p)
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

// appendUsed writes a value after its length. The serializer gets an empty slice, as it does for a whole
// value, so that it can neither overwrite nor discard what is before.
func (s *step) appendUsed(dst []byte, v unsafe.Pointer) ([]byte, error) {
	dst = slices.Grow(dst, binary.MaxVarintLen32)
	start := len(dst) + binary.MaxVarintLen32
	written, err := s.used.appendValue(dst[start:start], noescape(v))
	if err != nil {
		return dst, err
	}
	if len(written) > maxRecord {
		return dst, errs.ErrRecordTooLarge
	}
	return append(binary.AppendUvarint(dst, uint64(len(written))), written...), nil
}

func (s *step) decodeUsed(v unsafe.Pointer, src []byte) (rest []byte, err error) {
	written, rest, err := cutSized(src)
	if err != nil {
		return nil, err
	}
	return rest, s.used.decodeValue(noescape(v), written)
}
