// Package builder turns the records of any number of adders into the runs of a set. It is the engine
// behind the public sorters.
//
// The path of a record, and the file for each step:
//
//	adder.go       An adder frames it in a buffer of its own, with no lock, and notes a pointer.
//	track.go       The adder reserves room in a sort buffer, and copies its records there beside other adders.
//	sortbuffer.go  A worker sorts a full sort buffer into a page while all of it is in cache.
//	hashtable.go   If values are combined, the worker takes the sort buffer through a hash table instead.
package builder

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/runset"
)

const (
	// fixedMemory is the heap of any sorter: its own adder's buffer, and a page for what that holds at the end.
	fixedMemory = 2*bufferMemory + 1<<10
	// minMemory holds a workspace, a sort buffer and enough pages for runs of a useful size.
	minMemory = 512 << 10
)

// A Sorter is a run set with its builder. One that the program drops is closed, so callers keep it alive
// while they use its Set.
type Sorter struct {
	*runset.Owner
	// Own is the adder of the sorter's own Add, which the first read closes.
	Own *Adder

	builder *builder
	minimum int64 // of the account, without adders
}

// New returns a sorter, which must be closed.
func New(ctx context.Context, config runset.Config) (*Sorter, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	b := new(builder)
	minimum := max(minMemory, fixedMemory+config.MinMemory())
	owner, err := runset.New(ctx, config, minimum, b)
	if err != nil {
		return nil, err
	}
	err = owner.Set.Build(func() error {
		b.set = owner.Set
		b.own.init(b, &b.shared)
		return b.set.Account.Reserve(ctx, fixedMemory)
	})
	if err != nil {
		owner.Close()
		return nil, err
	}
	return &Sorter{Owner: owner, Own: &b.own, builder: b, minimum: minimum}, nil
}

// adders is the open adders of a sorter, apart from its own, and the count of what has left any adder.
type adders struct {
	mu      sync.Mutex
	open    map[*Adder]struct{}
	ranked  int // of those
	ranks   runset.Ranks
	ended   bool
	records int64
	bytes   int64
}

// NewAdder opens an adder. It only checks that its buffer will fit, and so never waits.
func (s *Sorter) NewAdder() (*Adder, error) { return s.open(&s.builder.shared) }

// NewRankedAdder opens an adder whose records follow those of lower ranks, and those of no rank.
func (s *Sorter) NewRankedAdder(rank int) (*Adder, error) {
	if rank < 0 || rank >= math.MaxInt32 {
		return nil, fmt.Errorf("rank %d is not in 0 to %d", rank, math.MaxInt32-1)
	}
	return s.open(&track{rank: rank + 1})
}

var errRankUsed = errors.New("another adder has had this rank")

func (s *Sorter) open(t *track) (*Adder, error) {
	a, ceiling := &s.builder.adders, s.Set.Account.MinCeiling()
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case s.Set.Life.Err() != nil:
		return nil, errs.Cause(s.Set.Life)
	case a.ended:
		return nil, errs.ErrFinished
	case s.minimum+int64(len(a.open)+1)*bufferMemory > ceiling:
		return nil, fmt.Errorf("%w for more than %d adders, which take %d bytes each", errs.ErrBudget, len(a.open), bufferMemory)
	case t.rank > 0 && !a.ranks.Add(t.rank):
		return nil, fmt.Errorf("%w: %d", errRankUsed, t.rank-1)
	case t.rank > 0:
		a.ranked++
		s.builder.tracks.Store(max(s.builder.tracks.Load(), int64(a.ranked)))
	}
	if a.open == nil {
		a.open = make(map[*Adder]struct{})
	}
	adder := &Adder{mapped: len(a.open) >= heapAdders}
	adder.init(s.builder, t)
	a.open[adder] = struct{}{}
	return adder, nil
}

// Stats is safe from any goroutine, also after Close.
func (s *Sorter) Stats() runset.Stats {
	stats, a := s.Set.Stats(), &s.builder.adders
	stats.SortTime = time.Duration(s.builder.sortTime.Load())
	a.mu.Lock()
	defer a.mu.Unlock()
	stats.Records, stats.BytesIn = s.Own.tally()
	for adder := range a.open {
		records, bytes := adder.tally()
		stats.Records += records
		stats.BytesIn += bytes
	}
	stats.Records += a.records
	stats.BytesIn += a.bytes
	return stats
}
