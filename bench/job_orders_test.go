package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func linesOfInput(t *testing.T, in input) []string {
	testkit.Must(t, in.generate())
	text, err := os.ReadFile(in.path)
	testkit.Must(t, err)
	return slices.Collect(strings.Lines(string(text)))
}

// passes reports whether our side of a job takes these files for its output. Their names are below it, or "" for itself.
func passes(t *testing.T, l lab, j job, files map[string][]string) bool {
	testkit.Must(t, emptyDir(l.outputDir()))
	for name, lines := range files {
		path := filepath.Join(l.output(), name)
		testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		testkit.Must(t, os.WriteFile(path, []byte(strings.Join(lines, "")), 0o666))
	}
	return j.sides[len(j.sides)-1].check(t.Context()) == nil
}

func TestJoinCheckRefusesWrongOutputs(t *testing.T) {
	l := lab{Dir: t.TempDir(), Scratch: t.TempDir(), Scale: 2e-6}
	j := l.joinJob(l.input("csv", 10e6))
	id := func(line string) string { return strings.Split(line, ",")[1] }
	var right []string
	orders := linesOfInput(t, j.inputs[1])
	for _, parcel := range linesOfInput(t, j.inputs[0]) {
		for _, order := range orders {
			if rest, matches := strings.CutPrefix(order, id(parcel)+","); matches {
				right = append(right, strings.TrimSpace(parcel)+","+rest)
			}
		}
	}
	unsorted := slices.Clone(right)
	slices.SortFunc(right[1:], func(a, b string) int { return strings.Compare(id(a), id(b)) })
	for i, output := range [][]string{right, unsorted, right[1:], right[:len(right)-1]} {
		if passes(t, l, j, map[string][]string{"": output}) != (i == 0) {
			t.Errorf("output %d is misjudged", i)
		}
	}
}

func TestSplitCheckRefusesWrongOutputs(t *testing.T) {
	l := lab{Dir: t.TempDir(), Scratch: t.TempDir(), Scale: 1}
	orders := l.input("csv", 2)
	table := linesOfInput(t, orders)
	day := strings.Split(table[1], ",")[3]
	file := "day=" + day + "/data.csv"
	for i, output := range []map[string][]string{{file: table}, {file: table[1:]}, {file: table[:1]}, {"day=0/data.csv": table}} {
		if passes(t, l, l.splitFilesJob(orders), output) != (i == 0) {
			t.Errorf("split %d is misjudged", i)
		}
	}
}
