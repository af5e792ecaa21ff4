package store

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/errs"
)

// ErrSpool marks a failure of a Spool's file, for which the output that is being read is not to blame.
var ErrSpool = errors.New("keep fetched bytes in a spill file")

// A Spool keeps one stretch of a remote file in a spill file, so that it is fetched only once. It serves one
// Scanner at a time, and must be dropped at the end. A nil Spool keeps nothing.
type Spool struct {
	Disk    *disk.Disk
	MaxDisk int64

	space      *disk.Space // nil while it holds nothing
	file       *disk.File
	start, end int64    // of the stretch in the remote file
	piece      int      // how many bytes are read back at a time
	sums       []uint32 // of each piece
}

// fill has read pass all the bytes of r to keep. If a directory fails, it calls read again for another.
func (s *Spool) fill(ctx context.Context, r Range, piece int, read func(keep func([]byte) error) error) error {
	if s == nil {
		return read(func([]byte) error { return nil })
	}
	s.Drop()
	s.piece = piece
	s.space = s.Disk.Open(ctx, s.MaxDisk)
	err := s.space.WriteRun(new(disk.Files), func(file *disk.File) error {
		s.file = file
		s.sums = s.sums[:0]
		if err := read(s.keep); err != nil {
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

func (s *Spool) keep(chunk []byte) error {
	filled := int(s.file.End() % int64(s.piece))
	for rest := chunk; len(rest) > 0; filled = 0 {
		if filled == 0 {
			s.sums = append(s.sums, 0)
		}
		sum, size := &s.sums[len(s.sums)-1], min(len(rest), s.piece-filled)
		*sum = crc32.Update(*sum, crc32.IEEETable, rest[:size])
		rest = rest[size:]
	}
	return spoolError(s.file.Append(chunk))
}

func (s *Spool) holds(offset int64) bool { return s != nil && s.start <= offset && offset < s.end }

// ReadAt implements io.ReaderAt, by the offsets of the remote file. It reads one whole piece.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) {
	if err := ReadFull(s.file, p, offset-s.start); err != nil {
		return 0, spoolError(err)
	}
	if crc32.ChecksumIEEE(p) != s.sums[(offset-s.start)/int64(s.piece)] {
		return 0, spoolError(errs.Corruptf("the spill file has changed"))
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
	return fmt.Errorf("%w: %w", ErrSpool, errs.Locate(err, "spill file", -1))
}
