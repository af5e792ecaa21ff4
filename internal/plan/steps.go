package plan

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/tungsort/tungsort/internal/serde"
)

const (
	// overlapFrom is the memory from which it pays to spill one half while the other fills.
	overlapFrom = 16 << 20
	// smallSpillsFrom is the memory in which some tens of further runs do not burden the merge.
	smallSpillsFrom = 128 << 20
	// maxRuns bounds the heap that the list of runs takes.
	maxRuns   = 1 << 12
	manyPages = 1 << 9
)

// An Action is a kind of step.
type Action int

// The actions. Those from Spill on put one run, or some pages, in the place of adjacent runs.
const (
	None       Action = iota
	TakeTurns         // close another reader's merge
	Spill             // write resident runs to disk
	SpillAhead        // the same, with nobody waiting for it
	Pass              // merge runs into one on disk
	Trim              // merge each stretch of resident runs in memory, and keep only what is within the limit
)

// A Step acts on the runs From to To-1.
type Step struct {
	Action   Action
	From, To int
}

// State is a sorter's runs, in their order, and its account.
type State struct {
	Runs                   []Run
	Used, Available, Share int64
	Trimmed                int64 // the resident memory after the latest Trim
}

// Scale is the memory that the sorter plans for.
func (st State) Scale() int64 { return max(st.Share, st.Used) }

// Resident is the memory that spilling every run would free.
func (st State) Resident() (bytes int64) {
	for i := range st.Runs {
		bytes += st.Runs[i].Memory
	}
	return bytes
}

// Size is the bytes of all records.
func (st State) Size() (bytes int64) {
	for i := range st.Runs {
		bytes += st.Runs[i].Size
	}
	return bytes
}

// EntryCost is about how many bytes a reader passes over to find its place in the runs.
func (st State) EntryCost() (bytes int64) {
	for i := range st.Runs {
		bytes += int64(max(st.Runs[i].Grain, st.Runs[i].Largest))
	}
	return bytes
}

// OnDisk counts the runs that are not resident.
func (st State) OnDisk() (count int) {
	for i := range st.Runs {
		if !st.Runs[i].Resident() {
			count++
		}
	}
	return count
}

// Stretches returns a step for each longest row of resident runs that may be merged.
func (st State) Stretches(action Action) (steps []Step) {
	for i := range st.Runs {
		switch {
		case !st.Runs[i].Resident():
		case i > 0 && st.Runs[i-1].Resident() && !st.Runs[i-1].Open:
			steps[len(steps)-1].To++
		default:
			steps = append(steps, Step{action, i, i + 1})
		}
	}
	return steps
}

// Spill takes the oldest runs of the stretch that holds the most, until they cover that many bytes.
func (st State) Spill(bytes int64) (step Step) {
	var most int64
	for _, stretch := range st.Stretches(Spill) {
		if held := (State{Runs: st.Runs[stretch.From:stretch.To]}).Resident(); held >= most {
			step, most = stretch, held
		}
	}
	for i := step.From; i < step.To; i++ {
		if bytes -= st.Runs[i].Memory; bytes <= 0 {
			step.To = i + 1
		}
	}
	return step
}

// Forced is how much to spill for another user of the pool, which needs that many bytes and got the last
// spill's. It starts small, so that a small job waits little, and grows, so that the runs stay few.
func Forced(need, last, used int64) int64 {
	const least, quick = 1 << 20, 16 << 20
	return max(need, least, min(last+last/2, max(quick, used/64)))
}

// Headroom is the memory to leave free while adding, so that the last records need not be spilled to make
// room for the merge.
func (s Sort) Headroom(st State) int64 {
	runs, onDisk := s.inputs(st.Runs, math.MaxInt), int64(st.OnDisk())
	if onDisk == 0 {
		return 0
	}
	return min(2*(runs.buffers+runs.heap)*(onDisk+1)/onDisk, st.Share/4)
}

