package builder

import (
	"encoding/binary"
	"slices"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/plan"
	"github.com/tungsort/tungsort/internal/serde"
)

// distributed is what a sort buffer has made of its page for the hash table.
type distributed struct {
	shards   [][]byte // the entries of each
	combined int      // records that were combined on the way
}

// hotSlots is the end of scratch, where a sort buffer remembers the keys that it has seen last. More of them
// would miss the cache, and catch few more records.
func (s *sortBuffer) hotSlots() []uint64 {
	return s.scratch[len(s.scratch)-min(len(s.scratch)/8, 2048):]
}

// distribute combines the records of hot keys, and writes the rest into the page as entries, shard by shard.
func (s *sortBuffer) distribute() error {
	next := make([]int32, 1<<s.hashing.shardBits) // each shard's size, and then where its next entry goes
	count := len(s.pointers)
	if err := s.combineHotKeys(next); err != nil {
		return err
	}
	s.distributed = distributed{shards: make([][]byte, len(next)), combined: count - len(s.pointers)}
	dst, end := s.page.Bytes(), int32(0)
	for shard, size := range next {
		s.distributed.shards[shard] = dst[end : end+size]
		next[shard] = end
		end += size
	}
	clear(dst[:end]) // brings the page into cache far faster than scattered writes would
	hashes := s.scratch[:len(s.pointers)]
	for i, p := range s.pointers {
		frame := s.frames[offsetOf(p):]
		size, at := serde.FrameSize(frame), &next[s.hashing.shardOf(hashes[i])]
		to := dst[*at:]
		*at += int32(entryHeader + size)
		binary.LittleEndian.PutUint64(to, header(uint32(hashes[i]), partitionOf(p), 0))
		copyExactly(to[entryHeader:], frame, size)
	}
	return nil
}

// A hot slot is a pointer, with some bits of its key's hash between its partition and its offset.
const (
	hotOffsetMask = plan.MaxPage - 1
	wasHit        = plan.MaxPage // the slot has been of use since another key last wanted it
	inUse         = 2 * wasHit
	hotTagMask    = 1<<partitionShift - 2*inUse
)

// combineHotKeys combines each record, in place, with the latest one of its key if a small table still
// knows that. It leaves the pointers of the others with their hashes in scratch, and adds up their sizes.
func (s *sortBuffer) combineHotKeys(sizes []int32) (err error) {
	defer s.combiner.Recover(&err)
	hot, all := s.hotSlots(), s.pointers
	clear(hot)
	s.pointers = s.pointers[:0]
	// Hashing comes first, in a loop without a hard branch, for as many as stay in the first-level cache.
	var hashes [128]uint64
	for pointers := range slices.Chunk(all, len(hashes)) {
		for i, p := range pointers {
			hashes[i] = s.hashing.hash(partitionOf(p), serde.TrustedKey(s.frames[offsetOf(p):]))
		}
		for i, p := range pointers {
			hash := hashes[i]
			slot, wanted := &hot[home(uint32(hash), len(hot)-1)], p|hash<<8&hotTagMask|inUse
			if known := *slot; (known^wanted)&^(hotOffsetMask|wasHit) != 0 {
				if known&wasHit != 0 {
					wanted = known &^ wasHit
				}
			} else if combined, err := s.combineInPlace(int(known&hotOffsetMask), offsetOf(p)); combined {
				*slot = known | wasHit
				continue
			} else if err != nil {
				return err
			}
			*slot = wanted
			s.scratch[len(s.pointers)] = hash
			s.pointers = append(s.pointers, p)
			sizes[s.hashing.shardOf(hash)] += int32(entryHeader + serde.FrameSize(s.frames[offsetOf(p):]))
		}
	}
	return nil
}

// combineInPlace combines two frames of the sort buffer into the older, if they have one key and the result fits.
func (s *sortBuffer) combineInPlace(olderAt, newerAt int) (combined bool, err error) {
	older, newer := s.frames[olderAt:], s.frames[newerAt:]
	older = older[:serde.FrameSize(older)]
	newer = newer[:serde.FrameSize(newer)]
	key, valueAt := splitFrame(newer)
	if !sameKey(older, newer, valueAt) || !merge.WorthCombining(len(older)-valueAt, len(newer)-valueAt) {
		return false, nil
	}
	value, err := s.combiner.Combine(key, older[valueAt:], newer[valueAt:])
	if err != nil || len(value) != len(older)-valueAt {
		return false, err
	}
	copyShort(older[valueAt:], value)
	return true, nil
}
