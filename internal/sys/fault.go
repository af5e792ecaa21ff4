// Package sys makes the library's file and mapping calls, with one small file per platform.
//
// The build tag "portable" selects on Linux the fallbacks that other systems use.
package sys

import (
	"errors"
	"io/fs"
	"sync/atomic"
)

// Op names a kind of call.
type Op string

// The calls that a Hook sees.
const (
	OpMap     Op = "mmap"
	OpUnnamed Op = "open unnamed"
	OpCreate  Op = "create"
	OpOpen    Op = "open"
	OpStat    Op = "stat"
	OpRead    Op = "read"
	OpWrite   Op = "write"
	OpCopy    Op = "copy_file_range"
	OpPunch   Op = "punch hole"
	OpSync    Op = "sync"
	OpSyncDir Op = "sync folder"
	OpLock    Op = "lock"
	OpLink    Op = "link"
	OpRemove  Op = "remove"
)

// Call is a call that is about to be made.
type Call struct {
	Op   Op
	Path string
	File *File // of a read, write, copy, punch or sync
}

// A Hook is the seam through which tests inject faults. An error that it returns stands for the
// call's own, except for ErrShort. It may be called from several goroutines at once.
type Hook func(Call) error

// ErrShort is what a Hook returns to let a write or a copy move only half of its bytes.
var ErrShort = errors.New("short transfer")

var hook atomic.Pointer[Hook]

// Inject installs h for the whole process, until restore is called. Only tests call it.
func Inject(h Hook) (restore func()) {
	previous := hook.Swap(&h)
	return func() { hook.Store(previous) }
}

func before(op Op, path string, file *File) error {
	h := hook.Load()
	if h == nil {
		return nil
	}
	return pathError(op, path, (*h)(Call{op, path, file}))
}

func pathError(op Op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op), Path: path, Err: err}
}
