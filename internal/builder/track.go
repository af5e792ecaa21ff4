package builder

import (
	"sort"
	"sync"

	"github.com/tungsort/tungsort/internal/serde"
)

// A track is the sort buffers, one after another, into which the adders of one rank put their records. All adders
// of no rank share one, so a thousand of them fill pages as one does, in the order of their reservations.
type track struct {
	rank int

	mu      sync.Mutex  // guards these, and the lengths of the sort buffer's frames and pointers
	filling *sortBuffer // nil if none is; only the turn's holder changes it
	full    bool        // a record has not fitted
}

// add copies as many as fit of some records that lie back to back up to the end of frames.
func (t *track) add(frames []byte, pointers []uint64) (count int) {
	start := offsetOf(pointers[0])
	s, at, dst, added := t.reserve(len(pointers), func(count int) int {
		if count == len(pointers) {
			return len(frames) - start
		}
		return offsetOf(pointers[count]) - start
	})
	if s == nil {
		return 0
	}
	defer s.writers.Done()
	for i := range added {
		added[i] = pointers[i] + uint64(at-start)
	}
	copy(dst, frames[start:])
	return len(added)
}

// addRecord copies one record, if it fits.
func (t *track) addRecord(partition int, record serde.Record, size int) bool {
	s, at, dst, added := t.reserve(1, func(count int) int { return count * size })
	if s == nil {
		return false
	}
	defer s.writers.Done()
	added[0] = pointer(partition, at)
	record.AppendFrame(dst[:0])
	return true
}

// reserve makes room for the first of count records, given the size of any number of them, and returns the
// room's offset and memory. Unless the sort buffer is nil, the caller is one of its writers.
func (t *track) reserve(count int, size func(count int) int) (s *sortBuffer, at int, frames []byte, pointers []uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s = t.filling; s == nil {
		return nil, 0, nil, nil
	}
	if !s.fits(count, size(count)) {
		t.full = true
		count = sort.Search(count-1, func(n int) bool { return !s.fits(n+1, size(n+1)) })
	}
	if count == 0 {
		return nil, 0, nil, nil
	}
	s.writers.Add(1)
	at, first := len(s.frames), len(s.pointers)
	s.frames = s.frames[:at+size(count)]
	s.pointers = s.pointers[:first+count]
	return s, at, s.frames[at:], s.pointers[first:]
}

// hasRoom reports whether a sort buffer is filling, and has taken every record so far.
func (t *track) hasRoom() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.filling != nil && !t.full
}

// fill makes a sort buffer, or none, the one that is filling.
func (t *track) fill(s *sortBuffer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.filling = s
	t.full = false
}
