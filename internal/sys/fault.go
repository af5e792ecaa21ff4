// Package sys makes the library's file and mapping calls, with one small file per platform.
//
// The build tag "portable" selects on Linux the fallbacks that other systems use.
package sys

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
)

// Op names a kind of call.
type Op string

// The calls that a Hook sees.
const (
	OpMap      Op = "mmap"
	OpUnnamed  Op = "open unnamed"
	OpCreate   Op = "create"
	OpOpen     Op = "open"
	OpStat     Op = "stat"
	OpRead     Op = "read"
	OpWrite    Op = "write"
	OpCopy     Op = "copy_file_range"
	OpPunch    Op = "punch hole"
	OpCut      Op = "truncate"
	OpSync     Op = "sync"
	OpSyncDir  Op = "sync directory"
	OpLock     Op = "lock"
	OpLink     Op = "link"
	OpHardLink Op = "hard link"
	OpRemove   Op = "remove"
	OpMkdir    Op = "mkdir"
	OpList     Op = "list"
)

// Call is a call that is about to be made.
type Call struct {
	Op   Op
	Path string
	File *File // of a read, write, copy, punch or sync
}

// A Hook is the seam through which tests inject faults. An error that it returns stands for the
// call's own, except for ErrShort and ErrNoLock. It may be called from several goroutines at once.
type Hook func(Call) error

// ErrShort is what a Hook returns to let a write or a copy move only half of its bytes.
var ErrShort = errors.New("short transfer")

// ErrNoLock is what a Hook returns to have a lock succeed and exclude nobody, as between machines.
var ErrNoLock = errors.New("no lock")

// Held counts the mappings and files that were opened under a context, and are still open.
type Held struct{ Mappings, Files atomic.Int64 }

// A seam is what a test has put into a context. A file or a mapping keeps the one that it was opened with.
type seam struct {
	hook Hook
	held *Held
}

type seamKey struct{}

func seamOf(ctx context.Context) seam {
	s, _ := ctx.Value(seamKey{}).(seam)
	return s
}

// WithHook returns a context under which hook sees every call, and every later call on a file that
// was opened under it. It takes the place of an earlier hook. Only tests call it.
func WithHook(ctx context.Context, hook Hook) context.Context {
	return context.WithValue(ctx, seamKey{}, seam{hook, seamOf(ctx).held})
}

// WithHeld returns a context under which held counts. Only tests call it.
func WithHeld(ctx context.Context, held *Held) context.Context {
	return context.WithValue(ctx, seamKey{}, seam{seamOf(ctx).hook, held})
}

func (s seam) before(op Op, path string, file *File) error {
	if s.hook == nil {
		return nil
	}
	return pathError(op, path, s.hook(Call{op, path, file}))
}

func (s seam) count(mappings, files int64) {
	if s.held != nil {
		s.held.Mappings.Add(mappings)
		s.held.Files.Add(files)
	}
}

func pathError(op Op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op), Path: path, Err: err}
}
