package unsafesort_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/unsafesort"
)

// hangTimeout turns a hang into a failure. A test that passes never waits for it.
const hangTimeout = 10 * time.Second

// A blocker holds up the calls of a hook, from enable until release.
type blocker struct {
	enabled           atomic.Bool
	reached, released chan struct{}
	reach, release    func()
}

// newBlocker returns a blocker whose release the test must defer, or its sorter may never close.
func newBlocker() *blocker {
	b := &blocker{reached: make(chan struct{}), released: make(chan struct{})}
	b.reach = sync.OnceFunc(func() { close(b.reached) })
	b.release = sync.OnceFunc(func() { close(b.released) })
	return b
}

func (b *blocker) enable() { b.enabled.Store(true) }

// on returns a hook that blocks the calls of one kind.
func (b *blocker) on(op sys.Op) sys.Hook {
	return func(call sys.Call) error {
		if call.Op == op && b.enabled.Load() {
			b.reach()
			<-b.released
		}
		return nil
	}
}

// wait returns once a call is blocked.
func (b *blocker) wait(t *testing.T) {
	t.Helper()
	select {
	case <-b.reached:
	case <-time.After(hangTimeout):
		t.Fatal("the call that should block was never made")
	}
}

var errStillBlocked = errors.New("the call has not returned")

// startCall runs call on another goroutine. The result waits for its error, or gives errStillBlocked.
func startCall(call func() error) (result func() error) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return func() error {
		select {
		case err := <-done:
			return err
		case <-time.After(hangTimeout):
			return errStillBlocked
		}
	}
}

func TestCallerStopsWaitingForABlockedSpill(t *testing.T) {
	forEachCallThatSpills(t, func(t *testing.T, prepare callThatSpills) {
		writes := newBlocker()
		defer writes.release()
		call, verify := prepare(t, writes.on(sys.OpWrite))
		writes.enable()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		result := startCall(func() error { return call(ctx) })
		writes.wait(t)
		cancel()
		wantError(t, "while the spill was blocked", result(), context.Canceled)
		writes.release()
		testkit.Must(t, cmp.Or(call(t.Context()), verify()))
	})
}

func TestReadEndsWithItsContextWhileAMergePassIsBlocked(t *testing.T) {
	records, writes := largeRecords(), newBlocker()
	defer writes.release()
	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		if call.Op == sys.OpRead { // a write that follows a read is a pass's, and not a spill's
			writes.enable()
		}
		return writes.on(sys.OpWrite)(call)
	})
	s := sorting.fillUnder(ctx, t, unsafesort.Options{Memory: mib, TempDir: t.TempDir()}, records).(byKey)
	want, prefix := sorting.model(records), newPrefix(t)
	first := startCall(func() error { return check(s.All(t.Context()), want) })
	writes.wait(t)

	var group sync.WaitGroup
	for name, read := range map[string]func(context.Context) error{
		"All":         func(ctx context.Context) error { return check(s.All(ctx), want) },
		"Range":       func(ctx context.Context) error { return check(s.Range(ctx, 0, nil, nil), want) },
		"Get":         func(ctx context.Context) error { _, _, err := s.Get(ctx, 0, want[0].Key); return err },
		"Split":       func(ctx context.Context) error { _, err := s.Split(ctx, 0, 4); return err },
		"Commit":      func(ctx context.Context) error { _, err := s.Commit(ctx, prefix); return err },
		"WriteOutput": func(ctx context.Context) error { _, err := s.WriteOutput(ctx, io.Discard); return err },
	} {
		group.Go(func() {
			// A context that had ended already would be noticed before any wait.
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			if err := startCall(func() error { return read(ctx) })(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
	group.Wait()
	writes.release()
	testkit.Must(t, first())
}

func TestNewDoesNotWaitForACommitThatWaitsForItsLock(t *testing.T) {
	forSome(t, []kind{partitioning, sorting}, func(t *testing.T, k kind) {
		opts, records, prefix := shared(t, 8*mib), ordinary(5*mib, 5), newPrefix(t)
		s := k.fill(t, opts, nil)
		minimum := opts.Pool.Stats().Used
		testkit.Must(t, addAll(s, records))
		lock := newBlocker()
		defer lock.release()
		lock.enable()
		committed := startCall(func() error {
			_, err := s.Commit(sys.WithHook(t.Context(), lock.on(sys.OpLock)), prefix)
			return err
		})
		lock.wait(t)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for i := range 8*mib/minimum - 1 { // their minimums need all that the first sorter holds above its own
			err := startCall(func() error {
				other, err := k.open(ctx, opts)
				if err == nil {
					t.Cleanup(func() { other.Close() })
				}
				return err
			})()
			if err != nil {
				t.Errorf("New number %d: %v", i+1, err)
				cancel()
				break
			}
		}
		lock.release()
		testkit.Must(t, committed())
		testkit.Must(t, checkOutput(prefix, k.model(records)))
	})
}

func TestCommitCanBeSpilledBetweenItsBatches(t *testing.T) {
	records := ordinary(5*mib, 5)
	forSome(t, []kind{partitioning, sorting}, func(t *testing.T, k kind) {
		want := k.model(records)
		for name, readOnce := range map[string]bool{"plain": false, "ReadOnce": true} {
			for _, workers := range testkit.Sample([]int{1, 4}, 2) {
				t.Run(name+"/workers="+strconv.Itoa(workers), func(t *testing.T) {
					opts, prefix := shared(t, 8*mib), newPrefix(t)
					opts.ReadOnce, opts.Workers = readOnce, workers
					s := k.fill(t, opts, nil)
					n := newNeighbour(t, opts.Pool, 0)
					testkit.Must(t, addAll(s, records))
					served := commitBesideNeighbour(t, s, prefix, n)
					testkit.Must(t, checkOutput(prefix, want))
					if total := s.Stats().BytesOut; served.Spills == 0 || served.BytesOut == total {
						t.Errorf("the neighbour had its memory after %d spills, and %d of %d bytes of output",
							served.Spills, served.BytesOut, total)
					}
				})
			}
		}
	})
}

// commitBesideNeighbour has n ask for its memory at the second write of a commit, and keep it. It returns the
// sorter's figures from the moment when n got it.
func commitBesideNeighbour(t *testing.T, s sorter, prefix string, n *neighbour) (stats unsafesort.Stats) {
	t.Helper()
	var writes atomic.Int64
	var group errgroup.Group
	served := make(chan struct{})
	ctx := sys.WithHook(t.Context(), func(call sys.Call) error {
		writesOutput := call.Op == sys.OpWrite || call.Op == sys.OpCopy // what has been spilled may be copied
		if !writesOutput || !strings.HasPrefix(call.Path, filepath.Dir(prefix)) {
			return nil
		}
		switch writes.Add(1) {
		case 1:
			return nil
		case 2:
			group.Go(func() error {
				defer close(served)
				err := n.move()
				stats = s.Stats()
				return err
			})
		}
		// A write may hold its batch, so it cannot wait for the neighbour for good. It only keeps the commit
		// from ending before the neighbour has been served.
		select {
		case <-served:
		case <-time.After(100 * time.Millisecond):
		}
		return nil
	})
	_, err := s.Commit(ctx, prefix)
	testkit.Must(t, cmp.Or(err, startCall(group.Wait)()))
	return stats
}
