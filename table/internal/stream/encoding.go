package stream

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/tungsort/tungsort/table/internal/diag"
)

const utf8Mark = "\ufeff"

// An Encoding is how a file writes its characters. The zero value leaves the bytes as they are.
type Encoding struct {
	name    string
	charset encoding.Encoding
}

// These neither read nor write a mark: decode and the output do that.
var (
	utf16LE = Encoding{"utf-16le", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
	utf16BE = Encoding{"utf-16be", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}
	utf32LE = Encoding{"utf-32le", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)}
	utf32BE = Encoding{"utf-32be", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)}
)

// The mark of UTF-32LE starts with that of UTF-16LE, so it must come first.
var marks = []struct {
	bytes    string
	encoding Encoding
}{
	{"\xff\xfe\x00\x00", utf32LE},
	{"\x00\x00\xfe\xff", utf32BE},
	{"\xff\xfe", utf16LE},
	{"\xfe\xff", utf16BE},
	{utf8Mark, Encoding{}},
}

func (e Encoding) isUTF32() bool { return e == utf32LE || e == utf32BE }

// EncodingNamed accepts the names that browsers and the IANA give to encodings, and "" for the zero value.
func EncodingNamed(name string) (Encoding, error) {
	switch strings.ToLower(name) { // Neither index has UTF-32.
	case "":
		return Encoding{}, nil
	case "utf-32", "utf-32be":
		return utf32BE, nil
	case "utf-32le":
		return utf32LE, nil
	}
	charset, err := htmlindex.Get(name)
	if err != nil {
		charset, _ = ianaindex.IANA.Encoding(name) // nil if it is unknown, or has no decoder
	}
	switch charset {
	case nil, encoding.Replacement:
		return Encoding{}, diag.Jobf("unknown encoding %q: use a name such as windows-1252, shift_jis, utf-16le or utf-32", name)
	case unicode.UTF8:
		return Encoding{}, nil
	}
	return Encoding{name, charset}, nil
}

// decode sets t to read src, which starts with head, as UTF-8 with no mark. A mark outranks e.
func (t *Text) decode(src *bufio.Reader, head []byte, e Encoding) error {
	for _, mark := range marks {
		if !bytes.HasPrefix(head, []byte(mark.bytes)) {
			continue
		}
		if mark.encoding.isUTF32() && !e.isUTF32() {
			return diag.Inputf("%s starts with the mark of UTF-32: pass --encoding utf-32", t.name)
		}
		if _, err := src.Discard(len(mark.bytes)); err != nil {
			return err
		}
		t.Style.Marked = true
		e = mark.encoding
		break
	}
	t.Style.encoding = e
	t.src = src
	if e.charset != nil {
		t.src = transform.NewReader(src, e.charset.NewDecoder())
		t.Decoded = true
		t.LooksUTF8 = !t.Style.Marked && looksUTF8(head)
	}
	return nil
}

// looksUTF8 reports whether the start of an input is valid UTF-8 and not all ASCII, as other encodings seldom are.
func looksUTF8(head []byte) bool {
	if len(head) == headSize {
		head = head[:bytes.LastIndexAny(head, "\r\n")+1] // The last character may be cut.
	}
	return utf8.Valid(head) && utf8.RuneCount(head) < len(head)
}

// newWriter encodes UTF-8 into w. The encoders of Unicode would write U+FFFD for invalid bytes, so those
// are looked for first.
func (e Encoding) newWriter(w io.Writer) io.WriteCloser {
	return transform.NewWriter(w, transform.Chain(
		explainer{encoding.UTF8Validator, e.name},
		explainer{e.charset.NewEncoder(), e.name},
	))
}

// An explainer names the character at which a step of encoding has failed.
type explainer struct {
	transform.Transformer
	encoding string
}

func (e explainer) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = e.Transformer.Transform(dst, src, atEOF)
	if err == nil || errors.Is(err, transform.ErrShortDst) || errors.Is(err, transform.ErrShortSrc) {
		return nDst, nSrc, err
	}
	_, size := utf8.DecodeRune(src[nSrc:])
	return nDst, nSrc, diag.Inputf(
		"the output keeps the encoding of the input that it replaces, %s, which cannot hold %q: write to another file",
		e.encoding, src[nSrc:nSrc+size])
}
