package column

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"

	"github.com/tungsort/tungsort/table/internal/decimal"
)

// A Spelling is a way in which text can differ from the plainest that means the same.
type Spelling uint8

// The spellings.
const (
	Plain      Spelling = iota
	Padded              // with blanks around it
	Quoted              // with quotes that its format takes for text
	NotUTF8             // and so most likely Windows-1252
	Decomposed          // not in Unicode's form NFC
	Numeral             // a number with needless zeros, a sign or an exponent
	JSONNumber          // a number, where another row may have its digits in a string
)

// Respell returns the plainest text for a value of a column of Text, and one way in which the value differs from it.
// If that is Plain, the text is of no use.
func (v *Value) Respell() (text []byte, differs Spelling) {
	switch v.kind {
	case kindNumber:
		return v.Number.AppendPlain(nil), JSONNumber
	case kindText:
	default:
		return nil, Plain
	}
	text = v.text
	change := func(to []byte, how Spelling) {
		if !bytes.Equal(to, text) {
			text, differs = to, how
		}
	}
	if len(text) == 0 {
		return text, Plain
	}
	if first, last := text[0], text[len(text)-1]; first <= '"' || last <= ' ' {
		change(bytes.Trim(text, " \t"), Padded)
		if len(text) > 2 && text[0] == '"' && text[len(text)-1] == '"' {
			change(bytes.ReplaceAll(text[1:len(text)-1], []byte(`""`), []byte(`"`)), Quoted)
		}
	}
	if !isASCII(text) {
		if !utf8.Valid(text) {
			decoded, _ := charmap.Windows1252.NewDecoder().Bytes(text) // It reads every byte.
			change(decoded, NotUTF8)
		}
		change(norm.NFC.Bytes(text), Decomposed)
	} else if len(text) > 0 && text[0] <= '9' && !isPlainInteger(text) {
		if n, err := decimal.Parse(text, '.'); err == nil {
			change(n.AppendPlain(nil), Numeral)
		}
	}
	return text, differs
}

// IsDigits reports whether v is text that starts as a number does.
func (v *Value) IsDigits() bool {
	return v.kind == kindText && len(v.text) > 0 && (v.text[0]-'0' <= 9 || v.text[0] == '-')
}

// IsASCII reports whether v has no text outside ASCII.
func (v *Value) IsASCII() bool { return v.kind != kindText || isASCII(v.text) }

// TextValue returns the value of some text.
func TextValue(text []byte) Value { return Value{kind: kindText, text: text} }

func isASCII(text []byte) bool {
	var all byte
	for _, c := range text {
		all |= c
	}
	return all < utf8.RuneSelf
}

func isPlainInteger(text []byte) bool {
	for _, c := range text {
		if c-'0' > 9 {
			return false
		}
	}
	return text[0] != '0' || len(text) == 1
}
