package merge

import (
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/store"
)

// A Reading is one pass over sorted records, which may free them as it goes. R is its own type. The run
// set's Records documents the methods.
type Reading[R any] interface {
	Start() error
	Next() (store.Record, error)
	Retain()
	Pass()
	Hold(bytes int64) bool
	Again(ctx context.Context, key []byte) R
	Close()
}

// A side is one of several readings that advance together, and the record that it has come to.
type side[R Reading[R]] struct {
	store.Record // valid until the side advances
	Reading      R
	Input        int // counted from 0
	Ended        bool
}

// advance moves to the next record, or sets Ended.
func (s *side[R]) advance() (err error) {
	s.Record, err = s.Reading.Next()
	if err == io.EOF {
		s.Ended = true
		return nil
	}
	return err
}

// StartTogether makes sure that all readings can be read before any is, so that a mistake with one input does
// not use up another that can be read only once.
func StartTogether[R Reading[R]](readings ...R) error {
	for _, r := range readings {
		if err := r.Start(); err != nil {
			return err
		}
	}
	return nil
}
