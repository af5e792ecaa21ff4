package main

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestSearchFindsWhatWasIndexed(t *testing.T) {
	t.Chdir(t.TempDir())
	filler := strings.Repeat("needles and a need are not it\n", 3000)
	testkit.Must(t, os.WriteFile("b", []byte("Needle!\n"+filler+"a needle, last"), 0o600))
	testkit.Must(t, os.WriteFile("a", []byte(filler+"NEEDLE\n"), 0o600))
	testkit.Must(t, build(t.Context(), "words", []string{"b", "a"}, 1<<20))
	if err := build(t.Context(), "words", []string{"a", "missing"}, 0); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	for word, want := range map[string]string{"Needle": "a:3001\nb:1\nb:3002\n", "last": "b:3002\n", "needl": ""} {
		var got strings.Builder
		testkit.Must(t, search(t.Context(), "words", word, &got))
		if got.String() != want {
			t.Errorf("%s is at %.80q, not %q", word, got.String(), want)
		}
	}
}

func TestALongLineIsIndexed(t *testing.T) {
	t.Chdir(t.TempDir())
	testkit.Must(t, os.WriteFile("a", []byte(strings.Repeat(" ", 1<<20)+"needle\nneedle\n"), 0o600))
	testkit.Must(t, build(t.Context(), "words", []string{"a"}, 1<<20))
	var got strings.Builder
	testkit.Must(t, search(t.Context(), "words", "needle", &got))
	if got.String() != "a:1\na:2\n" {
		t.Errorf("the word is at %q", got.String())
	}
}
