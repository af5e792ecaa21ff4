package stream

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/diag"
)

func compressed(t *testing.T, c *compression, text string) string {
	var stored bytes.Buffer
	compressor, err := c.compress(&stored)
	testkit.Must(t, err)
	_, err = compressor.Write([]byte(text))
	testkit.Must(t, errors.Join(err, compressor.Close()))
	return stored.String()
}

func readAs(t *testing.T, name, stored string) (string, error) {
	path := filepath.Join(t.TempDir(), name)
	testkit.Must(t, os.WriteFile(path, []byte(stored), 0o600))
	text, err := read(t.Context(), path, nil)
	return string(text), err
}

func TestCompressionIsToldByContent(t *testing.T) {
	for _, c := range compressions {
		for _, text := range []string{"", "a\n"} {
			two := compressed(t, c, text) + compressed(t, c, "b\n")
			for stored, want := range map[string]string{compressed(t, c, text): text, two: text + "b\n"} {
				for _, name := range []string{"a.csv", "a.gz"} {
					if got, err := readAs(t, name, stored); got != want || err != nil {
						t.Errorf("%s in %s: %q, %v; want %q", c.name, name, got, err, want)
					}
				}
			}
		}
	}
}

func TestCompressionsAgreeWithTheirOwnPrograms(t *testing.T) {
	text := strings.Repeat("row\n", 9999)
	for _, c := range compressions {
		if _, err := exec.LookPath(c.name); err != nil {
			continue
		}
		run := func(flags, stdin string) string {
			cmd := exec.CommandContext(t.Context(), c.name, flags)
			cmd.Stdin = strings.NewReader(stdin)
			out, err := cmd.Output()
			testkit.Must(t, err)
			return string(out)
		}
		if got, err := readAs(t, "a", run("-c", text)); got != text || run("-dc", compressed(t, c, text)) != text {
			t.Errorf("%s: read %d bytes, %v", c.name, len(got), err)
		}
	}
}

func TestDamageIsAnErrorUnderAnyName(t *testing.T) {
	const text = "one\ntwo\nthree\nfour\nfive\n"
	for _, c := range compressions {
		whole := compressed(t, c, text)
		changed := []byte(whole)
		changed[len(whole)*2/3] ^= 0x10
		for _, stored := range []string{whole[:signatureSize], whole[:len(whole)-1], whole + "more text", string(changed)} {
			if got, err := readAs(t, "a", stored); !errors.Is(err, diag.ErrInput) || !strings.Contains(fmt.Sprint(err), c.name) {
				t.Errorf("%s: %q reads as %q, %v", c.name, stored, got, err)
			}
		}
	}
}

func TestZerosMayFollowGzip(t *testing.T) {
	for _, zeros := range []int{1, 512, 2 * readSize} {
		if got, err := readAs(t, "a.gz", compressed(t, compressions[0], "a\n")+string(make([]byte, zeros))); got != "a\n" || err != nil {
			t.Errorf("with %d: %q, %v", zeros, got, err)
		}
	}
}

func TestManyMembersMayBeEmpty(t *testing.T) {
	for _, c := range compressions {
		if got, err := readAs(t, "a", strings.Repeat(compressed(t, c, ""), 150)+compressed(t, c, "a\n")); got != "a\n" || err != nil {
			t.Errorf("%s: %q, %v", c.name, got, err)
		}
	}
}

func TestMemoryToDecompressGoesByContent(t *testing.T) {
	name := filepath.Join(t.TempDir(), "a.csv")
	for stored, want := range map[string]int64{"a\n": 0, compressed(t, compressionNamed(".gz"), "a\n"): 0, compressed(t, compressionNamed(".xz"), "a\n"): decompressorMemory} {
		testkit.Must(t, os.WriteFile(name, []byte(stored), 0o600))
		if got := MemoryToDecompress(name, nil); got != want {
			t.Errorf("%q takes %d", stored, got)
		}
	}
}

func TestTextMayStartLikeAnotherKind(t *testing.T) {
	for _, text := range []string{"BZh", "BZh9\n", "BZhang,Wei\nLi,Na\n", "BZh91 is a postcode\n", "\x1f\x8b\n", "\x1f\x8b is not gzip\n", "PAR1\nPAR2\n", "PK\n"} {
		if got, err := readAs(t, "a", text); got != text || err != nil {
			t.Errorf("%q reads as %q, %v", text, got, err)
		}
	}
}

func TestOtherKindsAreRefusedByContent(t *testing.T) {
	var zipped, tarred bytes.Buffer
	zipper, tarrer := zip.NewWriter(&zipped), tar.NewWriter(&tarred)
	_, err := zipper.Create("a.csv")
	testkit.Must(t, errors.Join(err, zipper.Close(), tarrer.WriteHeader(&tar.Header{Name: "a.csv"}), tarrer.Close()))
	gzip := compressions[0]
	for says, stored := range map[string]string{
		"zip archive":      zipped.String(),
		"tar archive":      compressed(t, gzip, tarred.String()),
		"Parquet":          "PAR1\x15\x00\x15\x10",
		"compressed twice": compressed(t, gzip, compressed(t, gzip, "a\n")),
	} {
		if _, err := readAs(t, "a", stored); !errors.Is(err, diag.ErrInput) || !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("want %q: %v", says, err)
		}
	}
}
