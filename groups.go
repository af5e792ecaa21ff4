package tungsort

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"runtime"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/store"
)

var errGroupPassed = errors.New("a group's values were read after its step of the iteration")

// A Group is the pairs whose keys are equal or, from [GroupBy], belong together.
type Group[K, V any] struct {
	// Key is that of the group's first pair, or what the function given to GroupBy made of it.
	Key K
	// Values reads the values one by one, in the sort's order. It works only until the next
	// group, and a second loop goes on where the first one stopped.
	Values iter.Seq2[V, error]
}

// GroupBy yields each stretch of consecutive pairs for whose keys group gives the same result, such as the
// pairs of one user where keys are a user and a time. A result may come again after others. It never holds
// a group's pairs together, so they may be larger than memory. An error among them is yielded by both sequences.
func GroupBy[K, V any, G comparable](ctx context.Context, s Sorted[K, V], group func(K) G) iter.Seq2[Group[G, Pair[K, V]], error] {
	return endingInError(func(emit func(Group[G, Pair[K, V]]) bool) error {
		if group == nil {
			return errors.New("the group function is nil")
		}
		pairs, err := sourceOf(s)
		if err != nil {
			return err
		}
		defer runtime.KeepAlive(pairs)
		return emitGroups(pairs.set.Read(ctx), &byFunction[K, V, G]{pairs: pairs, group: group}, emit)
	})
}

func (s *source[K, V]) groups(ctx context.Context) iter.Seq2[Group[K, V], error] {
	return endingInError(func(emit func(Group[K, V]) bool) error {
		if err := s.check(); err != nil {
			return err
		}
		defer runtime.KeepAlive(s)
		return emitGroups(s.set.Read(ctx), &byKey[K, V]{pairs: s, compare: s.compare()}, emit)
	})
}

// A grouping says where groups start, and what is yielded of them. Each record goes to continues first.
type grouping[G, E any] interface {
	// continues reports whether a key belongs to the latest group, if there is one.
	continues(key []byte) (bool, error)
	// begin starts a group at a key.
	begin(key []byte) (G, error)
	element(value []byte) (E, error)
}

// byKey groups the values of equal keys.
type byKey[K, V any] struct {
	pairs   *source[K, V]
	compare run.Compare
	key     []byte // of the latest group
	begun   bool
}

func (g *byKey[K, V]) continues(key []byte) (bool, error) {
	return g.begun && (bytes.Equal(g.key, key) || g.compare != nil && g.compare(g.key, key) == 0), nil
}

func (g *byKey[K, V]) begin(key []byte) (K, error) {
	g.key = append(g.key[:0], key...)
	g.begun = true
	return g.pairs.keyDecoder.Decode(key)
}

func (g *byKey[K, V]) element(value []byte) (V, error) { return g.pairs.valueDecoder.Decode(value) }

// byFunction groups the pairs for which a function gives the same result.
type byFunction[K, V any, G comparable] struct {
	pairs   *source[K, V]
	group   func(K) G
	current G // of the latest group
	key     K // of the latest record
	result  G // of key
}

func (g *byFunction[K, V, G]) continues(key []byte) (_ bool, err error) {
	g.key, err = g.pairs.keyDecoder.Decode(key)
	if err != nil {
		return false, err
	}
	g.result = g.group(g.key)
	return g.result == g.current, nil
}

func (g *byFunction[K, V, G]) begin([]byte) (G, error) {
	g.current = g.result
	return g.current, nil
}

func (g *byFunction[K, V, G]) element(value []byte) (Pair[K, V], error) {
	decoded, err := g.pairs.valueDecoder.Decode(value)
	return Pair[K, V]{g.key, decoded}, err
}

// emitGroups closes records.
func emitGroups[G, E any](records *runset.Records, by grouping[G, E], emit func(Group[G, E]) bool) error {
	defer records.Close()
	c := groupCursor[G, E]{records: records, by: by}
	defer func() { c.group++ }() // so that the last group's values have been passed too
	for c.nextGroup() {
		key, err := by.begin(c.record.Key)
		if err != nil {
			return err
		}
		if !emit(Group[G, E]{key, c.elements()}) {
			return nil
		}
	}
	return c.err
}

// groupCursor walks sorted records, and stops at the start of each group.
type groupCursor[G, E any] struct {
	records *runset.Records
	by      grouping[G, E]

	group  int64 // how many have begun
	record store.Record
	at     position // of record
	err    error
}

type position int

const (
	delivered position = iota
	inGroup
	inNextGroup
	atEnd
)

func (c *groupCursor[G, E]) elements() iter.Seq2[E, error] {
	group := c.group
	return func(yield func(E, error) bool) {
		var element, none E
		for c.group == group && c.nextInGroup() { // under iter.Pull, the group can pass between two values
			element, c.err = c.by.element(c.record.Value)
			if c.err == nil && !yield(element, nil) {
				return
			}
		}
		if c.group != group {
			yield(none, errGroupPassed)
		} else if c.err != nil {
			yield(none, c.err)
		}
	}
}

// nextGroup passes over what is left of the current group.
func (c *groupCursor[G, E]) nextGroup() bool {
	for c.nextInGroup() {
		continue
	}
	if c.err != nil || c.at == atEnd {
		return false
	}
	c.group++
	c.at = inGroup
	return true
}

func (c *groupCursor[G, E]) nextInGroup() bool {
	if c.at == delivered && c.err == nil {
		c.at, c.err = c.advance()
	}
	if c.at != inGroup || c.err != nil {
		return false
	}
	c.at = delivered
	return true
}

func (c *groupCursor[G, E]) advance() (at position, err error) {
	defer errs.Recover(&err)
	c.record, err = c.records.Next()
	if err == io.EOF {
		return atEnd, nil
	}
	if err != nil {
		return atEnd, err
	}
	continues, err := c.by.continues(c.record.Key)
	if continues && c.group > 0 {
		return inGroup, err
	}
	return inNextGroup, err
}
