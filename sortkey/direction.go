package sortkey

import (
	"errors"
	"fmt"
)

// Direction is the order of one field.
type Direction bool

// The two directions. The zero value is Ascending.
const (
	Ascending  Direction = false
	Descending Direction = true
)

// ErrMalformed is wrapped by every decoder's error.
var ErrMalformed = errors.New("sortkey: malformed key")

// mask turns ascending bits into the direction's, and back, by exclusive or.
func (d Direction) mask() uint64 {
	if d == Descending {
		return 1<<64 - 1
	}
	return 0
}

func errCut(need int, src []byte) error {
	return fmt.Errorf("%w: a field needs %d bytes and %d are left", ErrMalformed, need, len(src))
}
