package builder

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/tungsort/tungsort/internal/serde"
)

// An entry is a record in the hash table or its backlog: a header, the frame, and some unused bytes.
// The header has the record's tag in its low half, then the count of those bytes, then its partition.
type entry []byte

const (
	entryHeader = 8
	maxPadding  = math.MaxUint8
	// movedAway replaces the tag of an entry that a later one has taken the place of.
	movedAway = 0
)

func header(tag uint32, partition, padding int) uint64 {
	return uint64(partition)<<partitionShift | uint64(padding)<<32 | uint64(tag)
}

func (e entry) header() uint64 { return binary.LittleEndian.Uint64(e) }
func (e entry) tag() uint32    { return binary.LittleEndian.Uint32(e) }
func (e entry) padding() int   { return int(e[4]) }
func (e entry) frame() []byte  { return e[entryHeader:][:serde.FrameSize(e[entryHeader:])] }

func (e entry) setPadding(padding int) { e[4] = byte(padding) }

func (e entry) size() int { return entryHeader + serde.FrameSize(e[entryHeader:]) + e.padding() }

// hashing says how one table spreads its keys.
type hashing struct {
	seed      maphash.Seed
	salts     [2]uint64
	shardBits int
}

func newHashing(shards int) *hashing {
	return &hashing{seed: maphash.MakeSeed(), salts: [2]uint64{rand.Uint64(), rand.Uint64()}, shardBits: bits.Len(uint(shards)) - 1}
}

// hash has a key's shard in its top bits, and its tag, which is never movedAway, in its low half. The key
// has 16 bytes of capacity.
func (h *hashing) hash(partition int, key []byte) uint64 {
	const golden = 0x9e3779b97f4a7c15
	size := uint(len(key))
	var first, second uint64
	switch {
	case size < 8:
		first = binary.LittleEndian.Uint64(key[:8]) & (1<<(8*size&63) - 1)
	case size <= 16:
		first = binary.LittleEndian.Uint64(key)
		second = binary.LittleEndian.Uint64(key[size-8:])
	default:
		first = maphash.Bytes(h.seed, key)
	}
	high, low := bits.Mul64(first^h.salts[0], second^h.salts[1])
	high, low = bits.Mul64(high^low^uint64(partition)<<partitionShift^uint64(size), golden)
	return high ^ low | 1
}

func (h *hashing) shardOf(hash uint64) int { return int(hash >> 32 >> ((32 - h.shardBits) & 63)) }

// home is the first slot to look in for a tag, among a count of slots that mask is one less than.
func home(tag uint32, mask int) int { return int(tag>>1) & mask }

// sameKey reports whether a frame has the key of another, in which that key ends at valueAt. The key's
// length is compared with its bytes.
func sameKey(frame, other []byte, valueAt int) bool {
	const word = 8
	if len(frame) < valueAt {
		return false
	}
	if size := valueAt - serde.HeaderSize; size >= word && size <= 2*word { // two words that may overlap
		first := binary.LittleEndian.Uint64(frame[serde.HeaderSize:]) ^ binary.LittleEndian.Uint64(other[serde.HeaderSize:])
		return first|(binary.LittleEndian.Uint64(frame[valueAt-word:])^binary.LittleEndian.Uint64(other[valueAt-word:])) == 0
	}
	return string(frame[serde.HeaderSize:valueAt]) == string(other[serde.HeaderSize:valueAt])
}

// splitFrame returns the key of a frame, and the offset of its value.
func splitFrame(frame []byte) (key []byte, valueAt int) {
	key = serde.TrustedKey(frame)
	return key, cap(frame) - cap(key) + len(key)
}
