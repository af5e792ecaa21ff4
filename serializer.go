package tungsort

import (
	"encoding"

	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/sortkey"
)

// A Serializer turns a T into bytes and back. Any serializer can serve for values. One for sorted
// keys must have an order: [For] and those declared as variables here do, and keep it through
// [Descending], [Optional], [Composite] and [Convert]. [JSON], [Binary] and [Custom] need [OrderedBy].
//
// A T has two encodings. That of a key keeps the order, and that of a value keeps what an order
// ignores, such as a time's zone.
//
// A Serializer is safe from any goroutine. The zero value is not usable, and neither is one that was built
// on a nil function. [New], [Open], package shuffle and the methods here return an error for those.
type Serializer[T any] struct {
	_      [0]*T // so that serializers of two types do not convert to each other
	handle       //nolint:unused // package typed calls its methods
}

type handle = typed.Handle //nolint:unused // it is embedded above

func wrap[T any](s typed.Serializer[T]) Serializer[T] { return typed.Wrap[Serializer[T]](s) }

func (s Serializer[T]) inner() typed.Serializer[T] { return typed.Unwrap(s) }

// AppendKey appends the bytes that a sorter would hold for the key v. If s has an order that is not
// from [OrderedBy], [bytes.Compare] gives it. With an error, it returns dst as it was.
func (s Serializer[T]) AppendKey(dst []byte, v T) ([]byte, error) {
	return s.append(typed.Serializer[T].Key, dst, v)
}

// AppendValue is like [Serializer.AppendKey] for a value, whose bytes have no order.
func (s Serializer[T]) AppendValue(dst []byte, v T) ([]byte, error) {
	return s.append(typed.Serializer[T].Value, dst, v)
}

// DecodeKey decodes all of src, which [Serializer.AppendKey] wrote. It keeps no reference to src.
func (s Serializer[T]) DecodeKey(src []byte) (T, error) {
	return s.decode(typed.Serializer[T].Key, src)
}

// DecodeValue decodes all of src, which [Serializer.AppendValue] wrote. It keeps no reference to src.
func (s Serializer[T]) DecodeValue(src []byte) (T, error) {
	return s.decode(typed.Serializer[T].Value, src)
}

func (s Serializer[T]) append(encoding func(typed.Serializer[T]) typed.Encoding[T], dst []byte, v T) ([]byte, error) {
	if err := s.inner().Err(); err != nil {
		return dst, err
	}
	extended, err := encoding(s.inner()).Append(dst, v)
	if err != nil {
		return dst, err
	}
	return extended, nil
}

func (s Serializer[T]) decode(encoding func(typed.Serializer[T]) typed.Encoding[T], src []byte) (T, error) {
	var none T
	if err := s.inner().Err(); err != nil {
		return none, err
	}
	v, err := encoding(s.inner()).Decode(src)
	if err != nil {
		return none, err
	}
	return v, nil
}

// For derives a serializer from T, which may hold booleans, numbers, strings, [time.Time],
// [net/netip.Addr], arrays, slices, maps, pointers and structs, and may refer to itself. Unexported
// fields are kept too. Methods of T, such as MarshalJSON or Compare, play no part. [Use] gives any type
// within T a serializer of its own.
//
// Keys are ordered field by field, each as by [cmp.Compare]: NaN is least, and -0 equals 0. False is
// before true, nil before any other pointer, and a slice or string before a longer one that starts with
// it. These struct tags are understood, and all but "-" combine with commas:
//
//	Score int        `tungsort:"desc"`     // reverses the order of this field, nil and NaN included
//	Ended *time.Time `tungsort:"nilLast"`  // puts nil, or an invalid sql.Null, last, with or without desc
//	mu    sync.Mutex `tungsort:"-"`        // leaves the field out, so that it comes back zero
//	Title string     `tungsort:"was=Name"` // reads the field Name of a file that has no Title
//	Tags  []string   `tungsort:"new"`      // says that the field is no dropped one under another name
//
// [Open] reads a file's values by field name, so their structs may change, at any depth. A new field is zero, a
// dropped one is skipped, their order is free, and a number may become a type that holds every old value exactly.
// A struct that has both lost and gained a field needs was= or new on the gained one. Any other change, and any
// change of a key, gives [ErrOtherEncoding].
//
// Some types of the standard library are ordered by what they mean, and not by their fields:
//
//   - A time.Time, and a netip.Addr, AddrPort or Prefix, as by its Compare method.
//   - A big.Int as a number.
//   - A net.IP as the netip.Addr that it stands for, so IPv4 is before IPv6, and the 4-byte and 16-byte
//     forms of an address are equal. So are those of the mask in a net.IPNet.
//   - An invalid sql.Null, sql.NullString or the like is first, as nil is, and equals every other invalid
//     one. So is any struct of a payload and the field Valid that has the method Scan, as they do.
//   - A lock of package sync is the same whether it is held or not.
//
// [New] and the functions of package shuffle return an error that names the field if T holds, with no override,
// a channel, a function, an interface, an unsafe.Pointer, a time.Location, a unique.Handle, or a map with
// pointers in its keys. Maps, complex numbers and json.Number have no order, so in a sorted key
// they give [ErrUnordered]. So do types that hold more than their value, such as big.Rat, big.Float and
// bytes.Buffer, which package shuffle does not hash or group either. A value fails to serialize if it has
// a cycle, has pointers, slices and maps nested more than 10,000 deep, or has a map with two keys that are
// written alike, such as two NaNs.
//
// All comes back as it was, except that:
//
//   - A time loses its monotonic reading and its zone's name and rules. It keeps the zone's offset, and
//     is in UTC if that is 0. Compare it with Equal.
//   - Pointers, slices and maps that shared memory come back as separate copies. A slice loses what lies
//     beyond its length.
//   - Fields named _ or tagged "-" come back zero. In a combiner, one tagged "-" that is not zero is an error.
//   - In a key, what is equal comes back the same: a time in UTC, -0 as 0, every NaN as the same one, an
//     empty slice or map as nil, an invalid Null and a lock as zero, and an IPv4 address in 4 bytes.
func For[T any](with ...Override) Serializer[T] {
	inner := make([]typed.Override, len(with))
	for i, o := range with {
		inner[i] = o.inner
	}
	return wrap(typed.For[T](inner...))
}

