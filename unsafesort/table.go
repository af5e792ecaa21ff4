package unsafesort

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/prefetch"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/pagealloc"
)

const (
	// A location is an entry's chunk, counted from 1, above its offset.
	chunkBits = 21
	maxChunk  = 1 << chunkBits
	maxChunks = 1<<(32-chunkBits) - 1

	// An entry is a partition and a capacity, of 4 bytes each, then that much room for a frame.
	entryHeader = 8
	movedAway   = math.MaxUint32 // in place of the partition
)

// table is a hash table of records, with linear probing. Its entries lie in chunks, oldest first,
// and each chunk is at last sealed into the page that it occupies. A key may have several entries,
// of which the slots know only the newest. The merge folds the rest.
type table struct {
	combiner merge.Combiner
	seed     maphash.Seed

	slotMemory pagealloc.Page
	slots      []uint64 // a hash above a location, or 0
	keys       int      // slots in use
	maxKeys    int
	chunks     []chunk

	folded     int   // records that found their key
	pauseUntil int64 // of bytes seen; hashing has not paid
}

type chunk struct {
	memory  pagealloc.Page
	entries []byte // its capacity leaves the slack that a page needs
}

type entry []byte

func (e entry) partition() uint32 { return binary.LittleEndian.Uint32(e) }
func (e entry) capacity() int     { return int(binary.LittleEndian.Uint32(e[4:])) }
func (e entry) frame() []byte     { return e[entryHeader:][:serde.FrameSize(e[entryHeader:])] }

func (t *table) hash(partition int, key []byte) uint32 {
	return uint32((maphash.Bytes(t.seed, key) + uint64(partition)*0x9e3779b97f4a7c15) >> 32)
}

func (t *table) home(hash uint32) int { return int(uint64(hash) * uint64(len(t.slots)) >> 32) }

func (t *table) entry(slot uint64) entry {
	return t.chunks[uint32(slot)>>chunkBits-1].entries[slot&(maxChunk-1):]
}

// probe returns the first slot from i on that has the hash, or is empty.
func (t *table) probe(i int, hash uint32) int {
	for ; ; i++ {
		if i == len(t.slots) {
			i = 0
		}
		if slot := t.slots[i]; slot == 0 || uint32(slot>>32) == hash {
			return i
		}
	}
}

// lookup is a record on its way into the table.
type lookup struct {
	hash            uint32
	slot            int // no earlier slot from the hash's home on has the key
	keyStart, value int // offsets in the frame
}

// putAll puts records until one finds no room. A record's slot and entry are each likely to miss the
// cache, so it takes three steps, and other records take theirs while it waits.
func (t *table) putAll(frames []byte, pointers []uint64) (count int, err error) {
	const (
		lag      = 12 // records between two steps of one
		ringSize = 32
	)
	defer errs.Recover(&err)
	var ring [ringSize]lookup
	slotBytes := t.slotMemory.Bytes()
	for i := 0; count < len(pointers); i++ {
		if i < len(pointers) {
			l, frame := &ring[uint(i)%ringSize], frames[offsetOf(pointers[i]):]
			key := serde.TrustedKey(frame)
			l.keyStart = cap(frame) - cap(key)
			l.hash, l.value = t.hash(partitionOf(pointers[i]), key), l.keyStart+len(key)
			l.slot = t.home(l.hash)
			prefetch.Pair(&slotBytes[8*l.slot], 3*8)
		}
		if j := uint(i - lag); j < uint(len(pointers)) {
			l := &ring[j%ringSize]
			if l.slot = t.probe(l.slot, l.hash); t.slots[l.slot] != 0 {
				prefetch.Pair(&t.entry(t.slots[l.slot])[0], entryHeader+l.value+7)
			}
		}
		if i >= 2*lag {
			frame := frames[offsetOf(pointers[count]):]
			if done, err := t.put(&ring[uint(count)%ringSize], partitionOf(pointers[count]), frame[:serde.FrameSize(frame)]); !done {
				return count, err
			}
			count++
		}
	}
	return count, nil
}

