package typed

import (
	"bytes"
	"net/netip"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tungsort/tungsort/sortkey"
)

// This file writes the keys of the types that [keyClassOf] singles out. Their legacy bytes, which are
// their fields in turn, may be stored with no description. So each form here either is a legacy form
// of an equal value, or differs from every legacy form before either ends, and the decoders read both.

const (
	markPrefix = 1 // a legacy prefix starts with the width of its address: 0, 4 or 16
	markNull   = 2 // these two stand where a legacy Null has its field Valid
	markValid  = 3
	markIP     = 0 // legacy bytes follow this with 01 or FF, and never with the width of an address
)

// zeroKey returns the legacy bytes of the zero value of p's type, than which no value has fewer.
func (p *program) zeroKey() []byte {
	written, _ := p.append(nil, reflect.New(p.t).UnsafePointer(), nil) // a zero value refers to nothing, so it cannot fail
	return written
}

// nullMarks returns the bytes of an invalid Null, and those that go before the fields of a valid one.
// Where the payload leaves room below its least value, a valid Null keeps its legacy bytes.
func nullMarks(payload reflect.Type, l layout) (null, lead []byte) {
	mask := byte(l.mask())
	if class := classOf(payload); class == classString || class == classBytes {
		return []byte{mask, mask}, nil
	}
	legacy := legacyKeys.compile(payload, l)
	zero := legacy.zeroKey()
	if !slices.ContainsFunc(legacy.steps, func(s *step) bool { return s.op != opNone && s.op != opByteArray }) {
		return bytes.Repeat([]byte{mask}, len(zero)+1), nil
	}
	return append(slices.Clone(zero), markNull^mask), append(zero, markValid^mask)
}

func (s *step) appendNullable(dst []byte, v unsafe.Pointer, from *trail) ([]byte, error) {
	if valid := *(*bool)(unsafe.Add(v, s.validOffset)); !valid {
		return append(dst, s.null...), nil
	}
	return s.element.append(append(dst, s.lead...), v, from)
}

func (s *step) decodeNullable(v unsafe.Pointer, src []byte, r *reading) ([]byte, error) {
	if rest, isNull := bytes.CutPrefix(src, s.null); isNull {
		return rest, nil
	}
	return s.element.decode(v, bytes.TrimPrefix(src, s.lead), r)
}

// appendIP leaves a slice of any length but 4 and 16 in its legacy bytes. So an empty one is before every
// address, and the others are after.
func (s *step) appendIP(dst, ip []byte) []byte {
	addr, ok := netip.AddrFromSlice(ip)
	if !ok {
		return sortkey.AppendBytes(dst, ip, s.direction())
	}
	return s.appendAddr(append(dst, markIP^s.mask), addr.Unmap())
}

func (s *step) decodeIP(src []byte) (ip, rest []byte, err error) {
	if len(src) < 2 || src[0]^s.mask != markIP || src[1]^s.mask != 4 && src[1]^s.mask != 16 {
		return decodeBytesKey(src, s.direction())
	}
	addr, rest, err := s.decodeAddr(src[1:])
	if addr.Is4In6() || addr.Zone() != "" {
		return nil, nil, malformed("no net.IP is written as the address %s", addr)
	}
	return addr.AsSlice(), rest, err
}

// ipNet is laid out as net.IPNet is.
type ipNet struct{ ip, mask []byte }

// appendIPNet cuts the mask of an IPv4 network to its last 4 bytes, which are all that package net uses.
func (s *step) appendIPNet(dst []byte, network ipNet) ([]byte, error) {
	if addr, _ := netip.AddrFromSlice(network.ip); addr.Unmap().Is4() && len(network.mask) == 16 {
		network.mask = network.mask[12:]
	}
	return s.element.append(dst, unsafe.Pointer(&network), nil)
}

// appendPrefix writes what Prefix.Compare compares, in its order.
func (s *step) appendPrefix(dst []byte, prefix netip.Prefix) []byte {
	dst = s.appendAddr(append(dst, markPrefix^s.mask), networkOf(prefix))
	return s.appendAddr(append(dst, byte(prefix.Bits()+1)^s.mask), prefix.Addr())
}

// networkOf is prefix.Masked().Addr(), which would allocate an error for an invalid prefix.
func networkOf(prefix netip.Prefix) netip.Addr {
	if !prefix.IsValid() {
		return netip.Addr{}
	}
	return prefix.Masked().Addr()
}

func (s *step) decodePrefix(v unsafe.Pointer, src []byte, r *reading) ([]byte, error) {
	if len(src) == 0 || src[0]^s.mask != markPrefix {
		rest, err := s.element.decode(v, src, r)
		if prefix := *(*netip.Prefix)(v); err == nil && prefix != netip.PrefixFrom(prefix.Addr(), prefix.Bits()) {
			return nil, malformed("no prefix has the address %s and %d bits", prefix.Addr(), prefix.Bits())
		}
		return rest, err
	}
	network, src, err := s.decodeAddr(src[1:])
	if err != nil {
		return nil, err
	}
	if len(src) == 0 {
		return nil, errCut
	}
	bits := int(src[0]^s.mask) - 1
	addr, rest, err := s.decodeAddr(src[1:])
	prefix := netip.PrefixFrom(addr, bits)
	if err == nil && (prefix.Addr() != addr || prefix.Bits() != bits || networkOf(prefix) != network) {
		return nil, malformed("no prefix has the address %s, %d bits and the network %s", addr, bits, network)
	}
	*(*netip.Prefix)(v) = prefix
	return rest, err
}
