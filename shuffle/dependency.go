package shuffle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/tungsort/tungsort"
	"github.com/tungsort/tungsort/internal/typed"
)

// A Dependency describes a shuffle that takes pairs of K and V, and gives pairs of K and C. Without
// an aggregator, C is V.
type Dependency[K, V, C any] struct {
	Partitioner Partitioner[K]
	Keys        tungsort.Serializer[K]
	Values      tungsort.Serializer[V]
	// Ordered makes readers sort, stably, in the order of Keys. [tungsort.OrderedBy] gives any order.
	Ordered bool
	// Aggregator, if not nil, folds the values of each key into one C. Keys are told apart by their bytes,
	// so a type whose equal values [tungsort.For] may write differently, such as big.Rat, is refused.
	Aggregator *Aggregator[V, C]
	// MapSideCombine has map tasks combine too, so that less is written. It needs an Aggregator.
	MapSideCombine bool
	// Writer forces a kind of writer. One that does not fit is an error.
	Writer WriterKind
}

// An Aggregator folds values into a combiner, in map order and then in their order of arrival. The
// result must not depend on where that sequence is cut. The functions may change and return their
// first argument.
//
// Combiners must keep all of a C. A spill or a fold that would lose a part, such as an unexported field
// under [tungsort.JSON], is an error that names the part.
type Aggregator[V, C any] struct {
	CreateCombiner func(first V) C
	MergeValue     func(combiner C, next V) C
	MergeCombiners func(older, newer C) C
	Combiners      tungsort.Serializer[C]
}

// plan is a checked Dependency, in the forms that sorters take.
type plan[K, V, C any] struct {
	Aggregator[V, C] // without one, only CreateCombiner and Combiners are set, and change nothing

	partitioner       Partitioner[K]
	keys              typed.Serializer[K]
	values            typed.Serializer[V]
	compare           func(a, b []byte) int // nil for byte order
	ordered, combines bool
	mapSide           bool
}

func newPlan[K, V, C any](d Dependency[K, V, C]) (*plan[K, V, C], error) {
	p := &plan[K, V, C]{
		partitioner: d.Partitioner, keys: typed.Unwrap(d.Keys), values: typed.Unwrap(d.Values),
		ordered: d.Ordered, combines: d.Aggregator != nil, mapSide: d.MapSideCombine,
	}
	if err := p.setAggregator(d); err != nil {
		return nil, err
	}
	if err := cmp.Or(p.keys.Err(), p.values.Err(), p.combiners().Err()); err != nil {
		return nil, err
	}
	if err := p.keys.CheckEquality(); err != nil && p.combines {
		return nil, err
	}
	if p.ordered {
		order, err := p.keys.Order()
		if err != nil {
			return nil, err
		}
		if p.compare = p.keys.Key().Comparer(order); order != nil && p.combines {
			p.compare = thenByBytes(p.compare)
		}
	}
	return p, checkPartitioner(d.Partitioner)
}

func (p *plan[K, V, C]) setAggregator(d Dependency[K, V, C]) error {
	if d.Aggregator != nil {
		if p.Aggregator = *d.Aggregator; p.CreateCombiner == nil || p.MergeValue == nil || p.MergeCombiners == nil {
			return errors.New("an aggregator needs CreateCombiner, MergeValue and MergeCombiners")
		}
		return nil
	}
	if d.MapSideCombine {
		return errors.New("map-side combining needs an aggregator")
	}
	unchanged, ok := any(Aggregator[V, V]{CreateCombiner: identity[V], Combiners: d.Values}).(Aggregator[V, C])
	if !ok {
		return fmt.Errorf("a %T has no aggregator, so its last two types must be the same", d)
	}
	p.Aggregator = unchanged
	return nil
}

func identity[T any](v T) T { return v }

// thenByBytes keeps apart keys that an order takes for equal, so that they are not combined.
func thenByBytes(compare func(a, b []byte) int) func(a, b []byte) int {
	return func(a, b []byte) int {
		if c := compare(a, b); c != 0 {
			return c
		}
		return bytes.Compare(a, b)
	}
}

func (p *plan[K, V, C]) combiners() typed.Serializer[C] { return typed.Unwrap(p.Combiners) }

// foldValue gives the combiner that follows from a key's current one, if it has one, and value.
func (p *plan[K, V, C]) foldValue(current C, found bool, value V) C {
	if found {
		return p.MergeValue(current, value)
	}
	return p.CreateCombiner(value)
}

// foldCombiner is foldValue for what a map task has combined already.
func (p *plan[K, V, C]) foldCombiner(current C, found bool, newer C) C {
	if found {
		return p.MergeCombiners(current, newer)
	}
	return newer
}
