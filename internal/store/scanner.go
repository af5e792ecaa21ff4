package store

import (
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
)

// ScanBuffer is the size of buffer past which a Scanner gets no faster.
const ScanBuffer = 128 << 10

// Scanner reads ranges of a file through one buffer, and checks their checksums.
type Scanner struct {
	Checking

	ctx      context.Context
	name     string
	data     io.ReaderAt
	end      int64                 // nothing is read past this
	next     func() (Range, error) // nil if the ranges come through Enter
	checksum serde.Checksum
	summed   bool

	buffer   []byte
	bufferAt int64

	current Range
	done    int64  // bytes of it that have been returned
	sum     uint32 // of those
	cleared int64  // bytes of it that may be returned without another check
}

// NewScanner returns a scanner for a caller that knows the ranges, and calls Enter and ReadUpTo.
func NewScanner(ctx context.Context, name string, data io.ReaderAt, checksum serde.Checksum, buffer []byte) Scanner {
	return Scanner{ctx: ctx, name: name, data: data, checksum: checksum, summed: true, buffer: buffer[:0:len(buffer)]}
}

// Restart keeps what is in the buffer for a scan under another context, which starts with Enter.
func (s *Scanner) Restart(ctx context.Context) { s.ctx = ctx }

// NextRange moves to the next partition that has bytes, or returns io.EOF.
func (s *Scanner) NextRange() (partition int, err error) {
	next, err := s.next()
	s.Enter(next)
	return next.Partition, errs.Locate(err, s.name, -1)
}

// Enter makes a range the current one.
func (s *Scanner) Enter(r Range) {
	s.Spool.Drop()
	s.current = r
	s.done = 0
	s.sum = s.checksum.Empty()
	s.cleared = 0
}

// Current returns the current range.
func (s *Scanner) Current() Range { return s.current }

// Holds reports whether all of a range is in the buffer.
func (s *Scanner) Holds(r Range) bool { return s.buffered(r.Offset) && s.buffered(r.Offset+r.Size-1) }

// ReadUpTo limits how far the buffer is filled, to at least the end of the current range.
func (s *Scanner) ReadUpTo(end int64) { s.end = end }

// Load reads the current range now, and keeps the bytes from an earlier offset on. The buffer must have those,
// and room for both.
func (s *Scanner) Load(from int64) error {
	_, err := s.window(from, int(s.current.Offset+s.current.Size-from), s.end)
	return err
}

// Locate names the file and the current partition in an error about damage, and ends the scan.
func (s *Scanner) Locate(err error) error {
	if err == nil { // as it is for each record that a seek passes over
		return nil
	}
	return errs.Locate(s.diagnose(err), s.name, s.current.Partition)
}

// NextChunk implements serde.Chunks. It returns no byte that its Checking has not cleared.
func (s *Scanner) NextChunk() ([]byte, error) {
	if s.done == s.cleared && s.done < s.current.Size {
		if err := s.checkAhead(); err != nil {
			return nil, err
		}
	}
	return s.take(s.cleared - s.done)
}

// Read fills p with the next bytes of the range, for a caller that copies all of it before it uses any. The
// call that reaches the end fails if the checksum differs.
func (s *Scanner) Read(p []byte) error {
	for len(p) > 0 {
		offset := s.current.Offset + s.done
		if !s.buffered(offset) && len(p) >= min(cap(s.buffer), 16<<10) { // spares it the copy through the buffer
			if err := ReadFullContext(s.ctx, s.data, p, offset); err != nil {
				return err
			}
			return s.count(p)
		}
		chunk, err := s.take(int64(len(p)))
		if err != nil {
			return err
		}
		p = p[copy(p, chunk):]
	}
	return nil
}

// CheckRest reads what is left of the range, and fails if its checksum differs.
func (s *Scanner) CheckRest() error {
	for s.done < s.current.Size {
		if _, err := s.take(s.current.Size - s.done); err != nil {
			return err
		}
	}
	return nil
}

// take returns the next bytes of the range: at least one and at most limit. With a limit of 0 it returns io.EOF.
func (s *Scanner) take(limit int64) ([]byte, error) {
	if limit <= 0 {
		return nil, io.EOF
	}
	chunk, err := s.window(s.current.Offset+s.done, 1, s.end)
	if err != nil {
		return nil, err
	}
	chunk = chunk[:min(int64(len(chunk)), limit)]
	if err := s.count(chunk); err != nil {
		return nil, err
	}
	return chunk, nil
}

// count moves past bytes of the range, and compares its checksum if they are the last.
func (s *Scanner) count(chunk []byte) error {
	s.done += int64(len(chunk))
	if !s.summed {
		return nil
	}
	s.sum = s.checksum.Update(s.sum, chunk)
	if s.done == s.current.Size && s.sum != s.current.Sum {
		return s.errSum()
	}
	return nil
}

func (s *Scanner) errSum() error {
	return errs.Corruptf("the %s checksum differs", serde.ChecksumNames[s.checksum])
}

func (s *Scanner) buffered(offset int64) bool {
	return s.bufferAt <= offset && offset < s.bufferAt+int64(len(s.buffer))
}

// window returns at least size bytes from offset on, which the buffer must have room for. It reads
// nothing that the buffer has already, and nothing past end.
func (s *Scanner) window(offset int64, size int, end int64) ([]byte, error) {
	var have []byte
	if s.buffered(offset) {
		have = s.buffer[offset-s.bufferAt:]
	}
	if len(have) >= size {
		return have, nil
	}
	if err := errs.Cause(s.ctx); err != nil {
		return nil, err
	}
	kept := copy(s.buffer[:len(have)], have)
	from := s.data
	if s.Spool.holds(offset) {
		from, end = s.Spool, s.Spool.end
	}
	n, err := readAt(s.ctx, from, s.buffer[kept:min(int64(cap(s.buffer)), end-offset)], offset+int64(kept))
	s.buffer = s.buffer[:kept+n]
	s.bufferAt = offset
	// What a cut file still has is used first, so that the error names the partition that is cut.
	if len(s.buffer) < size || err != nil && !isEOF(err) {
		return nil, shortRead(err)
	}
	return s.buffer, nil
}

// ReadFull reads bytes that an index says are there.
func ReadFull(from io.ReaderAt, p []byte, offset int64) error {
	if n, err := from.ReadAt(p, offset); n < len(p) {
		return shortRead(err)
	}
	return nil
}

func isEOF(err error) bool { return err == io.EOF || err == io.ErrUnexpectedEOF }

func shortRead(err error) error {
	if err == nil || isEOF(err) {
		return serde.ErrCut
	}
	return err
}
