package shuffle

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/spilldisk"
)

// wantNoWrongPair reads all partitions, and wants right pairs and then a FetchError.
func wantNoWrongPair(t *testing.T, h *handle, want []pair, mapID, partition int) {
	t.Helper()
	got, _, err := tryRead(t.Context(), h, 0, h.Tracker().partitions)
	fetch, ok := errors.AsType[*FetchError](err)
	if !ok || fetch.Map != mapID || fetch.Partition != partition || !errors.Is(err, partfile.ErrCorrupt) {
		t.Errorf("the error is %v", err)
	}
	if !slices.Equal(got, want[:min(len(got), len(want))]) {
		t.Errorf("not all of %d pairs are right", len(got))
	}
}

func TestNoDamagedPairComesFromALocalStorage(t *testing.T) {
	input := generate(1, 600, 1000, 2000)
	for _, codec := range testkit.Sample([]partfile.Codec{partfile.None, partfile.Snappy, partfile.Zstd}, 3) {
		for _, kind := range []WriterKind{Tungsten, Hash} {
			m, _ := newManager(t, Options{Codec: codec, TempDir: filepath.Join(t.TempDir(), "never needed")})
			d := dependency(kind, 2)
			h := register(t, m, 1, d)
			status, _ := runMap(t, h, 0, input)
			checkAll(t, h, d, input)

			path, offset := status.Location, status.Index.Offset(1)
			if kind == Hash {
				path, offset = path+"1", 0
			}
			data, err := os.ReadFile(path)
			must(t, err)
			data[offset+1000] ^= 1
			must(t, os.WriteFile(path, data, 0o600))
			wantNoWrongPair(t, h, model(d, nil, [][]pair{input}, 0, 2), 0, 1)
		}
	}
}

func TestNoDamagedPairComesFromARemoteStorage(t *testing.T) {
	bothWays(t, 2<<20, func(t *testing.T, s remoteShuffle, mapID int) {
		s.checkAll(t)
		if s.storage.sent != s.stored {
			t.Errorf("%d bytes were sent for %d", s.storage.sent, s.stored)
		}
		status, _ := s.Tracker().Status(mapID)
		output, err := s.storage.find(status.ID)
		must(t, err)
		output.data[status.Index.Offset(1)+1000] ^= 1
		wantNoWrongPair(t, s.handle, model(s.dependency, nil, s.inputs, 0, 3), mapID, 1)
	})
}

func TestAPartitionIsCheckedOnTheManagersDisk(t *testing.T) {
	input := generate(1, 300, 1000, 2000)
	for limit, want := range map[int64]error{0: nil, 200 << 10: spilldisk.ErrMaxDisk} {
		disk, err := spilldisk.New(spilldisk.Options{Dirs: []string{t.TempDir()}, Limit: limit, Encrypt: true})
		must(t, err)
		h := register(t, managerIn(t, new(memoryStorage), Options{Codec: partfile.None, Disk: disk}), 1, dependency(Tungsten, 1))
		runMap(t, h, 0, input)
		got, _, err := tryRead(t.Context(), h, 0, 1)
		if !errors.Is(err, want) || errors.As(err, new(*FetchError)) || err == nil && !slices.Equal(got, input) {
			t.Errorf("under a limit of %d: %d pairs; error %v", limit, len(got), err)
		}
		if stats := disk.Stats(); stats.Peak == 0 || stats.Used > 0 {
			t.Errorf("the disk ends as %+v", stats)
		}
	}
}

func TestATaskCanRunAgainAfterAKillInRemove(t *testing.T) {
	for _, kind := range []WriterKind{Tungsten, Hash} {
		for n := range testkit.Sweep() {
			m, dir := newManager(t, Options{})
			d := dependency(kind, 2)
			h := register(t, m, 1, d)
			runMap(t, h, 0, somePairs)
			left := n
			err := h.Invalidate(sys.WithHook(t.Context(), func(sys.Call) error {
				if left--; left <= 0 {
					return errInjected
				}
				return nil
			}), 0)
			runMap(t, h, 0, somePairs)
			checkAll(t, h, d, somePairs)
			must(t, m.Unregister(t.Context(), 7))
			checkEmpty(t, dir)
			if left > 0 {
				must(t, err)
				break
			}
		}
	}
}
