package runset

import (
	"slices"
	"sort"

	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
)

// A snapshot is a set's runs at one moment, by rank and then from the oldest to the newest. It never
// changes. A job frees its runs only once no reader has a merge open.
type snapshot struct {
	runs    []run.Run
	floors  []int64 // for each run, the offset of its first record that has not been consumed
	sizes   []plan.Run
	ranks   []rankSpan
	trimmed int64 // the resident memory after the latest trim
}

var noRuns = new(snapshot)

// A rankSpan is the lowest and the highest rank in a run. Records of no rank count as 0, and the ranks
// that callers give start at 1.
type rankSpan struct{ low, high int }

func describe(r run.Run, level int) plan.Run {
	_, fenced := r.(run.Fenced)
	return plan.Run{Info: r.Info(), Fenced: fenced, Level: level}
}

// replace returns a snapshot with new runs in the place of those from from to to-1.
func (n *snapshot) replace(from, to int, runs []run.Run, level int, ranks rankSpan) *snapshot {
	sizes := make([]plan.Run, len(runs))
	for i, r := range runs {
		sizes[i] = describe(r, level)
	}
	return &snapshot{
		runs:    splice(n.runs, from, to, runs),
		floors:  splice(n.floors, from, to, make([]int64, len(runs))),
		sizes:   splice(n.sizes, from, to, sizes),
		ranks:   splice(n.ranks, from, to, slices.Repeat([]rankSpan{ranks}, len(runs))),
		trimmed: n.trimmed,
	}
}

// splice leaves the old slice as it is. It can append in place, since only the latest snapshot is changed.
func splice[T any](old []T, from, to int, added []T) []T {
	if from == len(old) {
		return append(old, added...)
	}
	return slices.Concat(old[:from], added, old[to:])
}

// raise returns a snapshot in which the runs from one on have new floors, and the sizes that they have now.
func (n snapshot) raise(from int, floors []int64) *snapshot {
	n.floors = splice(n.floors, from, from+len(floors), floors)
	n.sizes = slices.Clone(n.sizes)
	for i := from; i < from+len(floors); i++ {
		n.sizes[i].Info = n.runs[i].Info()
	}
	return &n
}

// Add takes a run, which follows all others of its rank and precedes those of higher ones.
func (s *Set) Add(r run.Run, rank int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.snapshot
	at := sort.Search(len(n.runs), func(i int) bool { return n.ranks[i].low > rank })
	s.snapshot = n.replace(at, at, []run.Run{r}, 0, rankSpan{rank, rank})
}

// Ranks is a set of ranks, which takes little memory while it has few gaps. The zero value is empty.
type Ranks struct {
	through int // it has all from 1 up to this one
	later   map[int]bool
}

// Add reports whether the rank is new.
func (r *Ranks) Add(rank int) bool {
	if rank <= r.through || r.later[rank] {
		return false
	}
	if r.later == nil {
		r.later = make(map[int]bool)
	}
	r.later[rank] = true
	for r.later[r.through+1] {
		r.through++
		delete(r.later, r.through)
	}
	return true
}

// lacksAny reports whether a rank from from to to-1 is missing, as 0 always is.
func (r *Ranks) lacksAny(from, to int) bool {
	if from > 0 {
		from = max(from, r.through+1)
	}
	for from < to && r.later[from] {
		from++
	}
	return from < to
}

// CloseRank says that no more runs of a rank will be added, so its last may be merged with a higher one's.
func (s *Set) CloseRank(rank int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closedRanks.Add(rank)
}

// A view is what the planner is shown of a set at one moment.
type view struct {
	plan.State
	snapshot *snapshot
	busy     bool
}

func (s *Set) view() view {
	usage := s.Account.Usage()
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.snapshot
	v := view{plan.State{Runs: n.sizes, Used: usage.Used, Available: usage.Available, Share: usage.Share, Trimmed: n.trimmed}, n, s.busy}
	if last := len(n.ranks) - 1; last > 0 && n.ranks[last].high > 0 && s.state.Load() < limiting {
		for i := range last {
			if !s.closedRanks.lacksAny(n.ranks[i].high, n.ranks[i+1].low) {
				continue
			}
			if &v.Runs[0] == &n.sizes[0] {
				v.Runs = slices.Clone(v.Runs)
			}
			v.Runs[i].Open = true
		}
	}
	return v
}

func free(runs []run.Run) {
	for _, r := range runs {
		if owned, ok := r.(run.Owned); ok {
			owned.Free()
		}
	}
}
