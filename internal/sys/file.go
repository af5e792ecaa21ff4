package sys

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// File is an open file. Its methods that take an offset are safe for concurrent use.
type File struct {
	file      *os.File
	seam      seam
	temporary string // a name to remove at Close, where the system has no unnamed files
	written   int64  // where Write continues
	synced    bool   // Sync was called, so naming the file must leave it on the device
}

// A ReaderAtCloser is a file that is open for reading at any offset.
type ReaderAtCloser interface {
	io.ReaderAt
	io.Closer
}

func newFile(s seam, file *os.File, temporary string) *File {
	s.count(0, 1)
	return &File{file: file, seam: s, temporary: temporary}
}

// CheckRegular refuses what is no regular file. It must precede opening, which waits on a FIFO for a writer.
func CheckRegular(path string, info fs.FileInfo) error {
	if info.Mode().IsRegular() {
		return nil
	}
	return pathError(OpOpen, path, errors.New("not a regular file"))
}

// Open opens a regular file for reading.
func Open(ctx context.Context, path string) (*File, error) {
	s := seamOf(ctx)
	if err := s.before(OpOpen, path, nil); err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil { // otherwise opening words the error
		if err := CheckRegular(path, info); err != nil {
			return nil, err
		}
	}
	file, err := openForReading(path)
	if err != nil {
		return nil, err
	}
	return newFile(s, file, ""), nil
}

// OpenToSync opens a file for writing, without which Windows does not flush it.
func OpenToSync(ctx context.Context, path string) (*File, error) {
	s := seamOf(ctx)
	if err := s.before(OpOpen, path, nil); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return newFile(s, file, ""), nil
}

// CreateScratch makes a private file that is gone once closed. An empty dir means TempDir.
func CreateScratch(ctx context.Context, dir string) (*File, error) {
	if dir == "" {
		dir = TempDir()
	}
	f, err := create(ctx, dir, 0o600)
	// Windows refuses to remove an open file, which leaves it to Close.
	if err == nil && f.temporary != "" && os.Remove(f.temporary) == nil {
		f.temporary = ""
	}
	return f, err
}

// CreatePending makes a file that is gone once closed, unless Link or Replace has named it.
func CreatePending(ctx context.Context, dir string) (*File, error) { return create(ctx, dir, 0o666) }

// CreatePrivate is like CreatePending, but only the file's owner may open it.
func CreatePrivate(ctx context.Context, dir string) (*File, error) { return create(ctx, dir, 0o600) }

func create(ctx context.Context, dir string, perm fs.FileMode) (*File, error) {
	s := seamOf(ctx)
	file, err := openUnnamed(s, dir, perm)
	if err == nil {
		return newFile(s, file, ""), nil
	}
	if !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	if err := s.before(OpCreate, dir, nil); err != nil {
		return nil, err
	}
	name := temporaryName(dir)
	file, err = os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	return newFile(s, file, name), nil
}

func temporaryName(dir string) string { return filepath.Join(dir, ".tungsort-"+rand.Text()) }

// Name is the file's path or, for an unnamed file, its directory.
func (f *File) Name() string { return f.file.Name() }

// Stat describes the file.
func (f *File) Stat() (fs.FileInfo, error) {
	if err := f.seam.before(OpStat, f.Name(), f); err != nil {
		return nil, err
	}
	return f.file.Stat()
}

// Chmod sets the file's mode.
func (f *File) Chmod(mode fs.FileMode) error { return f.file.Chmod(mode) }

// Read implements io.Reader.
func (f *File) Read(p []byte) (int, error) {
	if err := f.seam.before(OpRead, f.Name(), f); err != nil {
		return 0, err
	}
	return f.file.Read(p)
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	for {
		switch err := f.seam.before(OpRead, f.Name(), f); {
		case err == nil:
			return f.file.ReadAt(p, offset)
		case !errors.Is(err, syscall.EINTR):
			return 0, err
		}
	}
}

// WriteAt implements io.WriterAt.
func (f *File) WriteAt(p []byte, offset int64) (written int, err error) {
	for written < len(p) && err == nil {
		rest, n := p[written:], 0
		switch fault := f.seam.before(OpWrite, f.Name(), f); {
		case errors.Is(fault, ErrShort):
			rest = rest[:(len(rest)+1)/2]
		case errors.Is(fault, syscall.EINTR):
			continue
		case fault != nil:
			return written, fault
		}
		n, err = f.file.WriteAt(rest, offset+int64(written))
		written += n
	}
	return written, err
}

