package merge

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
)

// CombineFunc appends to dst the value that stands for two values of one key.
type CombineFunc = func(dst, key, older, newer []byte) ([]byte, error)

// InPlaceFunc combines two values of one size into the older, or reports false. Package unsafesort documents it.
type InPlaceFunc = func(older, newer []byte) bool

// A Group combines all the values of a key, in a form of its own. It returns a panic as an error.
type Group interface {
	// Add keeps no reference to value.
	Add(value []byte) error
	// Finish appends the result to dst, and leaves the group ready for the next key.
	Finish(dst []byte) ([]byte, error)
}

// Combiner calls a CombineFunc with memory of its own.
type Combiner struct {
	Func    CombineFunc
	InPlace InPlaceFunc
	scratch []byte
	calling bool // one of them has been called and has not returned
}

// Combine returns the combined value, which may be one of the arguments, and is valid until the next call.
// Its caller defers Recover, which would cost too much for each record.
func (c *Combiner) Combine(key, older, newer []byte) ([]byte, error) {
	c.calling = true
	value, err := c.Func(c.scratch[:0], slices.Clip(key), slices.Clip(older), slices.Clip(newer))
	c.calling = false
	if err != nil {
		return nil, fmt.Errorf("combine: %w", errs.Foreign(err))
	}
	// The result cannot serve as the next dst, since it may be mapped memory or the caller's.
	if len(value) > cap(c.scratch) {
		c.scratch = make([]byte, 0, len(value)+len(value)/2+64)
	}
	return value, nil
}

// CombineInPlace calls InPlace, which must not be nil. Its caller defers Recover too.
func (c *Combiner) CombineInPlace(older, newer []byte) bool {
	c.calling = true
	ok := c.InPlace(older, newer)
	c.calling = false
	return ok
}

// Recover turns a panic in Func or InPlace into an error in *err, and lets any other go on.
func (c *Combiner) Recover(err *error) {
	if !c.calling {
		return
	}
	c.calling = false
	if value := recover(); value != nil {
		*err = errs.CallersPanic(value)
	}
}

// WorthCombining reports whether two values of these sizes should be combined now. A Combine copies the
// older one, so short values are combined with each other before a long one is touched again.
func WorthCombining(older, newer int) bool { return older <= 2*newer+256 }

// An accumulator builds the one frame of a key from its values, in their order.
type accumulator struct {
	combiner Combiner
	group    Group  // if not nil, it holds the values
	frame    []byte // the key's first frame up to its value, then the values that wait to be combined
	keyAt    int
	starts   []int // of those values; each is over twice as long as the next
}

func (a *accumulator) use(order *Order) {
	a.combiner.Func = order.Combine
	a.group = nil
	if order.NewGroup != nil {
		a.group = order.NewGroup()
	}
}

func (a *accumulator) start(first []byte) error {
	key, value, _ := serde.SplitKeyed(first)
	valueAt := len(first) - len(value)
	a.keyAt = valueAt - len(key)
	a.starts = append(a.starts[:0], valueAt)
	if a.group != nil {
		a.frame = append(a.frame[:0], first[:valueAt]...)
		return a.group.Add(value)
	}
	a.frame = append(a.frame[:0], first...)
	return nil
}

func (a *accumulator) add(newer []byte) error {
	if a.group != nil {
		return a.group.Add(newer)
	}
	if !WorthCombining(len(a.frame)-a.starts[len(a.starts)-1], len(newer)) {
		a.starts = append(a.starts, len(a.frame))
		a.frame = append(a.frame, newer...)
		return nil
	}
	err := a.combineWithLast(len(a.frame), newer)
	for n := len(a.starts); err == nil && n > 1; n-- {
		if !WorthCombining(a.starts[n-1]-a.starts[n-2], len(a.frame)-a.starts[n-1]) {
			break
		}
		err = a.combineLastTwo()
	}
	return err
}

// combineWithLast combines the last waiting value, which ends at end, with a newer one.
func (a *accumulator) combineWithLast(end int, newer []byte) error {
	start := a.starts[len(a.starts)-1]
	value, err := a.combiner.Combine(a.frame[a.keyAt:a.starts[0]], a.frame[start:end], newer)
	a.frame = append(a.frame[:start], value...)
	return err
}

func (a *accumulator) combineLastTwo() error {
	newerAt := a.starts[len(a.starts)-1]
	a.starts = a.starts[:len(a.starts)-1]
	return a.combineWithLast(newerAt, a.frame[newerAt:])
}

// finish returns the frame, which is valid until the next start.
func (a *accumulator) finish() (_ []byte, err error) {
	if a.group != nil {
		a.frame, err = a.group.Finish(a.frame)
	}
	for err == nil && len(a.starts) > 1 {
		err = a.combineLastTwo()
	}
	if err != nil {
		return nil, err
	}
	body := a.frame[serde.HeaderSize:]
	if _, err := (serde.Record{Value: body}).FrameSize(); err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(a.frame, uint32(len(body)))
	return a.frame, nil
}
