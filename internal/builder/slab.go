package builder

import (
	"encoding/binary"

	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/serde"
)

// A slab is a page of entries, from the oldest to the newest.
type slab struct {
	page    *run.Page
	used    int
	trailer int // the size of an entry's partition, or 0
}

func newSlab(page *run.Page, partitions int) slab {
	if partitions > 1 {
		return slab{page: page, trailer: partitionSize}
	}
	return slab{page: page}
}

// entryRoom is the least room of an entry. With less, a slab could have more records than a sort buffer takes.
const entryRoom = bytesPerPointer

// fits reports whether a slab of that size can take an entry with that much room. Its page may be larger, where
// the system's pages are.
func (s *slab) fits(size, room int) bool {
	return s.used+room+s.trailer <= run.PageRoom(size)-run.RangeSize
}

// add appends an entry that starts as a frame does, and will hold one of that size.
func (s *slab) add(partition int, start []byte, size, room int) entry {
	e := entry(s.page.Bytes()[s.used:])
	s.used += room + s.trailer
	if len(start) <= shortFrame { // The page and the frame both have that much to spare.
		*(*[shortFrame]byte)(e) = [shortFrame]byte(start[:shortFrame])
	} else {
		copy(e, start)
	}
	e.setSize(size, room)
	if s.trailer > 0 {
		binary.LittleEndian.PutUint32(e[room:], uint32(partition))
	}
	return e
}

// copyTo adds the slab's records to an empty sort buffer.
func (s *slab) copyTo(to *sortBuffer) {
	for e := entry(s.page.Bytes()[:s.used]); len(e) > 0; e = e[e.room()+s.trailer:] {
		if e[0]&movedAway != 0 {
			continue
		}
		size, partition := e.frameSize(), 0
		if s.trailer > 0 {
			partition = e.partition()
		}
		frame := to.claim(partition, size)
		copyExactly(frame, e, size)
		binary.BigEndian.PutUint32(frame, uint32(size-serde.HeaderSize))
	}
}
