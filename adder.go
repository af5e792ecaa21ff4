package tungsort

import (
	"cmp"

	"github.com/tungsort/tungsort/internal/builder"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/typed"
)

// An Adder adds pairs to a [Sorter] from one goroutine at a time, while other adders do so from theirs.
// Its pairs keep their order among equal keys, and come before any that are added after its Close returns.
// Between open adders, that order is not defined. The sorter's own Add counts as an adder that the first
// read closes.
type Adder[K, V any] struct {
	entrance entrance[K, V]
	sorter   *Sorter[K, V]
}

// NewAdder opens an adder, which must be closed before the sorter is read or committed. It is safe from
// any goroutine, never waits, and is cheap enough to call for each request. An adder takes 20 KiB of the
// budget, and the error is [ErrBudget] if that does not fit. It takes them at its first Add, which can
// therefore fail in the same way if others have filled the pool meanwhile.
func (s *Sorter[K, V]) NewAdder() (*Adder[K, V], error) {
	engine, err := s.engine.NewAdder()
	if err != nil {
		return nil, err
	}
	a := &Adder[K, V]{sorter: s}
	a.entrance.open(engine, s)
	return a, nil
}

// Add is like [Sorter.Add]. A large pair that has to wait for those of other adders is serialized twice.
func (a *Adder[K, V]) Add(key K, value V) error { return a.entrance.add(key, value) }

// Close hands the adder's last pairs to the sorter, so its error matters as much as Add's. It may be
// called twice.
func (a *Adder[K, V]) Close() error {
	// After an overlap, pairs may be lost or mixed up, so the sorter must not be read.
	overlap := a.sorter.engine.Set.Fail(a.entrance.guard.Check())
	return cmp.Or(overlap, a.entrance.engine.Close())
}

// An entrance serializes the pairs of one adder for the engine.
type entrance[K, V any] struct {
	guard  errs.Guard // of the encoders, which are used before the engine can notice an overlap
	engine *builder.Adder
	keys   *typed.Encoder[K]
	values *typed.Encoder[V]
	sorter *Sorter[K, V]
	// largePairs is the sorter's count at the previous pair, or -1, since nothing is known of the first.
	largePairs int64

	_ [64]byte // so that the guards of two adders are never in one cache line
}

func (e *entrance[K, V]) open(engine *builder.Adder, s *Sorter[K, V]) {
	e.engine = engine
	e.keys = s.pairs.keys.KeyEncoder()
	e.values = s.pairs.values.ValueEncoder()
	e.sorter = s
	e.largePairs = -1
}

// largePair is the most memory that a serialized pair may hold without a turn. No budget counts that memory, and
// any number of adders may be waiting in the engine.
const largePair = 16 << 10

func (e *entrance[K, V]) add(key K, value V) error {
	if err := e.guard.Enter(); err != nil {
		return err
	}
	if count := e.sorter.largePairs.Load(); count != e.largePairs { // this one may be large too
		e.largePairs = count
		return e.guard.Leave(e.addInTurn(key, value))
	}
	return e.guard.Leave(e.serialize(key, value, false))
}

func (e *entrance[K, V]) addInTurn(key K, value V) error {
	turns, life := e.sorter.turns, e.sorter.pairs.set.Life
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
		return e.serialize(key, value, true)
	case <-life.Done():
		return errs.Cause(life)
	}
}

// serialize adds a pair. If that is large and has to wait for its turn, it is serialized again then.
func (e *entrance[K, V]) serialize(key K, value V, inTurn bool) error {
	k, keyBuffer, err := e.keys.Encode(key)
	if err != nil {
		return err
	}
	v, valueBuffer, err := e.values.Encode(value)
	if err != nil {
		return err
	}
	added := true
	if cap(k)+cap(v) <= largePair {
		err = e.engine.AddKeyed(0, k, v)
	} else {
		added, err = e.addLarge(k, v, inTurn)
	}
	keyBuffer.Release()
	valueBuffer.Release()
	if !added {
		return e.addInTurn(key, value)
	}
	return err
}

// addLarge reports false if the pair has no turn, and none is free.
func (e *entrance[K, V]) addLarge(k, v []byte, inTurn bool) (added bool, _ error) {
	e.sorter.largePairs.Add(1)
	if turns := e.sorter.turns; !inTurn {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		default:
			return false, nil
		}
	}
	return true, e.engine.AddKeyed(0, k, v)
}
