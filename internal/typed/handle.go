package typed

import "github.com/tungsort/tungsort/internal/opaque"

// A Handle is what tungsort.Serializer embeds. It has no type parameter, since go doc shows an embedded
// type that has one.
type Handle = opaque.Of[any]

// public is tungsort.Serializer[T], which this package cannot import. DecodeKey ties it to T.
type public[T any] interface {
	opaque.Holder[any]
	DecodeKey(src []byte) (T, error)
}

// Unwrap returns the serializer inside a tungsort.Serializer.
func Unwrap[T any, Public public[T]](p Public) Serializer[T] {
	s, _ := opaque.Get[any](p).(Serializer[T]) // the zero Handle gives the zero Serializer
	return s
}

// Wrap makes a Public, which is tungsort.Serializer[T], of s.
func Wrap[Public public[T], T any, Pointer opaque.Pointer[Public, any]](s Serializer[T]) Public {
	return opaque.Wrap[Public, any, Pointer](s)
}
