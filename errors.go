package tungsort

import (
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/typed"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/unsafesort"
)

// Each error is declared alone, since go doc lists only the first name of a group.

// ErrUnordered means that keys were to be sorted by a serializer that gives them no order.
var ErrUnordered = errUnordered

// ErrOtherEncoding means that a file was opened with serializers that cannot read what was written, or that
// [Compact] would lose a stored field. The message says what differs.
var ErrOtherEncoding = errOtherEncoding

// ErrOtherOrder means that the inputs of [Merge], [Compact] or [Join] do not serialize and order their keys alike.
// One may be a file that an earlier release sorted in another order.
var ErrOtherOrder = errOtherOrder

// ErrOutOfOrder means that what was given to [Write] or [MergeBy] is not sorted. The message says where.
var ErrOutOfOrder = errOutOfOrder

var (
	errOutOfOrder    = errs.ErrOutOfOrder
	errUnordered     = typed.ErrUnordered
	errOtherEncoding = typed.ErrOtherEncoding
	errOtherOrder    = typed.ErrOtherOrder
)

// ErrCorrupt matches every error about cut or damaged files.
var ErrCorrupt = partfile.ErrCorrupt

// ErrNotSeekable means that a file's fences, in PREFIX.tungsort-fences, are missing or belong to other data.
var ErrNotSeekable = partfile.ErrNotSeekable

// ErrAdderOpen means that a sorter was to be read or committed before all its adders were closed.
var ErrAdderOpen = unsafesort.ErrAdderOpen

// ErrReadOnce means that a sorter with [Options].ReadOnce was to be read twice, or in part.
var ErrReadOnce = unsafesort.ErrReadOnce

// ErrClosed means that a sorter, an adder or a file was used after Close.
var ErrClosed = unsafesort.ErrClosed

// ErrFinished means that a pair was added after reading had begun.
var ErrFinished = unsafesort.ErrFinished

// ErrRecordTooLarge means that a serialized key and value have more than 512 MiB together.
var ErrRecordTooLarge = unsafesort.ErrRecordTooLarge

// ErrMaxDisk means that a spill would pass [Options].MaxDisk, or the limit of its Disk.
var ErrMaxDisk = unsafesort.ErrMaxDisk

// ErrBudget means that the budget or the pool is too small. The message says what is needed.
var ErrBudget = unsafesort.ErrBudget

// PanicError is a panic in a serializer, an order, or a function that combines or gives a key. A
// *PanicError is an error, which wraps Value if that is one. Its fields are:
//
//	Value any    // as passed to panic
//	Stack []byte // of the goroutine that panicked
type PanicError = unsafesort.PanicError
