package stream

import (
	"context"
	"io"
	"os"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
)

// A Seekable is the stored bytes of an input, for reads at any offset from any goroutine.
type Seekable struct {
	section
	opened *os.File // nil unless it is ours to close
}

// A Copy takes the bytes of an input that cannot seek.
type Copy interface {
	io.Writer
	io.ReaderAt
}

// OpenSeekable is like Open. If the input cannot seek, it reads all of it into the copy that it asks for.
// Otherwise it leaves r's offset as it is.
func OpenSeekable(ctx context.Context, name string, r io.Reader, read *atomic.Int64, newCopy func() Copy) (_ *Seekable, err error) {
	s := &Seekable{section: section{ctx: ctx, read: read}}
	if r == nil {
		if s.opened, err = open(ctx, name, os.O_RDONLY); err != nil {
			return nil, err
		}
		r = s.opened
	}
	file, isFile := r.(*os.File)
	mayBlock := isFile && !isRegular(file)
	if at, canSeek := r.(seeker); canSeek && !mayBlock {
		s.file = at
		s.start, s.size, err = restOf(at)
	} else {
		copied := newCopy()
		s.file, s.read = copied, new(atomic.Int64)
		s.size, err = io.Copy(copied, &storedReader{ctx: ctx, name: name, src: r, mayBlock: mayBlock, read: read})
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

type seeker interface {
	io.ReaderAt
	io.Seeker
}

func restOf(s io.Seeker) (start, size int64, err error) {
	defer errs.Recover(&err)
	if start, err = s.Seek(0, io.SeekCurrent); err != nil {
		return 0, 0, err
	}
	end, err := s.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = s.Seek(start, io.SeekStart)
	}
	return start, max(end-start, 0), err
}

// Size is the input's when it was opened.
func (s *Seekable) Size() int64 { return s.size }

// Close closes the file, if OpenSeekable has opened it. A copy can still be read.
func (s *Seekable) Close() error {
	if s.opened == nil {
		return nil
	}
	return s.opened.Close()
}
