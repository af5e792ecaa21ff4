// Package stream opens a job's inputs and outputs: files, pipes and a caller's readers and writers,
// compressed or plain.
//
// A call on a pipe or terminal is abandoned once its context is done. A call on a reader or writer that is no
// *os.File is always waited for, since its owner may not allow any use after the job has returned.
package stream

import (
	"context"
	"os"

	"github.com/tungsort/tungsort/internal/errs"
)

// A call is a function that may block for ever, such as a read from a pipe, running on its own
// goroutine. If the wait is abandoned the goroutine lives on, and keeps the buffer it was given.
type call[T any] chan outcome[T]

type outcome[T any] struct {
	value T
	err   error
}

func start[T any](f func() (T, error)) call[T] {
	c := make(call[T], 1)
	go func() {
		o := outcome[T]{err: errs.ErrGoexit}
		defer func() { c <- o }()
		defer errs.Contain(&o.err)
		o.value, o.err = f()
	}()
	return c
}

func (c call[T]) wait(ctx context.Context) (T, error) {
	select {
	case o := <-c:
		return o.value, o.err
	case <-ctx.Done():
		var zero T
		return zero, errs.Cause(ctx)
	}
}

// open waits, as a named pipe does until its other end is opened.
func open(ctx context.Context, name string, flag int) (*os.File, error) {
	return start(func() (*os.File, error) { return os.OpenFile(name, flag, 0) }).wait(ctx)
}

// isRegular reports whether f is a file on a disk, rather than a pipe, terminal or device.
func isRegular(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular()
}
