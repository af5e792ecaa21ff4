// Package plan holds the engine's policy, as pure functions from sizes to steps: how large pages and batches
// are, what to spill, what to merge, and into what ranges a merge is cut. It has no I/O, lock or clock.
package plan

import (
	"math"
	"os"
	"slices"
	"sort"

	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

const (
	minBatch = 16 << 10
	// minSharedBatch is the smallest that is worth handing to another goroutine.
	minSharedBatch = 32 << 10
	// cachedBatch stays in a core's own cache between being filled and being written.
	cachedBatch = 256 << 10
	maxBatch    = 64 << 20
	// readAhead is how much more than the least is worth reading of a run at once.
	readAhead = 96 << 10
	// remoteReadAhead is the same for a remote run. It takes several times longer to arrive than its first byte.
	remoteReadAhead = 16 << 20
	// sourceMemory is the heap that a cursor needs for each run, of any kind.
	sourceMemory = 640
	// combineCopies is how many copies of a record combining may hold: the two values, the result and its frame.
	combineCopies = 4
	// BytesPerPortion limits a range to one stretch of a run and partition for so many bytes of its batch.
	BytesPerPortion = 128
)

// A Sort is what the planner knows of a sorter's options.
type Sort struct {
	ByKey, Combines, Limited bool
	ByPrefix                 bool // the limit is that of each prefix of a key
	CustomOrder              bool
	Partitions, Workers      int
	DiskBuffer               int // the heap that a goroutine takes while it reads or writes a spill file
}

// A Run is what the planner knows of a run.
type Run struct {
	run.Info
	Fenced bool
	Level  int  // how many merge passes its records have been through
	Open   bool // another run may yet come directly after it, so no merge may reach past it
}

// Resident reports whether the run is in memory.
func (r *Run) Resident() bool { return r.Buffer == 0 }

// A Merge is the memory of one merge, and how it is divided.
type Merge struct {
	Batch             store.BatchSize
	Batches, Encoders int
	Split             bool  // each batch has a cursor of its own, for one range of keys after another
	Gather            int   // for each such cursor, to hold what the runs on disk have of its range
	Buffers           int64 // for reading the runs on disk
	Record            int   // frames up to this size are put together in Buffers, and larger ones on the heap
	Heap              int64
}

// Mapped is the memory that the merge takes as one page.
func (m Merge) Mapped() int64 { return int64(m.Batches)*int64(m.Batch.Memory()+m.Gather) + m.Buffers }

// Memory is the most that the merge takes from an account.
func (m Merge) Memory() int64 { return m.Mapped() + int64(os.Getpagesize()) + m.Heap }

// Room is the part of a merge's Buffers in which a run's frames are put together.
func Room(info run.Info, record int) int {
	if info.Buffer == 0 || info.Largest > record {
		return 0
	}
	return info.Largest
}

// inputs is what it takes to read some runs.
type inputs struct {
	count, onDisk int64
	size          int64
	buffers, heap int64
	ahead         int64 // what is worth having on top of the buffers
	remote        bool  // some run is
	combining     int64 // heap for each cursor
	record        int
	splitBatch    int // the smallest batch with which splitting pays, or 0 if they cannot be split
}

func (s Sort) inputs(runs []Run, record int) inputs {
	in := inputs{count: int64(len(runs)), record: record}
	var room, largest int64
	for i := range runs {
		r := &runs[i]
		in.size += r.Size
		if r.Largest <= record {
			largest = max(largest, int64(r.Largest))
		}
		if r.Resident() {
			continue
		}
		in.onDisk++
		in.buffers += int64(r.Buffer)
		in.ahead += readAhead
		if r.Remote {
			in.ahead += min(remoteReadAhead, r.Size)
			in.remote = true
		}
		room = max(room, int64(Room(r.Info, record)))
		if s.ByKey {
			in.buffers += int64(Room(r.Info, record))
			in.heap += int64(r.Decoder)
		} else { // they take turns with one decoder
			in.heap = max(in.heap, int64(r.Decoder))
		}
	}
	in.buffers += room
	in.heap += largest // the copy that a reader hands to its caller
	if s.Combines {
		in.combining = combineCopies * largest
	}
	// A record that is left to the heap would be kept there by the cursor of each range.
	if s.splits(runs) && !leavesToHeap(runs, record) {
		in.splitBatch = splitBatch(in.count, fenceError(runs))
	}
	return in
}

// leavesToHeap reports whether a run has a record that a merge for that size of record must hold on the heap.
func leavesToHeap(runs []Run, record int) bool {
	return slices.ContainsFunc(runs, func(r Run) bool { return r.Largest > max(record, serde.BlockSize) })
}

// splitBatch gives a range enough of each run to pay for entering it, and room for the fences' error.
func splitBatch(runs int64, margin int) int {
	return max(1, int(min(max(runs<<10, 2*int64(margin)), maxBatch))/serde.BlockSize) * serde.BlockSize
}

// splits reports whether the fences of the runs can cut their merge. A cut key orders only as bytes, and may
// lack its prefix. Ranges would overflow if the runs had just a few small records in each partition.
func (s Sort) splits(runs []Run) bool {
	sparse := len(runs) > 0 && s.Partitions > 1 &&
		!slices.ContainsFunc(runs, func(r Run) bool { return max(int64(r.Largest), r.Size/int64(s.Partitions)) >= BytesPerPortion })
	return s.ByKey && (!s.Limited || s.ByPrefix) && !sparse &&
		!slices.ContainsFunc(runs, func(r Run) bool { return !r.Fenced || r.LongKeys && (s.CustomOrder || s.ByPrefix) })
}

// fenceError is by how much a range is seldom larger than its fences say: two and a half standard deviations.
func fenceError(runs []Run) int {
	var variance float64
	for i := range runs {
		grain := float64(runs[i].Grain)
		variance += grain * grain / 6
	}
	return int(min(2.5*math.Sqrt(variance), maxBatch/2))
}

// merge is the plan with that many batches of that size. The default codec means that they are not encoded.
func (s Sort) merge(in inputs, codec serde.Codec, batches, size int, split bool) Merge {
	m := Merge{
		Batch: store.BatchSize{Frames: size, Codec: codec.Or(serde.None)}, Batches: batches, Encoders: min(batches, s.Workers),
		Split: split, Buffers: in.buffers, Record: in.record,
	}
	m.Heap = in.heap + in.combining + in.count*sourceMemory + minBatch + int64(batches*s.DiskBuffer)
	if codec != serde.Default {
		m.Heap += int64(m.Encoders*codec.EncoderMemory() + run.TreeHeap + min(size, serde.BlockSize))
	}
	if !split {
		return m
	}
	m.Heap += int64(batches)*(in.count*sourceMemory+in.combining) + in.count*sourceMemory + in.onDisk*run.NodeSize
	if s.Partitions > 1 {
		m.Heap += int64(batches) * int64(size/BytesPerPortion*32)
	}
	if in.onDisk > 0 {
		m.Gather = size
	}
	return m
}

// fit is the plan that keeps the most workers busy in that much memory, or else the smallest. One batch is
// with the reader and one is ready for it, while each worker fills another. Unless it is split, they are of at
// most that size.
func (s Sort) fit(in inputs, codec serde.Codec, memory, batch int64) Merge {
	largest := func(batches int, wanted int64, split bool) Merge {
		steps := int(max(min(wanted, in.size/4, maxBatch)/minBatch, 1))
		steps = 1 + sort.Search(steps-1, func(i int) bool { return s.merge(in, codec, batches, (i+2)*minBatch, split).Memory() > memory })
		if perBlock := serde.BlockSize / minBatch; steps > perBlock {
			steps -= steps % perBlock
		}
		return s.merge(in, codec, batches, steps*minBatch, split)
	}
	if s.Workers == 1 || min(in.size/4, memory) < minSharedBatch {
		return largest(1, batch, false)
	}
	for batches := s.Workers + 2; batches > 2 && in.splitBatch > 0; batches-- {
		const perRun = 12 << 10 // more would only leave the cache
		wanted := max(cachedBatch, min(in.count*perRun, 2<<20), 2*int64(in.splitBatch))
		if m := largest(batches, wanted, true); m.Batch.Frames >= in.splitBatch {
			return m
		}
	}
	for batches := s.Workers + 2; batches > 1; batches-- {
		if m := largest(batches, batch, false); m.Batch.Frames >= minSharedBatch {
			return m
		}
	}
	return largest(1, batch, false)
}

// Spill plans the merge with which a sorter of that scale will write any of its pages.
func (s Sort) Spill(codec serde.Codec, scale int64) Merge {
	page, _ := s.SortBuffers(scale, scale, 0)
	in := inputs{count: max(scale, 1<<20) / int64(page), size: scale}
	if s.splits(nil) {
		in.splitBatch = splitBatch(in.count, 0)
	}
	if s.Workers > 2 {
		return s.fit(in, codec, scale/8, cachedBatch)
	}
	return s.fit(in, codec, scale/12, cachedBatch)
}

// Write plans the batches in which records that are in order already are encoded, in about that much memory.
// It takes more only if the least that will do is more.
func (s Sort) Write(codec serde.Codec, memory int64) Merge {
	in := inputs{size: math.MaxInt64}
	if m := s.fit(in, codec, memory, cachedBatch); m.Batch.Frames >= minSharedBatch {
		return m
	}
	return s.merge(in, codec, 1, minSharedBatch, false) // a smaller one would make smaller blocks
}

// Stripes is over how many files in a directory a sorter of that scale spreads its spills, so that its
// workers can write at once. The kernel copies a sort by partition's blocks from one file.
func (s Sort) Stripes(scale int64) int {
	const most = 4
	if !s.ByKey || scale < overlapFrom {
		return 1
	}
	return min(s.Workers, most)
}

// Read plans a merge of runs in about that much memory. It takes more only if the least that will do is more.
func (s Sort) Read(runs []Run, codec serde.Codec, record int, memory int64) Merge {
	in := s.inputs(runs, record)
	m := s.merge(in, codec, 1, minBatch, false)
	if least := m.Memory(); least < memory && in.size > minBatch {
		batch := min(max(memory/16, minSharedBatch), cachedBatch) // a reader that loses its memory merges one again
		spare := (memory - least) / 8 * 7
		if in.remote { // reading ahead gains more than larger batches do
			spare /= 4
		}
		m = s.fit(in, codec, least+spare, batch)
	}
	if in.remote { // the fences are cached in what it leaves, and would otherwise take a request for each node
		memory -= memory / 8
	}
	m.Buffers += max(0, min(memory-m.Memory(), in.ahead, in.size))
	return m
}

// Least is the memory of the smallest plan that Read returns.
func (s Sort) Least(runs []Run, codec serde.Codec, record int) int64 {
	return s.Read(runs, codec, record, 0).Memory()
}

// Record returns the size up to which a merge holds records in its budget, if the sorter can free that much
// for it. Two runs must be merged whatever the size of theirs, so the two largest may be left to the heap.
func (s Sort) Record(runs []Run, codec serde.Codec, capacity int64) int {
	var top [3]Run // those with the largest records
	for _, r := range runs {
		for i := range top {
			if r.Largest > top[i].Largest {
				top[i], r = r, top[i]
			}
		}
	}
	if s.Least(top[:2], codec, math.MaxInt) <= capacity/2 {
		return math.MaxInt
	}
	if !s.ByKey { // it holds one record at a time
		return 0
	}
	return top[2].Largest
}

// RangeSize is the bytes at which a merge of these runs is cut into ranges, or 0 if it is not to be cut. It
// leaves a batch some room, since fences give a range's size only roughly.
func (s Sort) RangeSize(m Merge, runs []Run) int64 {
	size := int64(max(m.Batch.Frames/2, min(m.Batch.Frames/4*3, m.Batch.Frames-fenceError(runs))))
	if !m.Split || !s.splits(runs) || (State{Runs: runs}).Size() < 2*size {
		return 0
	}
	return size
}
