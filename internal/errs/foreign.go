package errs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
)

// ErrRefused is documented in package pagealloc.
var ErrRefused = errors.New("memory refused")

// signals are the errors that the library acts on. It compares io.EOF, io.ErrUnexpectedEOF and
// ErrRefused with ==. The others come with details around them, and it looks for them with IsOwn.
var signals = []error{io.EOF, io.ErrUnexpectedEOF, ErrRefused, ErrCorrupt, fs.ErrExist, fs.ErrNotExist}

// Foreign prepares an error that comes from a caller, so that the library cannot take it for one of
// its own signals. errors.Is still finds the caller's error in the result. An error that matches no
// signal is returned as it is.
func Foreign(err error) error {
	if err != nil && slices.ContainsFunc(signals, func(signal error) bool { return errors.Is(err, signal) }) {
		return &foreignError{err}
	}
	return err
}

// Cause is context.Cause for a context that a caller may have ended with any error.
func Cause(ctx context.Context) error { return Foreign(context.Cause(ctx)) }

// IsOwn is like errors.Is, but is false for a signal in a caller's error or in a panic's value.
func IsOwn(err, signal error) bool {
	if foreign, ok := errors.AsType[*foreignError](err); ok && errors.Is(foreign, signal) {
		return false
	}
	if panicked, ok := errors.AsType[*PanicError](err); ok && errors.Is(panicked, signal) {
		return false
	}
	return errors.Is(err, signal)
}

// OnlyOwn keeps errors.Is from finding a signal in a caller's error, and lets it find all else. A caller's
// error that is the bare signal stays as it is, since errors.Is must find that too.
func OnlyOwn(err, signal error) error {
	foreign, ok := errors.AsType[*foreignError](err)
	if !errors.Is(err, signal) || IsOwn(err, signal) || ok && foreign.err == signal { //nolint:errorlint // only the bare one
		return err
	}
	return &maskedError{err, signal}
}

// A maskedError has no Unwrap, through which errors.Is would go on to the signal.
type maskedError struct{ err, signal error }

func (e *maskedError) Error() string { return e.err.Error() }

func (e *maskedError) Is(target error) bool { return target != e.signal && errors.Is(e.err, target) }

func (e *maskedError) As(target any) bool { return errors.As(e.err, target) }

type foreignError struct{ err error }

func (e *foreignError) Error() string { return e.err.Error() }
func (e *foreignError) Unwrap() error { return e.err }

// Is makes the results of two calls of Cause match each other.
func (e *foreignError) Is(target error) bool {
	other, ok := target.(*foreignError)
	return ok && errors.Is(e.err, other.err)
}
