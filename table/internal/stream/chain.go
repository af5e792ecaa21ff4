package stream

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
)

// gatherSize is the least that goes to a target at once. Encoders and compressors write far smaller pieces.
const gatherSize = 32 << 10

// A chain is the writers between an output's buffer and its target: rows, text, encoder, compressor, stored.
// They are made at the first write, since some write a header at once. After the last write it can serve
// another target.
type chain struct {
	opts  OutputOptions
	style Style
	wrap  func(io.Writer) (io.WriteCloser, error)

	first      io.Writer      // nil while the chain is not open
	rows       io.WriteCloser // nil without wrap, and once closed
	text       textWriter
	encoder    io.WriteCloser // nil for UTF-8
	compressor io.WriteCloser // nil for plain text
	stored     *bufio.Writer
}

func (c *chain) write(ctx context.Context, target io.Writer, p []byte, last bool) (err error) {
	if c.first == nil {
		err = c.open(ctx, target)
	}
	if err == nil && len(p) > 0 {
		_, err = c.first.Write(p)
	}
	if err == nil && last {
		err = c.close()
	}
	return cmp.Or(c.text.err, err)
}

func (c *chain) open(ctx context.Context, target io.Writer) error {
	if err := c.openText(target); err != nil {
		return err
	}
	if c.style.Marked {
		if _, err := io.WriteString(c.text.dst, utf8Mark); err != nil {
			return err
		}
	}
	c.first = &c.text
	if c.wrap == nil {
		return nil
	}
	return c.openRows(ctx)
}

func (c *chain) openText(target io.Writer) (err error) {
	if c.text.dst, err = c.openStored(target); err != nil {
		return err
	}
	if c.encoder = nil; c.style.encoding.charset != nil {
		c.encoder = c.style.encoding.newWriter(c.text.dst)
		c.text.dst = c.encoder
	}
	return nil
}

// emptyStream is more than any compression takes for no text.
const emptyStream = 64

// flush writes all that an open chain holds, by ending the compressed stream and starting another. It returns the
// most that close would then add.
func (c *chain) flush(target io.Writer) (trailer int64, _ error) {
	trailer, err := c.flushRows()
	if err := cmp.Or(c.text.err, err); err != nil {
		return 0, err
	}
	if err := c.closeText(); err != nil {
		return 0, err
	}
	if c.compressor != nil {
		trailer += emptyStream
	}
	return trailer, c.openText(target)
}

// A Flusher is a writer of rows that holds some back. Package table documents it.
type Flusher interface {
	Flush() (trailer int64, err error)
}

func (c *chain) flushRows() (trailer int64, err error) {
	rows, holdsRows := c.rows.(Flusher)
	if !holdsRows {
		return 0, nil
	}
	defer errs.Recover(&err)
	trailer, err = rows.Flush()
	return trailer, errs.Foreign(err)
}

// openStored reuses what it can of the last file's writers, since making those takes longer than writing a
// small file.
func (c *chain) openStored(target io.Writer) (_ io.Writer, err error) {
	if c.stored == nil {
		c.stored = bufio.NewWriterSize(nil, gatherSize)
	}
	c.stored.Reset(target)
	compression := c.style.compression
	if compression == nil {
		return c.stored, nil
	}
	if compression.memberSize == 0 {
		c.compressor, err = compression.restart(c.compressor, c.stored)
		return c.compressor, err
	}
	members, ok := c.compressor.(*memberWriter)
	if !ok {
		members = newMemberWriter(compression, c.opts)
		c.compressor = members
	}
	members.Reset(target) // A flush of c.stored could end between two members.
	return members, nil
}

func (c *chain) openRows(ctx context.Context) (err error) {
	defer errs.Recover(&err)
	rows, err := c.wrap(&c.text)
	if err != nil {
		return errs.Foreign(err)
	}
	c.rows = rows
	c.first = callersWriter{ctx, rows}
	return nil
}

func (c *chain) close() error {
	c.first = nil
	if err := cmp.Or(c.closeRows(), c.text.err); err != nil {
		return err
	}
	return c.closeText()
}

func (c *chain) closeText() error {
	for _, w := range []io.Closer{c.encoder, c.compressor} {
		if w == nil {
			continue
		}
		if err := w.Close(); err != nil {
			return err
		}
	}
	return c.stored.Flush()
}

func (c *chain) closeRows() (err error) {
	rows := c.rows
	if rows == nil {
		return nil
	}
	c.rows = nil
	defer errs.Recover(&err)
	return errs.Foreign(rows.Close())
}

// abort lets wrap's writer release what it holds, and waits for the workers that compress. Nothing more is
// written, since a trailer would make a cut output look whole.
func (c *chain) abort() {
	if c.rows != nil {
		c.text.err = errs.ErrClosed
		<-start(func() (int, error) { return 0, c.closeRows() })
	}
	if w, ok := c.compressor.(*memberWriter); ok {
		w.members.Stop()
	}
}

// A textWriter counts bytes and keeps its first error, which wrap's writer might drop.
type textWriter struct {
	dst     io.Writer
	err     error
	written atomic.Int64
}

// pieceSize bounds one write. Linux looks for one block of free memory to cache each write in. The blocks that a merge
// frees of its spill files are small, so a large write gets memory that has long been unused, which is slow to touch.
const pieceSize = 64 << 10

func (w *textWriter) Write(p []byte) (n int, _ error) {
	for n < len(p) && w.err == nil {
		var piece int
		piece, w.err = w.dst.Write(p[n:min(n+pieceSize, len(p))])
		w.written.Add(int64(piece))
		n += piece
	}
	return n, w.err
}
