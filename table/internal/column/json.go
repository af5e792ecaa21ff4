package column

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// UnquoteJSON returns the value of a valid JSON string. Where libraries write U+FFFD for any lone surrogate, it
// writes the three bytes that the pattern of UTF-8 gives that number, so that strings which differ stay apart.
func UnquoteJSON(quoted []byte) []byte {
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	value := make([]byte, 0, len(text))
	for {
		plain, rest, found := bytes.Cut(text, []byte{'\\'})
		if value = append(value, plain...); !found {
			return value
		}
		if rest[0] != 'u' {
			value, text = append(value, unescaped[rest[0]]), rest[1:]
			continue
		}
		r := codeUnit(rest[1:])
		if text = rest[len("u0000"):]; bytes.HasPrefix(text, []byte(`\u`)) {
			if pair := utf16.DecodeRune(r, codeUnit(text[2:])); pair != utf8.RuneError {
				r, text = pair, text[len(`\u0000`):]
			}
		}
		if utf16.IsSurrogate(r) {
			value = append(value, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
		} else {
			value = utf8.AppendRune(value, r)
		}
	}
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func codeUnit(digits []byte) rune {
	unit, _ := strconv.ParseUint(string(digits[:4]), 16, 16) // Valid JSON has four.
	return rune(unit)
}
