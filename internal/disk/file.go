package disk

import (
	"crypto/cipher"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/sys"
)

// runSector is the unit in which file systems free space.
const runSector = 4096

// A File is an unnamed file that only grows, and whose space goes back by holes. Its offsets count the
// bytes that were appended, whatever encryption adds to them. One goroutine at a time appends or
// reserves, while others write what it has reserved, read and discard.
type File struct {
	space     *Space
	directory int
	stripes   []*sys.File // each is nil until its first bytes
	seal      *seal       // nil unless the file is encrypted
	end       int64
	failed    atomic.Bool // the file system has refused a part of the current write
	torn      bool        // a write that was taken back may have left bytes after the end
}

// End is where the next bytes go.
func (f *File) End() int64 { return f.end }

// Plain returns the file for the kernel to copy from, or nil if it is encrypted or striped.
func (f *File) Plain() *sys.File {
	if f.seal != nil || len(f.stripes) > 1 {
		return nil
	}
	return f.stripes[0]
}

// unit is how many appended bytes fill a sector.
func (f *File) unit() int64 {
	if f.seal != nil {
		return f.seal.payload()
	}
	return runSector
}

// AlignDown returns the last offset up to this one at which a Discard may start or end.
func (f *File) AlignDown(offset int64) int64 { return offset / f.unit() * f.unit() }

func (f *File) alignUp(offset int64) int64 { return f.AlignDown(offset + f.unit() - 1) }

func (f *File) align() { f.end = f.alignUp(f.end) }

// Append writes p at End.
func (f *File) Append(p []byte) error {
	reserved, err := f.Reserve(p)
	if err != nil {
		return err
	}
	return reserved.Write()
}

// A Reservation is bytes that have their place in a file, and have not been written yet.
type Reservation struct {
	file       *File
	offset     int64
	head, body []byte // head is what waited of an encrypted file's last sector
	aead       cipher.AEAD
}

// Reserve moves End past p, which must stay as it is until the reservation has been written.
func (f *File) Reserve(p []byte) (Reservation, error) {
	if f.seal != nil {
		return f.reserveSealed(p)
	}
	r := Reservation{file: f, offset: f.end, body: p}
	if err := f.grow(f.end, len(p)); err != nil {
		return r, err
	}
	f.end += int64(len(p))
	return r, nil
}

// Write may run on any goroutine, and must return before the call that the File was passed to does.
func (r Reservation) Write() error {
	if r.file.seal != nil {
		return r.writeSealed()
	}
	return r.file.writeRaw(r.body, r.offset)
}

// ReadAt implements io.ReaderAt, for bytes that a write has kept.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if f.seal != nil {
		return f.readSealed(p, offset)
	}
	return f.readRaw(p, offset)
}

// allOrNothing drops what write has appended unless it returns nil, also if it never returns.
func (f *File) allOrNothing(write func(*File) error) error {
	var buffer [SmallSector]byte
	tail := buffer[:0]
	if f.seal != nil {
		tail = append(tail, f.seal.tail...) // write may seal it into a sector that is then dropped
	}
	start, kept := f.end, false
	defer func() {
		if !kept {
			f.rewind(start, tail)
		}
	}()
	err := write(f)
	kept = err == nil
	return err
}

// rewind goes back to an earlier End, and to the tail that an encrypted file had then.
func (f *File) rewind(end int64, tail []byte) {
	from, to := end, f.end
	if s := f.seal; s != nil {
		from = s.rawOffset(from)
		to = s.rawOffset(to)
		s.tail = append(s.tail[:0], tail...)
	}
	f.end = end
	if from < to {
		f.torn = f.truncate(from) != nil // if that fails, the next write takes the same place
		f.space.unhold(to - from)
		f.space.key.retire() // or a dropped sector could pass for the one that takes its place
	}
}

// Discard frees the space from one aligned offset up to another, or up to the end of a run. It does
// nothing where the file system cannot punch holes.
func (f *File) Discard(from, to int64) {
	if to <= from {
		return
	}
	start, end, held := from, f.alignUp(to), to-from
	if f.seal != nil {
		start = f.seal.rawOffset(start)
		end = f.seal.rawOffset(end)
		held = end - start
	}
	if f.punch(start, end) {
		f.space.unhold(held)
	}
}

// Detach hands a plain file over to the caller, with nothing after its End. Its space no longer closes it.
func (f *File) Detach() (*sys.File, error) {
	if f.torn {
		if err := f.truncate(f.end); err != nil {
			return nil, err
		}
	}
	raw := f.stripes[0]
	f.stripes[0] = nil
	return raw, nil
}
