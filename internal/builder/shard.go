package builder

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/prefetch"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/unchecked"
)

// A shard is the entries whose hashes lie in one range, and the slots that find them. One sort buffer at a
// time is in it.
//
// The slots hold one entry for each tag, which is the newest. So a record is combined with the newest entry of its
// key or starts a newer one, and the order of a key's values holds even where two keys share a tag.
type shard struct {
	table *hashTable
	next  int64 // the number of the sort buffer whose turn it is; the table's lock guards it

	memory   pagepool.Page // of the slots
	slots    []uint64      // a tag above an entry's slab and offset, or 0
	used     int           // of the slots
	inserted int           // of the latest sort buffer's records, since they were not combined
	slabs    []slab
	bytes    [][]byte // of each slab
	full     bool     // it has been refused memory, and takes no record from then on

	_ [64]byte // so that two workers never write to one cache line
}

// probes are the records that one sort buffer has for one shard.
type probes struct {
	frames   []byte // up to their capacity
	meanSize int    // of a frame
	pointers []uint64
	tags     []uint32
	places   []uint32 // for each, the slot where its search has stopped
}

// group is how many records are prefetched at once: about as many cache misses as a core can wait for.
const group = 16

// putAll combines or inserts records in order, and returns how many it took. A group's slots are prefetched two
// steps before it is put, and its entries one step before.
func (s *shard) putAll(p *probes, c *merge.Combiner) (taken int, err error) {
	const cachedEntries = 8 << 10
	count := len(p.tags)
	if s.full = s.full || !s.makeSlots(count); s.full {
		return 0, nil
	}
	if s.used < cachedEntries/s.table.shardCount() {
		for i, tag := range p.tags {
			p.places[i] = s.home(tag)
		}
		return s.put(p, 0, count, c)
	}
	s.prefetchSlots(p, 0, min(group, count))
	s.prefetchSlots(p, min(group, count), min(2*group, count))
	s.prefetchEntries(p, 0, min(group, count))
	for taken < count && !s.full && err == nil {
		end := min(taken+group, count)
		next := min(end+group, count)
		s.prefetchEntries(p, end, next)
		s.prefetchSlots(p, next, min(next+group, count))
		taken, err = s.put(p, taken, end, c)
	}
	return taken, err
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

// locate returns the slab and the offset of a slot's entry.
func (s *shard) locate(slot uint64) (slab []byte, offset int) {
	return s.bytes[uint32(slot)>>(s.table.slabBits&31)], int(uint32(slot) & s.table.offsetMask)
}

func (s *shard) entryOf(slot uint64) entry {
	slab, offset := s.locate(slot)
	return slab[offset:]
}

func (s *shard) addressOf(slot uint64) unchecked.Pointer {
	slab, offset := s.locate(slot)
	return unchecked.To(slab).Add(offset)
}

func (s *shard) prefetchSlots(p *probes, from, to int) {
	var addresses [group]*byte
	slots, tags := unchecked.To(s.memory.Bytes()), p.tags[from:to]
	places := p.places[from:][:len(tags)]
	for i, tag := range tags {
		places[i] = s.home(tag)
		addresses[i%group] = slots.Add(8 * int(places[i])).Byte()
	}
	prefetch.Pairs(addresses[:len(tags)], 2*8)
}

// prefetchEntries prefetches the records and their entries. For an empty slot it takes the shard's first entry, which
// costs less than a branch.
func (s *shard) prefetchEntries(p *probes, from, to int) {
	var addresses [2 * group]*byte
	slots, tags := s.slots, p.tags[from:to]
	places, pointers := p.places[from:][:len(tags)], p.pointers[from:][:len(tags)]
	for i, tag := range tags {
		at := find(slots, places[i], tag)
		places[i] = at
		addresses[i%group*2] = s.addressOf(slots[at]).Byte()
		addresses[i%group*2+1] = unchecked.To(p.frames).Add(offsetOf(pointers[i])).Byte()
	}
	const cacheLine = 64
	prefetch.Pairs(addresses[:2*len(tags)], min(p.meanSize-1, 2*cacheLine))
	if p.meanSize > cacheLine {
		prefetch.Pairs(addresses[:2*len(tags)], cacheLine)
	}
}

// put takes the records between two indexes, and returns the index of the first that it has not taken.
//
// Most records of a table that pays meet an entry of their size and key, and are combined in place at once.
// Both lie in pages, which have more than shortKey bytes to spare.
func (s *shard) put(p *probes, from, to int, c *merge.Combiner) (next int, err error) {
	quick := c.InPlace != nil && s.table.partitions == 1
	for i := from; i < to; i++ {
		slot := &s.slots[find(s.slots, p.places[i], p.tags[i])]
		if quick && *slot != 0 {
			known, frame := s.addressOf(*slot), unchecked.To(p.frames).Add(offsetOf(p.pointers[i]))
			length := frame.Length()
			sameSize := known.Length()&lengthMask == length
			known, frame = known.Add(serde.HeaderSize), frame.Add(serde.HeaderSize)
			size := int(*frame.Byte()) + 1 // of the key and its length, unless that takes more than a byte
			var sameKey bool
			if size <= shortKey {
				sameKey = sameBytes(known, frame, uint(size))
			} else if sameSize && size <= serde.ShortKey+1 {
				sameKey = bytes.Equal(known.Slice(size), frame.Slice(size))
			}
			if sameSize && sameKey && c.CombineInPlace(known.Add(size).Slice(length-size), frame.Add(size).Slice(length-size)) {
				continue
			}
		}
		if taken, err := s.putOne(slot, p.tags[i], p.pointers[i], p.frames, c); !taken {
			return i, err
		}
	}
	return to, nil
}

// putOne takes any record, given its tag's slot, unless the shard is full.
func (s *shard) putOne(slot *uint64, tag uint32, pointer uint64, frames []byte, c *merge.Combiner) (taken bool, _ error) {
	frame, partition := frames[offsetOf(pointer):], partitionOf(pointer)
	frame = frame[:serde.FrameSize(frame)]
	if *slot != 0 {
		e, valueAt := s.entryOf(*slot), valueOffset(frame)
		if e.hasKey(frame, valueAt) && (s.table.partitions == 1 || e.partition() == partition) {
			if combined, err := s.combine(slot, partition, frame, valueAt, c); combined || err != nil {
				return combined, err
			}
		}
	}
	e := s.insert(slot, tag, partition, frame, len(frame), max(len(frame), entryRoom))
	if e != nil {
		s.inserted++
	}
	return e != nil, nil
}

// combine combines a frame with the entry of a slot, which has its key, if that is worth doing now.
func (s *shard) combine(slot *uint64, partition int, frame []byte, valueAt int, c *merge.Combiner) (combined bool, _ error) {
	e := s.entryOf(*slot)
	older, newer := e[valueAt:e.frameSize()], frame[valueAt:]
	if c.InPlace != nil && len(older) == len(newer) && c.CombineInPlace(slices.Clip(older), slices.Clip(newer)) {
		return true, nil
	}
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
	if s.full || (len(s.slabs) == 0 || !s.slabs[len(s.slabs)-1].fits(s.table.slabSize, room)) && !s.addSlab() {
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
	memory, ok := t.allocate(t.slabSize)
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
	memory, ok := t.allocate(size)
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
