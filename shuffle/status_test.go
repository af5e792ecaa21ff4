package shuffle

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/partfile"
)

func marshalledStatus(t testkit.TB) []byte {
	index := store.NewIndex(3, serde.CRC32C, true)
	index.Add(store.Range{Partition: 1, Size: 5 << 30, Sum: 0xfeed})
	index.Finish()
	data, err := MapStatus{ID: OutputID{3, 1<<31 - 1}, Location: "node-4", Index: opaque.Wrap[partfile.Index](index)}.MarshalBinary()
	must(t, err)
	return data
}

func TestStatusMarshals(t *testing.T) {
	var status MapStatus
	data := marshalledStatus(t)
	must(t, status.UnmarshalBinary(data))
	if status.ID != (OutputID{3, 1<<31 - 1}) || status.Location != "node-4" || status.size(1, 3) != 5<<30 || status.Index.Sum(1) != 0xfeed {
		t.Errorf("it came back as %+v", status)
	}
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 0x80
		for _, damaged := range [][]byte{flipped, data[:i], append(slices.Clip(data), data[i])} {
			if err := status.UnmarshalBinary(damaged); !errors.Is(err, partfile.ErrCorrupt) {
				t.Fatalf("%x: %v", damaged, err)
			}
		}
	}
}

func FuzzMapStatus(f *testing.F) {
	data := marshalledStatus(f)
	f.Add(data, false)
	f.Add(data, true)
	f.Add([]byte("\x01\x00\x00\x00\x00\x00\x00\x00\x00\x7f\xff\xff\xff1234"), true)
	f.Fuzz(func(t *testing.T, data []byte, resum bool) {
		// Mending the two checksums lets the fuzzer past them.
		if split := 13 + len("node-4") + 4; resum && len(data) >= split+4 {
			data = slices.Clone(data)
			for _, part := range [][]byte{data[:split], data[split:]} {
				binary.BigEndian.PutUint32(part[len(part)-4:], crc32.ChecksumIEEE(part[:len(part)-4]))
			}
		}
		var status, again MapStatus
		if status.UnmarshalBinary(data) != nil {
			return
		}
		data, err := status.MarshalBinary()
		must(t, errors.Join(err, again.UnmarshalBinary(data)))
		if !sameStatus(t, status, again) || status.total() < 0 {
			t.Errorf("%+v came back as %+v", status, again)
		}
	})
}
