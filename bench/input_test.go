package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestLinesMayBeLongerThanTheBuffer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rows")
	want := []string{"a", strings.Repeat("b", mib), strings.Repeat("cde", mib), "f"}
	testkit.Must(t, os.WriteFile(path, []byte(strings.Join(want, "\n")+"\n"), 0o600))
	var got []string
	for line, err := range readLines(path) {
		testkit.Must(t, err)
		got = append(got, string(line))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the lines are %.10q", got)
	}
}
