package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"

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
	file   readerAtCloser
	err    error // why it could not be opened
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
	return &o.fences, o.fences.err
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
	if err := f.output.Check(0, 0); err != nil {
		return 0, err
	}
	return f.file.ReadAt(p, offset)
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
