package stream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
)

const (
	readSize = 32 << 10
	headSize = 4 << 10 // is looked at to learn what a file is
)

// Inputs opens inputs by name, and counts what is read of them.
type Inputs struct {
	Stdin    *os.File
	Encoding Encoding
	read     atomic.Int64
}

// Size checks that the inputs exist and returns their size as stored, or 0 if some have none yet.
func (in *Inputs) Size(names []string) (int64, error) {
	size, known := int64(0), true
	for _, name := range names {
		info, err := in.Stat(name)
		if err != nil {
			return 0, err
		}
		if info.IsDir() {
			return 0, fmt.Errorf("%s is a directory", Label(name))
		}
		if err := CheckName(name); err != nil {
			return 0, err
		}
		size, known = size+info.Size(), known && info.Mode().IsRegular()
	}
	if !known {
		return 0, nil
	}
	return size, nil
}

// Stat describes an input.
func (in *Inputs) Stat(name string) (fs.FileInfo, error) {
	if name == Standard {
		return in.Stdin.Stat()
	}
	return os.Stat(name)
}

// Include reports whether one of the inputs is the given file.
func (in *Inputs) Include(names []string, file fs.FileInfo) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		info, err := in.Stat(name)
		return err == nil && os.SameFile(info, file)
	})
}

// BytesRead is how much of Size has been read. It is safe from any goroutine.
func (in *Inputs) BytesRead() int64 { return in.read.Load() }

// Label returns an input's name for messages.
func Label(name string) string {
	if name == Standard {
		return "standard input"
	}
	return name
}

// A Text is an input, unpacked and in UTF-8 as far as its mark or the Encoding tells.
type Text struct {
	Marked    bool // it started with a byte order mark, which is not read
	Decoded   bool // from another encoding, so U+FFFD may stand for bytes that had no meaning
	LooksUTF8 bool // and yet it was decoded

	name    string
	src     io.Reader
	closers []io.Closer
}

// Open returns the text of an input. The caller must Close it.
func (in *Inputs) Open(ctx context.Context, name string) (_ *Text, err error) {
	text, file := &Text{name: name}, in.Stdin
	if name != Standard {
		file, err = open(ctx, name, os.O_RDONLY)
		if err != nil {
			return nil, err
		}
		text.closers = append(text.closers, file)
	}
	stored := &storedReader{ctx: ctx, file: file, mayBlock: !IsRegular(file), read: &in.read}
	if err := text.start(stored, in.Encoding); err != nil {
		text.Close()
		return nil, err
	}
	return text, nil
}

func (t *Text) start(stored io.Reader, encoding Encoding) error {
	src, head, err := peek(stored, readSize)
	if err != nil {
		return err
	}
	// A file that is named as packed, and is not, gets the error of that name's unpacker.
	if p := cmp.Or(packingOf(head), packingNamed(t.name)); p != nil {
		if len(head) == 0 {
			return fmt.Errorf("%s is empty, which no whole %s file is: it may be a cut download", t.name, p.name)
		}
		unpacked, err := p.unpack(src)
		if err != nil {
			return p.explain(t.name, err)
		}
		t.closers = append(t.closers, unpacked)
		src, head, err = peek(&unpackedReader{unpacked, p, t.name}, headSize)
		if err != nil {
			return err
		}
	}
	if err := checkContent(t.name, head); err != nil {
		return err
	}
	return encoding.decode(t, src, head)
}

// peek returns a reader of all of src, and its first bytes, which are valid until that is read.
func peek(src io.Reader, bufferSize int) (*bufio.Reader, []byte, error) {
	buffered := bufio.NewReaderSize(&fusedReader{src: src}, bufferSize)
	head, err := buffered.Peek(headSize)
	if err == io.EOF {
		err = nil
	}
	return buffered, head, err
}

func (t *Text) Read(p []byte) (int, error) { return t.src.Read(p) }

// Close closes the file, unless it is standard input.
func (t *Text) Close() (err error) {
	for _, closer := range t.closers {
		err = errors.Join(err, closer.Close())
	}
	return err
}

// A fusedReader repeats its first error. A terminal would wait for a second end of input.
type fusedReader struct {
	src io.Reader
	err error
}

func (r *fusedReader) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.src.Read(p)
	}
	return n, r.err
}

type storedReader struct {
	ctx      context.Context
	file     *os.File
	mayBlock bool
	read     *atomic.Int64
}

func (r *storedReader) Read(p []byte) (n int, err error) {
	switch {
	case r.ctx.Err() != nil:
		return 0, errs.Cause(r.ctx)
	case r.mayBlock:
		n, err = start(func() (int, error) { return r.file.Read(p) }).wait(r.ctx)
	default:
		n, err = r.file.Read(p)
	}
	r.read.Add(int64(n))
	return n, err
}

// An unpackedReader names the file in its unpacker's errors.
type unpackedReader struct {
	src     io.Reader
	packing *packing
	name    string
}

func (r *unpackedReader) Read(p []byte) (int, error) {
	n, err := r.src.Read(p)
	if _, named := errors.AsType[*fs.PathError](err); err == nil || err == io.EOF || named {
		return n, err
	}
	return n, r.packing.explain(r.name, err)
}
