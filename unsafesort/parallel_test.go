package unsafesort_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/unsafesort"
)

// An overlapDetector finds out whether two calls can be under way at once. Now and then it holds up a call until
// another comes, so the answer does not depend on the number of cores.
type overlapDetector struct {
	every         int64 // one call in that many is held up; none while it is 0
	calls, active atomic.Int64
	found         chan struct{}
	once          sync.Once
}

// overlapAttempts is how many calls are held up, in case some fall in a part that only one goroutine can do.
const overlapAttempts = 8

func (d *overlapDetector) call() {
	if d.every == 0 {
		return
	}
	defer d.active.Add(-1)
	if d.active.Add(1) > 1 {
		d.once.Do(func() { close(d.found) })
	}
	if d.calls.Add(1)%d.every == 1 {
		select {
		case <-d.found:
		case <-time.After(hangTimeout / overlapAttempts):
		}
	}
}

func (d *overlapDetector) keepFirst(dst, key, older, newer []byte) ([]byte, error) {
	d.call()
	return unsafesort.KeepFirst(dst, key, older, newer)
}

func (d *overlapDetector) wantOverlap(t *testing.T) {
	t.Helper()
	select {
	case <-d.found:
	default:
		t.Errorf("no two of %d calls of Combine were under way at once", d.calls.Load())
	}
}

// overlappingRuns returns records for that many runs, which all span the whole order. Each key is in two of them.
func overlappingRuns(runs int) []record {
	random, half := testkit.Rand(6), make([]record, testkit.Size(24_000, 16_000))
	for i := range half {
		half[i] = record{Key: binary.BigEndian.AppendUint64(nil, random.Uint64()), Value: cut(random, 500)}
	}
	half = half[:len(half)/runs*runs]
	return slices.Concat(half, half)
}

// A finalMerge is a budget, a number of runs on disk, and the call that merges them on four workers.
type finalMerge struct {
	budget int64
	runs   int
	commit bool // in place of All
}

func forEachFinalMerge(t *testing.T, test func(*testing.T, finalMerge)) {
	for _, m := range []finalMerge{{budget: 64 * mib, runs: 4}, {budget: 16 * mib, runs: 4}, {budget: 32 * mib, runs: 100}} {
		for _, call := range testkit.Sample([]string{"All", "Commit"}, 2) {
			m.commit = call == "Commit"
			t.Run(fmt.Sprintf("%d runs in %d MiB/%s", m.runs, m.budget/mib, call), func(t *testing.T) { test(t, m) })
		}
	}
}

// prepare returns a sorter that has all the records on disk, and no work under way.
func (m finalMerge) prepare(t *testing.T, k kind, records []record, hook sys.Hook) sorter {
	t.Helper()
	opts := shared(t, m.budget)
	opts.Partitions, opts.Workers = 1, 4
	s := k.fillUnder(sys.WithHook(t.Context(), hook), t, opts, nil)
	n := newNeighbour(t, opts.Pool, 0)
	for part := range slices.Chunk(records, len(records)/m.runs) {
		testkit.Must(t, cmp.Or(addAll(s, part), n.move(), n.move()))
	}
	if spills := s.Stats().Spills; spills < int64(m.runs)*3/4 {
		t.Fatalf("%d spills, for %d runs", spills, m.runs)
	}
	return s
}

// run merges the runs. An output is read only by verify, so that the caller can count the merge's own reads.
func (m finalMerge) run(t *testing.T, s sorter, want []record) (verify func()) {
	t.Helper()
	if !m.commit {
		testkit.Must(t, check(s.All(t.Context()), want))
		return func() {}
	}
	prefix := newPrefix(t)
	_, err := s.Commit(t.Context(), prefix)
	testkit.Must(t, err)
	return func() { testkit.Must(t, checkOutput(prefix, want)) }
}