// Grow is the step that a sorter takes, while adding, before it asks for that many bytes or after they were refused.
func (s Sort) Grow(st State, bytes int64, refused bool) Step {
	resident, onDisk := st.Resident(), st.OnDisk()
	// Trimming when the new runs are as large as the kept ones merges each record only a few times. Once
	// the kept records have been spilled, spills do the dropping.
	if s.Limited && onDisk == 0 && resident-st.Trimmed >= max(min(st.Trimmed, st.Available), st.Scale()/16) {
		return Step{Trim, 0, len(st.Runs)}
	}
	// Small ranks leave tiny pages, and every step takes time for each run.
	if pages := len(st.Runs) - onDisk; pages >= manyPages && resident < int64(pages)*MinPage && resident != st.Trimmed &&
		len(st.Stretches(Trim)) < pages/2 {
		return Step{Trim, 0, len(st.Runs)}
	}
	// Small runs make the merge need more, so the headroom is no reason to spill less than it.
	if left := st.Available - bytes; !refused && onDisk > 0 && st.Used > st.Share/2 && left < st.Share/4 {
		headroom := s.Headroom(st)
		refused = left < headroom && resident >= headroom
	}
	overlaps, most := s.Workers > 1 && st.Scale() >= overlapFrom, s.mostToSpill(st)
	switch {
	case refused && (overlaps || !s.Combines && st.Scale() >= smallSpillsFrom): // what stays may never need to be written
		return st.Spill(min(resident/2, most))
	case refused:
		return st.Spill(resident)
	case overlaps && onDisk > 0 && resident >= max(st.Available, st.Share/4) && st.Available <= most: // before a first spill, the input may yet fit
		step := st.Spill(min(resident, most))
		step.Action = SpillAhead
		return step
	}
	return Step{}
}

// mostToSpill keeps the first spills of a sort by key small. Memory is then nearly full whenever the input ends, and
// what it holds is neither written nor merged twice. They grow with what is on disk, so that the runs stay few.
func (s Sort) mostToSpill(st State) int64 {
	if !s.ByKey || s.Combines || s.Limited || st.Scale() < smallSpillsFrom {
		return math.MaxInt64
	}
	var onDisk int64
	for i := range st.Runs {
		if !st.Runs[i].Resident() {
			onDisk += st.Runs[i].Size
		}
	}
	return max(st.Scale()/8, onDisk/16)
}

// Compact merges runs if there are too many to keep a list of.
func (s Sort) Compact(st State, codec serde.Codec) Step {
	if len(st.Runs) < maxRuns || st.OnDisk() < maxRuns {
		return Step{}
	}
	return s.Pass(st, codec, maxRuns)
}

// Pass merges adjacent runs on disk, so that there are fewer by at least one and at most surplus. It takes
// the first that have been through the fewest passes, so each record is rewritten once before any is twice.
func (s Sort) Pass(st State, codec serde.Codec, surplus int) Step {
	joins := func(i int) bool { return !st.Runs[i-1].Open && !st.Runs[i-1].Resident() && !st.Runs[i].Resident() }
	from, level, sum := 0, math.MaxInt, 0
	for i := 1; i < len(st.Runs); i++ {
		a, b := st.Runs[i-1].Level, st.Runs[i].Level
		if joins(i) && cmp.Or(cmp.Compare(max(a, b), level), a+b-sum) < 0 {
			from, level, sum = i-1, max(a, b), a+b
		}
	}
	if level == math.MaxInt {
		return Step{}
	}
	to := from + 2
	for to < len(st.Runs) && to-from <= surplus && joins(to) && st.Runs[to].Level <= level {
		to++
	}
	return Step{Pass, from, from + s.width(st.Runs[from:to], codec, st.Available)}
}

// width is how many of the first runs to merge at once, if they take several merges. It leaves most of the
// memory to the workers, where that lets them split a merge of many runs.
func (s Sort) width(runs []Run, codec serde.Codec, memory int64) int {
	const many = 32
	some := runs[:s.fanIn(runs, codec, memory/3)]
	if len(some) >= many && s.Read(some, codec, s.Record(some, codec, memory), memory).Split {
		return len(some)
	}
	return s.fanIn(runs, codec, memory)
}

// fanIn is how many of the first runs can be merged in that much memory, and at least two.
func (s Sort) fanIn(runs []Run, codec serde.Codec, memory int64) int {
	least := min(2, len(runs))
	return least + sort.Search(len(runs)-least, func(i int) bool {
		some := runs[:least+i+1]
		return s.Least(some, codec, s.Record(some, codec, memory)) > memory
	})
}

// Readers describes the readers of a sorter, of which one is to be opened.
type Readers struct {
	Codec  serde.Codec // of that one's batches
	Lookup bool        // that one wants a single record
	Count  int
	Held   int64 // by the merges of the others
	Wasted int64 // bytes that have been read again because they take turns
	Merged bool  // the runs have been merged for their sake, or that has failed
}

// record is Record with all the memory that the sorter could free. Readers that leave large records to the
// heap must be alone, or the budget would not bound those.
func (s Sort) record(st State, r Readers) (record int, alone bool) {
	record = s.Record(st.Runs, r.Codec, st.Available+st.Resident()+r.Held)
	return record, leavesToHeap(st.Runs, record)
}

