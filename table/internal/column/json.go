package column

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// UnquoteJSON returns the value of a valid JSON string. Where that is not a part of it, it is appended to *room.
//
// Libraries write U+FFFD for any lone surrogate. This writes the three bytes that the pattern of UTF-8 gives that
// number, so that strings which differ stay apart.
func UnquoteJSON(quoted []byte, room *[]byte) []byte {
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	*room = slices.Grow(*room, len(text)+8) // No escape is shorter than what it stands for.
	value, size := (*room)[len(*room):][:len(text)+8], 0
	for i := 0; i < len(text); {
		switch {
		case text[i] != '\\' && i+8 <= cap(text):
			word := binary.LittleEndian.Uint64(text[i : i+8])
			binary.LittleEndian.PutUint64(value[size:], word)
			plain := min(bits.TrailingZeros64(findByte(word, '\\'))/8, len(text)-i)
			i, size = i+plain, size+plain
		case text[i] != '\\':
			value[size] = text[i]
			i, size = i+1, size+1
		case text[i+1] != 'u':
			value[size] = unescaped[text[i+1]]
			i, size = i+2, size+1
		default:
			r, used := decodeEscape(text[i:])
			i, size = i+used, len(appendCodePoint(value[:size], r))
		}
	}
	*room = (*room)[:len(*room)+size]
	return value[:size]
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// decodeEscape reads the \u that text starts with, and a second one if they are a pair of surrogates.
func decodeEscape(text []byte) (r rune, size int) {
	const one = len(`\u0000`)
	r = codeUnit((*[4]byte)(text[2:]))
	if utf16.IsSurrogate(r) && bytes.HasPrefix(text[one:], []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, codeUnit((*[4]byte)(text[one+2:]))); pair != utf8.RuneError {
			return pair, 2 * one
		}
	}
	return r, one
}

func appendCodePoint(dst []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		return append(dst, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
	}
	return utf8.AppendRune(dst, r)
}

// IsCodeUnit reports whether four bytes are hexadecimal digits.
func IsCodeUnit(digits *[4]byte) bool { return codeUnit(digits) >= 0 }

// codeUnit is negative unless they are.
func codeUnit(digits *[4]byte) rune {
	return rune(hexValues[digits[0]])<<12 | rune(hexValues[digits[1]])<<8 | rune(hexValues[digits[2]])<<4 | rune(hexValues[digits[3]])
}

var hexValues = func() (values [256]int8) {
	for c := range values {
		values[c] = int8(max(bytes.IndexByte([]byte("0123456789abcdef"), byte(c)), bytes.IndexByte([]byte("0123456789ABCDEF"), byte(c))))
	}
	return values
}()
