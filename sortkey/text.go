package sortkey

import (
	"bytes"
	"fmt"
	"strings"
)

// A zero byte is followed by one of these. The end sorts below every byte that could go on.
const (
	endOfText   = 0x01
	literalZero = 0xff
)

// AppendString appends s, which may hold any bytes. It takes 2 bytes more than s, and one more for
// each zero byte.
func AppendString(dst []byte, s string, dir Direction) []byte {
	start := len(dst)
	for i := strings.IndexByte(s, 0); i >= 0; i = strings.IndexByte(s, 0) {
		dst, s = append(append(dst, s[:i]...), 0, literalZero), s[i+1:]
	}
	return endText(append(dst, s...), start, dir)
}

// String decodes what [AppendString] or [AppendBytes] wrote.
func String(src []byte, dir Direction) (s string, rest []byte, err error) {
	var short [64]byte
	text, rest, err := decodeText(short[:0], src, dir)
	return string(text), rest, err
}

// AppendBytes appends b as [AppendString] does. Nil equals empty.
func AppendBytes(dst, b []byte, dir Direction) []byte {
	start := len(dst)
	for i := bytes.IndexByte(b, 0); i >= 0; i = bytes.IndexByte(b, 0) {
		dst, b = append(append(dst, b[:i]...), 0, literalZero), b[i+1:]
	}
	return endText(append(dst, b...), start, dir)
}

// Bytes decodes what [AppendBytes] or [AppendString] wrote, into a new slice.
func Bytes(src []byte, dir Direction) (b, rest []byte, err error) {
	return decodeText([]byte{}, src, dir)
}

func endText(dst []byte, start int, dir Direction) []byte {
	dst = append(dst, 0, endOfText)
	orient(dst[start:], dir)
	return dst
}

func decodeText(text, src []byte, dir Direction) (_, rest []byte, err error) {
	mask := byte(dir.mask())
	for {
		i := bytes.IndexByte(src, mask)
		if i < 0 || i+1 == len(src) {
			return nil, nil, fmt.Errorf("%w: a string has no end", ErrMalformed)
		}
		switch src[i+1] ^ mask {
		case literalZero:
			text, src = append(text, src[:i+1]...), src[i+2:]
		case endOfText:
			text = append(text, src[:i]...)
			orient(text, dir)
			return text, src[i+2:], nil
		default:
			return nil, nil, fmt.Errorf("%w: a string holds the escape % x", ErrMalformed, src[i:i+2])
		}
	}
}

// orient turns ascending bytes into the direction's, and back.
func orient(b []byte, dir Direction) {
	if dir == Descending {
		for i := range b {
			b[i] = ^b[i]
		}
	}
}
