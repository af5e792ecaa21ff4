package partfile

import (
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/store"
)

// ErrCorrupt matches every error about cut or damaged bytes.
var ErrCorrupt = errCorrupt

// ErrPartition means that a partition was asked for that the output does not have.
var ErrPartition = errPartition

// ErrClosed means that a File was used after Close.
var ErrClosed = errClosed

// ErrNotSeekable means that records have no keys or are not sorted by them, or that an output has no
// fences, has stale ones, or is in a custom order. [github.com/tungsort/tungsort/mergespill.WriteFences]
// writes the fences of any sorted output.
var ErrNotSeekable = errNotSeekable

// ErrInTheWay means that a file has one of an output's names, and is not part of an output. It comes in an
// [*io/fs.PathError] that names the file, and matches fs.ErrExist.
var ErrInTheWay = errInTheWay

var (
	errInTheWay    = store.ErrInTheWay
	errCorrupt     = errs.ErrCorrupt
	errPartition   = errs.ErrPartition
	errClosed      = errs.ErrClosed
	errNotSeekable = errs.ErrNotSeekable
)

// CorruptError says where bytes are cut or damaged. A *CorruptError is an error, which wraps Err. Its
// fields are:
//
//	Path      string
//	Partition int // -1 when the damage is not in one partition
//	Err       error
type CorruptError = corruptError

type corruptError = errs.CorruptError