// An Override gives a type a serializer of its own within [For] or [SortBy]. [Use] makes one.
type Override struct{ inner typed.Override }

// Use has [For] write every T that it meets with s: a protobuf message, an interface, a decimal. T must be the
// very type of the field or element, so a message is usually given as a pointer.
//
// A nil pointer or interface comes back nil and sorts as nil does, and s never sees it. In a key, T has the order
// of the bytes of s. If they have none, as under [JSON] or [OrderedBy], a sorted key gives [ErrUnordered].
//
// For gives a serializer that is not usable if s is not, if T has no size, or if it is given two for one type.
func Use[T any](s Serializer[T]) Override {
	return Override{typed.Use(s.inner())}
}

// JSON serializes with package encoding/json, and so keeps only what that keeps: exported fields,
// and valid UTF-8. It has no order.
func JSON[T any]() Serializer[T] {
	return wrap(typed.JSON[T]())
}

// Binary serializes a type that marshals itself, as in Binary[netip.Addr](). It prefers
// [encoding.BinaryAppender], which saves an allocation. It has no order.
func Binary[T any, P interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}]() Serializer[T] {
	return wrap(typed.Binary[T, P]())
}

// Custom serializes with the caller's functions, which may run on several goroutines at once.
// appendValue must not keep dst, and decode may keep src. It has no order.
func Custom[T any](appendValue func(dst []byte, v T) ([]byte, error), decode func(src []byte) (T, error)) Serializer[T] {
	return wrap(typed.Custom(appendValue, decode))
}

// Convert serializes a T as s serializes to(T), in that order too. It suits named types such as
// [time.Duration].
func Convert[T, U any](s Serializer[U], to func(T) U, from func(U) T) Serializer[T] {
	return wrap(typed.Convert(s.inner(), to, from))
}

// OrderedBy is s with compare as its order. Keys are decoded to be compared, which is many times
// slower than an order that the bytes keep. The order does not carry into [Optional] or [Composite].
func OrderedBy[T any](s Serializer[T], compare func(a, b T) int) Serializer[T] {
	return wrap(typed.OrderedBy(s.inner(), compare))
}

// Descending is s with its order reversed. Absent values stay where [Optional] put them.
func Descending[T any](s Serializer[T]) Serializer[T] {
	return wrap(typed.Descending(s.inner()))
}

// Optional serializes a pointer, with nil before or after all other values.
func Optional[T any](s Serializer[T], place sortkey.Placement) Serializer[*T] {
	return wrap(typed.Optional(s.inner(), place))
}

// A Field is one part of a [Composite].
type Field[T any] struct{ inner typed.Field[T] }

// FieldOf is the part of a T that at points to, serialized by s.
func FieldOf[T, F any](s Serializer[F], at func(*T) *F) Field[T] {
	return Field[T]{typed.FieldOf(s.inner(), at)}
}

// Composite serializes the given fields of a struct, and orders by the first, then by the second,
// and so on. Other fields come back zero. It has an order if the bytes of every field keep one.
// As a value, it keeps of each field what that field's serializer keeps of a value.
func Composite[T any](fields ...Field[T]) Serializer[T] {
	inner := make([]typed.Field[T], len(fields))
	for i, f := range fields {
		inner[i] = f.inner
	}
	return wrap(typed.Composite(inner))
}
