package builder

import (
	"math"
	"math/bits"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/prefetch"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
)

// A shard is the entries whose hashes start with the same bits, and the slots that find them. One sort buffer at a
// time is in it.
//
// The slots hold one entry for each tag, which is the newest. So a record is combined with the newest entry of its
// key or starts a newer one, and the order of a key's values holds even where two keys share a tag.
type shard struct {
	table *hashTable
	next  int64 // the number of the sort buffer whose turn it is; the table's lock guards it

	memory pagepool.Page // of the slots
	slots  []uint64      // a tag above an entry's slab and offset, or 0
	used   int           // of the slots
	slabs  []slab
	bytes  [][]byte // of each slab
	full   bool     // it has been refused memory, and takes no record from then on

	_ [64]byte // so that two workers never write to one cache line
}

// probes are the records that one sort buffer has for one shard.
type probes struct {
	frames   []byte // up to their capacity
	pointers []uint64
	tags     []uint32
	places   []uint32 // for each, the slot where its search has stopped
}

// group is how many records are prefetched at once: about as many cache misses as a core can wait for.
const group = 16

// putAll combines or inserts records in order, and returns how many it took and how many of those were combined.
// A group's slots are prefetched two steps before it is put, and its entries one step before.
func (s *shard) putAll(p *probes, c *merge.Combiner) (taken, combined int, err error) {
	const cachedSlots = 8 << 10
	count := len(p.tags)
	if s.full = s.full || !s.makeSlots(count); s.full {
		return 0, 0, nil
	}
	if s.used < cachedSlots/s.table.shardCount() {
		for i, tag := range p.tags {
			p.places[i] = s.home(tag)
		}
		return s.put(p, 0, count, c)
	}
	s.prefetchSlots(p, 0, min(2*group, count))
	s.prefetchEntries(p, 0, min(group, count))
	for taken < count && !s.full && err == nil {
		end := min(taken+group, count)
		next := min(end+group, count)
		s.prefetchEntries(p, end, next)
		s.prefetchSlots(p, next, min(next+group, count))
		var found int
		taken, found, err = s.put(p, taken, end, c)
		combined += found
	}
	return taken, combined, err
}

// home is the first slot to look in for a tag. It grows with the tag, so moving to more slots writes them in order.
func (s *shard) home(tag uint32) uint32 { return uint32(uint64(tag) * uint64(len(s.slots)) >> 32) }

// find returns the first slot from a place on that has a tag or is empty.
func find(slots []uint64, at, tag uint32) uint32 {
	for slot := slots[at]; uint32(slot>>32) != tag && slot != 0; slot = slots[at] {
		at = (at + 1) & uint32(len(slots)-1)
	}
	return at
}

func (s *shard) entryOf(slot uint64) entry {
	shift := s.table.slabBits & 31
	return s.bytes[uint32(slot)>>shift][uint32(slot)&(1<<shift-1):]
}

func (s *shard) prefetchSlots(p *probes, from, to int) {
	var addresses [2 * group]*byte
	slots, places := s.memory.Bytes(), p.places[from:to]
	for i, tag := range p.tags[from:to] {
		places[i] = s.home(tag)
		addresses[i] = &slots[8*int(places[i])]
	}
	prefetch.Pairs(addresses[:to-from], 2*8)
}

// prefetchEntries takes an empty slot for the shard's first entry, which costs less than a branch.
func (s *shard) prefetchEntries(p *probes, from, to int) {
	var addresses [group]*byte
	slots, places := s.slots, p.places[from:to]
	for i, tag := range p.tags[from:to] {
		places[i] = find(slots, places[i], tag)
		addresses[i] = &s.entryOf(slots[places[i]])[0]
	}
	prefetch.Pairs(addresses[:to-from], serde.HeaderSize+shortKey)
}

