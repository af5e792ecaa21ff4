package fileset

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxKeyInName leaves the pattern some of the 255 bytes that file systems allow a name.
const maxKeyInName = 200

// MaxPart is as much of a part's text as can bear on a name.
const MaxPart = maxKeyInName + 2*utf8.UTFMax

// windowsDevice matches the names that are devices on Windows, whatever their extension.
var windowsDevice = regexp.MustCompile(`(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)

// escapeName makes text a plain file name on any system, of at most size bytes unless that is too little
// for one character. A byte that it replaces is written as in %2F.
func escapeName(text []byte, size int) string {
	var name []byte
	for i := 0; i < len(text); {
		r, width := utf8.DecodeRune(text[i:])
		char := text[i : i+width]
		last := i+width == len(text)
		unsafe := r == utf8.RuneError || !unicode.IsPrint(r) || strings.ContainsRune(`/\:*?"<>|%~`, r) ||
			i == 0 && misleadsAtStart(text) || last && (r == '.' || r == ' ') // Windows drops those two.
		longer := name
		if unsafe {
			for _, c := range char {
				longer = fmt.Appendf(longer, "%%%02X", c)
			}
		} else {
			longer = append(longer, char...)
		}
		if len(longer) > size && i > 0 {
			return strings.TrimRight(string(name), ". ")
		}
		name = longer
		i += width
	}
	return string(name)
}

// misleadsAtStart reports whether a file of this name would be hidden or a device, or pass for a flag.
func misleadsAtStart(name []byte) bool {
	negative := len(name) > 1 && '0' <= name[1] && name[1] <= '9'
	return name[0] == '.' || name[0] == ' ' || name[0] == '-' && !negative || windowsDevice.Match(name)
}

// foldName is the same for names that a file system may take for one: on Windows by their upper case,
// and on macOS by their folded case, however their accents are composed.
func foldName(name string) []byte {
	return []byte(norm.NFD.String(cases.Fold().String(strings.ToUpper(norm.NFD.String(name)))))
}
