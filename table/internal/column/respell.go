package column

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"

	"github.com/tungsort/tungsort/sortkey"
)

// A Spelling is a way in which text can differ from the plainest that means the same.
type Spelling uint8

// The spellings. Of two, the later one says more about why keys differ.
const (
	Plain      Spelling = iota
	InString            // a number in a JSON string
	Numeral             // a number with needless zeros, a sign, an exponent or groups of thousands
	Padded              // with blanks around it
	Quoted              // with quotes that its format takes for text
	Decomposed          // not in Unicode's form NFC
	NotUTF8             // and so most likely Windows-1252
)

// A Respelling says how a row's text differed from its plainest spelling.
type Respelling struct {
	Differs Spelling
	Column  int // that differed so
	ASCII   bool
}

// Respell gives the text of each column with no type its plainest spelling.
func (p *Parser) Respell() Respelling {
	found := Respelling{ASCII: true}
	for i := range p.vectors {
		v := p.Value(i)
		if v.kind != kindText || len(v.text) == 0 || p.Columns[i].Typed || p.Types != nil {
			continue
		}
		ascii := isASCII(v.text)
		found.ASCII = found.ASCII && ascii
		if first := v.text[0]; ascii && first > '9' && v.text[len(v.text)-1] > ' ' {
			continue
		}
		if differs := p.respell(v, ascii); differs > found.Differs {
			found.Differs, found.Column = differs, i
		}
	}
	return found
}

func (p *Parser) respell(v *Value, ascii bool) (differs Spelling) {
	change := func(to []byte, how Spelling) {
		if !bytes.Equal(to, v.text) {
			v.text, differs = to, max(differs, how)
		}
	}
	if v.text[0] <= '"' || v.text[len(v.text)-1] <= ' ' {
		change(bytes.Trim(v.text, " \t"), Padded)
		if text := v.text; len(text) > 2 && text[0] == '"' && text[len(text)-1] == '"' {
			change(bytes.ReplaceAll(text[1:len(text)-1], []byte(`""`), []byte(`"`)), Quoted)
		}
	}
	if !ascii {
		if !utf8.Valid(v.text) {
			decoded, _ := charmap.Windows1252.NewDecoder().Bytes(v.text) // It reads every byte.
			change(decoded, NotUTF8)
		}
		change(norm.NFC.Bytes(v.text), Decomposed)
		return differs
	}
	if len(v.text) == 0 || !p.JSON && isPlainInteger(v.text) || mayBeHexadecimal(v.text) {
		return differs
	}
	if v.text[len(v.text)-1] > '9' {
		return differs
	}
	n, err := p.Notation.parseNumber(v.text, &p.derived)
	if err != nil {
		return differs
	}
	start := len(p.derived)
	p.derived = n.AppendPlain(p.derived)
	if change(p.derived[start:], Numeral); p.JSON {
		p.setNumber(v, n)
		differs = max(differs, InString)
	}
	return differs
}

// mayBeHexadecimal tells an id such as 00e123 from a number such as 1e5, 1.5e5 or 15e+04. Among many short ids
// of that kind, some are sure to be equal as numbers.
func mayBeHexadecimal(text []byte) bool {
	e := bytes.IndexAny(text, "eE")
	return e >= 0 && e+1 < len(text) && !bytes.ContainsAny(text, "+-.,") && (e != 1 || text[0] == '0' || text[2] == '0')
}

// Text returns the text of a value whose column has no type.
func (v *Value) Text() []byte { return v.text }

// TextIn returns the text of a key of one column, or nil if it holds something else.
func TextIn(key []byte, dir sortkey.Direction) []byte {
	want := Value{kind: kindText}
	if key[0] != want.AppendKey(nil, dir)[0] {
		return nil
	}
	text, _, _ := sortkey.Bytes(key[1:], dir) // AppendKey has made it.
	return text
}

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
