package store

import (
	"context"
	"io"
	"os"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
)

// A contextReader is a file of a caller's fs.FS whose reads can be cancelled, or holds one.
type contextReader interface {
	ReadAtContext(ctx context.Context, p []byte, offset int64) (int, error)
}

// readAt reads under a context, if the reader takes one.
func readAt(ctx context.Context, from io.ReaderAt, p []byte, offset int64) (int, error) {
	cancellable, ok := from.(contextReader)
	if !ok {
		return from.ReadAt(p, offset)
	}
	n, err := cancellable.ReadAtContext(ctx, p, offset)
	if err != nil && ctx.Err() != nil {
		return n, errs.Cause(ctx)
	}
	return n, err
}

// ReadFullContext is ReadFull under a context, if the reader takes one.
func ReadFullContext(ctx context.Context, from io.ReaderAt, p []byte, offset int64) error {
	if n, err := readAt(ctx, from, p, offset); n < len(p) {
		return shortRead(err)
	}
	return nil
}

func isLocal(file io.ReaderAt) bool {
	switch file.(type) {
	case *sys.File, *os.File:
		return true
	}
	return false
}

// Remote reports whether each read may be a request to another machine, so that few large ones are better.
func (o *Output) Remote() bool { return !o.local && !o.ForwardOnly() }
