package partfile_test

import (
	"errors"
	"maps"
	"path/filepath"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
)

// The outputs in testdata/v1 were written by the first release, and are never written again.
func TestOutputsOfTheFirstReleaseOpen(t *testing.T) {
	forEachSample(t, 12, func(t *testing.T, s sample) {
		s.check(t, open(t, filepath.Join("testdata", "v1", s.name())))
	})
	sample{codec: partfile.None}.check(t, open(t, "testdata/v1/empty"))
}

// Those in testdata/v1-fences were written by the release that brought fences: with the option Seekable, or
// by WriteFences where their names say "added".
func TestOutputsWithTheFirstFencesOpen(t *testing.T) {
	openPinned := func(name string) *partfile.File {
		file := open(t, filepath.Join("testdata", "v1-fences", name))
		testkit.Must(t, file.Verify(t.Context()))
		return file
	}
	for name, i := range map[string]int{"none": 0, "none-added": 0, "lz4": 1, "zstd": 2, "zstd-added": 2, "snappy": 3} {
		s, file := newSample(codecs[i], checksums[i%len(checksums)], true, 12), openPinned(name)
		s.check(t, file)
		m := newModel(s.records)
		testkit.Must(t, errors.Join(m.checkAll(t.Context(), file), m.ask(t.Context(), file, testkit.Rand(1), 16)))
	}
	custom := openPinned("custom-order")
	newSample(partfile.None, partfile.CRC32, true, 12).check(t, custom)
	wantSeekError(t, seekErrors(t.Context(), custom, 2), partfile.ErrNotSeekable, "custom order")
	testkit.Must(t, newModel(nil).checkAll(t.Context(), openPinned("empty")))
}

// The output in testdata/v2 has version 2 of the meta, and its mark in the index.
func TestAKeyedOutputIsWrittenAsItIsPinned(t *testing.T) {
	s, pinned := newSample(partfile.None, partfile.CRC32, true, 3), filepath.Join("testdata", "v2", "out")
	s.check(t, open(t, pinned))
	if got, want := contents(t, s.commit(t)), contents(t, pinned); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
