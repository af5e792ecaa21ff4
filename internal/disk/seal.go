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
	opened   [runSector]byte // a sector of which only a part is wanted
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

func (f *File) appendSealed(p []byte) error {
	s := f.seal
	if s.tail == nil {
		s.tail = make([]byte, 0, s.payload())
	}
	for len(s.tail)+len(p) >= cap(s.tail) {
		taken, err := f.writeSectors(p)
		if err != nil {
			return err
		}
		p = p[taken:]
	}
	s.tail = append(s.tail, p...)
	f.end += int64(len(p))
	return nil
}

// writeSectors writes the tail and the start of p as whole sectors, and returns how much of p that is.
func (f *File) writeSectors(p []byte) (taken int, err error) {
	s, payload := f.seal, int(f.seal.payload())
	count := min((len(s.tail)+len(p))/payload, sealBuffer/int(s.sector))
	aead, err := f.space.key.acquire(int64(count))
	if err != nil {
		return 0, err
	}
	if err := f.prepareWrite(count * int(s.sector)); err != nil {
		return 0, err
	}
	scratch := idleScratch.Get().(*sealScratch)
	defer idleScratch.Put(scratch)

	start := f.AlignDown(f.end)
	s.keys.set(start, aead)
	taken = payload - len(s.tail)
	sectors := aead.Seal(scratch.sectors[:0], nil, append(s.tail, p[:taken]...), s.position(scratch, start))
	for i := 1; i < count; i++ {
		sectors = aead.Seal(sectors, nil, p[taken:taken+payload], s.position(scratch, start+int64(i*payload)))
		taken += payload
	}
	s.tail = s.tail[:0]
	f.end += int64(taken)
	return taken, f.writeRaw(sectors, s.rawOffset(start))
}

// Flush ends a run. In an encrypted file it pads the last sector, which moves End.
func (f *File) Flush() error {
	if f.seal == nil || len(f.seal.tail) == 0 {
		return nil
	}
	var padding [runSector]byte
	return f.appendSealed(padding[:cap(f.seal.tail)-len(f.seal.tail)])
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
	if read, err := f.raw.ReadAt(sectors, start); read < len(sectors) {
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
