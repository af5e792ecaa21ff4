package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
)

// A Digest stands for an output's data: it covers the size and the checksum of every partition.
type Digest [sha256.Size]byte

// Digest returns the digest of the data that the index describes.
func (x *Index) Digest() Digest { return sha256.Sum256(x.Append(nil)) }

// A FenceFile is the open fence file of an output.
type FenceFile struct {
	Name string
	Size int64

	output *Output
	file   sys.ReaderAtCloser
	err    error                     // why it could not be opened
	copied atomic.Pointer[fenceCopy] // read in place of a file that has no ReadAt
}

// maxFencesInMemory is the largest fence file whose copy is on the heap. With short keys, it serves over 100 MB of data.
const maxFencesInMemory = 256 << 10

// A fenceCopy is a fence file's bytes, on the heap or in a spill file.
type fenceCopy struct {
	io.ReaderAt
	spool *Spool // nil if they are on the heap
}

// openFences opens the fences with the other files, so that they are of the same commit. It reads none
// of them. That they are missing or forbidden is an error only for whoever seeks.
func (o *Output) openFences(fsys fs.FS, name string) error {
	o.fences = FenceFile{Name: name, output: o}
	file, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		o.fences.err = err
		return nil
	}
	if err != nil {
		return err
	}
	o.fences.file = atOffsets(fsys, name, file)
	info, err := file.Stat()
	if err != nil {
		return errs.Foreign(err)
	}
	o.fences.Size = info.Size()
	return nil
}

// Fences returns the output's fence file, which is closed with it.
func (o *Output) Fences() (*FenceFile, error) {
	if errs.IsOwn(o.fences.err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s has no fences: commit it with the option Seekable, or call mergespill.WriteFences and open it again",
			errs.ErrNotSeekable, o.name)
	}
	if forward, ok := o.fences.file.(*forwardReader); ok && o.fences.copied.Load() == nil {
		return &o.fences, errs.Locate(o.fences.copyFrom(forward), o.fences.Name, -1)
	}
	return &o.fences, o.fences.err
}

// copyFrom reads the file once. A node comes after its children, so each step down the tree would otherwise
// read the file again from its start. If several goroutines copy at once, the first to finish is kept.
func (f *FenceFile) copyFrom(forward *forwardReader) (err error) {
	read := func(keep func([]byte) error) error {
		source := &forwardReader{reopen: forward.reopen} // its first read opens the file
		defer source.Close()
		buffer := make([]byte, min(f.Size, ScanBuffer))
		for offset := int64(0); offset < f.Size; offset += ScanBuffer {
			chunk := buffer[:min(f.Size-offset, ScanBuffer)]
			if err := cmp.Or(f.output.Check(0, 0), ReadFull(source, chunk, offset)); err != nil {
				return err
			}
			if err := keep(chunk); err != nil {
				return err
			}
		}
		return nil
	}
	var copied fenceCopy
	if f.Size <= maxFencesInMemory {
		var content []byte
		err = read(func(chunk []byte) error {
			content = append(content, chunk...)
			return nil
		})
		copied.ReaderAt = bytes.NewReader(content)
	} else {
		copied.spool = &Spool{Disk: disk.Private("")}
		err = copied.spool.fill(context.Background(), Range{Size: f.Size}, ScanBuffer, read)
		copied.ReaderAt = copied.spool.file // the nodes have checksums of their own
	}
	if err != nil || !f.copied.CompareAndSwap(nil, &copied) {
		copied.spool.Drop()
	}
	if f.output.closed.Load() { // Close may have come too early to see the copy
		f.dropCopy()
	}
	return err
}

func (f *FenceFile) dropCopy() {
	if copied := f.copied.Swap(nil); copied != nil {
		copied.spool.Drop()
	}
}

// FencesErr says why the fence file of a keyed output could not be opened.
func (o *Output) FencesErr() error { return o.fences.err }

// HasRandomAccessFences reports whether the output has a fence file that can be read at any offset.
func (o *Output) HasRandomAccessFences() bool {
	_, forwardOnly := o.fences.file.(*forwardReader)
	return o.fences.file != nil && !forwardOnly
}

// ReadAt reads the file, unless its output is closed.
func (f *FenceFile) ReadAt(p []byte, offset int64) (int, error) {
	return f.ReadAtContext(context.Background(), p, offset)
}

// ReadAtContext is ReadAt under a context, if the file takes one.
func (f *FenceFile) ReadAtContext(ctx context.Context, p []byte, offset int64) (int, error) {
	if err := f.output.Check(0, 0); err != nil {
		return 0, err
	}
	if copied := f.copied.Load(); copied != nil {
		return copied.ReadAt(p, offset)
	}
	n, err := readAt(ctx, f.file, p, offset)
	return n, f.output.unlessClosed(err)
}

// AddFences gives a committed output the fence file that write makes, in place of any that it has. If
// it fails, the output's files are as they were or, once only the last flush is left, whole.
func AddFences(ctx context.Context, prefix string, sync bool, write func(*Output, io.Writer) error) error {
	output, err := Open(ctx, prefix)
	if err != nil {
		return err
	}
	defer output.Close()
	file, err := sys.CreatePending(ctx, dirOf(prefix))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := restrictLike(file, output.file); err != nil {
		return err
	}
	if err := write(output, file); err != nil {
		return err
	}
	sync = sync || output.fences.err == nil // the fences that it replaces may be on the device
	if sync {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	output.Close() // it holds the old fence file open, which Windows would then not replace
	a := attempt{ctx: ctx, prefix: prefix, durable: sync}
	return a.change(func(a *attempt) error { return nameFences(a, file, output.index.Digest()) })
}

// restrictLike takes from a file the permissions that the data file lacks, since fences hold keys.
func restrictLike(file, data *sys.File) error {
	if data == nil {
		return nil
	}
	model, err := data.Stat()
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil || info.Mode().Perm()&^model.Mode().Perm()&0o077 == 0 {
		return err
	}
	return file.Chmod(info.Mode().Perm() & (model.Mode().Perm() | 0o700))
}

func nameFences(a *attempt, file *sys.File, digest Digest) error {
	index, _, err := readIndex(systemFS{a.ctx}, a.prefix)
	if err != nil {
		return err
	}
	if index.Digest() != digest {
		return fmt.Errorf("the output %s was replaced while its fences were written", a.prefix)
	}
	path := a.prefix + FencesSuffix
	staged, err := a.stage(Pending{path, file})
	if err != nil {
		return err
	}
	if err := sys.Rename(a.ctx, staged, path); err != nil {
		return overtakenIfMissing(err)
	}
	return a.flush(dirOf(a.prefix))
}
