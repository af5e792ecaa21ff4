// Package merge is the only merger: by concatenation or by key, over runs, pages and outputs alike.
//
// [Runs] is what a sorter spills to and finishes with. It merges in passes when the budget cannot
// hold a buffer for every run.
package merge

import (
	"io"

	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/store"
)

// Source is records in the order of their partitions and, for a merge by key, then of their keys.
// In a list of sources, the earlier ones hold the older records.
type Source interface {
	// NextRange moves to the next partition that has records, or returns io.EOF.
	NextRange() (partition int, err error)
	// Open starts r on the current range.
	Open(r *serde.Reader)
	// CopyTo appends the current range to w, if it can do so without decoding it.
	CopyTo(w *store.Writer) (copied bool, err error)
	// Size is how many bytes it has in all, or 0 if that is unknown.
	Size() int64
	// Largest is the size of the largest frame so far, or 0 if that is unknown.
	Largest() int
	// Locate says where an error about damage lies.
	Locate(err error) error
}

// walker visits the ranges of several sources by partition, and within one by the sources' order.
type walker struct {
	sources []Source
	heap    []uint64 // partition and source, least first
}

func (w *walker) start(sources []Source) error {
	w.sources, w.heap = sources, make([]uint64, 0, len(sources))
	for source := range sources {
		if err := w.push(source); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) done() bool { return len(w.heap) == 0 }

func (w *walker) top() (partition, source int) { return int(w.heap[0] >> 32), int(uint32(w.heap[0])) }

// push moves a source that is not in the heap to its next range.
func (w *walker) push(source int) error {
	partition, err := w.sources[source].NextRange()
	if err != nil {
		return unlessEOF(err)
	}
	entry, i := uint64(partition)<<32|uint64(source), len(w.heap)
	w.heap = append(w.heap, entry)
	for ; i > 0 && w.heap[(i-1)/2] > entry; i = (i - 1) / 2 {
		w.heap[i] = w.heap[(i-1)/2]
	}
	w.heap[i] = entry
	return nil
}

// pop takes the top source out of the heap, and leaves it at its range.
func (w *walker) pop() {
	heap := w.heap[:len(w.heap)-1]
	last, i := w.heap[len(heap)], 0
	for child := 1; child < len(heap); child = 2*i + 1 {
		if child+1 < len(heap) && heap[child+1] < heap[child] {
			child++
		}
		if last < heap[child] {
			break
		}
		heap[i], i = heap[child], child
	}
	w.heap[i], w.heap = last, heap
}

func unlessEOF(err error) error {
	if err == io.EOF {
		return nil
	}
	return err
}
