package builder

import (
	"slices"
	"sync"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/prefetch"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/runset"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/internal/workers"
	"github.com/tungsort/tungsort/radix"
)

// bytesPerPointer is the size of frame below which a sort buffer runs out of pointers first.
const bytesPerPointer = 16

// shortFrame is the most bytes that are copied as a fixed block, without a call.
const shortFrame = run.PageSlack

// sortBuffer collects one page's records in their order of arrival, and then sorts them into the page.
// It is used again and again, so it stays in cache, where a sort's scattered reads are cheap.
type sortBuffer struct {
	config            *runset.Config
	frames            []byte
	pointers, scratch []uint64
	halfWords         []uint32    // the memory of scratch
	compare           run.Compare // like the combiner's functions, it is set only during a task
	combiner          merge.Combiner

	track      *track
	endsTrack  bool
	writers    sync.WaitGroup // adders that are copying into it
	page       *run.Page
	room       int        // for frames and what goes with them, in both the page and the sort buffer
	maxRecords int        // that it takes
	table      *hashTable // unless it is nil, the records go there and are not sorted
	hashed     hashed

	task workers.Task
	err  error // of the latest task

	_ [64]byte // so that two workers never write to one cache line
}

// sortBufferMemory is what a sort buffer takes for pages of up to that size.
func sortBufferMemory(pageSize int) int { return pageSize + 2*8*pageSize/bytesPerPointer }

func (s *sortBuffer) init(config *runset.Config, memory []byte, pageSize int) {
	count := pageSize / bytesPerPointer
	s.config = config
	s.frames = memory[:0:pageSize]
	scratch := memory[pageSize+8*count : sortBufferMemory(pageSize)]
	s.pointers = sys.Words(memory[pageSize:])[:0:count]
	s.scratch, s.halfWords = sys.Words(scratch), sys.HalfWords(scratch)
}

func (s *sortBuffer) start(t *track, page *run.Page, table *hashTable) {
	s.track = t
	s.page = page
	s.table = table
	s.room = run.PageRoom(min(len(page.Bytes()), cap(s.frames)))
	s.maxRecords = cap(s.pointers)
	if table != nil {
		s.maxRecords = hashedRecords(len(s.scratch))
	}
	s.frames = s.frames[:0]
	s.pointers = s.pointers[:0]
}

// used is what the sort buffer's records take of its page, with more records of that many bytes in all.
func (s *sortBuffer) used(records, bytes int) int {
	records += len(s.pointers)
	if s.table != nil && s.config.Partitions > 1 {
		return len(s.frames) + bytes + partitionSize*records
	}
	return len(s.frames) + bytes + run.RangeSize*min(records, s.config.Partitions)
}

// fits reports whether the sort buffer and its page have room for them.
func (s *sortBuffer) fits(records, bytes int) bool {
	return len(s.pointers)+records <= s.maxRecords && s.used(records, bytes) <= s.room
}

// claim returns the room for one frame, which must fit.
func (s *sortBuffer) claim(partition, size int) []byte {
	start := len(s.frames)
	s.frames = s.frames[:start+size]
	s.pointers = append(s.pointers, pointer(partition, start))
	return s.frames[start:]
}

// seal moves the records into the page.
func (s *sortBuffer) seal() error {
	switch {
	case s.table != nil:
		return s.hash()
	case !s.config.ByKey && s.config.Partitions <= len(s.pointers):
		s.scatter()
	default:
		s.sort()
	}
	return nil
}

func (s *sortBuffer) sort() {
	page, pointers := s.page, s.pointers
	page.LayOut(len(s.frames))
	if s.config.Partitions > 1 {
		radix.SortBits(pointers, s.scratch, partitionShift, 64)
	}
	keys := newKeySort(s.frames, s.compare)
	filled, largest := 0, 0
	for len(pointers) > 0 {
		partition, count := partitionOf(pointers[0]), len(pointers)
		if s.config.Partitions > 1 {
			for count = 1; count < len(pointers) && partitionOf(pointers[count]) == partition; {
				count++
			}
		}
		if s.config.ByKey {
			keys.sort(pointers[:count], s.scratch)
		}
		filled, largest = gather(page, filled, largest, s.frames[:cap(s.frames)], pointers[:count], keys.offsetMask)
		page.EndRange(partition, filled)
		pointers = pointers[count:]
	}
	page.Seal(largest)
}

// scatter is a counting sort of the frames themselves. Where there are more records than partitions,
// it beats sorting pointers, since it reads the sort buffer from front to back.
func (s *sortBuffer) scatter() {
	page, src, pointers := s.page, s.frames, s.pointers
	page.LayOut(len(src))
	next := s.scratch[:s.config.Partitions] // each partition's size, and then where its next frame goes
	clear(next)
	end, largest := len(src), 0
	for _, pointer := range slices.Backward(pointers) {
		size := end - offsetOf(pointer)
		next[partitionOf(pointer)] += uint64(size)
		end -= size
		largest = max(largest, size)
	}
	for partition, size := range next {
		next[partition] = uint64(end)
		if size > 0 {
			end += int(size)
			page.EndRange(partition, end)
		}
	}
	dst := page.Frames
	clear(dst) // brings the page into cache far faster than scattered writes would
	for _, pointer := range pointers {
		frame := src[offsetOf(pointer):]
		size, at := serde.FrameSize(frame), &next[partitionOf(pointer)]
		copyExactly(dst[*at:], frame, size)
		*at += uint64(size)
	}
	page.Seal(largest)
}

// copyExactly copies size bytes and touches no others. It spares a short frame the call.
func copyExactly(dst, src []byte, size int) {
	const half = shortFrame / 2
	if size < half || size > shortFrame {
		copy(dst, src[:size])
		return
	}
	head, tail := [half]byte(src), [half]byte(src[size-half:]) // they may overlap
	*(*[half]byte)(dst) = head
	*(*[half]byte)(dst[size-half:]) = tail
}

// copyShort is copy for a dst that has room. It spares one or two words the call.
func copyShort(dst, src []byte) {
	if last := len(src) - 8; uint(last) <= 8 {
		tail := [8]byte(src[last:]) // before the first store, since the two may be the same memory
		*(*[8]byte)(dst) = [8]byte(src)
		*(*[8]byte)(dst[last:]) = tail
		return
	}
	copy(dst, src)
}

// gather copies frames from src into a page that has filled bytes so far, and sets its fences. Both
// have shortFrame bytes to spare.
func gather(page *run.Page, filled, largest int, src []byte, pointers []uint64, offsetMask uint64) (int, int) {
	const ahead, cacheLine = 16, 64
	dst, starts := page.Frames[:cap(page.Frames)], page.Starts
	for i, p := range pointers {
		if i+ahead < len(pointers) {
			prefetch.Pair(&src[pointers[i+ahead]&offsetMask], cacheLine)
		}
		frame := src[p&offsetMask:]
		size := serde.FrameSize(frame)
		if size <= shortFrame {
			block := [shortFrame]byte(frame)
			*(*[shortFrame]byte)(dst[filled:]) = block
		} else {
			copy(dst[filled:], frame[:size])
		}
		starts[filled>>run.PageGrainBits] = uint32(filled)
		filled += size
		largest = max(largest, size)
	}
	return filled, largest
}
