package rows

import (
	"bytes"
	"io"
)

// A withoutLast reads an input's text without its last rows, by holding text back until enough rows follow it.
// It finds the rows a second time, on the goroutine that reads, so that the splits need know nothing of it.
type withoutLast struct {
	in      *input
	src     io.Reader
	err     error // follows what is ready
	scanner scanner

	held    bytes.Buffer
	ready   int   // how much of held may be read
	sizes   []int // of each row after that, with the lines that follow it and are not rows
	scanned int   // how much of held is whole lines
	ends    [256]int32
}

func (w *withoutLast) Read(p []byte) (int, error) {
	for w.ready == 0 && w.err == nil {
		w.advance()
	}
	if w.ready == 0 {
		return 0, w.err
	}
	n, _ := w.held.Read(p[:min(len(p), w.ready)])
	w.ready -= n
	w.scanned -= n
	return n, nil
}

func (w *withoutLast) advance() {
	_, w.err = io.CopyN(&w.held, w.src, sniffSize)
	if w.scanner.atEOF = w.err == io.EOF; w.scanner.atEOF && w.held.Len() > w.scanned {
		last := []byte{w.held.Bytes()[w.held.Len()-1]}
		w.held.Write(w.scanner.terminate(last)[1:])
	}
	for more := true; more; {
		data := w.held.Bytes()[w.scanned:]
		ends, err := w.scanner.rowEnds(w.ends[:0], data)
		start := int32(0)
		for _, end := range ends {
			end = max(end, -end)
			w.hold(data[start:end])
			start = end
		}
		w.scanned += int(start)
		w.scanner.shift(int(start))
		if err != nil || len(ends) == 0 && len(data) > w.in.maxRow {
			w.ready, w.err = w.held.Len(), io.EOF // The splits meet the same fault, and know its line.
			return
		}
		more = len(ends) == len(w.ends)
	}
}

func (w *withoutLast) hold(line []byte) {
	switch {
	case w.in.isRow(line):
		w.sizes = append(w.sizes, len(line))
	case len(w.sizes) > 0:
		w.sizes[len(w.sizes)-1] += len(line)
	default:
		w.ready += len(line)
	}
	if len(w.sizes) > w.in.SkipLast {
		w.ready += w.sizes[0]
		w.sizes = w.sizes[1:]
	}
}
