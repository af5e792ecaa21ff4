package builder

import (
	"context"
	"encoding/binary"
	"math/bits"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/prefetch"
	"github.com/tungsort/tungsort/internal/serde"
)

const (
	// A location is an entry's chunk above its offset. A larger entry has a chunk of its own.
	chunkBits = 13
	maxChunk  = 1 << chunkBits
)

// A shardCombiner combines one shard after another, on one goroutine. It builds a shard's slots anew each
// time, in memory that stays in cache. That costs less than finding old ones in main memory, and leaves
// the budget to the entries.
//
// The slots hold one entry for each tag, which is the newest. So a record is combined with the newest entry
// of its key or starts a newer one, and the order of a key's values holds whatever the slots forget.
type shardCombiner struct {
	builder  *builder
	combiner *merge.Combiner
	memory   []uint64

	shard  *shard
	wanted tagSet   // of its backlog
	chunks [][]byte // copies of the shard's, whose originals share cache lines with other workers'
	slots  []uint64 // a tag above a location, or 0
	free   int      // how many more slots may be used

	combined int64
	stopped  error // why it has left records in the backlog: a refusal, a failed mapping, or its context

	_ [64]byte // so that two workers never write to one cache line
}

// combine moves a shard's backlog into its chunks. Its error is that of Combine.
func (c *shardCombiner) combine(ctx context.Context, index int) (err error) {
	defer c.combiner.Recover(&err)
	t := &c.builder.table
	c.stopped = errs.Cause(ctx)
	waiting := c.markBacklog(index)
	if waiting == 0 || c.stopped != nil {
		return nil
	}
	c.open(&t.shards[index], waiting)
	defer c.closeChunk()
	for _, page := range t.backlog {
		rest, err := c.putAll(ctx, page.segments[index])
		page.segments[index] = rest
		if err != nil || c.stopped != nil {
			return err
		}
	}
	return nil
}

// tagSet has a bit for the top of each tag. It may say that it has a tag which it does not.
type tagSet [1 << 10]uint64

func (s *tagSet) add(tag uint32)        { s[tag>>22] |= 1 << (tag >> 16 & 63) }
func (s *tagSet) count(tag uint32) uint { return uint(s[tag>>22] >> (tag >> 16 & 63) & 1) }

// markBacklog notes the tags of a shard's backlog, and returns how many entries that has.
func (c *shardCombiner) markBacklog(index int) (count int) {
	c.wanted = tagSet{}
	backlog := c.builder.table.backlog
	for i, page := range backlog {
		if i+1 < len(backlog) {
			prefetch.All(backlog[i+1].segments[index])
		}
		for e := entry(page.segments[index]); len(e) > 0; e = e[entryHeader+serde.FrameSize(e[entryHeader:]):] {
			c.wanted.add(e.tag())
			count++
		}
	}
	return count
}

// open builds the slots of a shard, for the entries that its backlog may want and for that many more.
func (c *shardCombiner) open(s *shard, waiting int) {
	c.shard = s
	c.slots = c.memory[:min(len(c.memory), 1<<bits.Len(uint(3*waiting+s.entries/4+8)))]
	c.forget()
	c.chunks = c.chunks[:0]
	var found [maxChunk / bytesPerPointer]uint64
	for i, chunk := range s.chunks {
		entries, count := *chunk, uint(0)
		c.chunks = append(c.chunks, entries)
		if i+1 < len(s.chunks) {
			prefetch.All(*s.chunks[i+1])
		}
		for offset := 0; offset < len(entries); { // without a branch, since half of them may be wanted
			e := entry(entries[offset:])
			found[count%uint(len(found))] = slotOf(e.tag(), i, offset)
			count += c.wanted.count(e.tag())
			offset += e.size()
		}
		for _, known := range found[:count] {
			if tag := uint32(known >> 32); tag != movedAway {
				c.index(c.probe(tag), known)
			}
		}
	}
}

func slotOf(tag uint32, chunk, offset int) uint64 {
	return uint64(tag)<<32 | uint64(chunk)<<chunkBits | uint64(offset)
}

func (c *shardCombiner) forget() {
	clear(c.slots)
	c.free = len(c.slots) / 8 * 7
}

