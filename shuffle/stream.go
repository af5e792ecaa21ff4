package shuffle

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sort"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
)

const (
	// maxRetries bounds the retries of a fetch that gets nowhere. Each waits four times as long as the last.
	maxRetries = 4
	firstPause = 20 * time.Millisecond
	// headway is how many bytes must come between two breaks for the count to start again. So a large
	// output survives a connection that breaks now and then.
	headway = 1 << 20
)

// A source gives the stored bytes that a fetcher wants of one output.
type source interface {
	// await waits until the output has been opened. It is called once, before ReadAt.
	await() error
	// ReadAt takes offsets in the output.
	io.ReaderAt
	// remote reports whether reading bytes again would fetch them again from another machine.
	remote() bool
	close()
}

// A stream is a source that reads from the storage, and goes on from where a fetch has broken.
type stream struct {
	ctx     context.Context
	fetcher *fetcher
	status  MapStatus
	open    io.ReadCloser // at offset, or nil
	offset  int64         // in the output, of the next byte
	end     int64
	err     error // why the stream has ended early

	retries int   // since the stream last made headway
	brokeAt int64 // the offset of the last break
}

// stream returns a source of the bytes that are wanted of an output, from a partition on.
func (f *fetcher) stream(ctx context.Context, status MapStatus, partition int) *stream {
	offset := status.size(0, partition)
	return &stream{ctx: ctx, fetcher: f, status: status, offset: offset, end: status.size(0, f.to), brokeAt: offset}
}

func (s *stream) await() error {
	for s.open == nil && s.err == nil {
		if err := recovering(s.fetch); err != nil {
			s.broke(err)
		}
	}
	return s.err
}

// fetch opens the output at offset. A storage starts only at a partition, so the rest is skipped.
func (s *stream) fetch() error {
	from, to := s.fetcher.from, s.fetcher.to
	if s.offset > s.status.size(0, from) {
		from = sort.Search(to, func(partition int) bool { return s.status.size(0, partition+1) > s.offset })
	}
	open, err := s.fetcher.shuffle.manager.storage.Fetch(s.ctx, s.status, from, to)
	if err != nil {
		return err
	}
	if open == nil {
		return errors.New("the storage has returned no reader and no error")
	}
	s.open = open
	return skip(open, s.offset-s.status.size(0, from))
}

func skip(r io.Reader, bytes int64) error {
	if bytes == 0 {
		return nil
	}
	if skipper, ok := r.(Skipper); ok {
		return skipper.SkipFetched(bytes)
	}
	_, err := io.CopyN(io.Discard, r, bytes)
	return err
}

func (s *stream) remote() bool { return s.fetcher.shuffle.manager.directory == nil }

// ReadAt fetches anew, unless the offset is where the last read ended.
func (s *stream) ReadAt(p []byte, offset int64) (int, error) {
	if offset != s.offset {
		s.close()
		s.offset = offset
	}
	return io.ReadFull(s, p)
}

// Read reads no further than the end, since a storage may return more.
func (s *stream) Read(p []byte) (n int, _ error) {
	if s.offset == s.end {
		return 0, io.EOF
	}
	for n == 0 && len(p) > 0 && s.await() == nil {
		err := recovering(func() (err error) {
			n, err = s.open.Read(p[:min(int64(len(p)), s.end-s.offset)])
			return err
		})
		s.offset += int64(n)
		if err != nil && s.offset < s.end {
			s.broke(err)
		}
	}
	return n, s.err
}

// broke closes a fetch that has failed with err. It then waits until it is time for another, or ends
// the stream.
func (s *stream) broke(err error) {
	s.close()
	if s.offset-s.brokeAt >= headway {
		s.retries = 0
	}
	s.brokeAt = s.offset
	// A local file that fails once fails again.
	if s.retries == maxRetries || isLasting(err) || !s.remote() {
		s.err = err
		return
	}
	select {
	case <-s.ctx.Done():
	case <-time.After(firstPause << (2 * s.retries)):
	}
	if s.ctx.Err() != nil || s.fetcher.shuffle.check() != nil {
		s.err = err
		return
	}
	s.retries++
	s.fetcher.retries.Add(1)
}

// isLasting reports whether another fetch would fail in the same way.
func isLasting(err error) bool {
	for _, lasting := range []error{fs.ErrNotExist, errs.ErrCorrupt, ErrMismatch, ErrPartition} {
		if errors.Is(err, lasting) {
			return true
		}
	}
	_, blamed := errors.AsType[*FetchError](err)
	return blamed || isCrash(err)
}

func (s *stream) close() {
	open := s.open
	s.open = nil
	if open != nil {
		_ = recovering(open.Close) // the checksums vouch for what was read
	}
}
