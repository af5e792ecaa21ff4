package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

// spillingLines are 3 MiB, and so spill several times in 1 MiB.
func spillingLines() (input, sorted string) {
	random, lines := testkit.Rand(5), make([]string, 3000)
	for i := range lines {
		lines[i] = fmt.Sprintf("%01000x\n", random.Uint64())
	}
	return strings.Join(lines, ""), strings.Join(slices.Sorted(slices.Values(lines)), "")
}

func TestSpillsGoOnInAnotherDirectory(t *testing.T) {
	input, sorted := spillingLines()
	small, large := testkit.SmallDirectory(t, 900<<10), t.TempDir()
	if got := tungsort(t, input, "sort", "-m", "1M", "-T", small); got.status != exitFailure {
		t.Errorf("one small directory was enough: %s", got.stderr)
	}
	for _, encrypt := range []string{"--encrypt-spills=false", "--encrypt-spills"} {
		if succeed(t, input, "sort", "-m", "1M", "-T", large, "-T", small, encrypt) != sorted {
			t.Errorf("with %s, the rows differ", encrypt)
		}
	}
	if got := tungsort(t, input, "sort", "-m", "1M", "-T", large, "-T", small, "--max-disk", "1M"); !strings.Contains(got.stderr, "(--max-disk)") {
		t.Errorf("two directories escape the limit: %s", got.stderr)
	}
}

func TestADirectoryThatTakesNoFileIsNamed(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	if got := tungsort(t, "b\na\n", "sort", "-T", t.TempDir(), "-T", missing); got.status != exitFailure || !strings.Contains(got.stderr, missing) {
		t.Errorf("%+v", got)
	}
	if got := succeed(t, "b\na\n", "sort", "-T", missing); got != "a\nb\n" {
		t.Errorf("with one directory that is not needed: %q", got)
	}
}

func TestTheFirstSpillToATmpfsWarns(t *testing.T) {
	input, _ := spillingLines()
	tmpfs := testkit.SmallDirectory(t, 16<<20)
	for args, warnings := range map[string]int{"sort -m 1M": 1, "reduce --count -m 1M --encrypt-spills": 1, "sort -m 1M -q": 0, "sort": 0} {
		got := tungsort(t, input, append(strings.Fields(args), "-T", tmpfs)...)
		if got.status != exitOK || strings.Count(got.stderr, "\n") != warnings || strings.Count(got.stderr, "frees no memory; name a directory on a disk with -T") != warnings {
			t.Errorf("%s: status %d: %s", args, got.status, got.stderr)
		}
	}
}
