package unsafesort_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

type callerKey struct{}

func calledBy(name string) context.Context { return context.WithValue(background, callerKey{}, name) }

// A heard is an event, and the name in its context.
type heard struct {
	unsafesort.Event
	caller string
}

type recorder struct {
	mu     sync.Mutex
	events []heard
}

func (r *recorder) Observe(ctx context.Context, e unsafesort.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	caller, _ := ctx.Value(callerKey{}).(string)
	r.events = append(r.events, heard{e, caller})
}

func (r *recorder) of(kind unsafesort.EventKind) []heard {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e heard) bool { return e.Kind != kind })
}

// want fails unless an event of that kind, cause and caller has been heard, and returns the first.
func (r *recorder) want(t *testing.T, kind unsafesort.EventKind, cause unsafesort.EventCause, caller string) heard {
	t.Helper()
	events := r.of(kind)
	i := slices.IndexFunc(events, func(e heard) bool { return e.Cause == cause && e.caller == caller })
	if i < 0 {
		t.Fatalf("no %s for %s by %s is among %+v", kind, cause, caller, events)
	}
	return events[i]
}

type observeFunc func(unsafesort.Event)

func (f observeFunc) Observe(_ context.Context, e unsafesort.Event) { f(e) }

// largeRecords leave room for few runs in a merge, so that reading them takes passes in 1 MiB.
func largeRecords() []record {
	records := make([]record, 40)
	for i := range records {
		records[i] = record{Key: noise[i:][:10], Value: noise[:150<<10]}
	}
	return records
}

func TestEventsAddUpToTheStats(t *testing.T) {
	t.Parallel()
	var events recorder
	began, dir, prefix := time.Now(), t.TempDir(), newPrefix(t)
	records := append(largeRecords(), record{Value: noise[:mib]})
	s := sorting.fillUnder(calledBy("New"), t, unsafesort.Options{Memory: mib, TempDir: dir, Observer: &events}, records)
	events.want(t, unsafesort.EventSpill, unsafesort.CauseBudget, "New")
	events.want(t, unsafesort.EventSpill, unsafesort.CauseLargeRecord, "New")
	_, err := s.Commit(calledBy("Commit"), prefix)
	testkit.Must(t, err)
	events.want(t, unsafesort.EventMergePass, unsafesort.CauseReading, "Commit")

	stats, spills := s.Stats(), events.of(unsafesort.EventSpill)
	var written int64
	for _, e := range slices.Concat(spills, events.of(unsafesort.EventMergePass)) {
		written += e.Bytes
		if e.Path != dir || e.Err != nil || e.Start.Before(began) || e.Duration < 0 || e.Start.Add(e.Duration).After(time.Now()) {
			t.Errorf("%+v", e)
		}
	}
	commit := events.want(t, unsafesort.EventCommit, unsafesort.CauseCaller, "Commit")
	if int64(len(spills)) != stats.Spills || written != stats.SpilledBytes || commit.Bytes != stats.BytesOut || commit.Path != prefix {
		t.Errorf("%d spills and the passes wrote %d bytes, and the commit is %+v, beside %+v", len(spills), written, commit, stats)
	}

	_, err = s.WriteOutput(calledBy("WriteOutput"), io.Discard)
	testkit.Must(t, err)
	events.want(t, unsafesort.EventCommit, unsafesort.CauseCaller, "WriteOutput")
	_, err = s.Commit(calledBy("second Commit"), prefix)
	wantError(t, "Commit", err, fs.ErrExist)
	wantError(t, "its event", events.want(t, unsafesort.EventCommit, unsafesort.CauseCaller, "second Commit").Err, fs.ErrExist)
}

func TestASpillThatFailsIsReported(t *testing.T) {
	t.Parallel()
	var events recorder
	s := sorting.fillUnder(calledBy("New"), t, unsafesort.Options{Memory: mib, TempDir: t.TempDir(), MaxDisk: 1, Observer: &events}, nil)
	wantError(t, "Add", addAll(s, ordinary(2*mib, 1)), unsafesort.ErrMaxDisk)
	wantError(t, "the event", events.want(t, unsafesort.EventSpill, unsafesort.CauseBudget, "New").Err, unsafesort.ErrMaxDisk)
}

func TestALimitThatDoesNotFitIsACause(t *testing.T) {
	t.Parallel()
	var events recorder
	opts := unsafesort.KeyOptions{Options: unsafesort.Options{Memory: mib, TempDir: t.TempDir(), Observer: &events}, Limit: 9000}
	testkit.Must(t, lastError(sorting.fillKeyed(t, opts, ordinary(2*mib, 1)).All(calledBy("All"))))
	events.want(t, unsafesort.EventMergePass, unsafesort.CauseLimit, "All")
}

