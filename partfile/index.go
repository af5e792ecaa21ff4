package partfile

import (
	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/store"
)

// Index describes an output: the stored size and checksum of each partition. It takes 12 bytes of
// heap per partition, is cheap to copy, and never changes. A method that takes a partition panics
// if the output does not have it.
type Index struct{ indexHandle }

type indexHandle = opaque.Of[store.Index]

func (x Index) inner() *store.Index { return new(opaque.Get(x)) }

// Partitions returns their count, empty ones included.
func (x Index) Partitions() int { return x.inner().Partitions() }

// Size returns how many stored bytes a partition has.
func (x Index) Size(partition int) int64 { return x.inner().Range(partition).Size }

// Offset returns where a partition starts in the data file.
func (x Index) Offset(partition int) int64 { return x.inner().Range(partition).Offset }

// Keyed reports whether the records have keys.
func (x Index) Keyed() bool { return x.inner().Keyed() }

// Checksum returns the algorithm of the checksums, and false if the output has none.
func (x Index) Checksum() (Checksum, bool) {
	checksum, ok := x.inner().Checksum()
	return Checksum(checksum), ok
}

// Sum returns the checksum of a partition's stored bytes, or 0 if the output has none.
func (x Index) Sum(partition int) uint32 { return x.inner().Range(partition).Sum }

// MarshalBinary returns a compact form that carries its own checksum.
func (x Index) MarshalBinary() ([]byte, error) { return x.inner().Append(nil), nil }

// UnmarshalBinary undoes MarshalBinary.
func (x *Index) UnmarshalBinary(data []byte) error {
	parsed, err := store.ParseIndex(data)
	if err == nil {
		*x = opaque.Wrap[Index](parsed)
	}
	return err
}
