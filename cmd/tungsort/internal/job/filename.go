package job

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// maxKeyInName leaves the pattern some of the 255 bytes that file systems allow a name.
const maxKeyInName = 200

const patternHole = "{}"

// A namePattern is the text before, between and after the holes of a split's output.
type namePattern []string

func parsePattern(text string) namePattern { return strings.Split(text, patternHole) }

func (p namePattern) String() string { return strings.Join(p, patternHole) }

func (p namePattern) holes() int { return len(p) - 1 }

// root is the directory that holds all the files.
func (p namePattern) root() string {
	dir, _ := filepath.Split(p[0])
	return cmp.Or(dir, ".")
}

func (p namePattern) endsInFile() bool {
	_, base := filepath.Split(p.String())
	return base != "" && base != "." && base != ".."
}

// stem returns the stretch of a name from the first hole to the last. Several parts may share one hole.
func (p namePattern) stem(parts []string) string {
	if p.holes() == 1 {
		return strings.Join(parts, "_")
	}
	var stem strings.Builder
	for i, part := range parts {
		if i > 0 {
			stem.WriteString(p[i])
		}
		stem.WriteString(part)
	}
	return stem.String()
}

func (p namePattern) name(stem string) string { return p[0] + stem + p[len(p)-1] }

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
