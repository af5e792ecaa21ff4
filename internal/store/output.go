package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/serde"
	"github.com/tungsort/tungsort/internal/sys"
)

// Output is a committed output, open for reading from any goroutine.
type Output struct {
	index   Index
	codec   serde.Codec
	meta    []byte
	name    string
	data    sys.ReaderAtCloser // nil if the output is empty and has no data file
	file    *sys.File          // data, if it was opened by its path and is not parked
	local   bool               // data is known to be a file of this system
	fences  FenceFile          // only a keyed output looks for one
	closed  atomic.Bool
	counted *atomic.Int64 // the count that LimitDescriptors has added it to, if any
}

// Name returns the name of the data file.
func (o *Output) Name() string { return o.name }

// Index returns the output's index.
func (o *Output) Index() Index { return o.index }

// Codec returns the codec of the output's first bytes.
func (o *Output) Codec() serde.Codec { return o.codec }

// Meta returns the bytes that were committed with the output.
func (o *Output) Meta() []byte { return o.meta }

func (o *Output) openData(ctx context.Context, fsys fs.FS) error {
	total := o.index.Total()
	file, err := fsys.Open(o.name)
	if errors.Is(err, fs.ErrNotExist) {
		if total == 0 { // Spark writes none for an empty input
			return nil
		}
		return errs.Corruptf("the index lists %d bytes, and the file is missing", total)
	}
	if err != nil {
		return err
	}
	o.file, _ = file.(*sys.File)
	o.data = atOffsets(fsys, o.name, file)
	o.local = isLocal(o.data)
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() != total {
		partition, _ := slices.BinarySearch(o.index.offsets, min(info.Size()+1, total))
		return errs.Locate(errs.Corruptf("it has %d bytes, and the index lists %d", info.Size(), total), o.name, partition-1)
	}
	head := make([]byte, min(total, serde.HeaderSize))
	err = ReadFullContext(ctx, o.data, head, 0)
	o.codec = serde.Detect(head)
	return err
}

// atOffsets makes an open file readable at any offset, even if it only reads on.
func atOffsets(fsys fs.FS, name string, file fs.File) sys.ReaderAtCloser {
	if at, ok := file.(sys.ReaderAtCloser); ok {
		return at
	}
	return &forwardReader{idle: []forwardStream{{file, 0}}, reopen: func() (io.Reader, error) { return fsys.Open(name) }}
}

// Close closes the output's files. It may be called twice.
func (o *Output) Close() (err error) {
	if o.closed.Swap(true) {
		return nil
	}
	if o.counted != nil {
		o.counted.Add(-1)
	}
	o.fences.dropCopy()
	for _, file := range [...]sys.ReaderAtCloser{o.data, o.fences.file} {
		if file != nil {
			err = cmp.Or(err, file.Close())
		}
	}
	return err
}

// File returns the data file, or nil if the output was not opened by its path.
func (o *Output) File() *sys.File { return o.file }

// ForwardOnly reports whether the data file has no ReadAt, so that going back reads it again from its start.
func (o *Output) ForwardOnly() bool {
	_, forwardOnly := o.data.(*forwardReader)
	return forwardOnly
}

// Check fails if the output is closed, or does not have partitions from to to-1.
func (o *Output) Check(from, to int) error {
	if o.closed.Load() {
		return fmt.Errorf("%s: %w", o.name, errs.ErrClosed)
	}
	return o.index.Check(from, to)
}

// ReadAt reads the data file, unless the output is closed.
func (o *Output) ReadAt(p []byte, offset int64) (int, error) {
	return o.ReadAtContext(context.Background(), p, offset)
}

// ReadAtContext is ReadAt under a context, if the file takes one.
func (o *Output) ReadAtContext(ctx context.Context, p []byte, offset int64) (int, error) {
	if err := o.Check(0, 0); err != nil {
		return 0, err
	}
	if o.data == nil {
		return 0, io.EOF
	}
	n, err := readAt(ctx, o.data, p, offset)
	return n, o.unlessClosed(err)
}

// unlessClosed gives a read that Close has cut short the error of one that came later.
func (o *Output) unlessClosed(err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(o.Check(0, 0), err)
}

// Scan starts on partitions from to to-1. A nil buffer means one from the heap. The spool is used only if the
// data is not known to be a local file.
func (o *Output) Scan(ctx context.Context, from, to int, buffer []byte, spool *Spool) (*Scanner, error) {
	if err := o.Check(from, to); err != nil {
		return nil, err
	}
	if o.local {
		spool = nil
	}
	s := o.index.Scan(ctx, o.name, o, from, to, buffer)
	s.Spool = spool
	if o.ForwardOnly() {
		s.LZ4 = CheckLZ4
	}
	return s, nil
}

// ScanLate is like Scan, but reads each byte once and may give it before it has been checked. It suits a
// caller that reads to the end, and discards its result after an error.
func (o *Output) ScanLate(ctx context.Context, from, to int) (*Scanner, error) {
	s, err := o.Scan(ctx, from, to, nil, nil)
	if err != nil {
		return nil, err
	}
	s.Late = true
	return s, nil
}

// Scan starts on partitions from to to-1, which the index has, of the data that name stands for.
func (x *Index) Scan(ctx context.Context, name string, data io.ReaderAt, from, to int, buffer []byte) *Scanner {
	if buffer == nil {
		buffer = make([]byte, min(ScanBuffer, x.Stored(from, to)))
	}
	s := NewScanner(ctx, name, data, x.checksum, buffer)
	s.LZ4 = ProbeLZ4
	s.end = x.offsets[to]
	s.next = x.ranges(from, to)
	s.summed = x.sums != nil
	return &s
}

// ScanStream starts on a stream of the stored bytes of partitions from to to-1, and of no others. It can
// neither read them twice nor keep them, so it checks late.
func (x *Index) ScanStream(ctx context.Context, r io.Reader, from, to int) (*Scanner, error) {
	if err := x.Check(from, to); err != nil {
		return nil, err
	}
	s := x.Scan(ctx, "stream", &forwardReader{idle: []forwardStream{{r, x.offsets[from]}}}, from, to, nil)
	s.Late = true
	return s, nil
}

// SendTo writes the stored bytes of partitions from to to-1 to w.
func (o *Output) SendTo(ctx context.Context, w io.Writer, from, to int) (sent int64, err error) {
	if err := o.Check(from, to); err != nil {
		return 0, err
	}
	start, end := o.index.offsets[from], o.index.offsets[to]
	for start+sent < end && err == nil {
		if err := errs.Cause(ctx); err != nil {
			return sent, err
		}
		step, n := min(end-start-sent, CopyStep), int64(0)
		if o.file != nil {
			n, err = o.file.SendTo(w, start+sent, step)
		} else {
			n, err = io.Copy(w, io.NewSectionReader(o, start+sent, step))
		}
		if sent += n; n < step && err == nil {
			err = errs.Locate(serde.ErrCut, o.name, -1)
		}
	}
	return sent, err
}
