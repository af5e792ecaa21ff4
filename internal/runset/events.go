package runset

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/errs"
)

// An observer may use the pool, so it must not run in a turn, a job or a step, for which the pool may wait.
// So events wait in a queue, and every call that may have done such work ends with Report.

// A Kind has the values of unsafesort.EventKind.
type Kind string

// A Cause has the values of unsafesort.EventCause.
type Cause string

// The kinds of event.
const (
	spillEvent  Kind = "spill"
	passEvent   Kind = "merge pass"
	waitEvent   Kind = "memory wait"
	commitEvent Kind = "commit"
)

// The causes of events.
const (
	ForBudget      Cause = "budget"
	forPool        Cause = "pool"
	forLargeRecord Cause = "large record"
	ForReading     Cause = "reading"
	forManyRuns    Cause = "many runs"
	forLimit       Cause = "limit"
	forCaller      Cause = "caller"
)

// eventOf is the shape of an event, whatever the types of its kind and cause.
type eventOf[K, C ~string] = struct {
	Kind     K
	Cause    C
	Start    time.Time
	Duration time.Duration
	Bytes    int64
	Path     string
	Err      error
}

// An Event is documented in package unsafesort, whose type has the same fields.
type Event eventOf[Kind, Cause]

// An Observer hears of events.
type Observer func(context.Context, Event)

// Observing adapts a public observer, which may be nil.
func Observing[E ~eventOf[K, C], K, C ~string](public interface{ Observe(context.Context, E) }) Observer {
	if public == nil {
		return nil
	}
	return func(ctx context.Context, e Event) {
		public.Observe(ctx, E{K(e.Kind), C(e.Cause), e.Start, e.Duration, e.Bytes, e.Path, e.Err})
	}
}

type queuedEvent struct {
	Event
	call context.Context // of the call for which the work was done
}

type eventQueue struct {
	waiting atomic.Bool // so that a call with nothing to report takes no lock

	mu     sync.Mutex // guards the events. No other lock is taken under it.
	events []queuedEvent
}

// note queues an event that ends now. It is safe from any goroutine, under any lock.
func (s *Set) note(ctx context.Context, e Event) {
	if s.observer() == nil {
		return
	}
	e.Duration = time.Since(e.Start)
	q := &s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.events = append(q.events, queuedEvent{e, ctx})
	q.waiting.Store(true)
}

// noteWrite counts and notes the latest write to files, of records that took that much memory. Each
// directory that refused it gets a failed event first.
func (s *Set) noteWrite(ctx context.Context, e Event, memory int64, files *disk.Files) {
	if e.Kind == spillEvent {
		Since(&s.spillTime, e.Start)
	}
	if e.Err == nil {
		s.spilledBytes.Add(e.Bytes)
		s.spilledMemory.Add(memory)
	}
	if e.Err == nil && e.Kind == spillEvent {
		s.spills.Add(1)
	}
	if s.observer() == nil || s.Config.WritesOutput {
		return
	}
	for _, refusal := range files.Refusals {
		s.note(ctx, Event{Kind: e.Kind, Cause: e.Cause, Start: e.Start, Path: refusal.Dir, Err: refusal.Err})
	}
	e.Path = files.Dir()
	s.note(ctx, e)
}

// Report passes the queued events to the observer. It is called outside any turn or step. A panic in the observer ends the
// set, and becomes *err unless that is set already.
func (s *Set) Report(err *error) {
	if !s.queue.waiting.Load() {
		return
	}
	failure := s.tell()
	if failure == nil {
		return
	}
	if *err == nil {
		*err = failure
	}
	_ = s.Fail(failure) // the caller has an error either way
}

func (q *eventQueue) carryOut() []queuedEvent {
	q.mu.Lock()
	defer q.mu.Unlock()
	events := q.events
	q.events = nil
	q.waiting.Store(false)
	return events
}

// tell passes on the queued events. If the observer ends its goroutine, the rest wait for a later call.
func (s *Set) tell() error {
	observe := s.observer()
	if observe == nil {
		return nil
	}
	events := s.queue.carryOut()
	defer func() { s.queue.putBack(events) }()
	for len(events) > 0 {
		next := events[0]
		events = events[1:]
		if err := observe.hear(next.call, next.Event); err != nil {
			events = nil
			return err
		}
	}
	return nil
}

func (q *eventQueue) putBack(events []queuedEvent) {
	if len(events) == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.events = append(events, q.events...)
	q.waiting.Store(true)
}

func (observe Observer) hear(ctx context.Context, e Event) (err error) {
	defer errs.Recover(&err)
	observe(ctx, e)
	return nil
}

// HearWait is for an account that belongs to no set. It tells the observer, if there is one, of a wait for
// the pool that has just ended, and returns its panic.
func (observe Observer) HearWait(ctx context.Context, bytes int64, since time.Time) error {
	if observe == nil {
		return nil
	}
	return observe.hear(ctx, poolWait(ctx, bytes, since))
}

// waited is how the pool tells that the set has had to wait for others.
func (s *Set) waited(ctx context.Context, bytes int64, since time.Time) {
	Since(&s.waitTime, since)
	s.note(ctx, poolWait(ctx, bytes, since))
}

func poolWait(ctx context.Context, bytes int64, since time.Time) Event {
	return Event{Kind: waitEvent, Cause: forPool, Start: since, Duration: time.Since(since), Bytes: bytes, Err: errs.Cause(ctx)}
}