// put takes the records between two indexes, and returns the index of the first that it has not taken.
func (s *shard) put(p *probes, from, to int, c *merge.Combiner) (next, combined int, err error) {
	hasPartitions := s.table.partitions > 1
	for i := from; i < to; i++ {
		tag, pointer := p.tags[i], p.pointers[i]
		frame := p.frames[offsetOf(pointer):]
		size := serde.FrameSize(frame)
		slot := &s.slots[find(s.slots, p.places[i], tag)]
		if *slot != 0 {
			e, valueAt := s.entryOf(*slot), valueOffset(frame)
			switch {
			case !e.hasKey(frame, valueAt) || hasPartitions && e.partition() != partitionOf(pointer):
			case c.Words != nil && size == valueAt+8 && e.frameSize() == size:
				c.CombineWords((*[8]byte)(e[valueAt:]), (*[8]byte)(frame[valueAt:]))
				combined++
				continue
			default:
				if found, err := s.combine(slot, partitionOf(pointer), frame[:size], valueAt, c); found {
					combined++
					continue
				} else if err != nil {
					return i, combined, err
				}
			}
		}
		if s.insert(slot, tag, partitionOf(pointer), frame[:size], size, max(size, entryRoom)) == nil {
			return i, combined, nil
		}
	}
	return to, combined, nil
}

// combine combines a frame with the entry of a slot, which has its key, if that is worth doing now.
func (s *shard) combine(slot *uint64, partition int, frame []byte, valueAt int, c *merge.Combiner) (combined bool, _ error) {
	e := s.entryOf(*slot)
	older, newer := e[valueAt:e.frameSize()], frame[valueAt:]
	if !merge.WorthCombining(len(older), len(newer)) {
		return false, nil
	}
	value, err := c.Combine(serde.TrustedKey(frame), older, newer)
	if err != nil {
		return false, err
	}
	if len(value) == len(older) {
		copyShort(older, value)
		return true, nil
	}
	size := valueAt + len(value)
	if room := e.room(); size <= room && room-size <= maxPadding {
		copy(e[valueAt:], value)
		e.setSize(size, room)
		return true, nil
	}
	if size > max(len(frame), s.table.slabSize/16) {
		return false, nil
	}
	// It moves, and gets room to grow.
	moved := s.insert(slot, uint32(*slot>>32), partition, frame[:valueAt], size, max(size+min(size/2, maxPadding), entryRoom))
	if moved != nil {
		copy(moved[valueAt:], value)
		e[0] |= movedAway
	}
	return moved != nil, nil
}

// insert adds an entry as slab.add does, and points a slot at it. It returns nil if the shard is full.
func (s *shard) insert(slot *uint64, tag uint32, partition int, start []byte, size, room int) entry {
	if s.full || (len(s.slabs) == 0 || !s.slabs[len(s.slabs)-1].fits(room)) && !s.addSlab() {
		s.full = true
		return nil
	}
	if *slot == 0 {
		s.used++
	}
	last := len(s.slabs) - 1
	*slot = uint64(tag)<<32 | uint64(last)<<(s.table.slabBits&31) | uint64(s.slabs[last].used)
	return s.slabs[last].add(partition, start, size, room)
}

func (s *shard) addSlab() bool {
	t := s.table
	if uint64(len(s.slabs)+1)<<t.slabBits > math.MaxUint32 {
		return false
	}
	memory, ok := t.take(t.slabSize)
	if ok {
		s.slabs = append(s.slabs, newSlab(run.NewPage(t.account, memory), t.partitions))
		s.bytes = append(s.bytes, memory.Bytes())
	}
	return ok
}

// makeSlots reports whether the slots have room for that many more entries. Searches grow long as they fill, but
// that is better than to give the slots the last of the memory.
func (s *shard) makeSlots(more int) bool {
	t, wanted := s.table, s.used+more
	if wanted <= len(s.slots)/2 {
		return true
	}
	const least, most = 512, 1 << 27
	size := 8 * min(max(1<<bits.Len(uint(2*wanted-1)), least), most)
	fits := wanted <= len(s.slots)/8*7
	if size == 8*len(s.slots) || fits && t.account.Usage().Available < int64(size)*int64(t.shardCount()) {
		return fits
	}
	memory, ok := t.take(size)
	if !ok {
		return fits
	}
	old, slots := s.slots, sys.Words(memory.Bytes()[:size])
	s.slots = slots
	clear(slots)
	// Leaving out the empty slots first spares a branch that would be mispredicted for every other one.
	used := 0
	for _, slot := range old {
		old[used] = slot
		used += int(min(slot, 1))
	}
	for _, slot := range old[:used] {
		slots[find(slots, s.home(uint32(slot>>32)), 0)] = slot
	}
	t.free(s.memory)
	s.memory = memory
	return true
}
