package store

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
)

// maxForwardStreams is how many readers can scan one file side by side, without starting it again.
const maxForwardStreams = 8

// forwardReader reads at offsets of something that only reads on, such as a socket or a file in a
// zip archive. It keeps a stream for each place at which the file is being read.
type forwardReader struct {
	reopen func() (io.Reader, error) // to go back; nil where offsets only ascend

	mu     sync.Mutex      // guards the rest
	idle   []forwardStream // the one that was used last comes last
	closed bool
}

type forwardStream struct {
	io.Reader
	position int64
}

func (f *forwardReader) ReadAt(p []byte, offset int64) (n int, err error) {
	stream := f.nearest(offset)
	if stream.Reader == nil {
		if stream.Reader, err = f.reopen(); err != nil {
			return 0, err
		}
	}
	defer func() { _ = closeStreams(f.keep(stream)) }() // they were only read
	skipped, err := io.CopyN(io.Discard, stream, offset-stream.position)
	stream.position += skipped
	if err == nil {
		n, err = io.ReadFull(stream, p)
		stream.position += int64(n)
	}
	return n, err
}

// nearest removes the idle stream that has the least to skip. It has no Reader if all are past the offset.
func (f *forwardReader) nearest(offset int64) (stream forwardStream) {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := -1
	for i, idle := range f.idle {
		if stream.position <= idle.position && idle.position <= offset {
			stream, at = idle, i
		}
	}
	if at >= 0 {
		f.idle = slices.Delete(f.idle, at, at+1)
	}
	return stream
}

// keep makes a stream idle, and returns those that are now to be closed.
func (f *forwardReader) keep(stream forwardStream) (surplus []forwardStream) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.idle = append(f.idle, stream)
	if f.closed || len(f.idle) > maxForwardStreams {
		surplus = append(surplus, f.idle[0])
		f.idle = slices.Delete(f.idle, 0, 1)
	}
	return surplus
}

func (f *forwardReader) Close() error {
	f.mu.Lock()
	idle := f.idle
	f.idle = nil
	f.closed = true
	f.mu.Unlock()
	return closeStreams(idle)
}

func closeStreams(streams []forwardStream) (err error) {
	for _, stream := range streams {
		if file, ok := stream.Reader.(fs.File); ok {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
