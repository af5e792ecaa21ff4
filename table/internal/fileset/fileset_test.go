package fileset

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/stream"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestNames(t *testing.T) {
	for text, want := range map[string]string{
		"São Paulo": "São Paulo", "../x": "%2E.%2Fx", `a\b:c`: "a%5Cb%3Ac", "100%~2": "100%25%7E2", "a\n\xff": "a%0A%FF",
		"a.": "a%2E", " a ": "%20a%20", "-rf": "%2Drf", "-5": "-5", "nul": "%6Eul", "COM1.x": "%43OM1.x", "console": "console",
		strings.Repeat("é", 101):          strings.Repeat("é", 100),
		strings.Repeat("x", 198) + ". /x": strings.Repeat("x", 198),
	} {
		if got := escapeName([]byte(text), maxKeyInName); got != want {
			t.Errorf("%q is named %q, want %q", text, got, want)
		}
	}
}

func TestAnyTextMakesOnePlainName(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", ".", " ", "-", "/", `\`, "%", "~", "é", "😀", "\x00", "\xff", "con", strings.Repeat("x", 95)})
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(strings.Join(rapid.SliceOfN(pieces, 1, 12).Draw(t, "pieces"), ""))
		name := escapeName(text, maxKeyInName)
		if !filepath.IsLocal(name) || len(name) > maxKeyInName || !utf8.ValidString(name) || strings.ContainsAny(name, "/\\~\x00") || strings.Trim(name, ". ") != name {
			t.Fatalf("the name is %q", name)
		}
		if back, err := url.PathUnescape(name); err != nil || !bytes.HasPrefix(text, []byte(back)) || 3*len(text) <= maxKeyInName && back != string(text) {
			t.Fatalf("%q stands for %q, %v", name, back, err)
		}
		if short := escapeName(text[:min(len(text), MaxPart)], maxKeyInName); short != name {
			t.Fatalf("the name is %q, but that of the text's start is %q", name, short)
		}
	})
}

func TestPatternsOfDirectories(t *testing.T) {
	for text, want := range map[string]bool{"{}": true, "{}/a.csv": true, "out/{}/": false, "{}/.": false, "{}/..": false} {
		if ParsePattern(text).EndsInFile() != want {
			t.Errorf("%s ends in a file: %t", text, !want)
		}
	}
}

// files maps the names below a directory to their contents.
type files map[string]string

func filesIn(t *testing.T, dir string) files {
	found := files{}
	testkit.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(content)
		return err
	}))
	return found
}

// write starts a set with a file for each key, which holds that key. Commas cut a key into parts.
func write(t *testing.T, pattern string, keys ...string) *Set {
	set, err := New(t.Context(), ParsePattern(pattern), stream.OutputOptions{}, unsafesort.KeyOptions{})
	testkit.Must(t, err)
	for _, key := range keys {
		testkit.Must(t, set.Next(nil, nil, bytes.Split([]byte(key), []byte(","))))
		set.Output().Put([]byte(key))
	}
	return set
}

func TestCommit(t *testing.T) {
	const replace, beside = 1, 2
	long := strings.Repeat("x", maxKeyInName)
	for _, c := range []struct {
		name, pattern, keys, old string
		flags                    int
		want                     files // beside the old files that are not replaced
		refusal                  string
	}{
		{name: "one hole", pattern: "out/new/p-{}.csv", keys: "b a,1 ../c", want: files{"out/new/p-b.csv": "b", "out/new/p-a_1.csv": "a,1", "out/new/p-%2E.%2Fc.csv": "../c"}},
		{name: "a hole for each part", pattern: "y={}/{}.csv", keys: "1,a 1,b 2,a", want: files{"y=1/a.csv": "1,a", "y=1/b.csv": "1,b", "y=2/a.csv": "2,a"}},
		{name: "case and accents", pattern: "{}", keys: "a é A e\u0301 a", want: files{"a": "a", "A~2": "A", "a~3": "a", "é": "é", "e\u0301~2": "e\u0301"}},
		{name: "the same name", pattern: "{}", keys: "a_b,c a,b_c " + long + "1 " + long + "2", want: files{"a_b_c": "a_b,c", "a_b_c~2": "a,b_c", long: long + "1", long + "~2": long + "2"}},
		{name: "a name in use", pattern: "{}.csv", keys: "a b", old: "b.csv", refusal: "b.csv exists: pass --force"},
		{name: "a directory in the way", pattern: "{}.csv", keys: "a b", old: "b.csv/x", flags: replace, refusal: "b.csv is a directory"},
		{name: "replaced", pattern: "{}.csv", keys: "a A b", old: "a.csv A~2.csv", flags: replace, want: files{"a.csv": "a", "A~2.csv": "A", "b.csv": "b"}},
		{name: "a stray", pattern: "{}.csv", keys: "a", old: "a.csv z.csv", flags: replace, refusal: "stray z.csv"},
		{name: "a numbered stray", pattern: "{}.csv", keys: "a", old: "a~2.csv", flags: replace, refusal: "stray a~2.csv"},
		{name: "a stray in a directory", pattern: "{}/{}.csv", keys: "a,b", old: "c/d.csv", refusal: "stray d.csv"},
		{name: "a stray and no files", pattern: "{}/part", old: "c/part", refusal: "stray part"},
		{name: "beside a stray", pattern: "{}.csv", keys: "a", old: "z.csv", flags: beside, want: files{"a.csv": "a"}},
		{name: "no strays", pattern: "{}.csv", keys: "a", old: "input.csv .hidden.csv .csv z.csv.bak zxcsv d.csv/z.csv", want: files{"a.csv": "a"}},
		{name: "a file for a directory", pattern: "{}/{}.csv", keys: "a,b", old: "z z.csv", want: files{"a/b.csv": "a,b"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			ctx, dir, want := t.Context(), t.TempDir(), files{}
			for name := range strings.FieldsSeq(c.old) {
				testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
				testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("old"), 0o666))
				want[name] = "old"
			}
			terms := Terms{Replace: c.flags&replace != 0, IsExempt: func(_ string, file fs.FileInfo) bool { return file.Name() == "input.csv" }}
			if c.flags&beside == 0 {
				terms.Stray = func(name string) error { return fmt.Errorf("stray %s", filepath.Base(name)) }
			}
			defer testkit.Leaks(t)()
			set := write(t, filepath.Join(dir, c.pattern), strings.Fields(c.keys)...)
			err := set.Commit(ctx, terms)
			set.Close()
			if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) || errors.Is(err, fs.ErrExist) != strings.Contains(c.refusal, "--force") {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
			maps.Copy(want, c.want)
			if got := filesIn(t, dir); !maps.Equal(got, want) {
				t.Errorf("the files are %q, want %q", got, want)
			}
		})
	}
}

func TestSetThatIsNotCommittedLeavesNothing(t *testing.T) {
	for _, interrupted := range []bool{false, true} {
		dir := t.TempDir()
		set := write(t, filepath.Join(dir, "new", "{}.csv"), "a", "b")
		if interrupted {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			if err := set.Commit(ctx, Terms{}); !errors.Is(err, context.Canceled) {
				t.Errorf("Commit returned %v", err)
			}
		}
		set.Close()
		if names := testkit.Names(t, dir); len(names) > 0 {
			t.Errorf("interrupted %t: %q is left", interrupted, names)
		}
	}
}
