package builder

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/unchecked"
)

// An entry is a record in the hash table: its frame, some unused bytes, and its partition if there are several.
// No frame of a page needs the first byte of its length, so that holds the count of unused bytes, and movedAway.
type entry []byte

const (
	lengthMask = 1<<24 - 1
	maxPadding = 0x7f
	// movedAway marks an entry that a later one has taken the place of.
	movedAway = 0x80
	// partitionSize is what the partition will take in a sorted page, so that a slab can be sorted in its own.
	partitionSize = run.RangeSize
)

func (e entry) padding() int { return int(e[0] & maxPadding) }

func (e entry) frameSize() int { return serde.HeaderSize + int(binary.BigEndian.Uint32(e)&lengthMask) }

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

// hashAll sets the hash of each pointer's partition and key. Its low half is the record's tag, which is never 0.
func (h *hasher) hashAll(hashes, pointers []uint64, frames []byte) {
	hashes = hashes[:len(pointers)]
	anyLong := false
	for i, p := range pointers { // with no call, which would cost it its registers
		key := unchecked.To(frames).Add(offsetOf(p) + serde.HeaderSize)
		size := uint(*key.Byte()) + 1
		if size > shortKey {
			anyLong = true
			continue
		}
		hashes[i] = h.mix(key.Word()&unchecked.FirstBytes[size][0], key.Add(8).Word()&unchecked.FirstBytes[size][1], p)
	}
	for i := 0; anyLong && i < len(pointers); i++ {
		if key := serde.TrustedKey(frames[offsetOf(pointers[i]):]); len(key) >= shortKey {
			hashes[i] = h.mix(maphash.Bytes(h.seed, key), 0, pointers[i])
		}
	}
}

func (h *hasher) mix(first, second, pointer uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(first^h.salts[0], second^h.salts[1])
	high, low = bits.Mul64(high^low^pointer>>partitionShift, golden)
	return high ^ low | 1
}

// valueOffset is where the value starts in a frame.
func valueOffset(frame []byte) int {
	key := serde.TrustedKey(frame)
	return cap(frame) - cap(key) + len(key)
}

// hasKey reports whether an entry has the key of a frame, which ends at valueAt. The key's length is compared with
// its bytes.
func (e entry) hasKey(frame []byte, valueAt int) bool {
	return e.frameSize() >= valueAt && string(e[serde.HeaderSize:valueAt]) == string(frame[serde.HeaderSize:valueAt])
}

// sameBytes compares up to shortKey bytes, and reads that many.
func sameBytes(a, b unchecked.Pointer, count uint) bool {
	masks := &unchecked.FirstBytes[count]
	return (a.Word()^b.Word())&masks[0]|(a.Add(8).Word()^b.Add(8).Word())&masks[1] == 0
}
