package tungsort_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

// filesOf returns the repository's files of one extension, by path.
func filesOf(t *testing.T, extension string) map[string]string {
	files := map[string]string{}
	testkit.Must(t, fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != extension {
			return err
		}
		content, err := os.ReadFile(name)
		files[name] = string(content)
		return err
	}))
	if len(files) == 0 {
		t.Fatalf("no %s files", extension)
	}
	return files
}

func TestCodeInDocsIsCompiled(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var compiled strings.Builder
	for _, code := range filesOf(t, ".go") {
		compiled.WriteString(squeeze(code))
	}
	blocks := regexp.MustCompile("(?s)```go\r?\n(.*?)```")
	for name, page := range filesOf(t, ".md") {
		for _, block := range blocks.FindAllStringSubmatch(page, -1) {
			if !strings.Contains(compiled.String(), squeeze(block[1])) {
				t.Errorf("%s shows code that no Go file has:\n%s", name, block[1])
			}
		}
	}
}

func TestDocsNameOnlyWhatExists(t *testing.T) {
	var compiled strings.Builder
	for _, code := range filesOf(t, ".go") {
		compiled.WriteString(code)
	}
	links, tests := regexp.MustCompile(`\]\(([^)#:\s]+)[)#]`), regexp.MustCompile("`((?:Test|Fuzz)[A-Z]\\w+)`")
	for name, page := range filesOf(t, ".md") {
		for _, link := range links.FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(path.Join(path.Dir(name), link[1])); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		for _, test := range tests.FindAllStringSubmatch(page, -1) {
			if !strings.Contains(compiled.String(), "func "+test[1]+"(") {
				t.Errorf("%s: there is no %s", name, test[1])
			}
		}
	}
}
