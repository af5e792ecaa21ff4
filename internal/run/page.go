package run

import (
	"context"
	"io"
	"sort"

	"github.com/tungsort/tungsort/internal/pagepool"
	"github.com/tungsort/tungsort/internal/prefetch"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
)

const (
	// PageSlack is left free after a page's frames, so that short frames can be copied in whole words.
	PageSlack = 32
	// RangeSize is what a page takes for each partition that has records in it.
	RangeSize = 8
	// PageGrainBits gives the bytes of frames for which a page has one fence.
	PageGrainBits = 10
)

// PageRoom is how many bytes of frames and ranges fit a page of that size.
func PageRoom(size int) int { return size - PageSlack - 16 - 4*(size>>PageGrainBits) }

// PageSize is the size of page that holds that many bytes of frames and ranges.
func PageSize(bytes int) int { return bytes + PageSlack + 32 + 4*(bytes>>(PageGrainBits-1)) }

// A Page is a run in memory: its frames, then its fences, then the ends of its partitions' ranges.
// Whoever sorts it calls LayOut, writes the frames and notes them, and calls Seal.
type Page struct {
	// Frames has PageSlack bytes of spare capacity.
	Frames []byte
	// Starts has the fences of a page that is sorted by key. For each frame, in order, its writer sets
	// Starts[offset>>PageGrainBits] to the frame's offset.
	Starts []uint32

	account *pagepool.Account
	memory  pagepool.Page
	bytes   []byte   // of memory, or of the heap
	freed   int      // bytes at the front of memory that have been released
	ranges  []uint64 // a partition above the offset at which its frames end
	largest int
}

// NewPage returns an empty page, which owns memory from now on.
func NewPage(account *pagepool.Account, memory pagepool.Page) *Page {
	return &Page{account: account, memory: memory, bytes: memory.Bytes()}
}

// NewHeapPage returns an empty page on the Go heap, for a caller that has reserved that much.
func NewHeapPage(account *pagepool.Account, size int) *Page {
	return &Page{account: account, bytes: make([]byte, (size+7)&^7)}
}

// Bytes returns all of the page's memory. Until LayOut, it may hold anything.
func (p *Page) Bytes() []byte { return p.bytes }

// LayOut divides the page's memory for that many bytes of frames.
func (p *Page) LayOut(frames int) {
	memory := p.bytes
	fencesAt := (frames + PageSlack + 7) &^ 7
	fences := frames>>PageGrainBits + 1
	rangesAt := (fencesAt + 4*fences + 7) &^ 7
	p.Frames = memory[:frames:fencesAt]
	p.Starts = sys.HalfWords(memory[fencesAt:rangesAt])[:fences]
	p.ranges = sys.Words(memory[rangesAt:])[:0]
	clear(p.Starts)
}

// EndRange notes that a partition, which is later than any so far, has the frames up to end.
func (p *Page) EndRange(partition, end int) {
	p.ranges = append(p.ranges, rangeEnd(partition, end))
}

func rangeEnd(partition, end int) uint64 { return uint64(partition)<<32 | uint64(end) }

// Seal completes the page, whose largest frame has that size.
func (p *Page) Seal(largest int) {
	p.largest = largest
	for i := 1; i < len(p.Starts); i++ { // no frame starts in a stretch that a large one covers
		p.Starts[i] = max(p.Starts[i], p.Starts[i-1])
	}
}

// SealFrames is Seal for a writer that has not set Starts.
func (p *Page) SealFrames() {
	largest := 0
	for start := 0; start < len(p.Frames); {
		p.Starts[start>>PageGrainBits] = uint32(start)
		size := serde.FrameSize(p.Frames[start:])
		largest = max(largest, size)
		start += size
	}
	p.Seal(largest)
}

func (p *Page) partitionOf(i int) int { return int(p.ranges[i] >> 32) }

func (p *Page) endOf(i int) int { return int(uint32(p.ranges[i])) }

// Info implements Run.
func (p *Page) Info() Info {
	return Info{Size: int64(len(p.Frames)), Memory: int64(len(p.bytes) - p.freed), Largest: p.largest, Grain: 1 << PageGrainBits}
}

// FreeBefore implements Owned. It frees in steps of a sixteenth, since each takes the pool's lock.
func (p *Page) FreeBefore(_ context.Context, offset int64) error {
	if int(offset)-p.freed >= len(p.bytes)/16 {
		p.freed = p.account.FreeFront(p.memory, int(offset))
	}
	return nil
}

// Free implements Owned.
func (p *Page) Free() {
	p.account.Free(p.memory)
	*p = Page{account: p.account}
}

// seek returns a range and an offset in it, at most a fence before the span's first record.
func (p *Page) seek(span *Span) (index, offset int) {
	index = sort.Search(len(p.ranges), func(i int) bool {
		return int64(p.endOf(i)) > span.Offset && p.partitionOf(i) >= span.From.Partition
	})
	offset = int(span.Offset)
	if index > 0 {
		offset = max(offset, p.endOf(index-1))
	}
	if index == len(p.ranges) || p.partitionOf(index) > span.From.Partition || span.From.Key == nil {
		return index, offset
	}
	end := p.endOf(index)
	starts := p.Starts[offset>>PageGrainBits : end>>PageGrainBits+1]
	passed := sort.Search(len(starts), func(i int) bool {
		start := int(starts[i])
		return start >= end || start > offset && span.Compare.Keys(serde.TrustedKey(p.Frames[start:]), span.From.Key) >= 0
	})
	if passed > 0 {
		offset = max(offset, int(starts[passed-1]))
	}
	return index, offset
}

// Fences implements Fenced.
func (p *Page) Fences(_ context.Context, span Span, stride int64, _ []byte) (FenceWalk, error) {
	index, offset := p.seek(&span)
	end := len(p.Frames)
	if span.To.Key == nil {
		_, end = p.seek(&Span{From: span.To})
	}
	step := int(min(stride, int64(end)) >> PageGrainBits)
	var fence Fence
	return func() (*Fence, error) {
		if offset >= end {
			return nil, io.EOF
		}
		for p.endOf(index) <= offset {
			index++
		}
		next := end
		for _, start := range p.Starts[min(offset>>PageGrainBits+step, len(p.Starts)):] {
			if int(start) > offset {
				next = min(int(start), end)
				break
			}
		}
		fence.Partition = p.partitionOf(index)
		fence.Key = serde.TrustedKey(p.Frames[offset:])
		fence.Raw = int64(next - offset)
		offset = next
		return &fence, nil
	}, nil
}

// NewSource implements Run.
func (p *Page) NewSource([]byte) Source { return &pageSource{page: p} }

type pageSource struct {
	page       *Page
	next       int // in ranges
	start, end int // of the current range
}

func (s *pageSource) Seek(_ context.Context, span Span) (offset, lead int64, err error) {
	s.next, s.end = s.page.seek(&span)
	return int64(s.end), 0, nil
}

func (s *pageSource) Next() (int, error) {
	p := s.page
	if s.next == len(p.ranges) {
		return 0, io.EOF
	}
	s.start, s.end = s.end, p.endOf(s.next)
	s.next++
	prefetch.Ahead(p.Frames[s.start:])
	return p.partitionOf(s.next - 1), nil
}

func (s *pageSource) Open(r *serde.Reader) { r.ResetFrames(s.Frames()) }

func (s *pageSource) Frames() []byte { return s.page.Frames[s.start:s.end] }

func (s *pageSource) Locate(err error) error { return err }