// One request's context never reaches the observer of another.
func TestBothSidesHearOfASpillForThePool(t *testing.T) {
	var idleEvents, busyEvents recorder
	opts := shared(t, 4*mib)
	opts.Observer = &idleEvents
	idle := sorting.fillUnder(calledBy("idle"), t, opts, ordinary(2*mib, 5))
	opts.Observer = &busyEvents
	opts.Codec = partfile.Zstd // for its large minimum
	sorting.fillUnder(calledBy("busy"), t, opts, ordinary(1000, 5))
	if wait := busyEvents.want(t, unsafesort.EventMemoryWait, unsafesort.CausePool, "busy"); wait.Bytes <= 0 {
		t.Errorf("%+v", wait)
	}
	testkit.Must(t, idle.Close())
	idleEvents.want(t, unsafesort.EventSpill, unsafesort.CausePool, "idle")
}

// Under the sorter's lock or the pool's, a new account that needs all the sorter's memory would wait for ever.
func TestAnObserverRunsUnderNoLock(t *testing.T) {
	opts := shared(t, 2*mib)
	var s sorter
	var kinds []unsafesort.EventKind
	opts.Workers = 1
	opts.Observer = observeFunc(func(e unsafesort.Event) {
		kinds = append(kinds, e.Kind)
		if e.Cause == unsafesort.CausePool || s.Stats().Spills == 0 {
			return
		}
		account, err := opts.Pool.Open(t.Context(), pagealloc.AccountOptions{Min: mib})
		testkit.Must(t, err)
		account.Close()
	})
	records := slices.Concat(largeRecords(), largeRecords())
	s = sorting.fill(t, opts, nil)
	testkit.Must(t, addAll(s, records))
	testkit.Must(t, checkCommit(s, newPrefix(t), sorting.model(records)))
	for _, kind := range []unsafesort.EventKind{unsafesort.EventSpill, unsafesort.EventMergePass, unsafesort.EventCommit} {
		if !slices.Contains(kinds, kind) {
			t.Errorf("no %s was tried", kind)
		}
	}
}

func TestAPanicInAnObserverIsAPanicError(t *testing.T) {
	t.Parallel()
	for _, kind := range []unsafesort.EventKind{unsafesort.EventSpill, unsafesort.EventMergePass, unsafesort.EventCommit} {
		ctx, leaks := testkit.LeaksUnder(t.Context(), t)
		s := sorting.fillUnder(ctx, t, unsafesort.Options{Memory: mib, TempDir: t.TempDir(), Observer: observeFunc(func(e unsafesort.Event) {
			if e.Kind == kind {
				panic(io.EOF)
			}
		})}, nil)
		err := addAll(s, largeRecords())
		if err == nil {
			prefix := newPrefix(t)
			_, err = s.Commit(ctx, prefix)
			if committed := verify(prefix) == nil; committed != (err == nil) || committed != (kind == unsafesort.EventCommit) {
				t.Errorf("at a %s: the commit gave %v, and there is an output: %t", kind, err, committed)
			}
		}
		later := lastError(s.All(ctx))
		if err == nil {
			err = s.Close()
		}
		for _, err := range []error{err, later} {
			if panicked, ok := errors.AsType[*unsafesort.PanicError](err); !ok || panicked.Value != io.EOF {
				t.Errorf("at a %s: %v", kind, err)
			}
		}
		leaks()
	}
}

func TestAnObserverThatEndsItsGoroutineHearsTheRestByClose(t *testing.T) {
	t.Parallel()
	var events recorder
	var reading bool
	s := sorting.fill(t, unsafesort.Options{Memory: mib, TempDir: t.TempDir(), Observer: observeFunc(func(e unsafesort.Event) {
		events.Observe(background, e)
		if reading {
			runtime.Goexit()
		}
	})}, largeRecords())
	var reader sync.WaitGroup
	reading = true
	reader.Go(func() { t.Errorf("the reading returned %v", lastError(s.All(background))) })
	reader.Wait()
	reading = false
	testkit.Must(t, s.Close())
	var written int64
	for _, e := range events.events {
		written += e.Bytes
	}
	if stats := s.Stats(); written != stats.SpilledBytes {
		t.Errorf("the events have %d bytes, beside %+v", written, stats)
	}
}

func TestProgressThroughAMerge(t *testing.T) {
	t.Parallel()
	for name, records := range map[string][]record{"one merge": ordinary(4*mib, 3), "passes": largeRecords()} {
		for _, k := range mainKinds {
			s := k.fill(t, unsafesort.Options{Partitions: 3, Memory: mib, Codec: partfile.None, TempDir: t.TempDir()}, records)
			last := s.Stats()
			if last.MergeTotal != 0 {
				t.Errorf("before reading: %+v", last)
			}
			steps := 0
			for _, err := range s.All(t.Context()) {
				testkit.Must(t, err)
				now := s.Stats()
				if now.MergeDone < last.MergeDone || now.MergeDone > now.MergeTotal {
					t.Fatalf("%v, %s: from %+v to %+v", k, name, last, now)
				}
				if now.MergeDone > last.MergeDone {
					steps++
				}
				last = now
			}
			if end := s.Stats(); steps < 10 || last.MergeDone < end.MergeTotal*3/4 || end.MergeDone != end.MergeTotal {
				t.Errorf("%v, %s: %d steps led to %+v, and then to %+v", k, name, steps, last, end)
			}
		}
	}
}
