// Package cell describes how a format of package table writes the cells of a column.
package cell

// A Kind is a way of writing a value.
type Kind uint8

// The kinds. Text and JSON are for formats whose columns have no types, and a reader that has one of them has no
// other. All integers but BigEndianInt are little-endian.
const (
	Text Kind = iota // which is a number or a time where the job says so
	JSON             // a JSON value, with a type of its own

	String       // UTF-8
	Bytes        // which are ordered as text is
	UUID         // 16 bytes
	Bool         // a byte that is 0 or 1
	Int          // two's complement, of any size
	Uint         // of up to 8 bytes
	BigEndianInt // two's complement, of any size
	Float        // IEEE 754, of 2, 4 or 8 bytes
	Date         // an Int of days since 1970
	Timestamp    // an Int of seconds since 1970
	TimeOfDay    // an Int of seconds since midnight
	JulianTime   // 8 bytes of nanoseconds since midnight, and 4 of the Julian day
)

// A Type is what all the cells of a column have in common.
type Type struct {
	Kind Kind
	// Size is that of every cell in bytes, or 0 if it varies.
	Size int
	// Scale is how many digits of an integer follow the point: 2 for cents, and 3 for a time in milliseconds.
	Scale int
	// Precision is the most digits of a decimal, and 0 for any other type.
	Precision int
	// Local says that a Timestamp is in no time zone. It is ordered as if it were in UTC.
	Local bool
}
