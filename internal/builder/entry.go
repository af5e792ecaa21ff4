package builder

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// An entry is a record in the hash table: its frame, some unused bytes, and its partition if there are several.
// No frame of a page needs the first byte of its length, so that holds the count of unused bytes, and movedAway.
type entry []byte

const (
	maxPadding = 0x7f
	// movedAway marks an entry that a later one has taken the place of.
	movedAway = 0x80
	// partitionSize is what the partition will take in a sorted page, so that a slab can be sorted in its own.
	partitionSize = run.RangeSize
)

func (e entry) padding() int { return int(e[0] & maxPadding) }

func (e entry) frameSize() int { return serde.HeaderSize + int(binary.BigEndian.Uint32(e)&(1<<24-1)) }

// room is the size up to which the frame can grow.
func (e entry) room() int { return e.frameSize() + e.padding() }

func (e entry) setSize(frame, room int) {
	binary.BigEndian.PutUint32(e, uint32(room-frame)<<24|uint32(frame-serde.HeaderSize))
}

// partition is for an entry that has one.
func (e entry) partition() int { return int(binary.LittleEndian.Uint32(e[e.room():])) }

// A hasher spreads the keys of one table.
type hasher struct {
	seed  maphash.Seed
	salts [2]uint64
}

func newHasher() hasher { return hasher{maphash.MakeSeed(), [2]uint64{rand.Uint64(), rand.Uint64()}} }

// shortKey is the most bytes of a key, with its length, that are read as two words. A frame has that much capacity.
const shortKey = 16

// firstBytes has, for each count, the masks that keep so many bytes of two words.
var firstBytes = func() (masks [shortKey + 1][2]uint64) {
	for count := range masks {
		masks[count] = [2]uint64{1<<(8*count) - 1, 1<<(8*max(count-8, 0)) - 1}
	}
	return masks
}()

// hashAll sets the hash of each pointer's partition and key. Its low half is the record's tag, which is never 0.
func (h *hasher) hashAll(hashes, pointers []uint64, frames []byte) {
	const golden = 0x9e3779b97f4a7c15
	hashes = hashes[:len(pointers)]
	for i, p := range pointers {
		key := (*[shortKey]byte)(frames[offsetOf(p)+serde.HeaderSize:])
		var first, second uint64
		if size := int(key[0]) + 1; size <= shortKey {
			first = binary.LittleEndian.Uint64(key[:]) & firstBytes[size][0]
			second = binary.LittleEndian.Uint64(key[8:]) & firstBytes[size][1]
		} else {
			first = maphash.Bytes(h.seed, serde.TrustedKey(frames[offsetOf(p):]))
		}
		high, low := bits.Mul64(first^h.salts[0], second^h.salts[1])
		high, low = bits.Mul64(high^low^p>>partitionShift, golden)
		hashes[i] = high ^ low | 1
	}
}

// valueOffset is where the value starts in a frame.
func valueOffset(frame []byte) int {
	key := serde.TrustedKey(frame)
	return cap(frame) - cap(key) + len(key)
}

// hasKey reports whether an entry has the key of a frame, which ends at valueAt. The key's length is compared with
// its bytes.
func (e entry) hasKey(frame []byte, valueAt int) bool {
	if size := uint(valueAt - serde.HeaderSize); size <= shortKey {
		return sameBytes((*[shortKey]byte)(e[serde.HeaderSize:]), (*[shortKey]byte)(frame[serde.HeaderSize:]), size)
	}
	return e.frameSize() >= valueAt && string(e[serde.HeaderSize:valueAt]) == string(frame[serde.HeaderSize:valueAt])
}

func sameBytes(a, b *[shortKey]byte, count uint) bool {
	first := binary.LittleEndian.Uint64(a[:]) ^ binary.LittleEndian.Uint64(b[:])
	second := binary.LittleEndian.Uint64(a[8:]) ^ binary.LittleEndian.Uint64(b[8:])
	return first&firstBytes[count][0]|second&firstBytes[count][1] == 0
}
