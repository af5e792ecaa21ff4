package partfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tungsort/tungsort/internal/serde"
)

// Codec is a compression format, as Spark writes it.
type Codec int

const (
	// DefaultCodec is LZ4 for outputs, and the sorter's choice for spills that are not copied to one.
	DefaultCodec Codec = iota
	// None stores records as they are.
	None
	// LZ4 is lz4-java's block stream, and Spark's default.
	LZ4
	// Zstd is the smallest and slowest, and needs the most memory.
	Zstd
	// Snappy is snappy-java's stream.
	Snappy
)

// Checksum is an algorithm that sums each partition's stored bytes.
type Checksum int

const (
	// CRC32 uses the IEEE polynomial, and is the fastest in Go.
	CRC32 Checksum = iota
	// CRC32C uses the Castagnoli polynomial.
	CRC32C
	// Adler32 is Spark's default.
	Adler32
)

// String returns "default", "none", "lz4", "zstd" or "snappy".
func (c Codec) String() string { return nameOf("codec", serde.CodecNames[:], c) }

// MarshalText returns what String does.
func (c Codec) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads what String returns, in any case.
func (c *Codec) UnmarshalText(text []byte) error {
	return parseName("codec", serde.CodecNames[:], string(text), c)
}

// String returns "crc32", "crc32c" or "adler32".
func (c Checksum) String() string { return nameOf("checksum", serde.ChecksumNames[:], c) }

// MarshalText returns what String does.
func (c Checksum) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads what String returns, in any case.
func (c *Checksum) UnmarshalText(text []byte) error {
	return parseName("checksum", serde.ChecksumNames[:], string(text), c)
}

func nameOf[T ~int](kind string, names []string, value T) string {
	if value < 0 || int(value) >= len(names) {
		return fmt.Sprintf("%s(%d)", kind, int(value))
	}
	return strings.ToLower(names[value])
}

func parseName[T ~int](kind string, names []string, text string, value *T) error {
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) })
	if i < 0 {
		return fmt.Errorf("unknown %s %q: want one of %s", kind, text, strings.ToLower(strings.Join(names, ", ")))
	}
	*value = T(i)
	return nil
}
