package serde

import (
	"encoding/binary"
	"io"
)

// SuffixedMemory is the heap that a Suffixed takes beside its Reader's.
const SuffixedMemory = 4 << 10

// Suffixed is the frames of a reader with the same bytes added to the end of each. It holds no frame whole.
type Suffixed struct {
	Reader Reader
	Suffix []byte

	left  int // bytes of the current frame that have not been passed on
	chunk []byte
}

// Restart must follow a Reset of the Reader.
func (s *Suffixed) Restart() { s.left = 0 }

// NextChunk implements Chunks.
func (s *Suffixed) NextChunk() (_ []byte, err error) {
	if s.chunk == nil {
		s.chunk = make([]byte, 0, SuffixedMemory)
	}
	s.chunk = s.chunk[:0]
	for err == nil && s.room() > HeaderSize {
		err = s.copySome()
	}
	if err == io.EOF && len(s.chunk) > 0 {
		err = nil
	}
	return s.chunk, err
}

func (s *Suffixed) room() int { return cap(s.chunk) - len(s.chunk) - len(s.Suffix) }

// copySome adds the header of a frame, or some of its other bytes.
func (s *Suffixed) copySome() error {
	raw := &s.Reader.raw
	switch err := raw.more(); {
	case err != nil && s.left > 0:
		return CutAtEOF(err)
	case err != nil:
		return err
	case s.left > 0:
		n := min(s.left, len(raw.rest), s.room())
		s.chunk = append(s.chunk, raw.rest[:n]...)
		raw.rest = raw.rest[n:]
		s.left -= n
	default:
		size, err := s.Reader.header()
		if err != nil {
			return err
		}
		s.left = size - HeaderSize
		s.chunk = binary.BigEndian.AppendUint32(s.chunk, uint32(s.left+len(s.Suffix)))
	}
	if s.left == 0 {
		s.chunk = append(s.chunk, s.Suffix...)
	}
	return nil
}
