package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/serde"
)

// runsOf reads a picture of runs: p is a page of 1 MiB, a digit is an extent of 16 MiB that has been through so
// many passes, and a bar follows a run that is open.
func runsOf(picture string) (runs []plan.Run) {
	for _, c := range picture {
		switch c {
		case 'p':
			runs = append(runs, page(mib))
		case '|':
			runs[len(runs)-1].Open = true
		default:
			r := extent(16 * mib)
			r.Level = int(c - '0')
			runs = append(runs, r)
		}
	}
	return runs
}

// stateOf is a sorter that holds all of its share but what is available.
func stateOf(picture string, share, available int64) plan.State {
	return plan.State{Runs: runsOf(picture), Used: share - available, Available: available, Share: share}
}

func step(action plan.Action, from, to int) plan.Step {
	return plan.Step{Action: action, From: from, To: to}
}

func pages(count int) string { return strings.Repeat("p", count) }

func tinyPages(count int, open bool) plan.State {
	tiny := page(4 * kib)
	tiny.Open = open
	return plan.State{Runs: repeat(tiny, count), Available: gib, Share: gib}
}

func TestSpill(t *testing.T) {
	for _, c := range []struct {
		runs  string
		bytes int64
		want  plan.Step
	}{
		{"", gib, plan.Step{}},
		{"00", gib, plan.Step{}},
		{"0pppp", gib, step(plan.Spill, 1, 5)},
		{"0pppp", 1, step(plan.Spill, 1, 2)},
		{"0pppp", 2 * mib, step(plan.Spill, 1, 3)},
		{"pp0ppp0p", gib, step(plan.Spill, 3, 6)},
		{"ppp|pp", gib, step(plan.Spill, 0, 3)},
		{"p|ppp|p", gib, step(plan.Spill, 1, 4)},
	} {
		if got := stateOf(c.runs, gib, 0).Spill(c.bytes); got != c.want {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestForced(t *testing.T) {
	for _, c := range []struct{ need, last, used, want int64 }{
		{kib, 0, 500 * mib, mib},
		{40 * mib, 0, 500 * mib, 40 * mib},
		{kib, 2 * mib, 500 * mib, 3 * mib},
		{kib, 40 * mib, 500 * mib, 16 * mib},
		{kib, gib, 8 * gib, 128 * mib},
	} {
		if got := plan.Forced(c.need, c.last, c.used); got != c.want {
			t.Errorf("%+v: %d", c, got)
		}
	}
}

func TestShards(t *testing.T) {
	for _, c := range []struct {
		workers    int
		scale      int64
		slab, want int
	}{{1, 256 * mib, 2 * mib, 8}, {16, 256 * mib, mib, 32}, {256, 64 * gib, 16 * mib, 64}, {4, mib, 32 * kib, 4}, {4, mib, 256 * kib, 1}} {
		if got := byKey(c.workers).Shards(c.scale, c.slab); got != c.want {
			t.Errorf("%+v: %d", c, got)
		}
	}
}

func TestGrowTable(t *testing.T) {
	limited := byKey(2)
	limited.Limited = true
	for _, c := range []struct {
		name         string
		sort         plan.Sort
		state        plan.State
		ends, spills bool
	}{
		{"the input may yet fit", byKey(2), stateOf(pages(2), 32*mib, mib), false, false},
		{"an earlier table holds more", byKey(2), stateOf(pages(20), 32*mib, mib), false, true},
		{"it does not fit anyway", byKey(2), stateOf("0"+pages(2), 32*mib, mib), false, true},
		{"a limit needs room to trim", limited, stateOf(pages(2), 32*mib, 7*mib), true, false},
		{"and has it", limited, stateOf(pages(2), 32*mib, 9*mib), false, false},
	} {
		if got := c.sort.GrowTable(c.state, 8*mib, 4, mib); got != (plan.TableGrowth{Ends: c.ends, Spills: c.spills, Room: 5 * mib}) {
			t.Errorf("%s: %+v", c.name, got)
		}
	}
}

func TestGrow(t *testing.T) {
	limited := byKey(1)
	limited.Limited = true
	for _, c := range []struct {
		name    string
		sort    plan.Sort
		state   plan.State
		refused bool
		want    plan.Step
	}{
		{"an input that may yet fit", byKey(2), stateOf(pages(30), 32*mib, 2*mib), false, plan.Step{}},
		{"the pool is asked before a first spill", byKey(1), plan.State{Runs: runsOf(pages(20)), Used: 20 * mib, Share: 32 * mib}, false, plan.Step{}},
		{"one worker spills all", byKey(1), stateOf(pages(30), 32*mib, 0), true, step(plan.Spill, 0, 30)},
		{"but half of a large budget", plan.Sort{Partitions: 1000, Workers: 1}, stateOf(pages(250), 256*mib, 0), true, step(plan.Spill, 0, 125)},
		{"and an eighth of it by key", byKey(1), stateOf(pages(250), 256*mib, 0), true, step(plan.Spill, 0, 32)},
		{"several wait for only half", byKey(2), stateOf(pages(30), 32*mib, 0), true, step(plan.Spill, 0, 15)},
		{"and then spill in the background", byKey(2), stateOf("0"+pages(16), 32*mib, 14*mib), false, step(plan.SpillAhead, 1, 17)},
		{"but not before half is full", byKey(2), stateOf("0"+pages(12), 32*mib, 18*mib), false, plan.Step{}},
		{"nor with one worker", byKey(1), stateOf("0"+pages(16), 32*mib, 14*mib), false, plan.Step{}},
		{"nor in a small budget", byKey(2), stateOf("0"+pages(4), 8*mib, 3*mib), false, plan.Step{}},
		{"a large budget first spills an eighth", byKey(2), stateOf(pages(250), 256*mib, 0), true, step(plan.Spill, 0, 32)},
		{"and stays nearly full", byKey(2), stateOf("0"+pages(210), 256*mib, 40*mib), false, plan.Step{}},
		{"until an eighth is left", byKey(2), stateOf("0"+pages(220), 256*mib, 30*mib), false, step(plan.SpillAhead, 1, 33)},
		{"its spills grow", byKey(2), stateOf(strings.Repeat("0", 80)+pages(180), 256*mib, 70*mib), false, step(plan.SpillAhead, 80, 160)},
		{"room is left for the merge", byKey(1), stateOf(strings.Repeat("0", 50)+pages(28), 32*mib, 2*mib), false, step(plan.Spill, 50, 78)},
		{"nothing to spill", byKey(1), stateOf("00", 32*mib, 0), true, plan.Step{}},
		{"tiny pages are merged", byKey(1), tinyPages(600, false), false, step(plan.Trim, 0, 600)},
		{"unless their ranks are open", byKey(1), tinyPages(600, true), false, plan.Step{}},
		{"a limit trims early", limited, stateOf(pages(2), 32*mib, 29*mib), false, step(plan.Trim, 0, 2)},
		{"unless its records have been spilled", limited, stateOf("0"+pages(2), 32*mib, 29*mib), false, plan.Step{}},
	} {
		if got := c.sort.Grow(c.state, mib, c.refused); got != c.want {
			t.Errorf("%s: %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestPass(t *testing.T) {
	for _, c := range []struct {
		runs      string
		available int64
		surplus   int
		want      plan.Step
	}{
		{"0", gib, 9, plan.Step{}},
		{"0p0", gib, 9, plan.Step{}},
		{"0|0", gib, 9, plan.Step{}},
		{"00000p", gib, 9, step(plan.Pass, 0, 5)},
		{"00000", gib, 2, step(plan.Pass, 0, 3)},
		{"00000", 0, 9, step(plan.Pass, 0, 2)},
		{"000|00", gib, 9, step(plan.Pass, 0, 3)},
		{"11000", gib, 9, step(plan.Pass, 2, 5)},
		{"2110", gib, 9, step(plan.Pass, 2, 4)},
	} {
		if got := byKey(2).Pass(stateOf(c.runs, gib, c.available), serde.None, c.surplus); got != c.want {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestMakeRoom(t *testing.T) {
	const many = 400
	eight := strings.Repeat("0", 8)
	for _, c := range []struct {
		name    string
		state   plan.State
		readers plan.Readers
		want    plan.Step
	}{
		{"pages make room", stateOf("00"+pages(6), 8*mib, 0), plan.Readers{Count: 1}, step(plan.Spill, 2, 5)},
		{"a pass takes only the surplus", stateOf(eight+eight, mib, 310*kib), plan.Readers{Count: 1}, step(plan.Pass, 0, 5)},
		{"nothing would help", stateOf("0", mib, 0), plan.Readers{Count: 1}, plan.Step{}},
		{"a few more readers", stateOf(pages(6), 8*mib, 0), plan.Readers{Count: 20, Held: 400 * kib}, step(plan.Spill, 0, 2)},
		{"a burst takes turns first", stateOf(eight, 8*mib, 0), plan.Readers{Count: many, Held: 7 * mib}, step(plan.TakeTurns, 0, 0)},
		{"until that has cost enough", stateOf(eight, 8*mib, 0), plan.Readers{Count: many, Held: 7 * mib, Wasted: 32 * mib}, step(plan.Pass, 0, 8)},
		{"and is merged for only once", stateOf(eight, 8*mib, 0), plan.Readers{Count: many, Held: 7 * mib, Wasted: gib, Merged: true}, step(plan.TakeTurns, 0, 0)},
	} {
		if got := byKey(2).MakeRoom(c.state, c.readers, serde.None); got != c.want {
			t.Errorf("%s: %+v, want %+v", c.name, got, c.want)
		}
	}
}

// A simulation is a sorter that has only sizes.
type simulation struct {
	plan.State
	sort    plan.Sort
	written int64
}

func (s *simulation) hold(bytes int64) {
	s.Used += bytes
	s.Available -= bytes
}

func (s *simulation) take(step plan.Step) {
	old := plan.State{Runs: s.Runs[step.From:step.To]}
	merged := extent(old.Size())
	for _, r := range old.Runs {
		if !r.Resident() {
			merged.Level = max(merged.Level, r.Level+1)
		}
	}
	s.written += merged.Size
	s.hold(-old.Resident())
	s.Runs = slices.Replace(s.Runs, step.From, step.To, merged)
}

// add puts records into pages of at least 1/16 of the budget, which keeps a large simulation quick.
func (s *simulation) add(bytes int64) {
	pageSize, sortBuffers := s.sort.SortBuffers(s.Share, bytes, 0)
	size, building := max(int64(pageSize), s.Share/16), int64(2*pageSize*sortBuffers)
	s.hold(building + s.sort.Spill(serde.None, s.Share).Memory())
	for ; bytes > 0; bytes -= size {
		if step := s.sort.Grow(s.State, size, s.Available < size); step.Action != plan.None {
			s.take(step)
		}
		if step := s.sort.Compact(s.State, serde.None); step.Action != plan.None {
			s.take(step)
		}
		s.hold(size)
		s.Runs = append(s.Runs, page(size))
	}
	s.hold(-building)
}

// open returns the final merge.
func (s *simulation) open(t *testing.T) plan.Merge {
	for reader := (plan.Readers{Count: 1}); ; {
		step := s.sort.Widen(s.State, reader, serde.None)
		if step.Action == plan.None {
			for _, m := range s.sort.Open(s.State, reader, false) {
				if m.Memory() <= s.Available {
					return m
				}
			}
			step = s.sort.MakeRoom(s.State, reader, serde.None)
		}
		if step.Action == plan.None {
			t.Fatalf("%d runs cannot be read in %d bytes", len(s.Runs), s.Available)
		}
		s.take(step)
	}
}

func TestWholeSorts(t *testing.T) {
	for _, c := range []struct {
		workers       int
		budget, input int64
		writes        int64 // of each record, at most
		ranges        int
	}{
		{8, 256 * mib, 128 * mib, 0, 8},
		{8, 256 * mib, gib, 1, 8},
		{2, 256 * mib, 3 * gib, 1, 2},
		{2, 24 * mib, 768 * mib, 1, 2},
		{16, 256 * mib, 100 * gib, 1, 16},
		{64, 256 * mib, 10 * gib, 1, 64},
		{64, 64 * gib, 10 * tib, 1, 64},
		{2, 16 * mib, 16 * gib, 2, 2},
		{8, 8 * mib, 8 * gib, 2, 2},
		{1, mib, gib, 3, 1},
	} {
		s := simulation{State: plan.State{Available: c.budget, Share: c.budget}, sort: byKey(c.workers)}
		s.add(c.input)
		m := s.open(t)
		if got := rangesAtOnce(s.sort, m, s.Runs); got < c.ranges || s.written > c.writes*c.input || s.Size() != c.input {
			t.Errorf("%+v: %d bytes are written, and %d in %d runs are merged as %d ranges at once", c, s.written, s.Size(), len(s.Runs), got)
		}
	}
}
