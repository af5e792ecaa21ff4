package basesort

import (
	"context"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/typed"
)

// minGrant is what the sorter can hold however short the pool is.
const minGrant = 64 << 10

// lane is the pairs that are in no run yet, and the memory that covers them. The set's lock guards it.
type lane[V any] struct {
	set        *runset.Set
	newCoder   func() *typed.Coder[V]
	spillAfter int
	poolLimit  int64

	buffer  buffer[V]
	grant   int64
	hasRuns bool
	reading int // the number of the open reading, or 0
}

// insert changes the buffer, and spills it if the pool does not cover its new size.
func (l *lane[V]) insert(change func()) (err error) {
	defer errs.Contain(&err)
	change()
	if l.buffer.sizing.walked {
		l.buffer.walkIfDue(l.poolLimit)
	}
	ctx := l.set.Life
	if l.buffer.sizing.updates < l.spillAfter {
		if l.buffer.size() <= l.grant {
			return nil
		}
		if err := l.coverSize(ctx); err != pagepool.ErrRefused {
			return err
		}
	}
	if err := l.spill(ctx, runset.ForBudget); err != nil {
		return err
	}
	return l.set.Compact(ctx)
}

// coverSize asks for twice the buffer's size. Like Spark, it makes do with less if that is enough for now.
func (l *lane[V]) coverSize(ctx context.Context) error {
	account, size := l.set.Account, l.buffer.size()
	more := minGrant - l.grant
	if size > minGrant {
		if err := l.set.Prepare(ctx); err != nil { // first, so that a spill needs no new memory
			return err
		}
		more = 2*size - l.grant
	}
	err := account.Reserve(ctx, more)
	if err == pagepool.ErrRefused {
		more = min(more, account.Usage().Available-l.set.Headroom())
		if l.grant+more >= size {
			err = account.Reserve(ctx, more)
		}
	}
	if err == nil {
		l.grant += more
	}
	return err
}

func (l *lane[V]) spill(ctx context.Context, why runset.Cause) error {
	if err := l.Flush(ctx); err != nil {
		return err
	}
	return l.set.Spill(ctx, why)
}

// EndAdding implements runset.Lane.
func (l *lane[V]) EndAdding() error { return nil }

// Finish implements runset.Lane. Folding makes garbage, which the collector lets grow in proportion to
// what is live. So a buffer that would be folded with runs is spilled first.
func (l *lane[V]) Finish(ctx context.Context) error {
	if l.hasRuns && l.set.Order().Combine != nil {
		return l.spill(ctx, runset.ForReading)
	}
	return l.Flush(ctx)
}

// Flush implements runset.Lane. The buffer becomes a run, and takes its grant along.
func (l *lane[V]) Flush(ctx context.Context) error {
	if l.buffer.count == 0 {
		return nil
	}
	if err := l.buffer.sort(ctx, l.set.Order()); err != nil {
		return err
	}
	if len(l.buffer.order) > 0 {
		size := l.buffer.size()
		r := &heapRun[V]{lane: l, buffer: l.buffer, size: size, grant: min(size, l.grant)}
		r.buffer.positions = nil
		l.grant -= r.grant
		l.set.Add(r)
		l.hasRuns = true
	}
	l.Drop()
	return nil
}

// Drop implements runset.Lane.
func (l *lane[V]) Drop() {
	if l.grant > 0 {
		l.set.Account.Release(l.grant)
	}
	l.grant = 0
	l.buffer = buffer[V]{}
}

// take moves the first entries out of the buffer, unless there are runs to merge them with.
func (l *lane[V]) take(ctx context.Context, dst []entry[V]) ([]entry[V], error) {
	if l.hasRuns {
		return nil, nil
	}
	b := &l.buffer
	if err := b.sort(ctx, l.set.Order()); err != nil {
		return nil, err
	}
	var none V
	for ; len(b.order) > 0 && len(dst) < cap(dst); b.order = b.order[1:] {
		e := b.inOrder(0)
		dst = append(dst, *e)
		e.value = none // so that it can be collected once the caller has done with it
	}
	return dst, errs.Cause(ctx)
}
