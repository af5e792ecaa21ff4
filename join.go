package tungsort

import (
	"context"
	"fmt"
	"iter"
	"runtime"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/typed"
)

// JoinKind says what [Join] does with a pair whose key the other input lacks.
type JoinKind int

// InnerJoin leaves out such pairs.
const InnerJoin JoinKind = 0

// LeftJoin yields those of the left input too.
const LeftJoin JoinKind = 1

// FullJoin yields those of both inputs too.
const FullJoin JoinKind = 2

// Joined is one row of a join. Its key and values are the caller's to keep.
type Joined[K, L, R any] struct {
	// Key is the left pair's if there is one.
	Key K
	// Left is zero unless HasLeft.
	Left L
	// Right is zero unless HasRight.
	Right             R
	HasLeft, HasRight bool
}

// Join yields a row for each left and right pair with equal keys, and stops after an error. Rows come in
// the order of their keys, then of the left pairs, then of the right pairs. The inputs must order their keys
// alike, as for [Merge]. Each is read within its own budget, and is left open. One sorter may be both
// inputs, unless it has [Options].ReadOnce.
//
// A key's values may be larger than memory on either side. Join keeps the current key's right values in
// memory: 64 KiB, and more while that input's budget has room to spare. Past that, it reads them again for
// each further left value.
func Join[K, L, R any](ctx context.Context, left Sorted[K, L], right Sorted[K, R], kind JoinKind) iter.Seq2[Joined[K, L, R], error] {
	return endingInError(func(emit func(Joined[K, L, R]) bool) error {
		rows := &joinedRows[K, L, R]{emit: emit}
		defer runtime.KeepAlive(rows)
		join, err := rows.plan(left, right, kind)
		if err != nil {
			return err
		}
		return unlessStopped(merge.RunJoin(ctx, join, rows.lefts.set.Read(ctx), rows.rights.set.Read(ctx)))
	})
}

// joinedRows decodes the records of one loop over a join.
type joinedRows[K, L, R any] struct {
	emit   func(Joined[K, L, R]) bool
	lefts  *source[K, L]
	rights *source[K, R]
}

// plan checks that the inputs can be joined, and takes them.
func (j *joinedRows[K, L, R]) plan(left Sorted[K, L], right Sorted[K, R], kind JoinKind) (join merge.Join, err error) {
	if kind < InnerJoin || kind > FullJoin {
		return join, fmt.Errorf("unknown kind of join %d", kind)
	}
	j.lefts, err = sourceOf(left)
	if err != nil {
		return join, err
	}
	j.rights, err = sourceOf(right)
	if err != nil {
		return join, err
	}
	if err := checkUsedOnce(j.lefts.set, j.rights.set); err != nil {
		return join, err
	}
	order, err := typed.Agree(j.lefts.keys, j.rights.keys)
	if err != nil {
		return join, err
	}
	join = merge.Join{Compare: order.Comparer(), Both: j.both}
	if kind != InnerJoin {
		join.LeftOnly = j.leftOnly
	}
	if kind == FullJoin {
		join.RightOnly = j.rightOnly
	}
	return join, nil
}

func (j *joinedRows[K, L, R]) leftOnly(record *store.Record) error {
	pair, err := j.lefts.decode(record.Key, record.Value)
	if err != nil {
		return err
	}
	return j.yield(Joined[K, L, R]{Key: pair.Key, Left: pair.Value, HasLeft: true})
}

func (j *joinedRows[K, L, R]) rightOnly(record *store.Record) error {
	pair, err := j.rights.decode(record.Key, record.Value)
	if err != nil {
		return err
	}
	return j.yield(Joined[K, L, R]{Key: pair.Key, Right: pair.Value, HasRight: true})
}

// both decodes the left pair anew for each row, so that no two rows share memory.
func (j *joinedRows[K, L, R]) both(record *store.Record, rightValue []byte) error {
	left, err := j.lefts.decode(record.Key, record.Value)
	if err != nil {
		return err
	}
	right, err := j.rights.valueDecoder.Decode(rightValue)
	if err != nil {
		return err
	}
	return j.yield(Joined[K, L, R]{Key: left.Key, Left: left.Value, Right: right, HasLeft: true, HasRight: true})
}

func (j *joinedRows[K, L, R]) yield(row Joined[K, L, R]) error {
	if !j.emit(row) {
		return errStopped
	}
	return nil
}
