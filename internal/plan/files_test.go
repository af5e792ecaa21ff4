package plan_test

import (
	"testing"

	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/serde"
)

func TestBuffersOfARemoteRun(t *testing.T) {
	const all, ofRange, lookup = "all", "a range", "a lookup"
	for _, c := range []struct {
		read                      string
		size, memory, least, most int64
	}{
		{all, gib, 256 * mib, 16 * mib, 17 * mib},
		{all, gib, 16 * mib, 10 * mib, 14 * mib},
		{all, gib, 4 * mib, 2 * mib, 3*mib + 512*kib},
		{all, 100 * kib, 256 * mib, 100 * kib, 150 * kib},
		{ofRange, gib, 256 * mib, 16 * mib, 17 * mib},
		{ofRange, gib, 4 * mib, 2 * mib, 2*mib + 100*kib},
		{lookup, gib, 256 * mib, 64 * kib, 128 * kib},
	} {
		remote := extent(c.size)
		remote.Remote = true
		state := plan.State{Runs: []plan.Run{remote}, Available: c.memory, Share: c.memory}
		m := byKey(2).Open(state, plan.Readers{Count: 1, Lookup: c.read == lookup}, c.read != all)[0]
		if m.Buffers < c.least || m.Buffers > c.most || m.Memory() > c.memory/8*7 {
			t.Errorf("%+v: %d bytes of buffers, and %d in all", c, m.Buffers, m.Memory())
		}
	}
}

func TestBatchesOfAWrite(t *testing.T) {
	for _, c := range []struct {
		workers         int
		memory          int64
		batches, frames int
	}{
		{1, 64 * mib, 1, 256 * kib},
		{2, 64 * mib, 4, 256 * kib},
		{16, 64 * mib, 18, 256 * kib},
		{16, 0, 1, 32 * kib},
	} {
		if m := byKey(c.workers).Write(serde.LZ4, c.memory); m.Batches != c.batches || m.Batch.Frames != c.frames {
			t.Errorf("%+v: got %+v", c, m)
		}
	}
}
