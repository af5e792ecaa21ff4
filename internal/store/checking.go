package store

import (
	"slices"

	"github.com/tungsort/tungsort/internal/serde"
)

// Checking says how a Scanner makes sure of bytes before it returns them. With the zero value, a range that
// is larger than the buffer is read twice: once for its checksum, and once for its bytes.
type Checking struct {
	// Late returns bytes at once, and fails only at the end of their range. It is for a bare stream, and
	// for a reader that hands nothing on before then.
	Late bool
	LZ4  LZ4Trust
	// BlockAt, unless it is nil, finds a part of a range that starts at an offset and has its own checksum.
	BlockAt func(offset int64) (block Range, found bool)
	// Spool, unless it is nil, keeps what would otherwise be read twice.
	Spool *Spool
	// MaxBuffer is the largest range for which the buffer grows on the heap, so that it is read only once.
	MaxBuffer int64
}

// LZ4Trust says whether a range that starts as LZ4 is left to its decoder, which checks each block by itself.
// The decoder must then take the range for LZ4 too.
type LZ4Trust int

const (
	// CheckLZ4 treats it as any other.
	CheckLZ4 LZ4Trust = iota
	// ProbeLZ4 first looks whether it ends as a stream does. An index file has no checksum, and a damaged
	// one would otherwise pass off the sound blocks of the next partition as this one's.
	ProbeLZ4
	// TrustLZ4 is for a range whose place has been checked.
	TrustLZ4
)

// checkAhead clears more bytes of the current range.
func (s *Scanner) checkAhead() error {
	rest := Range{Offset: s.current.Offset + s.done, Size: s.current.Size - s.done, Sum: s.current.Sum}
	if int64(cap(s.buffer)) < rest.Size && rest.Size <= s.MaxBuffer {
		s.buffer = slices.Grow(s.buffer, int(rest.Size)-len(s.buffer))
	}
	late, err := s.mayCheckLate(rest)
	if err != nil {
		return err
	}
	if !late {
		before := s.sum
		if block, found := s.blockOf(rest); found {
			rest, before = block, s.checksum.Empty()
		}
		if err := s.check(rest, before); err != nil {
			return err
		}
	}
	s.cleared = s.done + rest.Size
	return nil
}

// mayCheckLate reports whether comparing the checksum at the end of the range is soon enough.
func (s *Scanner) mayCheckLate(rest Range) (bool, error) {
	switch {
	case s.Late || !s.summed:
		return true, nil
	case rest.Size <= int64(cap(s.buffer)): // it will be one chunk, which is then the last
		_, err := s.window(rest.Offset, int(rest.Size), s.end)
		return true, err
	case s.LZ4 == CheckLZ4 || s.done > 0:
		return false, nil
	}
	head, err := s.window(rest.Offset, serde.HeaderSize, s.end)
	if isLZ4 := serde.Detect(head) == serde.LZ4; !isLZ4 || s.LZ4 == TrustLZ4 {
		return isLZ4, err
	}
	last := make([]byte, serde.LZ4EndSize)
	if err := ReadFullContext(s.ctx, s.data, last, rest.Offset+rest.Size-int64(len(last))); err != nil {
		return false, err
	}
	return serde.IsLZ4End(last), nil
}

func (s *Scanner) blockOf(rest Range) (Range, bool) {
	if s.BlockAt == nil {
		return Range{}, false
	}
	block, found := s.BlockAt(rest.Offset)
	return block, found && block.Size <= rest.Size
}

// check fails unless the bytes of r extend the sum before to r.Sum. It leaves them ready to be read again.
func (s *Scanner) check(r Range, before uint32) error {
	if r.Size <= int64(cap(s.buffer)) {
		bytes, err := s.window(r.Offset, int(r.Size), s.end)
		if err == nil && s.checksum.Update(before, bytes[:r.Size]) != r.Sum {
			err = s.errSum()
		}
		return err
	}
	return s.Spool.fill(s.ctx, r, cap(s.buffer), func(keep func([]byte) error) error {
		sum, end := before, r.Offset+r.Size
		for offset := r.Offset; offset < end; {
			chunk, err := s.window(offset, 1, end)
			if err == nil {
				err = keep(chunk)
			}
			if err != nil {
				return err
			}
			sum = s.checksum.Update(sum, chunk)
			offset += int64(len(chunk))
		}
		if sum != r.Sum {
			return s.errSum()
		}
		return nil
	})
}