// probe returns the slot that has a tag, or the empty one where it belongs.
func (c *shardCombiner) probe(tag uint32) *uint64 {
	mask := len(c.slots) - 1
	for i := home(tag, mask); ; i = (i + 1) & mask {
		if slot := &c.slots[i]; *slot == 0 || uint32(*slot>>32) == tag {
			return slot
		}
	}
}

// index puts an entry in a slot. When the slots are full, they start afresh.
func (c *shardCombiner) index(slot *uint64, to uint64) {
	if *slot == 0 {
		c.free--
	}
	*slot = to
	if c.free == 0 {
		c.forget()
	}
}

// putAll combines or inserts entries, and returns those that it has had to leave.
func (c *shardCombiner) putAll(ctx context.Context, entries []byte) (rest []byte, err error) {
	for len(entries) > 0 {
		newer := entry(entries)
		frame, slot := newer.frame(), c.probe(newer.tag())
		combined := false
		if *slot != 0 {
			if combined, err = c.combineInto(ctx, slot, newer.header(), frame); err != nil {
				break
			}
		}
		if combined {
			c.combined++
		} else if c.stopped != nil || c.insert(ctx, slot, newer.header(), frame, len(frame)) == nil {
			break
		}
		entries = entries[entryHeader+len(frame):]
	}
	return entries, err
}

// combineInto combines a record with the entry of a slot, if that has its key and it is worth doing now.
func (c *shardCombiner) combineInto(ctx context.Context, slot *uint64, header uint64, frame []byte) (combined bool, err error) {
	e := entry(c.chunks[uint32(*slot)>>chunkBits][*slot&(maxChunk-1):])
	known := e.frame()
	key, valueAt := splitFrame(frame)
	if partitionOf(e.header()) != partitionOf(header) || !sameKey(known, frame, valueAt) ||
		!merge.WorthCombining(len(known)-valueAt, len(frame)-valueAt) {
		return false, nil
	}
	value, err := c.combiner.Combine(key, known[valueAt:], frame[valueAt:])
	if err != nil {
		return false, err
	}
	if len(value) == len(known)-valueAt {
		copyShort(known[valueAt:], value)
		return true, nil
	}
	size := valueAt + len(value)
	padding := len(known) + e.padding() - size
	if padding < 0 || padding > maxPadding { // it moves, and gets room to grow
		if size > max(len(frame), c.builder.sortBuffers.size/16) {
			return false, nil
		}
		old := e
		e = c.insert(ctx, slot, header, known[:valueAt], size+min(size/2, maxPadding))
		if e == nil {
			return false, nil
		}
		padding = len(e) - entryHeader - size
		binary.LittleEndian.PutUint32(old, movedAway)
		c.shard.entries--
	}
	copy(e[entryHeader+valueAt:], value)
	binary.BigEndian.PutUint32(e[entryHeader:], uint32(size-serde.HeaderSize))
	e.setPadding(padding)
	return true, nil
}

// insert adds an entry that starts with frame and has room for capacity bytes of one, and points slot at
// it. It returns nil if it is stopped.
func (c *shardCombiner) insert(ctx context.Context, slot *uint64, header uint64, frame []byte, capacity int) entry {
	size := max(entryHeader+capacity, bytesPerPointer) // or a slab could have more records than a sort buffer
	last := len(c.chunks) - 1
	if last < 0 || size > cap(c.chunks[last])-len(c.chunks[last]) {
		if !c.addChunk(ctx, size) {
			return nil
		}
		last++
	}
	offset := len(c.chunks[last])
	c.chunks[last] = c.chunks[last][:offset+size]
	e := entry(c.chunks[last][offset:])
	binary.LittleEndian.PutUint64(e, header)
	e.setPadding(size - entryHeader - capacity)
	copyExactly(e[entryHeader:], frame, len(frame))
	c.index(slot, slotOf(uint32(header), last, offset))
	c.shard.entries++
	return e
}

func (c *shardCombiner) addChunk(ctx context.Context, size int) bool {
	chunk, err := c.builder.newChunk(ctx, max(size, c.builder.chunkSize()))
	if err != nil {
		c.stopped = err
		return false
	}
	c.closeChunk()
	c.shard.chunks = append(c.shard.chunks, chunk)
	c.chunks = append(c.chunks, *chunk)
	return true
}

// closeChunk tells the slab how much of the last chunk is used.
func (c *shardCombiner) closeChunk() {
	if last := len(c.chunks) - 1; last >= 0 {
		*c.shard.chunks[last] = c.chunks[last]
	}
}
