package shuffle

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/spilldisk"
	"github.com/tungsort/tungsort/unsafesort"
)

// newDisk fails the test if the disk ends with space in use.
func newDisk(t *testing.T, opts spilldisk.Options) *spilldisk.Disk {
	disk, err := spilldisk.New(opts)
	must(t, err)
	t.Cleanup(func() {
		if stats := disk.Stats(); stats.Used != 0 {
			t.Errorf("the disk ends as %+v", stats)
		}
	})
	return disk
}

// spilling is a dependency whose writer spills. The hash writer does so only where it combines.
func spilling(kind WriterKind, partitions int) Dependency[string, string, string] {
	return combiningIf(kind == Hash, dependency(kind, partitions))
}

type eventCounts struct {
	mu     sync.Mutex
	counts map[unsafesort.EventKind]int64
}

func (c *eventCounts) Observe(_ context.Context, e unsafesort.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.Err == nil {
		c.counts[e.Kind]++
	}
}

func TestWritersOnACrampedEncryptedDisk(t *testing.T) {
	t.Parallel()
	input := slices.Insert(generate(1, 2500, 4000, 1000), 700, generate(2, 1, 2, 200<<10)...)
	forEachWriter(t, func(t *testing.T, kind WriterKind) {
		t.Parallel()
		disk := newDisk(t, spilldisk.Options{Dirs: testkit.CrampedDirectories(t, 500<<10), Encrypt: true})
		events := &eventCounts{counts: map[unsafesort.EventKind]int64{}}
		opts := Options{Memory: smallBudget, Codec: partfile.None, Disk: disk, Observer: events}
		d := spilling(kind, 5)
		h := register(t, parallelManagerIn(t, storageIn(t, "sort", t.TempDir()), opts), 1, d)
		_, metrics := runMap(t, h, 0, input)
		if peak := disk.Stats().Peak; peak < 1<<20 || events.counts[unsafesort.EventSpill] != metrics.Spills || events.counts[unsafesort.EventCommit] != 1 {
			t.Errorf("the disk held %d bytes, and the events were %v, beside %+v", peak, events.counts, metrics)
		}
		checkAll(t, h, d, input)
	})
}

func TestEveryWriterKeepsToTheDisksLimit(t *testing.T) {
	t.Parallel()
	input := generate(1, 2500, 4000, 1000)
	forEachWriter(t, func(t *testing.T, kind WriterKind) {
		const limit = 700 << 10
		disk, dir := newDisk(t, spilldisk.Options{Dirs: []string{t.TempDir()}, Limit: limit}), t.TempDir()
		m := parallelManagerIn(t, storageIn(t, "sort", dir), Options{Memory: smallBudget, Codec: partfile.None, Disk: disk})
		_, _, err := tryMap(t.Context(), register(t, m, 1, spilling(kind, 5)), 0, input)
		if !errors.Is(err, spilldisk.ErrMaxDisk) || disk.Stats().Peak > limit {
			t.Errorf("%v, with %+v", err, disk.Stats())
		}
		checkEmpty(t, dir)
	})
}

func TestAReaderTellsOfItsWaitForThePool(t *testing.T) {
	events := &eventCounts{counts: map[unsafesort.EventKind]int64{}}
	m, _ := newManager(t, Options{Memory: 4 << 20, Observer: events})
	h := register(t, m, 1, dependency(Tungsten, 1))
	runMap(t, h, 0, somePairs)
	all := m.Pool().Stats().Limit
	var neighbour *pagepool.Account
	neighbour, err := opaque.Get(m.Pool()).Open(t.Context(), pagepool.AccountOptions{Spill: func() { neighbour.Release(all) }})
	must(t, err)
	defer neighbour.Close()
	must(t, neighbour.Reserve(t.Context(), all))
	_, _, err = tryRead(t.Context(), h, 0, 1)
	if waits := events.counts[unsafesort.EventMemoryWait]; err != nil || waits != 1 {
		t.Errorf("%d waits were heard of: %v", waits, err)
	}
}

type observeFunc func(unsafesort.Event)

func (f observeFunc) Observe(_ context.Context, e unsafesort.Event) { f(e) }

func TestAPanicAtACommitThatHasSucceededComesFromClose(t *testing.T) {
	forEachWriter(t, func(t *testing.T, kind WriterKind) {
		m, _ := newManager(t, Options{Observer: observeFunc(func(e unsafesort.Event) {
			if e.Kind == unsafesort.EventCommit {
				panic("the observer's")
			}
		})})
		d := dependency(kind, 2)
		h := register(t, m, 1, d)
		runMap(t, h, 0, somePairs)
		checkAll(t, h, d, somePairs)
		if err := m.Close(); !errors.As(err, new(*unsafesort.PanicError)) {
			t.Errorf("Close gave %v", err)
		}
	})
}

func TestADroppedWriterIsReleasedThoughTheObserverRefersToIt(t *testing.T) {
	forEachWriter(t, func(t *testing.T, kind WriterKind) {
		pool, err := pagealloc.NewPool(8 << 20)
		must(t, err)
		defer pool.Close()
		var w *Writer[string, string]
		m, err := NewManager(storageIn(t, "sort", t.TempDir()), Options{Pool: pool, Observer: observeFunc(func(unsafesort.Event) { runtime.KeepAlive(&w) })})
		must(t, err)
		w, err = register(t, m, 1, dependency(kind, 2)).Writer(context.WithoutCancel(t.Context()), 0)
		must(t, err)
		must(t, w.Write("key", "value"))
		for pool.Stats().Accounts > 0 { // the watchdog ends a wait that does not
			runtime.GC()
		}
	})
}
