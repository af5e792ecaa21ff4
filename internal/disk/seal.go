package disk

import (
	"encoding/binary"
	"io"
	"sync"

	"github.com/tungsort/tungsort/internal/errs"
)

// An encrypted file is a row of sectors of one size, each sealed alone by AES-GCM, so that a reader can
// enter anywhere. A sector's tag also covers its file's number and its own, and the keys belong to one
// space. So a sector opens only in the place for which it was sealed. Bytes that do not fill a sector wait
// in memory.
const (
	// SmallSector is the sector of files that WriteMore writes, and the heap that each of them keeps.
	SmallSector = 512
	// sealBuffer is how much is sealed or opened at a time. It stays in a core's cache.
	sealBuffer = 64 << 10
	// sealOverhead is a sector's nonce and tag.
	sealOverhead = 12 + 16
)

// seal is the state of an encrypted file.
type seal struct {
	file   uint32
	sector int64 // its size, with the overhead
	keys   fileKeys
	tail   []byte // the bytes after the last whole sector
}

type sealScratch struct {
	sectors  [sealBuffer]byte
	opened   [runSector]byte // a sector that is not all in one place
	position [4 + 8]byte
}

var idleScratch = sync.Pool{New: func() any { return new(sealScratch) }}

func (s *seal) payload() int64 { return s.sector - sealOverhead }

// rawOffset is where the sector of an offset starts in the file.
func (s *seal) rawOffset(offset int64) int64 { return offset / s.payload() * s.sector }

// position returns the additional data that binds the sector of an offset to its place.
func (s *seal) position(scratch *sealScratch, offset int64) []byte {
	binary.BigEndian.PutUint32(scratch.position[:], s.file)
	binary.BigEndian.PutUint64(scratch.position[4:], uint64(offset/s.payload()))
	return scratch.position[:]
}

// reserveSealed reserves the whole sectors that the tail and p make, and keeps the rest as the tail.
func (f *File) reserveSealed(p []byte) (r Reservation, err error) {
	s := f.seal
	r = Reservation{file: f, offset: f.AlignDown(f.end)}
	end := f.end + int64(len(p))
	if sectors := (end - r.offset) / s.payload(); sectors > 0 {
		if r.aead, err = f.space.key.acquire(sectors); err != nil {
			return r, err
		}
		if err := f.grow(s.rawOffset(r.offset), int(sectors*s.sector)); err != nil {
			return r, err
		}
		s.keys.set(r.offset, r.aead)
		r.head = s.tail
		r.body = p[:f.AlignDown(end)-f.end]
		s.tail = nil
	}
	s.tail = append(s.tail, p[len(r.body):]...)
	f.end = end
	return r, nil
}

func (r Reservation) writeSealed() error {
	s := r.file.seal
	scratch := idleScratch.Get().(*sealScratch)
	defer idleScratch.Put(scratch)
	for len(r.body) > 0 {
		start, sectors := s.rawOffset(r.offset), scratch.sectors[:0]
		for len(r.body) > 0 && len(sectors) < sealBuffer {
			plain := r.body[:int(s.payload())-len(r.head)]
			r.body = r.body[len(plain):]
			if len(r.head) > 0 {
				plain = append(append(scratch.opened[:0], r.head...), plain...)
				r.head = nil
			}
			sectors = r.aead.Seal(sectors, nil, plain, s.position(scratch, r.offset))
			r.offset += s.payload()
		}
		if err := r.file.writeRaw(sectors, start); err != nil {
			return err
		}
	}
	return nil
}

// Flush ends a run. In an encrypted file it pads the last sector, which moves End.
func (f *File) Flush() error {
	if f.seal == nil || len(f.seal.tail) == 0 {
		return nil
	}
	return f.Append(make([]byte, int(f.seal.payload())-len(f.seal.tail)))
}

func (f *File) readSealed(p []byte, offset int64) (int, error) {
	scratch := idleScratch.Get().(*sealScratch)
	defer idleScratch.Put(scratch)
	for rest := p[:len(p)-f.readTail(p, offset)]; len(rest) > 0; {
		n, err := f.readSectors(scratch, rest, offset)
		if err != nil {
			return 0, err
		}
		rest = rest[n:]
		offset += int64(n)
	}
	return len(p), nil
}

// readTail fills the end of p with the bytes that lie in memory, and returns how many those are. Only
// a file of small writes has any, and nothing is appended to that while it is read.
func (f *File) readTail(p []byte, offset int64) int {
	if f.seal.sector != SmallSector {
		return 0
	}
	start := f.AlignDown(f.end)
	from := max(offset, start)
	if from >= offset+int64(len(p)) {
		return 0
	}
	return copy(p[from-offset:], f.seal.tail[from-start:])
}

// readSectors fills the start of p, and returns how much of it.
func (f *File) readSectors(scratch *sealScratch, p []byte, offset int64) (n int, err error) {
	s := f.seal
	start := s.rawOffset(offset)
	sectors := scratch.sectors[:min(s.rawOffset(f.alignUp(offset+int64(len(p))))-start, sealBuffer)]
	if read, err := f.readRaw(sectors, start); read < len(sectors) {
		if err == io.EOF {
			err = errs.Corruptf("an encrypted file is cut short")
		}
		return 0, err
	}
	for ; len(sectors) > 0; sectors = sectors[s.sector:] {
		at := offset + int64(n)
		skip := at % s.payload()
		whole := skip == 0 && int64(len(p)-n) >= s.payload()
		dst := scratch.opened[:0]
		if whole {
			dst = p[n:n]
		}
		opened, err := s.keys.at(at).Open(dst, nil, sectors[:s.sector], s.position(scratch, at))
		switch {
		case err != nil:
			return 0, errs.Corruptf("the encrypted sector at byte %d has been changed or moved", s.rawOffset(at))
		case whole:
			n += len(opened)
		default:
			n += copy(p[n:], opened[skip:])
		}
	}
	return n, nil
}
