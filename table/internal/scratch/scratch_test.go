package scratch

import (
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestAFileGivesBackItsBytesFromAnyDisk(t *testing.T) {
	defer testkit.Leaks(t)()
	encrypted, err := spilldisk.New(spilldisk.Options{Dirs: []string{t.TempDir(), t.TempDir()}, Encrypt: true})
	testkit.Must(t, err)
	random, want := testkit.Rand(1), make([]byte, 3*pieceSize+99)
	for i := range want {
		want[i] = byte(random.Uint32())
	}
	for _, opts := range []unsafesort.Options{{TempDir: t.TempDir()}, {Disk: encrypted}} {
		f := New(t.Context(), opts)
		for part := range slices.Chunk(want, pieceSize/3) {
			_, err := f.Write(part)
			testkit.Must(t, err)
		}
		for _, from := range []int{0, pieceSize - 500, 3*pieceSize - 500} {
			testkit.Must(t, iotest.TestReader(io.NewSectionReader(f, int64(from), 599), want[from:][:599]))
		}
		got := make([]byte, len(want)+1)
		if n, err := f.ReadAt(got, 0); err != io.EOF || !slices.Equal(got[:n], want) || f.Size() != int64(n) {
			t.Errorf("%d of %d bytes, %v", n, len(want), err)
		}
		testkit.Must(t, f.Close())
	}
	if stats := encrypted.Stats(); stats.Used != 0 || stats.Peak < 3*pieceSize {
		t.Errorf("%+v", stats)
	}
}

func TestAFileKeepsToTheLimitOfSpills(t *testing.T) {
	f := New(t.Context(), unsafesort.Options{TempDir: t.TempDir(), MaxDisk: pieceSize})
	defer f.Close()
	if _, err := f.Write(make([]byte, 3*pieceSize)); !errors.Is(err, unsafesort.ErrMaxDisk) {
		t.Error(err)
	}
}
