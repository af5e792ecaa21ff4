package blobstore_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/shuffle"
)

// pinnedInputs are what the map tasks in testdata were given. The last has no records.
func pinnedInputs() [][]pair {
	inputs := make([][]pair, 3)
	for i := range 40 {
		inputs[i%2] = append(inputs[i%2], pair{Key: fmt.Sprint("key ", i), Value: strings.Repeat("value ", i%5)})
	}
	return inputs
}

// The files in testdata are never written again. Those in v1-attrs have fileblob's files of attributes, and
// the temporary file of a fourth map task that was killed in its upload.
func TestVersion1StillOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	for _, name := range []string{"v1", "v1-attrs"} {
		t.Run(name, func(t *testing.T) {
			p := placeAt(t, openBucket(t, directoryURL(dir)), name+"/")
			m, h := register(t, p, 4, shuffle.Options{})
			if missing := h.Tracker().Missing(); !slices.Equal(missing, []int{3}) {
				t.Fatalf("the outputs %v are missing", missing)
			}
			added := generate(1, 5, 5)
			runMap(t, h, 3, added)
			checkRead(t, h, 0, partitions, append(pinnedInputs(), added)...)
			must(t, m.Unregister(t.Context(), shuffleID))
			if left := testkit.Names(t, filepath.Join(dir, name, "shuffle_7")); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		})
	}
}

// TestLayoutIsAsDocumented follows README.md, and uses none of the package's own parsing.
func TestLayoutIsAsDocumented(t *testing.T) {
	p := placeAt(t, openBucket(t, "mem://"), "job-")
	_, h := register(t, p, 13, shuffle.Options{})
	status := runMap(t, h, 12, pinnedInputs()[0])
	if keys := p.keys(t); !regexp.MustCompile(`^shuffle_7/12\.[A-Z2-7]{26,}\.data$`).MatchString(status.Location) ||
		!slices.Equal(keys, []string{"job-" + status.Location, "job-shuffle_7/12.commit"}) {
		t.Fatalf("the output at %q has the keys %q", status.Location, keys)
	}
	index, err := status.Index.MarshalBinary()
	must(t, err)
	head := binary.BigEndian.AppendUint32([]byte{1, 0, 0, 0, 7, 0, 0, 0, 12}, uint32(len(status.Location)))
	want := summed(slices.Concat([]byte("TSCOMMIT\x00\x00\x00\x01"), summed(append(head, status.Location...)), index))
	if got, err := p.bucket.ReadAll(t.Context(), p.commitKey(status)); !slices.Equal(got, want) {
		t.Errorf("the commit is %x, and not %x: %v", got, want, err)
	}
}

func summed(data []byte) []byte { return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)) }

func TestBadCommits(t *testing.T) {
	const key = "shuffle_7/0.commit"
	good, err := os.ReadFile("testdata/v1/" + key)
	must(t, err)
	p := placeAt(t, openBucket(t, "mem://"), "")
	check := func(what string, commit []byte, want error) {
		t.Helper()
		must(t, p.bucket.WriteAll(t.Context(), key, commit, nil))
		_, err := p.Status(t.Context(), shuffle.OutputID{Shuffle: shuffleID})
		if !errors.Is(err, want) || want != nil && !strings.Contains(err.Error(), key) {
			t.Errorf("%s: want %v, and got %v", what, want, err)
		}
	}
	check("as it is", good, nil)
	for i := range good {
		check(fmt.Sprint("cut at ", i), good[:i], partfile.ErrCorrupt)
		flipped := slices.Clone(good)
		flipped[i] ^= 2
		check(fmt.Sprint("flipped at ", i), flipped, partfile.ErrCorrupt)
	}
	another, err := os.ReadFile("testdata/v1/shuffle_7/1.commit")
	must(t, err)
	check("another task's", another, partfile.ErrCorrupt)
	check("a later version", summed([]byte("TSCOMMIT\x00\x00\x00\x02")), errors.ErrUnsupported)
}
