package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/shuffle"
)

func TestCountsWordsInByteOrder(t *testing.T) {
	long := strings.Repeat("z", 100_000)
	path := filepath.Join(t.TempDir(), "text")
	testkit.Must(t, os.WriteFile(path, []byte(" b a\u00a0b\r\n\xff\tB\u2003é "+long+" b"), 0o600))
	for _, writer := range []shuffle.WriterKind{shuffle.Tungsten, shuffle.Bypass, shuffle.Base, shuffle.Hash} {
		var out strings.Builder
		testkit.Must(t, run(t.Context(), path, shuffle.Options{Writer: writer, Memory: 1 << 20}, &out))
		if want := "B\t1\na\t1\nb\t3\n" + long + "\t1\né\t1\n\xff\t1\n"; out.String() != want {
			t.Errorf("%s printed %.80q", writer, out.String())
		}
	}
}
