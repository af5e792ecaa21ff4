package typed

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"unsafe"

	"github.com/tungsort/tungsort/internal/errs"
)

// The key of a big.Int starts with a byte that grows with the size of its magnitude. A negative one has
// every bit flipped. So that byte is never 00 or 01, with which a legacy key starts.
const (
	bigIntShort = 0x80 // plus the size
	bigIntLong  = 0xfd // the size follows in 4 bytes
)

func (s *step) appendBigInt(dst []byte, n *big.Int) ([]byte, error) {
	start, size := len(dst), (n.BitLen()+7)/8
	switch {
	case size > maxRecord:
		return dst, errs.ErrRecordTooLarge
	case size < bigIntLong-bigIntShort:
		dst = append(dst, byte(bigIntShort+size))
	default:
		dst = binary.BigEndian.AppendUint32(append(dst, bigIntLong), uint32(size))
	}
	dst = append(dst, make([]byte, size)...)
	n.FillBytes(dst[len(dst)-size:])
	if n.Sign() < 0 {
		flip(dst[start:])
	}
	s.orient(dst[start:])
	return dst, nil
}

func (s *step) decodeBigInt(v unsafe.Pointer, src []byte, r *reading) ([]byte, error) {
	if len(src) == 0 {
		return nil, errCut
	}
	if src[0]^s.mask <= 1 {
		return s.decodeLegacyBigInt(v, src, r)
	}
	mask, negative := s.mask, src[0]^s.mask < bigIntShort
	if negative {
		mask = ^mask
	}
	head, src := src[0]^mask, src[1:]
	size := uint32(head - bigIntShort)
	if head == bigIntLong && len(src) >= 4 {
		size = binary.BigEndian.Uint32(src) ^ uint32(mask)*0x01010101
		src = src[4:]
	}
	if uint64(size) > uint64(len(src)) {
		return nil, errCut
	}
	if uint32(head) != bigIntShort+min(size, bigIntLong-bigIntShort) || size == 0 && negative || size > 0 && src[0] == mask {
		return nil, malformed("a big.Int is in a form that is never written")
	}
	magnitude := src[:size]
	if mask != 0 {
		magnitude = bytes.Clone(magnitude)
		flip(magnitude)
	}
	var n big.Int
	n.SetBytes(magnitude)
	if negative {
		n.Neg(&n)
	}
	*(*big.Int)(v) = n
	return src[size:], nil
}

func (s *step) decodeLegacyBigInt(v unsafe.Pointer, src []byte, r *reading) ([]byte, error) {
	rest, err := s.element.decode(v, src, r)
	if words := (*big.Int)(v).Bits(); err == nil && len(words) > 0 && words[len(words)-1] == 0 {
		return nil, malformed("a big.Int starts with a word that is zero")
	}
	return rest, err
}
