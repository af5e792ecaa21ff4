//go:build unix

package sys

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A parked file has no descriptor between two reads. Each read opens its path again. A mapping keeps the
// file itself alive, and is read only once the path leads elsewhere: a page fault blocks a whole thread
// behind the scheduler's back, and mapped pages count as the process's memory.
type parked struct {
	path   string
	info   fs.FileInfo
	seam   seam
	mapped []byte
	users  atomic.Int64 // the reads under way, and one until Close
	closed atomic.Bool
}

// Park closes a file that is only read, and returns a reader in its place that holds no descriptor. That
// stays readable when the file is removed or replaced. After an error the file is as it was.
func (f *File) Park() (ReaderAtCloser, error) {
	if math.MaxInt == math.MaxInt32 { // the mappings would leave the heap no addresses
		return nil, errors.ErrUnsupported
	}
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	p := &parked{path: f.Name(), info: info, seam: f.seam}
	err = f.WithDescriptor(func(fd int) (err error) {
		p.mapped, err = unix.Mmap(fd, 0, max(1, int(info.Size())), unix.PROT_READ, unix.MAP_SHARED)
		return err
	})
	if err != nil {
		return nil, err
	}
	p.users.Store(1)
	mappings.Add(1)
	p.seam.count(1, 0)
	_ = f.Close() // it was only read
	return p, nil
}

func (p *parked) ReadAt(b []byte, offset int64) (int, error) {
	if err := p.seam.before(OpRead, p.path, nil); err != nil {
		return 0, err
	}
	if !p.acquire() {
		return 0, pathError(OpRead, p.path, fs.ErrClosed)
	}
	defer p.release()
	if file, err := os.OpenFile(p.path, os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil { // a FIFO may have the name by now
		defer file.Close()
		if info, err := file.Stat(); err == nil && os.SameFile(info, p.info) {
			return file.ReadAt(b, offset)
		}
	}
	return p.readMapped(b, offset)
}

func (p *parked) readMapped(b []byte, offset int64) (n int, err error) {
	size := p.info.Size()
	start, end := min(offset, size), min(offset+int64(len(b)), size)
	// A fault maps the pages around its own too, but none outside their page table.
	defer func() {
		_ = unix.Madvise(p.mapped[start/HugePage*HugePage:min((end/HugePage+1)*HugePage, size)], unix.MADV_DONTNEED)
	}()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil { // the file has been cut, or its device has failed
			err = pathError(OpRead, p.path, unix.EIO)
		}
	}()
	if n = copy(b, p.mapped[start:end]); n < len(b) {
		return n, io.EOF
	}
	return n, nil
}

func (p *parked) acquire() bool {
	for users := p.users.Load(); users > 0; users = p.users.Load() {
		if p.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

func (p *parked) release() {
	if p.users.Add(-1) == 0 {
		mappings.Add(-1)
		p.seam.count(-1, 0)
		_ = unix.Munmap(p.mapped) // fails only for what is not a mapping
	}
}

func (p *parked) Close() error {
	if !p.closed.Swap(true) {
		p.release()
	}
	return nil
}
