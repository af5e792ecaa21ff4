package disk

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
)

// A Space is one sorter's part of a disk. One goroutine at a time writes to its files or closes it, while
// others read and discard.
type Space struct {
	ctx   context.Context // its files belong to this, whichever call comes to create them
	disk  *Disk
	limit int64 // 0 means none
	// Stripes is how many of the system's files each File is spread over, so that writes can overlap: Linux
	// lets one buffered write into a file at a time. It is set before the first write.
	Stripes int

	key   writeKey
	files []*File

	held, peak atomic.Int64 // bytes that have not been returned to the file system
}

// Open returns an empty space, which must be closed, of at most limit bytes unless that is 0.
func (d *Disk) Open(ctx context.Context, limit int64) *Space {
	return &Space{ctx: ctx, disk: d, limit: limit, Stripes: 1}
}

// Usage returns the bytes that the space holds now, and has held at most. It is safe from any goroutine.
func (s *Space) Usage() (held, peak int64) { return s.held.Load(), s.peak.Load() }

func (s *Space) hold(bytes int64) error {
	if s.limit > 0 && bytes > s.limit-s.held.Load() {
		return fmt.Errorf("%w of %d bytes", errs.ErrMaxDisk, s.limit)
	}
	if err := s.disk.hold(bytes); err != nil {
		return err
	}
	held := s.held.Add(bytes)
	s.peak.Store(max(s.peak.Load(), held))
	return nil
}

func (s *Space) unhold(bytes int64) {
	s.held.Add(-bytes)
	_ = s.disk.hold(-bytes) // fewer bytes always fit
}

// newFile prepares a file, which is created for its first bytes.
func (s *Space) newFile(directory, sector int) *File {
	f := &File{space: s, directory: directory, stripes: make([]*sys.File, s.Stripes)}
	if s.disk.encrypt {
		f.seal = &seal{file: uint32(len(s.files)), sector: int64(sector)}
	}
	s.files = append(s.files, f)
	return f
}

// Close deletes the files, and returns their bytes to the disk. Nothing may be written afterwards. It
// may be called twice.
func (s *Space) Close() (err error) {
	for _, f := range s.files {
		err = errors.Join(err, f.close())
	}
	s.files = nil
	s.key.retire()
	s.unhold(s.held.Load())
	return err
}

// Files is the files of one writer in a space. The zero value has none.
type Files struct {
	byDirectory []*File
	last        *File // took the latest write

	// Refusals are the directories that failed the latest write before the last one was tried.
	Refusals []Refusal
}

// A Refusal is a directory's failure to take a write.
type Refusal struct {
	Dir string
	Err error
}

// WriteRun calls write with a file whose End is aligned. Runs go to the directories in turn. If write succeeds,
// it must have flushed the file. Otherwise what it has appended is dropped, and if the directory was at
// fault, it is called again with a file in another.
func (s *Space) WriteRun(files *Files, write func(*File) error) error {
	return s.write(files, s.disk.nextTurn(), runSector, func(f *File) error {
		f.align()
		return f.allOrNothing(write)
	})
}

// WriteMore is like WriteRun, but goes on where the last write ended, for as long as that directory works.
// It suits many small writes, which need no Flush. Nothing may be read until the last of them.
func (s *Space) WriteMore(files *Files, write func(*File) error) error {
	var first int
	if files.last != nil {
		first = files.last.directory
	} else {
		first = s.disk.nextTurn()
	}
	return s.write(files, first, SmallSector, func(f *File) error { return f.allOrNothing(write) })
}

func (s *Space) write(files *Files, first, sector int, write func(*File) error) error {
	var tried []int
	var failures error
	files.Refusals = nil
	for {
		f := s.fileIn(files, s.disk.choose(first, tried), sector)
		files.last = f
		f.failed.Store(false)
		err := write(f)
		if err == nil || !f.failed.Load() {
			return err
		}
		s.disk.noteFailure(f.directory)
		tried = append(tried, f.directory)
		refusal := Refusal{s.disk.dir(f.directory), err}
		if failures != nil {
			err = fmt.Errorf("%w; then %w", failures, err)
		}
		failures = err
		if len(tried) == len(s.disk.dirs) {
			return failures
		}
		files.Refusals = append(files.Refusals, refusal)
	}
}

func (s *Space) fileIn(files *Files, directory, sector int) *File {
	for _, f := range files.byDirectory {
		if f.directory == directory {
			return f
		}
	}
	f := s.newFile(directory, sector)
	files.byDirectory = append(files.byDirectory, f)
	return f
}

// Dir is the directory of the latest write, or empty if there has been none.
func (files *Files) Dir() string {
	if files.last == nil {
		return ""
	}
	return files.last.space.disk.dir(files.last.directory)
}
