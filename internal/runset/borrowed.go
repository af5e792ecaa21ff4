package runset

import (
	"cmp"
	"context"
	"math"

	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// Borrow returns a set that reads runs on disk which are another's, such as typed files. It holds memory, and
// has a share of its pool, only while it is being read. A reader gets its memory as a new sorter would.
func Borrow(ctx context.Context, config Config, runs ...run.Run) (*Owner, error) {
	config.Codec = serde.None // only a merge pass writes, so it needs no encoder
	config.onDemand = true
	least := config.MinMemory(runs...)
	if len(runs) == 1 {
		least = config.planner().Least([]plan.Run{describe(runs[0], 0)}, serde.Default, 0)
	}
	owner, err := New(ctx, config, least, nil)
	if err != nil {
		return nil, err
	}
	for _, r := range runs {
		owner.Set.Add(r, 0)
	}
	return owner, nil
}

// openOnDemand is open for a borrowed set. With only its minimum set aside, that may take a merge pass. So it
// first asks for the memory of all runs at once, unless it has lost that too often.
func (r *reader) openOnDemand() error {
	s, v := r.set, r.set.view()
	if len(v.Runs) <= 2 {
		return r.openWith(s.minMemory)
	}
	if r.started() {
		s.sharing.Wasted += v.EntryCost()
	}
	if !s.sharing.Merged && v.RepaysPass(s.sharing) {
		s.sharing.Merged = true
		if r.openWith(s.minMemory) == nil {
			return nil
		}
	}
	if all := s.Planner.Least(v.Runs, r.job.Format.Codec, math.MaxInt); r.openWith(max(all, s.minMemory)) == nil {
		return nil
	}
	return r.openWith(s.minMemory)
}

// openWith sets memory aside while it opens the reader's merge.
func (r *reader) openWith(memory int64) error {
	s := r.set
	if err := s.Account.AddMin(r.ctx, memory); err != nil {
		return cmp.Or(s.check(r.ctx), err)
	}
	defer s.Account.LowerMin(memory)
	return r.open()
}
