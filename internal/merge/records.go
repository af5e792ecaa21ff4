package merge

import (
	"io"

	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// Records makes a Source of next, which returns records in order, and then io.EOF. A record need
// only be valid until the next call.
func Records(next func() (partition int, record serde.Record, err error)) Source {
	return &recordSource{next: next, current: -1}
}

type recordSource struct {
	next    func() (int, serde.Record, error)
	current int // the partition of the current range
	largest int
	frames  []byte

	// The first record that has not been passed on.
	partition int
	record    serde.Record
	err       error
}

func (s *recordSource) advance() {
	if s.partition, s.record, s.err = s.next(); s.err == nil {
		var size int
		size, s.err = s.record.FrameSize()
		s.largest = max(s.largest, size)
	}
}

func (s *recordSource) inRange() bool { return s.err == nil && s.partition == s.current }

func (s *recordSource) NextRange() (int, error) {
	if s.current < 0 {
		s.advance()
	}
	s.current = s.partition
	return s.current, s.err
}

func (s *recordSource) Open(r *serde.Reader) { r.Reset(s, 0) }

func (s *recordSource) NextChunk() ([]byte, error) {
	const chunk = 4 << 10
	if !s.inRange() {
		return nil, io.EOF // NextRange reports any error
	}
	for s.frames = s.frames[:0]; len(s.frames) < chunk && s.inRange(); s.advance() {
		s.frames = s.record.AppendFrame(s.frames)
	}
	return s.frames, nil
}

func (s *recordSource) CopyTo(w *store.Writer) (bool, error) {
	for ; s.inRange(); s.advance() {
		if err := w.Record(s.current, s.record); err != nil {
			return true, err
		}
	}
	return true, nil
}

func (s *recordSource) Size() int64 { return 0 }

func (s *recordSource) Largest() int { return s.largest }

func (s *recordSource) Locate(err error) error { return err }
