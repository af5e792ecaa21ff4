// Package sortkey encodes values as bytes whose order, by [bytes.Compare], is the values' order.
//
// Each Append function adds one field to dst and returns the extended slice. No field is a prefix
// of another of its type, so fields appended one after another make a composite key that orders
// by the first, then by the second, and so on. Each field has its own [Direction], and may be
// absent: see [AppendAbsent].
//
// Each decoder reads one field from the front of src and returns the rest of src. The bytes hold no
// type, so decode with the types and directions that encoded. Equal values have equal bytes, and
// decoders refuse any other spelling.
//
// The bytes are safe to store: no release will change them. Ascending, they are:
//
//	Uint32, Uint64    4 or 8 bytes, big-endian
//	Int32, Int64      the same, with the sign bit flipped
//	Float32, Float64  the IEEE 754 bits, big-endian: all flipped if negative, else only the sign bit
//	Bool              00 or 01
//	Time              Unix seconds as an Int64, then nanoseconds as a Uint32
//	String, Bytes     the bytes, with 00 written as 00 FF, then 00 01
//	Decimal           a byte of sign and exponent, then two digits in each byte: see [AppendDecimal]
//
// Descending, every bit is flipped. Narrower integers, int and uint are converted to one of these.
package sortkey
