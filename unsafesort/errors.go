package unsafesort

import (
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/pagealloc"
	"github.com/tungsort/tungsort/partfile"
	"github.com/tungsort/tungsort/spilldisk"
)

// ErrClosed means that a sorter was used after Close.
var ErrClosed = partfile.ErrClosed

// ErrFinished means that Add was called after Commit or All.
var ErrFinished = errFinished

// ErrPartition means that a partition, or their count, is out of range.
var ErrPartition = partfile.ErrPartition

// ErrRecordTooLarge means that a record is past [partfile.MaxRecord].
var ErrRecordTooLarge = errRecordTooLarge

// ErrMaxDisk means that a spill would pass [Options].MaxDisk, or the limit of its Disk.
var ErrMaxDisk = spilldisk.ErrMaxDisk

// ErrBudget means that the budget, or what other sorters leave of a pool, is below a sorter's minimum.
var ErrBudget = pagealloc.ErrBudget

// ErrAdderOpen means that a sorter was to be read or committed before all its adders were closed.
var ErrAdderOpen = errAdderOpen

// ErrReadOnce means that a sorter with [Options].ReadOnce was to be read twice, or in part.
var ErrReadOnce = errReadOnce

var (
	errFinished       = errs.ErrFinished
	errRecordTooLarge = errs.ErrRecordTooLarge
	errAdderOpen      = errs.ErrAdderOpen
	errReadOnce       = errs.ErrReadOnce
)

// PanicError is a panic in a callback. A *PanicError is an error, which wraps Value if that is one. Its
// fields are:
//
//	Value any    // as passed to panic
//	Stack []byte // of the goroutine that panicked
type PanicError = panicError

type panicError = errs.PanicError
