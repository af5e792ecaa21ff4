// Package unchecked reads and writes bytes with no check of their bounds.
//
// It is for the few loops that every record goes through, in which those checks would be most of the instructions.
// Each such loop says why its offsets are in bounds.
package unchecked

import (
	"encoding/binary"
	"unsafe"
)

// A Pointer is a place in a slice of bytes. It must not be moved past the slice's capacity.
type Pointer struct{ address unsafe.Pointer }

// To points to the start of b.
func To(b []byte) Pointer { return Pointer{unsafe.Pointer(unsafe.SliceData(b))} }

// Add points that many bytes further.
func (p Pointer) Add(bytes int) Pointer { return Pointer{unsafe.Add(p.address, bytes)} }

// Byte is the first byte.
func (p Pointer) Byte() *byte { return (*byte)(p.address) }

// Word returns the first 8 bytes, little-endian.
func (p Pointer) Word() uint64 { return binary.LittleEndian.Uint64((*[8]byte)(p.address)[:]) }

// SetWord sets what Word returns.
func (p Pointer) SetWord(word uint64) { binary.LittleEndian.PutUint64((*[8]byte)(p.address)[:], word) }

// Length returns the first 4 bytes, big-endian, as they start a frame.
func (p Pointer) Length() int { return int(binary.BigEndian.Uint32((*[4]byte)(p.address)[:])) }

// SetLength sets what Length returns.
func (p Pointer) SetLength(length int) {
	binary.BigEndian.PutUint32((*[4]byte)(p.address)[:], uint32(length))
}

// Slice returns that many first bytes, with no spare capacity.
func (p Pointer) Slice(size int) []byte { return unsafe.Slice(p.Byte(), size) }

// Copy8 copies src, which has 8 to 16 bytes, as two words that may overlap.
func (p Pointer) Copy8(src []byte) {
	from, last := To(src).address, len(src)-8
	*(*[8]byte)(p.address) = *(*[8]byte)(from)
	*(*[8]byte)(unsafe.Add(p.address, last)) = *(*[8]byte)(unsafe.Add(from, last))
}

// Copy16 is like Copy8 for 16 to 32 bytes.
func (p Pointer) Copy16(src []byte) {
	from, last := To(src).address, len(src)-16
	*(*[16]byte)(p.address) = *(*[16]byte)(from)
	*(*[16]byte)(unsafe.Add(p.address, last)) = *(*[16]byte)(unsafe.Add(from, last))
}

// FirstBytes has, for each count up to 16, the masks that keep so many bytes of two words.
var FirstBytes = func() (masks [17][2]uint64) {
	for count := range masks {
		masks[count] = [2]uint64{1<<(8*count) - 1, 1<<(8*max(count-8, 0)) - 1}
	}
	return masks
}()
