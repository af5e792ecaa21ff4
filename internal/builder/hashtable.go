package builder

import (
	"context"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
)

// A hashTable combines equal keys before they are sorted.
//
// A worker orders a sort buffer's records by shard, and takes them through one shard after another. Each shard lets
// the sort buffers in by their numbers, so several workers follow each other through the table, and a key's values
// keep their order. A key may have several entries, from the oldest to the newest, and the merge combines those.
type hashTable struct {
	hasher
	life       context.Context
	account    *pagepool.Account
	partitions int
	slabSize   int
	slabBits   uint // of a slot, for the offset in a slab
	offsetMask uint32
	shards     []shard

	memory  atomic.Int64 // of all slabs and slots
	stopped atomic.Bool  // it is to take no more

	mu     sync.Mutex // guards each shard's next
	passed sync.Cond
}

func newHashTable(set *runset.Set, shards, slabSize int) *hashTable {
	t := &hashTable{hasher: newHasher(), life: set.Life, account: set.Account, partitions: set.Config.Partitions, shards: make([]shard, shards)}
	t.slabSize, t.slabBits = slabSize, uint(bits.Len(uint(slabSize-1)))
	t.offsetMask = 1<<t.slabBits - 1
	t.passed.L = &t.mu
	for i := range t.shards {
		t.shards[i].table = t
	}
	return t
}

func (t *hashTable) shardCount() int { return len(t.shards) }

func (t *hashTable) shardOf(hash uint64) int { return int(hash >> 32 * uint64(len(t.shards)) >> 32) }

// allocate gets a worker memory that is free now. It cannot wait for more, since a spill may be waiting for that worker.
func (t *hashTable) allocate(size int) (_ pagepool.Page, ok bool) {
	if t.stopped.Load() {
		return pagepool.Page{}, false
	}
	memory, ok := t.account.TryTake(t.life, size)
	t.memory.Add(int64(len(memory.Bytes())))
	return memory, ok
}

func (t *hashTable) free(memory pagepool.Page) {
	t.memory.Add(-int64(len(memory.Bytes())))
	t.account.Free(memory)
}

// await returns once a shard lets in the sort buffer of that number. The one before has begun, since workers take
// sort buffers in order.
func (t *hashTable) await(s *shard, number int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s.next < number {
		t.passed.Wait()
	}
}

func (t *hashTable) leave(s *shard) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.next++
	t.passed.Broadcast()
}

// end frees the slots, and returns the slabs. No worker may be in the table.
func (t *hashTable) end() (slabs []slab) {
	for i := range t.shards {
		t.free(t.shards[i].memory)
		slabs = append(slabs, t.shards[i].slabs...)
	}
	return slabs
}

// hashed is what has become of a sort buffer's records in the table.
type hashed struct {
	number          int64 // of the sort buffer, among those of its table
	taken, combined int
	left            slab // the sort buffer's page, with the records that full shards have not taken
}

// hashedRecords is how many records a sort buffer takes for the table, given its words of scratch. Each needs a
// word for its hash, one for its pointer and half a one for its tag. Many more would leave the cache, and be no faster.
func hashedRecords(scratch int) int { return min(scratch/5*2, 16<<10) }

// hash takes the sort buffer's records into the table.
func (s *sortBuffer) hash() (err error) {
	t, entered := s.table, 0
	defer func() { // also after a panic, or the sort buffers behind would wait for good
		for i := entered; i < len(t.shards); i++ {
			t.await(&t.shards[i], s.hashed.number)
			t.leave(&t.shards[i])
		}
	}()
	defer s.combiner.Recover(&err)
	s.hashed.left = newSlab(s.page, t.partitions)
	all, ends := s.orderByShard()
	for start := 0; entered < len(t.shards); entered++ {
		end := ends[entered]
		p := probes{all.frames, all.meanSize, all.pointers[start:end], all.tags[start:end], all.places[start:end]}
		start = end
		shard := &t.shards[entered]
		t.await(shard, s.hashed.number)
		shard.inserted = 0
		taken, err := shard.putAll(&p, &s.combiner)
		if err != nil {
			return err
		}
		s.hashed.taken += taken
		s.hashed.combined += taken - shard.inserted
		t.leave(shard)
		for _, pointer := range p.pointers[taken:] {
			frame := p.frames[offsetOf(pointer):]
			size := serde.FrameSize(frame)
			s.hashed.left.add(partitionOf(pointer), frame[:size], size, size)
		}
	}
	return nil
}

// orderByShard returns the records in scratch, and where those of each shard end.
func (s *sortBuffer) orderByShard() (p probes, ends [plan.MaxShards]int) {
	t, count := s.table, len(s.pointers)
	hashes := s.scratch[:count]
	p.frames, p.pointers = s.frames[:cap(s.frames)], s.scratch[count:2*count]
	p.meanSize = len(s.frames) / max(count, 1)
	p.tags = s.halfWords[4*count:][:count]
	p.places = s.halfWords[:count] // The hashes are no longer needed by then.
	t.hashAll(hashes, s.pointers, p.frames)
	for _, hash := range hashes {
		ends[t.shardOf(hash)%plan.MaxShards]++
	}
	start := 0
	for i, size := range ends[:len(t.shards)] {
		ends[i] = start
		start += size
	}
	for i, hash := range hashes {
		next := &ends[t.shardOf(hash)%plan.MaxShards]
		p.pointers[*next], p.tags[*next] = s.pointers[i], uint32(hash)
		*next++
	}
	return p, ends
}
