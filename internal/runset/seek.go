package runset

import (
	"bytes"
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/run"
)

// Seekable starts on the records of a set with one partition, for a reader that calls Seek. It returns the error
// of a set that cannot be read in ranges, and reads nothing.
func (s *Set) Seekable(ctx context.Context) (*Records, error) {
	r := s.ReadRange(ctx, 0, nil, nil)
	r.reader.job.Seeks = true
	err := r.reader.finishSet()
	if err == nil {
		err = s.InTurn(r.reader.ctx, r.reader.join)
	}
	s.Report(&err)
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Seek has Next go on with the first record at or after a key. It reads on to a key that is near, and
// otherwise goes through the fences.
func (r *Records) Seek(key []byte) (err error) {
	defer errs.Contain(&err)
	if r.err != nil && r.err != io.EOF {
		return r.err
	}
	if key == nil {
		key = []byte{}
	}
	compare := r.reader.job.Compare
	for passed := false; ; passed = true {
		r.frames, r.later = nil, nil
		before := merge.FramesBefore(r.buffer, key, compare)
		if before < len(r.buffer) && (before > 0 || passed) { // otherwise equal keys may precede the buffer
			r.frames = r.buffer[before:]
			return nil
		}
		if before == 0 || !r.reader.near(key) {
			break
		}
		if err := r.more(); err != nil {
			return unlessEOF(err)
		}
	}
	r.buffer = r.buffer[:0]
	r.err = nil
	r.reader.rewind(run.Bound{Key: bytes.Clone(key)})
	return nil
}

// near reports whether reading on to a later key costs less than a seek.
func (r *reader) near(key []byte) bool {
	m := r.beginStep()
	defer r.endStep()
	return m != nil && m.stream.Near(key)
}

// rewind has the reader's next step start at a bound.
func (r *reader) rewind(from run.Bound) {
	r.set.mu.Lock()
	defer r.set.mu.Unlock()
	r.job.From = from
	r.position = merge.Position{}
}

// restart moves an open merge to where rewind has said. It is called in a step.
func (r *reader) restart() error {
	r.merge.batch = nil
	r.merge.stream.Rewind(r.job.From)
	return r.seek()
}

func unlessEOF(err error) error {
	if err == io.EOF {
		return nil
	}
	return err
}
