package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

// The script has the checks, since it is pyarrow and DuckDB that write the inputs and judge the outputs.
func TestParquetBesideDuckDBAndPyArrow(t *testing.T) {
	python := os.Getenv("TUNGSORT_TEST_PYTHON")
	if python == "" && exec.Command("python3", "-c", "import duckdb, pyarrow").Run() != nil {
		t.Skip("needs Python with duckdb and pyarrow: python3, or the one that TUNGSORT_TEST_PYTHON names")
	}
	script, err := filepath.Abs("testdata/readers.py")
	testkit.Must(t, err)
	for _, check := range []string{"keys", "filters", "encodings", "categories", "verbs"} {
		t.Run(check, func(t *testing.T) {
			t.Parallel()
			command := process(t)
			cmd := exec.CommandContext(t.Context(), cmp.Or(python, "python3"), script, command.Path, check, fmt.Sprint(testkit.Seed()))
			cmd.Env, cmd.Dir = command.Env, t.TempDir()
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
