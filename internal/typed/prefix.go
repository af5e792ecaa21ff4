package typed

import (
	"errors"
	"fmt"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/sortkey"
)

var errNoFields = errors.New("a key from JSON, Binary or Custom has no fields")

// KeyPrefix returns the bytes that start every serialized key with the first n fields of key, and no other.
// It counts the bytes of a string, and the elements of a slice or an array. Nil is one field.
func (s Serializer[T]) KeyPrefix(key T, n int) (prefix []byte, err error) {
	defer errs.Recover(&err)
	switch {
	case n < 0:
		err = errors.New("the length is negative")
	case n > 0:
		prefix, err = s.forms.key.prefix(nil, key, n)
	}
	if err != nil {
		return nil, fmt.Errorf("take a key's prefix of length %d: %w", n, errs.Foreign(err))
	}
	return prefix, nil
}

// checkPrefix fails if a key has fewer than n parts, each of which is called unit.
func checkPrefix(n, parts int, unit string) error {
	switch {
	case n <= parts:
		return nil
	case parts == 1:
		return fmt.Errorf("the key has only 1 %s", unit)
	}
	return fmt.Errorf("the key has only %d %ss", parts, unit)
}

// appendPrefix appends the first n parts of v, where n is at least 1.
func (f field[T]) appendPrefix(dst []byte, v T, n int, dir sortkey.Direction) ([]byte, error) {
	if f.prefix != nil {
		return f.prefix(dst, v, n, dir)
	}
	if err := checkPrefix(n, 1, "field"); err != nil {
		return dst, err
	}
	return f.append(dst, v, dir)
}

// plainTextPrefix is for text that is a whole key, and so has no escapes.
func plainTextPrefix[T string | []byte](dst []byte, text T, n int) ([]byte, error) {
	if err := checkPrefix(n, len(text), "byte"); err != nil {
		return dst, err
	}
	return append(dst, text[:n]...), nil
}

// escapedTextPrefix writes the first n bytes as package sortkey does, without the mark that ends them.
func escapedTextPrefix[T string | []byte](dst []byte, text T, n int, dir sortkey.Direction) ([]byte, error) {
	const endSize = 2
	if err := checkPrefix(n, len(text), "byte"); err != nil {
		return dst, err
	}
	dst = sortkey.AppendString(dst, string(text[:n]), dir)
	return dst[:len(dst)-endSize], nil
}
