package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

// repeated reads a text many times, and holds only a part of that.
func repeated(text string, thousands int) io.Reader {
	part := strings.Repeat(text, 1000)
	var parts []io.Reader
	for range thousands {
		parts = append(parts, strings.NewReader(part))
	}
	return io.MultiReader(parts...)
}

// Whichever side it is on, the key's rows alone are more than the command may hold.
func TestJoinOfAKeyThatDoesNotFit(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "few", "k,1\nk,2\n")
	long, thousands := strings.Repeat("x", 1000), testkit.Size(50, 10)
	checkPeak(t, "join -d , -k 1 few -", repeated("k,"+long+"\n", thousands),
		io.MultiReader(repeated("k,1,"+long+"\n", thousands), repeated("k,2,"+long+"\n", thousands)), len(long))
	checkPeak(t, "join -d , -k 1 - few", repeated("k,"+long+"\n", thousands), repeated("k,"+long+",1\nk,"+long+",2\n", thousands), len(long))
}

func TestMergeOfManyInputsKeepsToItsMemory(t *testing.T) {
	t.Chdir(t.TempDir())
	const inputs = 60 // about as many as it opens at once in the budget of checkPeak
	row, thousands := strings.Repeat("x", 99)+"\n", testkit.Size(5, 1)
	writeFile(t, "f", strings.Repeat(row, 1000*thousands))
	args := "sort --merge --max-disk 1 " + strings.Join(slices.Repeat([]string{"f"}, inputs), " ")
	checkPeak(t, args, nil, repeated(row, inputs*thousands), len(row))
}

func TestFinishedInputsAreLetGo(t *testing.T) {
	t.Chdir(t.TempDir())
	row, inputs := strings.Repeat("x", 39)+"\n", testkit.Size(1000, 120)
	writeFile(t, "f", strings.Repeat(row, 1000))
	checkPeak(t, "sort --merge -k 1 "+strings.Join(slices.Repeat([]string{"f"}, inputs), " "), nil, repeated(row, inputs), len(row))
}

func TestASplitThatCannotNameAFileLosesNoRow(t *testing.T) {
	t.Chdir(t.TempDir())
	const table, args = "k\na\nb\n", "split -k k --force -o {}/d.csv a/d.csv"
	testkit.Must(t, os.Mkdir("a", 0o700))
	writeFile(t, "a/d.csv", table)

	testkit.Must(t, os.Symlink(testkit.ReadOnlyDirectory(t), "b"))
	expect(t, scenario{args: args, status: exitFailure, says: []string{"read-only"}})
	if got := readFile(t, "a/d.csv"); got != table || len(testkit.Names(t, ".")) != 2 {
		t.Errorf("the input holds %q, beside %q", got, testkit.Names(t, "."))
	}

	testkit.Must(t, os.Remove("b"))
	testkit.Must(t, os.Symlink(testkit.SmallDirectory(t, 1<<20), "b")) // No file can be renamed into it.
	expect(t, scenario{args: args, status: exitFailure, says: []string{"kept in", ".tungsort-"}})
	kept, err := filepath.Glob(".tungsort-*/*")
	if err != nil || len(kept) != 1 || readFile(t, "a/d.csv")+readFile(t, kept[0]) != "k\na\nk\nb\n" {
		t.Errorf("kept %q: %v", kept, err)
	}
}
