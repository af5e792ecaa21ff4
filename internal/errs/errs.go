// Package errs defines the errors that several public packages return, so that each is one value
// however a caller names it.
package errs

import (
	"errors"
	"fmt"
)

// The public packages document these.
var (
	ErrClosed         = errors.New("already closed")
	ErrFinished       = errors.New("no more records can be added once reading has begun")
	ErrPartition      = errors.New("partition out of range")
	ErrRecordTooLarge = errors.New("record is past the limit of 512 MiB")
	ErrMaxDisk        = errors.New("spills would pass the disk limit")
	ErrBudget         = errors.New("memory budget is too small")
	ErrCorrupt        = errors.New("corrupt data")
	ErrAdderOpen      = errors.New("an adder is still open, so its records would be missed")
	ErrReadOnce       = errors.New("the sorter has the option ReadOnce")
	ErrNotSeekable    = errors.New("cannot seek")
	ErrOutOfOrder     = errors.New("its key is out of order")
	ErrMismatch       = errors.New("outputs do not fit together")
)

// ErrGoexit stands for the result of a task whose callback ended its goroutine, as testing.T.Fatal does.
var ErrGoexit = errors.New("a callback ended its goroutine")

// Corruptf describes bytes that are not what was written. The error matches ErrCorrupt.
func Corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrCorrupt, fmt.Errorf(format, args...))
}

// CorruptError says where data is cut or damaged.
type CorruptError struct {
	Path      string
	Partition int // -1 when the damage is not in one partition
	Err       error
}

func (e *CorruptError) Error() string {
	if e.Partition < 0 {
		return fmt.Sprintf("%s: %v", e.Path, e.Err)
	}
	return fmt.Sprintf("%s: partition %d: %v", e.Path, e.Partition, e.Err)
}

func (e *CorruptError) Unwrap() error { return e.Err }

// Locate adds a place to an ErrCorrupt of the library's own, and returns any other as it is.
func Locate(err error, path string, partition int) error {
	if _, located := errors.AsType[*CorruptError](err); located || !IsOwn(err, ErrCorrupt) {
		return err
	}
	return &CorruptError{Path: path, Partition: partition, Err: err}
}
