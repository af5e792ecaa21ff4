package shuffle

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"testing"
)

// The outputs in testdata/v1 were written by the first release, and are never written again.
func TestOutputsOfTheFirstReleaseOpen(t *testing.T) {
	for _, name := range []string{"sort", "hash"} {
		t.Run(name, func(t *testing.T) {
			dir, d := t.TempDir(), dependency(Auto, 8)
			must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "v1", name))))
			h := register(t, managerIn(t, storageIn(t, name, dir), Options{}), 1, d)
			checkAll(t, h, d, []pair{{Key: "a", Value: "1"}, {Key: "hello"}, {Key: "a", Value: "3"}})
		})
	}
}

func TestStatusOfTheFirstReleaseUnmarshals(t *testing.T) {
	data, err := hex.DecodeString("010000000700000000000000066e6f64652d3427613a640103000834014f09ba00380c411272000000000073cb919c")
	must(t, err)
	var status MapStatus
	must(t, status.UnmarshalBinary(data))
	if status.ID != (OutputID{7, 0}) || status.Location != "node-4" || status.Index.Partitions() != 8 || status.Index.Size(2) != 56 {
		t.Errorf("it came back as %+v", status)
	}
}
