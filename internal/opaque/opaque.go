// Package opaque lets a public type carry an internal value that go doc does not show, and that any package
// of this module can reach. The public type embeds an [Of] through an unexported alias.
package opaque

// Of holds the value. Its methods are unexported, so embedding it adds nothing to the public API.
type Of[T any] struct{ value T }

func (h Of[T]) get() T { return h.value }

func (h *Of[T]) set(value T) { h.value = value }

// A Holder is a type that embeds an Of.
type Holder[T any] interface{ get() T }

// A Pointer points to a Holder.
type Pointer[Public, T any] interface {
	*Public
	set(value T)
}

// Get returns the value inside a public type.
func Get[T any](public Holder[T]) T { return public.get() }

// Wrap returns the public type that carries a value.
func Wrap[Public, T any, P Pointer[Public, T]](value T) Public {
	var public Public
	P(&public).set(value)
	return public
}