// Write appends to what earlier calls of Write wrote.
func (f *File) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.written)
	f.written += int64(n)
	return n, err
}

// CopyFrom copies up to size bytes of src into f inside the kernel. It stops early, with no error,
// when the kernel or the file system refuses or src ends: the caller moves the rest itself.
func (f *File) CopyFrom(src *File, from, to, size int64) (copied int64, err error) {
	for copied < size {
		want, n := int(min(size-copied, 1<<30)), 0
		err = f.seam.before(OpCopy, f.Name(), f)
		if errors.Is(err, ErrShort) {
			want, err = (want+1)/2, nil
		}
		if err == nil {
			n, err = copyFileRange(f.file, src.file, from+copied, to+copied, want)
		}
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil && !refusesCopy(err):
			return copied, err
		case err != nil || n == 0:
			return copied, nil
		default:
			copied += int64(n)
		}
	}
	return copied, nil
}

// refusesCopy lists what copy_file_range(2) answers where plain reads and writes may still work.
// EPERM comes from container sandboxes that do not know the call, and EIO from CIFS. If a device has
// really failed, the plain calls say so.
func refusesCopy(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EXDEV) ||
		errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EIO)
}

// SendTo writes size bytes from offset to w, by sendfile where w is a TCP connection or an HTTP
// response. It writes fewer, with no error, if the file ends.
func (f *File) SendTo(w io.Writer, offset, size int64) (int64, error) {
	if err := f.seam.before(OpRead, f.Name(), f); err != nil {
		return 0, err
	}
	// Package net sends from the file's position, so concurrent senders each need their own.
	own, err := reopen(f.file)
	if err != nil {
		return io.Copy(w, io.NewSectionReader(f, offset, size))
	}
	defer own.Close()
	if _, err := own.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.Copy(w, io.LimitReader(own, size))
}

// Punch gives the disk space of a stretch back, and reports whether the file system could.
func (f *File) Punch(offset, size int64) bool {
	return f.seam.before(OpPunch, f.Name(), f) == nil && punchHole(f.file, offset, size) == nil
}

// Truncate cuts the file to that size.
func (f *File) Truncate(size int64) error {
	if err := f.seam.before(OpCut, f.Name(), f); err != nil {
		return err
	}
	return f.file.Truncate(size)
}

// Sync flushes the file to its device. Link and Replace then keep it there.
func (f *File) Sync() error {
	if err := f.seam.before(OpSync, f.Name(), f); err != nil {
		return err
	}
	f.synced = true
	return f.file.Sync()
}

// Link gives a pending file a name that nothing has, and that nobody else competes for. Only Close may follow.
func (f *File) Link(path string) error {
	if err := f.seam.before(OpLink, path, f); err != nil {
		return err
	}
	if f.temporary == "" {
		return f.giveFirstName(path)
	}
	return f.rename(path)
}

// Replace gives a pending file a name, in one step with removing any file that has it. Only Close
// may follow.
func (f *File) Replace(path string) error {
	if err := f.seam.before(OpLink, path, f); err != nil {
		return err
	}
	if f.temporary == "" {
		name := temporaryName(filepath.Dir(path))
		if err := f.giveFirstName(name); err != nil {
			return err
		}
		f.temporary = name
	}
	return f.rename(path)
}

// giveFirstName repeats an earlier Sync, because btrfs before Linux 6.15 records nothing about a file
// that has no name.
func (f *File) giveFirstName(path string) error {
	if err := linkUnnamed(f.file, path); err != nil || !f.synced {
		return err
	}
	if err := f.Sync(); err != nil {
		return errors.Join(err, f.seam.remove(path))
	}
	return nil
}

func (f *File) rename(path string) error {
	// Windows does not rename an open file.
	if err := f.closeDescriptor(); err != nil {
		return err
	}
	if err := os.Rename(f.temporary, path); err != nil {
		return err
	}
	f.temporary = ""
	return nil
}

// Close closes the file. It may be called twice.
func (f *File) Close() error {
	return errors.Join(f.closeDescriptor(), f.removeTemporary())
}

func (f *File) closeDescriptor() error {
	err := f.file.Close()
	if errors.Is(err, fs.ErrClosed) {
		return nil
	}
	f.seam.count(0, -1)
	return err
}

func (f *File) removeTemporary() error {
	if f.temporary == "" {
		return nil
	}
	name := f.temporary
	f.temporary = ""
	return os.Remove(name)
}