// put folds a record in, or reports that this needs more slots or another chunk.
func (t *table) put(l *lookup, partition int, frame []byte) (done bool, err error) {
	i := t.probe(l.slot, l.hash)
	for ; t.slots[i] != 0; i = t.probe(i+1, l.hash) {
		e := t.entry(t.slots[i])
		known := e.frame()
		// The key's length is compared with its bytes.
		if e.partition() != uint32(partition) || len(known) < l.value || string(known[serde.HeaderSize:l.value]) != string(frame[serde.HeaderSize:l.value]) {
			continue
		}
		older := slices.Clip(known[l.value:])
		combined, err := t.combiner.Fold(frame[l.keyStart:l.value:l.value], older, slices.Clip(frame[l.value:]))
		if err != nil {
			return false, err
		}
		if len(combined) == len(older) {
			copy(older, combined)
			t.folded++
			return true, nil
		}
		return t.resize(&t.slots[i], frame, len(older), combined), nil
	}
	if t.keys >= t.maxKeys || !t.insert(&t.slots[i], l.hash, partition, frame, len(frame)) {
		return false, nil
	}
	t.keys++
	return true, nil
}

// insert adds an entry that starts with frame, and points slot at it, if the last chunk has room.
func (t *table) insert(slot *uint64, hash uint32, partition int, frame []byte, capacity int) bool {
	capacity = max(capacity, bytesPerPointer-entryHeader) // or a chunk could have more records than a stage
	last := &t.chunks[len(t.chunks)-1]
	start := len(last.entries)
	if entryHeader+capacity > cap(last.entries)-start {
		return false
	}
	last.entries = last.entries[:start+entryHeader+capacity]
	binary.LittleEndian.PutUint64(last.entries[start:], uint64(capacity)<<32|uint64(partition))
	copy(last.entries[start+entryHeader:], frame)
	*slot = uint64(hash)<<32 | uint64(len(t.chunks))<<chunkBits | uint64(start)
	return true
}

// resize gives the entry of slot a value of another size than its older one. An entry that outgrows
// its room moves, with room to grow. Past a share of a chunk it stays as it is, and newer starts another.
func (t *table) resize(slot *uint64, newer []byte, olderSize int, value []byte) bool {
	e, hash := t.entry(*slot), uint32(*slot>>32)
	head := e.frame()[:len(e.frame())-olderSize]
	size := len(head) + len(value)
	if size > e.capacity() {
		if size > cap(t.chunks[len(t.chunks)-1].entries)/16 {
			return t.insert(slot, hash, int(e.partition()), newer, len(newer))
		}
		if !t.insert(slot, hash, int(e.partition()), head, size+size/2) {
			return false
		}
		binary.LittleEndian.PutUint32(e, movedAway)
		e = t.entry(*slot)
	}
	binary.BigEndian.PutUint32(e[entryHeader:], uint32(size-serde.HeaderSize))
	copy(e[entryHeader+len(head):], value)
	t.folded++
	return true
}

// setSlots moves the slots to new memory, and returns the old.
func (t *table) setSlots(memory pagealloc.Page) (old pagealloc.Page) {
	old, slots := t.slotMemory, t.slots
	t.slotMemory, t.slots = memory, sys.Words(memory.Bytes())
	t.maxKeys = len(t.slots) / 2
	clear(t.slots)
	for _, slot := range slots {
		if slot == 0 {
			continue
		}
		i := t.home(uint32(slot >> 32))
		for t.slots[i] != 0 {
			if i++; i == len(t.slots) {
				i = 0
			}
		}
		t.slots[i] = slot
	}
	return old
}

// copyTo adds a chunk's records to a stage, which has room for them.
func (c chunk) copyTo(s *stage) {
	for e := entry(c.entries); len(e) > 0; e = e[entryHeader+e.capacity():] {
		if e.partition() != movedAway {
			copy(s.claim(int(e.partition()), len(e.frame())), e.frame())
		}
	}
}
