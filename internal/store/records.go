package store

import (
	"io"
	"iter"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
)

// Record is the shape of the records that iterators yield.
type Record = struct {
	Partition  int
	Key, Value []byte
}

// Records yields the records of all remaining ranges. They point into the scanner's buffer or the
// heap, until the next step.
func Records[R ~Record](start func() (*Scanner, error), keyed bool) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		s, err := start()
		if err != nil {
			yield(R{}, err)
			return
		}
		defer s.Spool.Drop()
		var reader serde.Reader
		reader.ResetFrames(nil)
		for {
			frame := reader.Buffered()
			if frame == nil {
				if frame, err = s.nextFrame(&reader); err != nil {
					break
				}
			}
			key, value, ok := serde.Split(frame, keyed)
			if !ok {
				err = serde.ErrKeyLength
				break
			}
			if !yield(R{s.current.Partition, key, value}, nil) {
				return
			}
		}
		if err != io.EOF {
			yield(R{}, s.Locate(err))
		}
	}
}

func (s *Scanner) nextFrame(r *serde.Reader) ([]byte, error) {
	for {
		if err := errs.Cause(s.ctx); err != nil {
			return nil, err
		}
		if frame, err := r.Next(); err != io.EOF {
			return frame, err
		}
		if _, err := s.NextRange(); err != nil {
			return nil, err
		}
		r.Reset(s, 0)
	}
}
