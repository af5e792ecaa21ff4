package merge

import (
	"bytes"
	"context"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/store"
)

// A Join pairs the records of two readings whose keys are equal. It calls its functions in the order of
// the keys, then of the left records, then of the right ones, and ends at the first error of any. Their
// arguments are valid until they return.
type Join struct {
	// Compare has the left input as 0.
	Compare InputCompare
	// Both is called for each pair. If it is nil, LeftMatched is called for each left record that would have one,
	// unless that is nil too.
	Both        func(left *store.Record, rightValue []byte) error
	LeftMatched func(*store.Record) error
	// LeftOnly and RightOnly are called for a record whose key the other side lacks. Either may be nil.
	LeftOnly, RightOnly func(*store.Record) error
}

// RunJoin closes both readings. One key's records may be larger than memory on either side: its right
// values are kept on the heap while that side's budget has room, and are otherwise read again for each
// further left record.
func RunJoin[R Reading[R]](ctx context.Context, join Join, left, right R) error {
	defer left.Close()
	defer right.Close()
	j := &joiner[R]{Join: join, ctx: ctx, left: side[R]{Reading: left, Input: 0}, right: side[R]{Reading: right, Input: 1}}
	right.Retain()
	if err := StartTogether(left, right); err != nil {
		return err
	}
	if err := j.left.advance(); err != nil {
		return err
	}
	if err := j.right.advance(); err != nil {
		return err
	}
	for j.mayYieldMore() {
		right.Pass()
		order, err := j.compareSides()
		switch {
		case err != nil:
		case order < 0:
			err = j.pass(&j.left, j.LeftOnly)
		case order > 0:
			err = j.pass(&j.right, j.RightOnly)
		case j.Both == nil:
			err = j.skipMatch()
		default:
			err = j.joinKey()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type joiner[R Reading[R]] struct {
	Join
	ctx         context.Context
	left, right side[R]
	key         []byte // of the first right record that matches the current left one
	kept        keptValues
}

func (j *joiner[R]) mayYieldMore() bool {
	if j.left.Ended {
		return !j.right.Ended && j.RightOnly != nil
	}
	return !j.right.Ended || j.LeftOnly != nil
}

// compareSides counts a side that has ended as the later one.
func (j *joiner[R]) compareSides() (int, error) {
	switch {
	case j.right.Ended:
		return -1, nil
	case j.left.Ended:
		return 1, nil
	}
	return j.compare(&j.left, j.right.Key)
}

// compare orders the key that a side is at and a right key.
func (j *joiner[R]) compare(s *side[R], rightKey []byte) (int, error) {
	if j.Compare == nil {
		return bytes.Compare(s.Key, rightKey), nil
	}
	return j.Compare(s.Input, s.Key, j.right.Input, rightKey)
}

// pass moves past a record that is not paired. use may be nil.
func (j *joiner[R]) pass(s *side[R], use func(*store.Record) error) error {
	if use != nil {
		if err := use(&s.Record); err != nil {
			return err
		}
	}
	return s.advance()
}

// skipMatch moves both sides past the key that they are at.
func (j *joiner[R]) skipMatch() error {
	j.key = append(j.key[:0], j.right.Key...)
	if err := j.skipKey(&j.left, j.LeftMatched); err != nil {
		return err
	}
	return j.skipKey(&j.right, nil)
}

func (j *joiner[R]) skipKey(s *side[R], use func(*store.Record) error) error {
	for {
		if err := j.pass(s, use); err != nil {
			return err
		}
		if more, err := j.atKey(s); !more {
			return err
		}
	}
}

// joinKey pairs the records of the key that both sides are at, and moves both past it.
func (j *joiner[R]) joinKey() error {
	j.key = append(j.key[:0], j.right.Key...)
	j.kept.reset()
	if err := j.matchFrom(&j.right, true); err != nil {
		return err
	}
	for {
		if err := j.left.advance(); err != nil {
			return err
		}
		if more, err := j.atKey(&j.left); !more {
			return err
		}
		if err := j.matchAgain(); err != nil {
			return err
		}
	}
}

func (j *joiner[R]) atKey(s *side[R]) (bool, error) {
	if s.Ended {
		return false, nil
	}
	order, err := j.compare(s, j.key)
	return order == 0 && err == nil, err
}

// matchFrom pairs the current left record with right ones, until their side has left the key.
func (j *joiner[R]) matchFrom(right *side[R], keep bool) error {
	for {
		if more, err := j.atKey(right); !more {
			return err
		}
		if keep {
			j.kept.add(right.Value, right.Reading.Hold)
		}
		if err := j.Both(&j.left.Record, right.Value); err != nil {
			return err
		}
		if err := right.advance(); err != nil {
			return err
		}
	}
}

// matchAgain pairs a further left record with the key's right values.
func (j *joiner[R]) matchAgain() error {
	if !j.kept.afford(0, j.right.Reading.Hold) {
		again := side[R]{Reading: j.right.Reading.Again(j.ctx, j.key), Input: j.right.Input}
		defer again.Reading.Close()
		if err := again.advance(); err != nil {
			return err
		}
		return j.matchFrom(&again, false)
	}
	if len(j.kept.ends) > 1 && j.ctx.Err() != nil { // one step of the left reader could otherwise yield millions of rows
		return errs.Cause(j.ctx)
	}
	start := int32(0)
	for _, end := range j.kept.ends {
		if err := j.Both(&j.left.Record, j.kept.bytes[start:end]); err != nil {
			return err
		}
		start = end
	}
	return nil
}

// keptValues holds the serialized values of one key, unless they are too many.
type keptValues struct {
	bytes      []byte
	ends       []int32 // of each value in bytes
	overflowed bool
}

// keptFree is how much is kept without asking the budget.
const keptFree = 64 << 10

func (k *keptValues) reset() { *k = keptValues{bytes: k.bytes[:0], ends: k.ends[:0]} }

func (k *keptValues) add(value []byte, hold func(int64) bool) {
	grows := len(value) > cap(k.bytes)-len(k.bytes) || len(k.ends) == cap(k.ends)
	if k.overflowed || grows && !k.afford(len(value), hold) {
		return
	}
	k.bytes = append(k.bytes, value...)
	k.ends = append(k.ends, int32(len(k.bytes)))
}

// afford drops the values unless the budget holds them with that many more bytes. They count twice, for the
// slices that they have outgrown.
func (k *keptValues) afford(more int, hold func(int64) bool) bool {
	const endSize, most = 4, 1 << 30
	size := int64(cap(k.bytes)) + int64(more) + endSize*int64(cap(k.ends))
	if size > keptFree && (size > most || !hold(2*size)) {
		*k = keptValues{overflowed: true}
	}
	return !k.overflowed
}
