package unsafesort

import (
	"slices"
	"sort"

	"github.com/tungsort/tungsort/internal/crew"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/prefetch"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/radix"
)

// bytesPerPointer is the size of frame below which a stage runs out of pointers first.
const bytesPerPointer = 16

// shortFrame is the most bytes that are copied as a fixed block, without a call.
const shortFrame = 32

// stage collects one page's records in their order of arrival, and then sorts them into the page.
// It is used again and again, so it stays in cache, where a sort's scattered reads are cheap.
type stage struct {
	config            *merge.Config
	frames            []byte
	pointers, scratch []uint64
	page              *page
	room              int // in both the page and frames
	task              crew.Task
	err               error // of the latest seal
}

// stageMemory is what a stage takes for pages of up to that size.
func stageMemory(pageSize int) int { return pageSize + 2*8*pageSize/bytesPerPointer }

func (s *stage) init(config *merge.Config, memory []byte, pageSize int) {
	words, count := sys.Words(memory[pageSize:stageMemory(pageSize)]), pageSize/bytesPerPointer
	s.config, s.frames, s.pointers, s.scratch = config, memory[:0:pageSize], words[:0:count], words[count:]
}

func (s *stage) start(p *page) {
	s.page, s.room = p, min(len(p.memory.Bytes()), cap(s.frames))
	s.frames, s.pointers = s.frames[:0], s.pointers[:0]
}

// fits reports whether the stage and its page have room for more records of that many bytes in all.
func (s *stage) fits(records, bytes int) bool {
	records += len(s.pointers)
	ranges := min(records, s.config.Partitions)
	return records <= cap(s.pointers) && len(s.frames)+bytes+pageSlack+8*ranges <= s.room
}

// add takes as many as fit of some records that lie back to back up to the end of frames.
func (s *stage) add(frames []byte, pointers []uint64) (count int) {
	start, end, count := offsetOf(pointers[0]), len(frames), len(pointers)
	if !s.fits(count, end-start) {
		count = sort.Search(count-1, func(n int) bool { return !s.fits(n+1, offsetOf(pointers[n+1])-start) })
		end = offsetOf(pointers[count])
	}
	moved, added := uint64(len(s.frames)-start), s.pointers[len(s.pointers):][:count]
	for i := range added {
		added[i] = pointers[i] + moved
	}
	s.frames, s.pointers = append(s.frames, frames[start:end]...), s.pointers[:len(s.pointers)+count]
	return count
}

// claim returns the room for one frame, which must fit.
func (s *stage) claim(partition, size int) []byte {
	start := len(s.frames)
	s.frames, s.pointers = s.frames[:start+size], append(s.pointers, pointer(partition, start))
	return s.frames[start:]
}

// seal sorts the records into the page.
func (s *stage) seal() (err error) {
	defer errs.Recover(&err)
	p, pointers := s.page, s.pointers
	p.layOut(len(s.frames))
	if !s.config.ByKey && s.config.Partitions <= len(pointers) {
		s.scatter()
		return nil
	}
	if s.config.Partitions > 1 {
		radix.SortBits(pointers, s.scratch, partitionShift, 64)
	}
	keys := newKeySort(s.frames, s.config.Compare)
	filled := 0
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
		filled, p.largest = gather(p.frames[:cap(p.frames)], filled, p.largest, s.frames[:cap(s.frames)], pointers[:count], keys.offsetMask)
		p.ranges, pointers = append(p.ranges, pointer(partition, filled)), pointers[count:]
	}
	return nil
}

// scatter is a counting sort of the frames themselves. Where there are more records than partitions,
// it beats sorting pointers, since it reads the stage from front to back.
func (s *stage) scatter() {
	const half = shortFrame / 2
	p, src, pointers := s.page, s.frames, s.pointers
	next := s.scratch[:s.config.Partitions] // each partition's size, and then where its next frame goes
	clear(next)
	end, largest := len(src), 0
	for _, pointer := range slices.Backward(pointers) {
		size := end - offsetOf(pointer)
		next[partitionOf(pointer)] += uint64(size)
		end, largest = end-size, max(largest, size)
	}
	for partition, size := range next {
		if next[partition] = uint64(end); size > 0 {
			end += int(size)
			p.ranges = append(p.ranges, pointer(partition, end))
		}
	}
	p.largest = largest
	dst := p.frames
	clear(dst) // brings the page into cache far faster than scattered writes would
	for _, pointer := range pointers {
		frame := src[offsetOf(pointer):]
		size, at := serde.FrameSize(frame), &next[partitionOf(pointer)]
		to := dst[*at:]
		*at += uint64(size)
		if size >= half && size <= shortFrame { // two blocks that overlap
			head, tail := [half]byte(frame), [half]byte(frame[size-half:])
			*(*[half]byte)(to), *(*[half]byte)(to[size-half:]) = head, tail
		} else {
			copy(to, frame[:size])
		}
	}
}

// gather copies frames from src to dst[filled:]. Both have shortFrame bytes to spare.
func gather(dst []byte, filled, largest int, src []byte, pointers []uint64, offsetMask uint64) (int, int) {
	const ahead, cacheLine = 16, 64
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
		filled, largest = filled+size, max(largest, size)
	}
	return filled, largest
}