// Open returns the plans for a reader's merge, from the best to the least. A reader of a range merges on its
// own goroutine, and leaves most of the memory to those that are likely to follow.
func (s Sort) Open(st State, r Readers, ofRange bool) []Merge {
	record, alone := s.record(st, r)
	if alone && r.Held > 0 {
		return nil
	}
	memory := min(st.Available, st.Share) / int64(r.Count)
	plans := []Merge{{}, s.Read(st.Runs, r.Codec, record, 0)}
	if ofRange {
		plans[0] = plans[1]
		plans[0].Batch.Frames = minSharedBatch
		plans[0].Buffers += rangeReadAhead(st, r.Lookup, memory)
	} else {
		plans[0] = s.Read(st.Runs, r.Codec, record, memory)
	}
	if len(st.Runs) <= 2 && st.OnDisk() == len(st.Runs) && r.Held == 0 { // nothing else could make room
		plans = append(plans, s.Read(st.Runs, r.Codec, 0, 0))
	}
	return plans
}

// rangeReadAhead is how much a reader of a range gets on top of its least buffers. A lookup in a remote run
// needs room for three blocks to make only one request: the one before its key, its own, and in a custom order the next.
func rangeReadAhead(st State, lookup bool, memory int64) int64 {
	var remote int64
	for i := range st.Runs {
		switch r := &st.Runs[i]; {
		case r.Remote && lookup:
			remote += 3 * int64(max(r.Grain, r.Largest))
		case r.Remote:
			remote += min(remoteReadAhead, r.Size)
		}
	}
	return min(memory/32, int64(st.OnDisk())*readAhead/2) + min(memory/2, remote)
}

// Widen is a step that lets more workers merge in a reading of all records, and adds little to what has been
// written: a spill if most records are on disk, or one more pass after others, which writes in the codec.
func (s Sort) Widen(st State, r Readers, codec serde.Codec) Step {
	resident := st.Resident()
	if r.Held > 0 || r.Merged || st.Size() <= 4*resident {
		return Step{}
	}
	record, _ := s.record(st, r)
	now, best := s.Read(st.Runs, r.Codec, record, st.Available), s.Read(st.Runs, r.Codec, record, st.Available+resident)
	if best.Split && (!now.Split || now.Batches < best.Batches) {
		return st.Spill(max(best.Memory()-st.Available, resident/2))
	}
	if best.Split || now.Memory() > st.Available || !slices.ContainsFunc(st.Runs, func(r Run) bool { return r.Level > 0 }) {
		return Step{}
	}
	if surplus := st.OnDisk() - s.width(st.Runs[:st.OnDisk()], r.Codec, st.Available); surplus > 0 {
		return s.Pass(st, codec, surplus)
	}
	return Step{}
}

// MakeRoom is the next step for a reader that has been refused its memory, or none if nothing would help.
// Passes write runs in the codec.
func (s Sort) MakeRoom(st State, r Readers, codec serde.Codec) Step {
	resident, onDisk := st.Resident(), st.OnDisk()
	record, alone := s.record(st, r)
	each := s.Least(st.Runs, r.Codec, record)
	if r.Held > 0 {
		if alone {
			each = st.Scale()
		}
		return s.share(st, r, codec, each)
	}
	// A short pass lets the newest records stay in memory for this reading and every later one.
	fanIn := s.fanIn(st.Runs[:onDisk], r.Codec, st.Available)
	if resident == 0 || 2 < fanIn && fanIn < onDisk && onDisk-fanIn < min(fanIn, 8) {
		if step := s.Pass(st, codec, max(1, onDisk-fanIn)); step.Action == Pass {
			return step
		}
	}
	return st.Spill(max(2*(each-st.Available), resident/2))
}

// RepaysPass reports whether taking turns, which reads a block of every run again at each turn, has cost a good
// part of what one pass does.
func (st State) RepaysPass(r Readers) bool { return r.Wasted >= st.Size()/4 }

// share makes room beside other readers. They take turns until that repays a pass. Then the runs are merged, and
// never again.
func (s Sort) share(st State, r Readers, codec serde.Codec, each int64) Step {
	resident, total := st.Resident(), st.Available+r.Held
	missing := int64(r.Count)*each - total
	switch {
	case r.Merged || missing <= 0:
	case missing < resident/2:
		return st.Spill(max(2*missing, resident/4))
	case len(st.Runs) < 2 || !st.RepaysPass(r):
	case s.fanIn(st.Runs, codec, total) < len(st.Runs) && resident > 0:
		return st.Spill(resident)
	default:
		return Step{Pass, 0, s.fanIn(st.Runs, codec, total)}
	}
	return Step{Action: TakeTurns}
}
