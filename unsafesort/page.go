package unsafesort

import (
	"io"

	"github.com/tungsort/tungsort/internal/merge"
	"github.com/tungsort/tungsort/internal/prefetch"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/sys"
	"github.com/tungsort/tungsort/pagealloc"
)

// pageSlack is left free after a page's frames, to align its ranges and for copies in whole words.
const pageSlack = shortFrame + 8

// page is sorted records: their frames, then a pointer to the end of each partition's range.
type page struct {
	memory  pagealloc.Page
	frames  []byte
	ranges  []uint64
	largest int
}

// layOut divides the page's memory, for that many bytes of frames.
func (p *page) layOut(frames int) {
	memory := p.memory.Bytes()
	end := (frames + pageSlack) &^ 7
	p.frames, p.ranges = memory[:frames:end], sys.Words(memory[end:])[:0]
}

// pageSource is one walk over a page.
type pageSource struct {
	*page
	next       int // in ranges
	start, end int
	partition  int
}

func sourcesOf(pages []*page) []merge.Source {
	walks, sources := make([]pageSource, len(pages)), make([]merge.Source, len(pages))
	for i, p := range pages {
		walks[i].page, sources[i] = p, &walks[i]
	}
	return sources
}

func (s *pageSource) NextRange() (int, error) {
	if s.next == len(s.ranges) {
		return 0, io.EOF
	}
	end := s.ranges[s.next]
	s.next, s.start, s.end, s.partition = s.next+1, s.end, offsetOf(end), partitionOf(end)
	prefetch.Ahead(s.frames[s.start:])
	return s.partition, nil
}

func (s *pageSource) Open(r *serde.Reader) { r.ResetFrames(s.frames[s.start:s.end]) }

func (s *pageSource) CopyTo(w *store.Writer) (bool, error) {
	return true, w.Frames(s.partition, s.frames[s.start:s.end])
}

func (s *pageSource) Size() int64 { return int64(len(s.frames)) }

func (s *pageSource) Largest() int { return s.largest }

func (s *pageSource) Locate(err error) error { return err }
