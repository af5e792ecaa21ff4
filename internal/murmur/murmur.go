// Package murmur places keys in partitions as Spark SQL does.
package murmur

import (
	"encoding/binary"
	"math/bits"
)

// Seed starts the hash of a key. With several columns, each one's hash is the seed of the next.
const Seed = 42

// Hash is Spark's Murmur3 x86_32. Unlike the standard one, it mixes each byte after the last whole
// block as a sign-extended block of its own. Integers are hashed as their little-endian bytes.
func Hash(key []byte, seed int32) int32 {
	h, size := uint32(seed), uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		h = mix(h, binary.LittleEndian.Uint32(key))
	}
	for _, b := range key {
		h = mix(h, uint32(int8(b)))
	}
	h ^= size
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return int32(h ^ h>>16)
}

func mix(h, block uint32) uint32 {
	h ^= bits.RotateLeft32(block*0xcc9e2d51, 15) * 0x1b873593
	return bits.RotateLeft32(h, 13)*5 + 0xe6546b64
}

// Partition is the non-negative remainder of a hash.
func Partition(hash int32, partitions int) int {
	p := hash % int32(partitions)
	return int(p + p>>31&int32(partitions))
}
