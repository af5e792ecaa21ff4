package stream

import (
	"bytes"
	"io"
)

// A memberWriter compresses on several workers. It cuts the text at multiples of the compression's memberSize, and
// makes each piece a whole stream: a member of gzip, or a frame of zstd or lz4. Decompressors read those as one.
//
// A file that ends between two members would look whole. So the last byte of each member is held back, and is
// written together with the next member or at Close.
type memberWriter struct {
	compression *compression
	members     *Pipeline[*member]
	target      io.Writer
	heldBack    []byte // one byte, or none before a file's first member
}

func newMemberWriter(c *compression, opts OutputOptions) *memberWriter {
	w := &memberWriter{compression: c}
	workers := max(min(opts.Workers, int(opts.CompressionMemory/c.workerMemory)), 1)
	w.members = NewPipeline(workers, func() *member { return &member{writer: w} })
	return w
}

// Reset starts a file. The one before must have been closed.
func (w *memberWriter) Reset(target io.Writer) {
	w.target = target
	w.heldBack = w.heldBack[:0]
}

// Write submits a full member only when more text follows, so Close always has one to end the file with.
func (w *memberWriter) Write(p []byte) (written int, _ error) {
	size := w.compression.memberSize
	for written < len(p) {
		if len(w.members.Current().text) == size {
			if err := w.members.Submit(); err != nil {
				return written, err
			}
		}
		m := w.members.Current()
		if m.text == nil {
			m.text = make([]byte, 0, size)
		}
		n := min(len(p)-written, size-len(m.text))
		m.text = append(m.text, p[written:written+n]...)
		written += n
	}
	return written, nil
}

// Close compresses the last member itself, so small files start no goroutine and all share one compressor.
func (w *memberWriter) Close() error {
	last := w.members.Current()
	last.endsFile = true
	if err := last.Process(); err != nil {
		return err
	}
	if err := w.members.Drain(); err != nil {
		return err
	}
	return last.Deliver()
}

// A member is a piece of text, and the compressor that it keeps for later pieces.
type member struct {
	writer     *memberWriter
	text       []byte
	endsFile   bool
	compressor io.WriteCloser
	stored     bytes.Buffer // room for the byte that was held back, then the compressed text
}

func (m *member) Process() (err error) {
	m.stored.Reset()
	m.stored.WriteByte(0)
	if m.compressor, err = m.writer.compression.restart(m.compressor, &m.stored); err != nil {
		return err
	}
	if _, err := m.compressor.Write(m.text); err != nil {
		return err
	}
	return m.compressor.Close()
}

func (m *member) Deliver() error {
	w := m.writer
	stored := m.stored.Bytes()[1-len(w.heldBack):]
	copy(stored, w.heldBack)
	if !m.endsFile {
		last := len(stored) - 1
		w.heldBack = append(w.heldBack[:0], stored[last])
		stored = stored[:last]
	}
	m.text = m.text[:0]
	m.endsFile = false
	_, err := w.target.Write(stored)
	return err
}
