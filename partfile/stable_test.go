package partfile_test

import (
	"path/filepath"
	"testing"

	"github.com/tungsort/tungsort/partfile"
)

// The outputs in testdata/v1 were written by the first release, and are never written again.
func TestOutputsOfTheFirstReleaseOpen(t *testing.T) {
	forEachSample(t, 12, func(t *testing.T, s sample) {
		s.check(t, open(t, filepath.Join("testdata", "v1", s.name())))
	})
	sample{codec: partfile.None}.check(t, open(t, "testdata/v1/empty"))
}
