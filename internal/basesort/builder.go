package basesort

import (
	"context"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/typed"
)

// minGrant is what the sorter can hold however short the pool is.
const minGrant = 64 << 10

// builder is the pairs that are in no run yet, and the memory that covers them. The set's turn guards it.
type builder[V any] struct {
	set        *runset.Set
	newCoder   func() *typed.Coder[V]
	spillAfter int
	poolLimit  int64

	buffer  buffer[V]
	grant   int64
	hasRuns bool
	reading atomic.Int64 // the number of the open reading, or 0
}

// insert changes the buffer, and spills it if the pool does not cover its new size.
func (b *builder[V]) insert(change func()) (err error) {
	defer errs.Contain(&err)
	change()
	if b.buffer.sizing.walked {
		b.buffer.walkIfDue(b.poolLimit)
	}
	ctx := b.set.Life
	if b.buffer.sizing.updates < b.spillAfter {
		if b.buffer.size() <= b.grant {
			return nil
		}
		if err := b.coverSize(ctx); err != pagepool.ErrRefused {
			return err
		}
	}
	return b.spill(ctx, runset.ForBudget)
}

// coverSize asks for twice the buffer's size. Like Spark, it makes do with less if that is enough for now.
func (b *builder[V]) coverSize(ctx context.Context) error {
	account, size := b.set.Account, b.buffer.size()
	more := minGrant - b.grant
	if size > minGrant {
		if err := b.set.Prepare(ctx, 8*size); err != nil { // first, so that a spill needs no new memory
			return err
		}
		more = 2*size - b.grant
	}
	err := account.Reserve(ctx, more)
	if err == pagepool.ErrRefused {
		more = min(more, account.Usage().Available-b.set.Planner.Headroom(b.set.State()))
		if b.grant+more >= size {
			err = account.Reserve(ctx, more)
		}
	}
	if err == nil {
		b.grant += more
	}
	return err
}

func (b *builder[V]) spill(ctx context.Context, why runset.Cause) error {
	if err := b.Flush(ctx, 0, runset.ForBudget); err != nil {
		return err
	}
	return b.set.Spill(ctx, why)
}

// EndAdding implements runset.Builder.
func (b *builder[V]) EndAdding() error { return nil }

// Finish implements runset.Builder. Combining makes garbage, which the collector lets grow in proportion to
// what is live. So a buffer that would be combined with runs is spilled first.
func (b *builder[V]) Finish(ctx context.Context) error {
	if b.hasRuns && b.set.Order().Combines() {
		return b.spill(ctx, runset.ForReading)
	}
	return b.Flush(ctx, 0, runset.ForBudget)
}

// Flush implements runset.Builder. The whole buffer becomes a run, and takes its grant along.
func (b *builder[V]) Flush(ctx context.Context, _ int64, _ runset.Cause) error {
	if b.buffer.count == 0 {
		return nil
	}
	if err := b.buffer.sort(ctx, b.set.Order()); err != nil {
		return err
	}
	if len(b.buffer.order) > 0 {
		size := b.buffer.size()
		r := &heapRun[V]{builder: b, buffer: b.buffer, size: size, grant: min(size, b.grant)}
		r.buffer.positions = nil
		b.grant -= r.grant
		b.set.Add(r, 0)
		b.hasRuns = true
	}
	b.Drop()
	return nil
}

// Drop implements runset.Builder.
func (b *builder[V]) Drop() {
	if b.grant > 0 {
		b.set.Account.Release(b.grant)
	}
	b.grant = 0
	b.buffer = buffer[V]{}
}

// take moves the first entries out of the buffer, unless there are runs to merge them with.
func (b *builder[V]) take(ctx context.Context, dst []entry[V]) ([]entry[V], error) {
	if b.hasRuns {
		return nil, nil
	}
	buffer := &b.buffer
	if err := buffer.sort(ctx, b.set.Order()); err != nil {
		return nil, err
	}
	var none V
	for ; len(buffer.order) > 0 && len(dst) < cap(dst); buffer.order = buffer.order[1:] {
		e := buffer.inOrder(0)
		dst = append(dst, *e)
		e.value = none // so that it can be collected once the caller has done with it
	}
	return dst, errs.Cause(ctx)
}
