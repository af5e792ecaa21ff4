package serde

import (
	"hash/adler32"
	"hash/crc32"
	"math/bits"
)

// Checksum is an algorithm that sums stored bytes.
type Checksum int

// The algorithms, in the order of ChecksumNames.
const (
	CRC32 Checksum = iota
	CRC32C
	Adler32
)

// ChecksumNames are Spark's names for the algorithms.
var ChecksumNames = [...]string{"CRC32", "CRC32C", "ADLER32"}

// Valid reports whether c is one of the algorithms.
func (c Checksum) Valid() bool { return c >= CRC32 && c <= Adler32 }

// Empty is the sum of no bytes.
func (c Checksum) Empty() uint32 {
	if c == Adler32 {
		return 1
	}
	return 0
}

// Update extends sum by b.
func (c Checksum) Update(sum uint32, b []byte) uint32 {
	switch c {
	case CRC32:
		return crc32.Update(sum, crc32.IEEETable, b)
	case CRC32C:
		return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), b)
	}
	return joinAdler(sum, adler32.Checksum(b), int64(len(b)))
}

// Join returns the sum of two stretches back to back, from their sums and the second one's size.
func (c Checksum) Join(first, second uint32, secondSize int64) uint32 {
	switch c {
	case CRC32:
		return ieee.shift(first, secondSize) ^ second
	case CRC32C:
		return castagnoli.shift(first, secondSize) ^ second
	}
	return joinAdler(first, second, secondSize)
}

// joinAdler: the low half is 1 plus the bytes, and the high half adds the low half up byte by byte,
// so each of the second stretch's bytes also adds the first stretch's bytes to it.
func joinAdler(first, second uint32, secondSize int64) uint32 {
	const modulus = 65521
	carried := uint64(first&0xffff) + modulus - 1
	low := (carried + uint64(second&0xffff)) % modulus
	high := (uint64(first>>16) + uint64(second>>16) + uint64(secondSize%modulus)*carried) % modulus
	return uint32(high<<16 | low)
}

// crcField is arithmetic modulo a CRC's polynomial, with x^0 in the top bit as the CRC has it.
type crcField struct {
	polynomial uint32
	powers     [63]uint32 // x^(8 * 2^i)
}

var ieee, castagnoli = newCRCField(crc32.IEEE), newCRCField(crc32.Castagnoli)

func newCRCField(polynomial uint32) *crcField {
	f := &crcField{polynomial: polynomial}
	f.powers[0] = 1 << (31 - 8)
	for i := 1; i < len(f.powers); i++ {
		f.powers[i] = f.multiply(f.powers[i-1], f.powers[i-1])
	}
	return f
}

func (f *crcField) multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b & uint32(int32(a)>>31)
		b = b>>1 ^ f.polynomial&-(b&1)
	}
	return product
}

// shift multiplies sum by x^(8 * size), which is what size more bytes do to it.
func (f *crcField) shift(sum uint32, size int64) uint32 {
	for rest := uint64(size); rest != 0 && sum != 0; rest &= rest - 1 {
		sum = f.multiply(sum, f.powers[bits.TrailingZeros64(rest)])
	}
	return sum
}
