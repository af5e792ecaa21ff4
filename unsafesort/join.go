package unsafesort

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/partfile"
)

// JoinFuncs are what [Join] calls, on its caller's goroutine. Their arguments are valid until they return,
// and must not be changed. Where one is nil, its records are skipped.
type JoinFuncs struct {
	// Both is called for each left and right record with equal keys.
	Both func(left partfile.Record, rightValue []byte) error
	// LeftMatched, in place of Both, is called once for each left record whose key the right sorter has: a semi join.
	LeftMatched func(partfile.Record) error
	// LeftOnly and RightOnly are called for each record whose key the other sorter lacks.
	LeftOnly, RightOnly func(partfile.Record) error
}

// Join pairs the records of two sorters that have equal keys. It calls f in the order of the keys, then of
// the left records, then of the right ones. The first error of f ends it, and is returned as it is.
//
// Each sorter must have one partition, and neither Compare nor ArrivalOrder. Join is a read of both, each
// within its own budget, and leaves them open. One sorter may be both, unless it has [Options].ReadOnce.
//
// A key's values may be larger than memory on either side. Join keeps the current key's right values in
// memory: 64 KiB, and more while that sorter's budget has room to spare. Past that, it reads them again for
// each further left record.
func Join(ctx context.Context, left, right *KeySorter, f JoinFuncs) error {
	defer runtime.KeepAlive(left)
	defer runtime.KeepAlive(right)
	if err := left.checkJoinable(); err != nil {
		return fmt.Errorf("cannot join the left sorter: %w", err)
	}
	if err := right.checkJoinable(); err != nil {
		return fmt.Errorf("cannot join the right sorter: %w", err)
	}
	if f.Both != nil && f.LeftMatched != nil {
		return errors.New("cannot join with both Both and LeftMatched")
	}
	lefts, rights := left.engine.Set, right.engine.Set
	if lefts == rights && lefts.Config.ReadOnce {
		return fmt.Errorf("%w, so it cannot be both sides of a join", ErrReadOnce)
	}
	join := merge.Join{LeftMatched: forUnpaired(f.LeftMatched), LeftOnly: forUnpaired(f.LeftOnly), RightOnly: forUnpaired(f.RightOnly)}
	if f.Both != nil {
		join.Both = func(r *store.Record, rightValue []byte) error { return f.Both(partfile.Record(*r), rightValue) }
	}
	return merge.RunJoin(ctx, join, lefts.Read(ctx), rights.Read(ctx))
}

func (s *KeySorter) checkJoinable() error {
	if s == nil || s.engine == nil {
		return errors.New("it is nil, or was not made by NewKeySorter")
	}
	switch config := s.engine.Set.Config; {
	case config.Partitions > 1:
		return fmt.Errorf("it has %d partitions, and a join needs one", config.Partitions)
	case s.engine.Set.Order().Compare != nil:
		return errors.New("it has the option Compare, and a join needs keys in byte order")
	case !config.ByKey:
		return errors.New("it has the option ArrivalOrder, and a join needs keys in byte order")
	}
	return nil
}

// forUnpaired keeps nil as nil, which lets a join end as soon as the other side has.
func forUnpaired(use func(partfile.Record) error) func(*store.Record) error {
	if use == nil {
		return nil
	}
	return func(r *store.Record) error { return use(partfile.Record(*r)) }
}