func TestFinalMergeRunsOnSeveralWorkers(t *testing.T) {
	forEachFinalMerge(t, func(t *testing.T, m finalMerge) {
		combines := overlapDetector{found: make(chan struct{})}
		records := overlappingRuns(m.runs)
		s, want := m.prepare(t, kind{keyed: true, combine: combines.keepFirst}, records, nil), keepingFirst.model(records)
		combines.every = int64(len(want) / overlapAttempts)
		verify := m.run(t, s, want)
		verify()
		if passes := s.Stats().MergePasses; passes > 0 {
			t.Errorf("%d passes came before the final merge", passes)
		}
		combines.wantOverlap(t)
	})
}

func TestASpillRunsOnSeveralWorkers(t *testing.T) {
	records, opts := overlappingRuns(1), shared(t, 64*mib)
	opts.Partitions, opts.Workers = 1, 4
	combines := overlapDetector{every: int64(len(records) / 2 / overlapAttempts), found: make(chan struct{})}
	s := kind{keyed: true, combine: combines.keepFirst, compare: bytes.Compare}.fill(t, opts, nil) // so only merges combine
	n := newNeighbour(t, opts.Pool, 0)
	testkit.Must(t, cmp.Or(addAll(s, records), n.move()))
	combines.wantOverlap(t)
}

// bytesRead returns how many bytes the process has read, or 0 where the system does not say. A hook sees only calls.
func bytesRead() (n int64) {
	counters, _ := os.ReadFile("/proc/self/io")
	_, _ = fmt.Sscanf(string(counters), "rchar: %d", &n)
	return n
}

func TestParallelMergeReadsEachSpilledByteAboutOnce(t *testing.T) {
	forEachFinalMerge(t, func(t *testing.T, m finalMerge) {
		var reads atomic.Int64
		records := overlappingRuns(m.runs)
		s, want := m.prepare(t, sorting, records, countCallsOf(sys.OpRead, &reads)), sorting.model(records)
		spilled, before := s.Stats().SpilledBytes, bytesRead()
		verify := m.run(t, s, want)
		read := bytesRead() - before
		verify()
		if reads.Load() > spilled/(8<<10) || read > spilled*3/2 {
			t.Errorf("%d calls read %d bytes, of %d that were spilled", reads.Load(), read, spilled)
		}
	})
}

// The adder may have filled the memory by the time that a spill writes, and then waits for all of that spill.
// So each spill gets a chance.
func TestAddsReturnWhileASpillIsBlocked(t *testing.T) {
	const valueSize, atMost, meanwhile = 1 << 10, 256 << 10, 1 << 10 // the last two are records
	var added, stalledAt atomic.Int64
	var spilled, overlapped atomic.Bool
	progress := make(chan struct{}, 1) // keeps the signal for a write that has not begun to listen
	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op != sys.OpWrite || !spilled.Load() || overlapped.Load() || added.Load() == stalledAt.Load() {
			return nil
		}
		for goal, timeout := added.Load()+meanwhile, time.After(hangTimeout/100); added.Load() < goal; {
			select {
			case <-progress:
			case <-timeout:
				stalledAt.Store(added.Load())
				return nil
			}
		}
		overlapped.Store(true)
		return nil
	})
	s, random := sorting.fillUnder(ctx, t, unsafesort.Options{Memory: 32 * mib, Workers: 2, TempDir: t.TempDir()}, nil), testkit.Rand(7)
	for !overlapped.Load() && added.Load() < atMost {
		testkit.Must(t, s.add(record{Key: cut(random, 10), Value: cut(random, valueSize)}))
		if added.Add(1)%64 == 0 {
			spilled.Store(s.Stats().Spills > 0)
			select {
			case progress <- struct{}{}:
			default:
				runtime.Gosched() // so that a spill reaches its write on one core too
			}
		}
	}
	if !overlapped.Load() {
		t.Errorf("adding stood still during the writes of %d spills", s.Stats().Spills)
	}
}
