package fileset

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

const hole = "{}"

// A Pattern is the text before, between and after the holes in the files' name.
type Pattern []string

// ParsePattern takes {} for a hole.
func ParsePattern(text string) Pattern { return strings.Split(text, hole) }

func (p Pattern) String() string { return strings.Join(p, hole) }

// Holes counts them.
func (p Pattern) Holes() int { return len(p) - 1 }

// root is the directory that holds all the files.
func (p Pattern) root() string {
	dir, _ := filepath.Split(p[0])
	return cmp.Or(dir, ".")
}

// EndsInFile reports whether the names are not those of directories.
func (p Pattern) EndsInFile() bool {
	_, base := filepath.Split(p.String())
	return base != "" && base != "." && base != ".."
}

// stem returns the stretch of a name from the first hole to the last. Several parts may share one hole.
func (p Pattern) stem(parts [][]byte) string {
	var stem strings.Builder
	for i, part := range parts {
		if i > 0 && p.Holes() == 1 {
			stem.WriteByte('_')
		} else if i > 0 {
			stem.WriteString(p[i])
		}
		stem.WriteString(escapeName(part, maxKeyInName/len(parts)))
	}
	return stem.String()
}

func (p Pattern) name(stem string) string { return p[0] + stem + p[len(p)-1] }

// NameOf returns the name of the first file that has these parts.
func (p Pattern) NameOf(parts [][]byte) string { return p.name(p.stem(parts)) }

// eachMatch calls use with the stem of every file that a shell would find with * in place of the holes. Unlike
// filepath.Glob, it never holds all the names of a directory.
func (p Pattern) eachMatch(use func(stem string, file fs.FileInfo) error) error {
	return walkMatches("", p.String(), func(name string) error {
		if file, err := os.Stat(name); err == nil && !file.IsDir() {
			return use(name[len(p[0]):len(name)-len(p[len(p)-1])], file)
		}
		return nil
	})
}

// walkMatches finds the names that are done, followed by a match of rest.
func walkMatches(done, rest string, use func(name string) error) error {
	before, _, hasHole := strings.Cut(rest, hole)
	if !hasHole {
		return use(done + rest)
	}
	dir, _ := filepath.Split(before)
	done, rest = done+dir, rest[len(dir):]
	end := strings.IndexAny(rest+"/", "/"+string(filepath.Separator))
	fits := matcher(rest[:end])

	entries, err := os.Open(cmp.Or(done, "."))
	if err != nil {
		return unlessAbsent(err)
	}
	defer entries.Close()
	for {
		names, err := entries.Readdirnames(1024)
		for _, name := range names {
			if !fits(name) {
				continue
			}
			if err := walkMatches(done+name, rest[end:], use); err != nil {
				return err
			}
		}
		if err != nil {
			return unlessAbsent(err)
		}
	}
}

// unlessAbsent passes over what a shell would: the end of a directory, a name that is none, and one that we may not list.
func unlessAbsent(err error) error {
	if err == io.EOF || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// matcher takes the pattern of one name. A hole is never empty, and does not stand for the dot of a hidden file.
func matcher(pattern string) func(name string) bool {
	parts := ParsePattern(pattern)
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = regexp.QuoteMeta(strings.ToValidUTF8(part, "\ufffd"))
	}
	whole := regexp.MustCompile("(?s)^" + strings.Join(quoted, ".+") + "$")
	return func(name string) bool { return whole.MatchString(name) && (parts[0] != "" || name[0] != '.') }
}
