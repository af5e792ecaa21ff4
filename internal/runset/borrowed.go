package runset

import (
	"context"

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
