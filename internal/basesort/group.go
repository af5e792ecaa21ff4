package basesort

import (
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/typed"
)

// A group is a merge.Group that decodes each value once, and serializes only the result. To do both for
// every pair would make garbage of many times the values' size, faster than the collector can follow.
type group[V any] struct {
	values  *typed.Coder[V]
	combine func(older, newer V) V
	waiting []sized[V] // each is over twice as large as the next, so that no byte is copied often
}

// A sized value knows how many serialized bytes it was made from.
type sized[V any] struct {
	value V
	size  int
}

func (g *group[V]) Add(serialized []byte) (err error) {
	defer errs.Recover(&err)
	value, err := g.values.Decode(serialized)
	if err != nil {
		return err
	}
	newer := sized[V]{value, len(serialized)}
	for !g.empty() && merge.WorthCombining(g.waiting[len(g.waiting)-1].size, newer.size) {
		older := g.pop()
		newer = sized[V]{g.combine(older.value, newer.value), older.size + newer.size}
	}
	g.waiting = append(g.waiting, newer)
	return nil
}

func (g *group[V]) Finish(dst []byte) ([]byte, error) {
	value, err := g.result()
	if err != nil {
		return nil, err
	}
	return g.values.Append(dst, value)
}

func (g *group[V]) empty() bool { return len(g.waiting) == 0 }

// result leaves the group empty.
func (g *group[V]) result() (value V, err error) {
	defer errs.Recover(&err)
	value = g.pop().value
	for !g.empty() {
		value = g.combine(g.pop().value, value)
	}
	return value, nil
}

func (g *group[V]) pop() sized[V] {
	last := len(g.waiting) - 1
	popped := g.waiting[last]
	g.waiting[last] = sized[V]{} // so that it can be collected
	g.waiting = g.waiting[:last]
	return popped
}
