package runset

import (
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/plan"
)

// progress is how far a reading of all records has come, in bytes of frames. The merge passes that make
// room for it add to both counts.
type progress struct{ done, total atomic.Int64 }

// A meter follows one merge. The zero value counts for nobody.
type meter struct {
	progress *progress
	left     int64 // of the merge's bytes
	reached  int64 // the sum of its offsets in its runs
}

// startMeter adds a merge of runs, from some floors on, to a progress that may be nil.
func startMeter(p *progress, runs []plan.Run, floors []int64) meter {
	if p == nil {
		return meter{}
	}
	m := meter{progress: p, reached: sum(floors), left: max(0, sizeOf(runs)-sum(floors))}
	p.total.Add(m.left)
	return m
}

func sizeOf(runs []plan.Run) int64 { return plan.State{Runs: runs}.Size() }

// reach notes that the merge has come to these offsets.
func (m *meter) reach(offsets []int64) {
	if m.progress != nil {
		reached := max(m.reached, sum(offsets))
		m.advance(reached - m.reached)
		m.reached = reached
	}
}

// finish notes that the merge has ended.
func (m *meter) finish() {
	if m.progress != nil {
		m.advance(m.left)
	}
}

func (m *meter) advance(bytes int64) {
	bytes = min(bytes, m.left)
	m.left -= bytes
	m.progress.done.Add(bytes)
}

func sum(offsets []int64) (total int64) {
	for _, offset := range offsets {
		total += offset
	}
	return total
}
