package serde

import (
	"io"

	"github.com/tungsort/tungsort/internal/errs"
)

// Chunks is bytes that come in pieces of any size.
type Chunks interface {
	// NextChunk returns the next piece, which may be empty and is valid until the next call, or
	// io.EOF at the end and ever after.
	NextChunk() ([]byte, error)
}

// joiner reads contiguous stretches from chunks, and copies only those that cross a chunk's end.
type joiner struct {
	source  Chunks
	rest    []byte // unread in the current chunk
	joined  []byte
	room    []byte // its owner's memory, which joined uses for whatever fits
	spare   []byte // the heap that it uses for the rest
	trusted int    // a size that may be allocated before its bytes have arrived
}

// more makes rest non-empty, or returns io.EOF.
func (j *joiner) more() (err error) {
	for len(j.rest) == 0 && err == nil {
		j.rest, err = j.source.NextChunk()
	}
	return err
}

// start empties joined, for that many bytes.
func (j *joiner) start(size int) {
	if size <= cap(j.room) {
		j.joined = j.room[:0]
	} else {
		j.joined = j.spare[:0]
	}
}

// take returns the next size bytes, which are valid until the next call.
func (j *joiner) take(size int) ([]byte, error) {
	if size <= len(j.rest) {
		taken := j.rest[:size]
		j.rest = j.rest[size:]
		return taken, nil
	}
	j.start(size)
	err := j.join(size)
	return j.joined, err
}

// join extends joined to size bytes. The size may be forged, so memory grows only as bytes arrive.
func (j *joiner) join(size int) error {
	for len(j.joined) < size {
		if err := j.more(); err != nil {
			return CutAtEOF(err)
		}
		n := min(size-len(j.joined), len(j.rest))
		if need := len(j.joined) + n; need > cap(j.joined) {
			room := min(size+size/8, max(8*need, j.trusted))
			if BlockSize < size && size <= j.trusted { // at once, so that no large buffer becomes garbage
				room = j.trusted
			}
			j.joined = append(newBuffer(room), j.joined...)
			j.spare = j.joined
		}
		j.joined, j.rest = append(j.joined, j.rest[:n]...), j.rest[n:]
	}
	return nil
}

// ErrCut reports bytes that end too soon.
var ErrCut = errs.Corruptf("cut short: %w", io.ErrUnexpectedEOF)

// CutAtEOF turns the end of bytes that had to go on into ErrCut.
func CutAtEOF(err error) error {
	if err == io.EOF {
		return ErrCut
	}
	return err
}
