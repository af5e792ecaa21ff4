package plan

import (
	"math/bits"

	"github.com/tungsort/tungsort/internal/sys"
)

const (
	// MinPage is the size of a sorter's first page.
	MinPage = 32 << 10
	// MaxPage leaves a pointer 4 bytes of key.
	MaxPage = 16 << 20
	// minSharedPage is the smallest that is worth sorting on another goroutine.
	minSharedPage = 256 << 10
	// MaxShards is the most shards of a hash table.
	MaxShards = 64
	// maxHashers is the most workers for whose sake a hash table's pages are made smaller. So from 224 MiB on it has
	// huge pages, which its random reads need.
	maxHashers = 7
)

func floorPowerOfTwo(n int64) int { return 1 << (bits.Len64(uint64(n)) - 1) }

// SortBuffers returns the size of a sorter's pages, and how many it fills or sorts at once, each in a sort buffer of
// twice that size. Pages follow the bytes that it has seen, so that a small input takes little. They grow to
// one huge page, or to more only to keep the runs of a merge few. Each open rank fills one of its own.
func (s Sort) SortBuffers(scale, seen int64, ranks int) (page, count int) {
	workers, sizedFor, grown := int64(s.Workers), int64(s.Workers), seen/4
	if s.CustomOrder { // a comparison costs twice as much in a merge as in a page's sort
		grown = 4 * seen
	} else if s.Combines {
		sizedFor = min(workers, maxHashers)
	}
	page = floorPowerOfTwo(max(min(max(min(scale/32, sys.HugePage), scale/256), grown, MaxPage), MinPage))
	// Smaller pages make the merge longer, so they are chosen only to give many workers one each.
	for page > 2*minSharedPage && workers > 2 && sizedFor*2*int64(page) > scale/8 {
		page /= 2
	}
	for page > MinPage && ranks > 1 && int64(ranks)*2*int64(page) > min(scale/8, seen) {
		page /= 2
	}
	wanted := int64(ranks)
	if workers > 1 && page >= minSharedPage {
		wanted = max(wanted, min(seen/int64(2*page), max(workers, wanted)+1))
	}
	return page, int(max(1, min(wanted, scale/8/int64(2*page))))
}

// TrimmedPage is the size of the next page for the records within a limit, which come in batches of about
// that size. Pages grow with what has been written, so that they are few and the last wastes little.
func TrimmedPage(batch, written int) int { return batch + written/4/batch*(batch+batch/32) }

// Shards is the count of a hash table's shards: enough that workers seldom wait for each other, and few enough
// that their last slabs, of that size, waste little.
func (s Sort) Shards(scale int64, slab int) int {
	return int(max(min(max(2*int64(s.Workers), 8), scale/8/int64(slab), MaxShards), 1))
}

// A TableGrowth says how a hash table gets memory.
type TableGrowth struct {
	Ends   bool  // it is to get no more
	Spills bool  // runs are spilled for it
	Room   int64 // to leave free for its shards, which all tend to grow at once
}

// GrowTable plans for a hash table that holds that much memory. Until a first spill, the input may yet fit, so a
// table that has most of the memory ends instead: its slots are then free for the next.
func (s Sort) GrowTable(st State, held int64, shards, slab int) TableGrowth {
	return TableGrowth{
		Ends:   s.Limited && st.Available < st.Scale()/4, // Trimming needs new pages before it can free old ones.
		Spills: st.OnDisk() > 0 || st.Resident() > held,
		Room:   int64(shards*slab) + held/8,
	}
}
