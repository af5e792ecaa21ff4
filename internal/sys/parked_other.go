//go:build !unix

package sys

import "errors"

// Park is not needed on Windows, where a process may hold millions of handles.
func (*File) Park() (ReaderAtCloser, error) { return nil, errors.ErrUnsupported }
