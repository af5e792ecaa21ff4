package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/tungsort/tungsort/internal/disk"
)

// ErrSpool marks a failure of a Spool's file, for which the output that is being read is not to blame.
var ErrSpool = errors.New("keep a partition in a spill file until it is checked")

// A Spool keeps one stretch of a remote file in a spill file, so that it is fetched only once. It serves one
// Scanner at a time, and must be dropped at the end. A nil Spool keeps nothing.
type Spool struct {
	Disk    *disk.Disk
	MaxDisk int64

	space      *disk.Space // nil while it holds nothing
	file       *disk.File
	start, end int64 // of the stretch in the remote file
}

// fill has read pass all the bytes of r to keep. If a directory fails, it calls read again for another.
func (s *Spool) fill(ctx context.Context, r Range, read func(keep func([]byte) error) error) error {
	if s == nil {
		return read(func([]byte) error { return nil })
	}
	s.Drop()
	s.space = s.Disk.Open(ctx, s.MaxDisk)
	err := s.space.WriteRun(new(disk.Files), func(file *disk.File) error {
		s.file = file
		if err := read(func(chunk []byte) error { return spoolError(file.Append(chunk)) }); err != nil {
			return err
		}
		return spoolError(file.Flush())
	})
	if err != nil {
		s.Drop()
		return err
	}
	s.start = r.Offset
	s.end = r.Offset + r.Size
	return nil
}

func (s *Spool) holds(offset int64) bool { return s != nil && s.start <= offset && offset < s.end }

// ReadAt implements io.ReaderAt, by the offsets of the remote file.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) {
	if err := ReadFull(s.file, p, offset-s.start); err != nil {
		return 0, spoolError(err)
	}
	return len(p), nil
}

// Drop deletes the spill file, if there is one.
func (s *Spool) Drop() {
	if s == nil || s.space == nil {
		return
	}
	_ = s.space.Close() // nothing more is read from it
	*s = Spool{Disk: s.Disk, MaxDisk: s.MaxDisk}
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrSpool, err)
}
