package run

import (
	"slices"

	"github.com/tungsort/tungsort/internal/store"
	"github.com/tungsort/tungsort/internal/sys"
)

// A PageWriter fills a page with sorted batches that are not encoded. Until Finish, the ends of its ranges
// grow down from the end of the page.
type PageWriter struct {
	Page           *Page
	frames, ranges int
}

// PageSizeFor is the size of page that holds a batch.
func PageSizeFor(b *store.Batch) int { return PageSize(len(b.Frames) + RangeSize*len(b.Spans)) }

// Fits reports whether there is a page, with room for the batch.
func (w *PageWriter) Fits(b *store.Batch) bool {
	return w.Page != nil && PageSize(w.frames+len(b.Frames)+RangeSize*(w.ranges+len(b.Spans))) <= len(w.Page.bytes)
}

// Write appends a batch that fits.
func (w *PageWriter) Write(b *store.Batch) {
	words := sys.Words(w.Page.bytes)
	for _, span := range b.Spans {
		if w.ranges == 0 || int32(words[len(words)-w.ranges]>>32) != span.Partition {
			w.ranges++
		}
		words[len(words)-w.ranges] = rangeEnd(int(span.Partition), w.frames+int(span.End))
	}
	w.frames += copy(w.Page.bytes[w.frames:], b.Frames)
}

// Finish seals the page, if there is one.
func (w *PageWriter) Finish() {
	if w.Page == nil {
		return
	}
	p, words := w.Page, sys.Words(w.Page.bytes)
	ranges := words[len(words)-w.ranges:]
	slices.Reverse(ranges)
	p.LayOut(w.frames)
	p.ranges = append(p.ranges, ranges...)
	p.SealFrames()
}
