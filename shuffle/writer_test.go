//go:build !invariants

package shuffle

import (
	"runtime"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/testkit"
)

func TestIdleWritersKeepNoLargeBuffers(t *testing.T) {
	if testkit.Race {
		t.Skip("the writers' pages are on the heap in this build")
	}
	const count = 10
	large := strings.Repeat("x", 500_000)
	liveHeap := func() int {
		runtime.GC()
		runtime.GC() // the second empties every sync.Pool
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, kind := range []WriterKind{Tungsten, Bypass, Hash} { // the base writer keeps its pairs on the heap
		m, _ := newManager(t, Options{})
		h := register(t, m, count, dependency(kind, 1))
		before := liveHeap()
		for i := range count {
			w, err := h.Writer(t.Context(), i)
			must(t, err)
			defer w.Abort()
			must(t, w.Write(large, large))
		}
		grown := liveHeap() - before
		t.Logf("%d %v writers hold %d bytes of heap", count, kind, grown)
		if grown > count*len(large)/2 {
			t.Error("that is too much")
		}
	}
}
