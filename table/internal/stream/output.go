package stream

import (
	"context"
	"io"
	"io/fs"

	"github.com/tungsort/tungsort/internal/errs"
)

const (
	writeSize      = 512 << 10
	firstWriteSize = writeSize / 64 // a buffer starts so, and grows fourfold
)

// OutputOptions say how to write an output.
type OutputOptions struct {
	Sync        bool // Commit survives a power cut
	Overlap     bool // one buffer is compressed and written while the next fills
	KnownFormat bool // the name's extension is that of a format which the caller writes

	// Workers compress at once, as many as fit in CompressionMemory and at least one. Neither changes the output's bytes.
	Workers           int
	CompressionMemory int64
}

// An Output is a buffered writer whose first error sticks. A regular file appears at Commit, whole.
type Output struct {
	buf, spare []byte
	writing    call[int] // of spare, if not nil
	err        error

	ctx       context.Context
	opts      OutputOptions
	chain     chain // belongs to the write in progress
	target    target
	onDisk    bool
	abandoned bool // a write may still be in progress, and nothing waits for it
}

// Create opens the file called name if w is nil, and otherwise writes to w, which it never closes. Either
// is compressed as the name says. The caller must Close the output.
func Create(ctx context.Context, name string, w io.Writer, opts OutputOptions) (*Output, error) {
	if err := opts.checkName(name); err != nil {
		return nil, err
	}
	target, onDisk, err := openTarget(ctx, name, w)
	if err != nil {
		return nil, err
	}
	o := &Output{ctx: ctx, opts: opts, target: target, onDisk: onDisk}
	o.chain.opts = opts
	o.chain.style.compression = compressionNamed(name)
	return o, nil
}

// Start must be called once, before the first Put. If like is not nil, the output has that style whatever
// its name says.
//
// If wrap is not nil, all that is put goes through the writer that it returns. It is called only once
// writeSize bytes are waiting or at Commit, so a job that fails early writes nothing. It and its writer
// run on other goroutines, one call at a time.
func (o *Output) Start(like *Style, wrap func(io.Writer) (io.WriteCloser, error)) error {
	if like != nil {
		if like.compression != o.chain.style.compression {
			o.chain.compressor = nil // The last file's cannot be reused.
		}
		o.chain.style = *like
	}
	o.chain.wrap = wrap
	return o.err
}

// OnDisk reports whether the output is a regular file, and so cannot end up on the terminal.
func (o *Output) OnDisk() bool { return o.onDisk }

// CompressesSerially reports whether the output has a compression that cannot use several workers. It is valid
// after Start.
func (o *Output) CompressesSerially() bool {
	c := o.chain.style.compression
	return c != nil && c.memberSize == 0
}

// IsCompressed is valid after Start.
func (o *Output) IsCompressed() bool { return o.chain.style.compression != nil }

// IsEncoded reports whether the text is stored in another encoding than UTF-8. It is valid after Start.
func (o *Output) IsEncoded() bool { return o.chain.style.encoding.charset != nil }

// WrittenInPlace describes the output if it is a regular file whose readers see the rows before Commit.
func (o *Output) WrittenInPlace() (file fs.FileInfo, ok bool) {
	t, ok := o.target.(inPlace)
	if !ok || !o.onDisk {
		return nil, false
	}
	file, err := t.Stat()
	return file, err == nil
}

// BytesWritten counts bytes after wrap's writer, and before encoding and compression. It lags by up to two
// buffers until Commit, and is safe from any goroutine.
func (o *Output) BytesWritten() int64 { return o.chain.text.written.Load() }

// Err returns the first error so far.
func (o *Output) Err() error { return o.err }

// Put copies p to the output.
func (o *Output) Put(p []byte) {
	if len(p) > cap(o.buf)-len(o.buf) {
		p = o.putLong(p)
	}
	o.buf = append(o.buf, p...)
}

// PutByte adds one byte to the output.
func (o *Output) PutByte(c byte) {
	if len(o.buf) == cap(o.buf) {
		o.makeRoom()
	}
	o.buf = append(o.buf, c)
}

// putLong fills buffers until the rest of p fits in one, and returns that rest.
func (o *Output) putLong(p []byte) []byte {
	for room := cap(o.buf) - len(o.buf); len(p) > room; room = cap(o.buf) - len(o.buf) {
		o.buf = append(o.buf, p[:room]...)
		p = p[room:]
		o.makeRoom()
	}
	return p
}

// makeRoom writes a full buffer, or grows one that is smaller than writeSize.
func (o *Output) makeRoom() {
	if cap(o.buf) == writeSize {
		o.flush(false)
	}
	if len(o.buf) == cap(o.buf) {
		o.buf = append(make([]byte, 0, max(4*cap(o.buf), firstWriteSize)), o.buf...)
	}
}

// flush starts to write the buffer, and empties it even after an error.
func (o *Output) flush(last bool) {
	o.settle()
	if o.err == nil {
		full := o.buf
		o.buf, o.spare = o.spare, full
		o.writing = start(func() (int, error) { return 0, o.chain.write(o.ctx, o.target, full, last) })
	}
	o.buf = o.buf[:0]
	if last || !o.opts.Overlap {
		o.settle()
	}
}

// settle waits for the write in progress. Only one to a pipe or device is ever abandoned.
func (o *Output) settle() {
	if o.writing != nil {
		ctx := o.ctx
		if _, isFile := o.target.(inPlace); o.onDisk || !isFile {
			ctx = context.WithoutCancel(ctx)
		}
		_, o.err = o.writing.wait(ctx)
		o.abandoned = o.err != nil && ctx.Err() != nil
		o.writing = nil
	}
	if o.err == nil {
		o.err = errs.Cause(o.ctx)
	}
}

// Commit writes the rest and makes the output visible.
func (o *Output) Commit() error {
	o.flush(true)
	if o.err == nil {
		o.err = o.target.publish(o.ctx, o.opts.Sync)
	}
	return o.err
}

// Close releases the output. Without a Commit, a regular file is left as it was.
func (o *Output) Close() {
	o.settle()
	if !o.abandoned {
		o.chain.abort()
	}
	o.target.Close()
}
