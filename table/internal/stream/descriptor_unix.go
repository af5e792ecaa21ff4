//go:build unix

package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"
)

// descriptorPath matches Linux's names once their links are followed, and those of macOS and the BSDs.
var descriptorPath = regexp.MustCompile(`^(?:/dev|/proc/(\d+)(?:/task/\d+)?)/fd/(\d{1,9})$`)

// A descriptor is a file that some process has open, with an offset and flags of its own.
type descriptor struct {
	process string // its ID in /proc, or "" for this process
	number  int
}

// descriptorAt reports which descriptor a path stands for, if any. The path's directory has no links.
func descriptorAt(path string) (d descriptor, ok bool) {
	if !filepath.IsAbs(path) {
		dir, err := unix.Getwd() // os.Getwd may answer with $PWD, which has links.
		if err != nil {
			return d, false
		}
		path = filepath.Join(dir, path)
	}
	match := descriptorPath.FindStringSubmatch(path)
	if match == nil {
		return d, false
	}
	if self, _ := os.Readlink("/proc/self"); match[1] != self {
		d.process = match[1]
	}
	d.number, _ = strconv.Atoi(match[2]) // Nine digits always fit.
	return d, true
}

// open returns a file that writes where the descriptor would.
func (d descriptor) open(ctx context.Context, name string) (*os.File, error) {
	if d.process == "" {
		return d.duplicate(name)
	}
	theirs, err := d.state()
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", name, err)
	}
	// A script's /proc/$$/fd/3 is our 3 too, and only writing to ours moves the script's offset.
	own := descriptor{number: d.number}
	if ours, err := own.state(); err == nil && own.inherited() && ours.same(theirs) {
		return own.duplicate(name)
	}
	if theirs.flags&unix.O_ACCMODE == unix.O_RDONLY {
		return nil, errNotWritable(name)
	}
	file, err := open(ctx, name, os.O_WRONLY|theirs.flags&os.O_APPEND)
	if err != nil || !isRegular(file) {
		return file, err
	}
	if _, err := file.Seek(theirs.offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// duplicate shares the offset and flags of our own descriptor, which opening its name on Linux does not.
func (d descriptor) duplicate(name string) (*os.File, error) {
	flags, err := unix.FcntlInt(uintptr(d.number), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_ACCMODE == unix.O_RDONLY || !d.inherited() {
		return nil, errNotWritable(name)
	}
	fd, err := unix.Dup(d.number)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", name, err)
	}
	unix.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), name), nil
}

// inherited tells the descriptors that the process was given from those that Go has opened, which
// all close on exec.
func (d descriptor) inherited() bool {
	flags, err := unix.FcntlInt(uintptr(d.number), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

func errNotWritable(name string) error {
	return fmt.Errorf("%s is a descriptor that is not open for writing", name)
}

type descriptorState struct {
	file   os.FileInfo
	offset int64
	flags  int
}

// state reads what Linux shows of the descriptor.
func (d descriptor) state() (s descriptorState, err error) {
	process := cmp.Or(d.process, "self")
	text, err := os.ReadFile(fmt.Sprintf("/proc/%s/fdinfo/%d", process, d.number))
	if err != nil {
		return s, err
	}
	if _, err := fmt.Sscanf(string(text), "pos: %d\nflags: %o", &s.offset, &s.flags); err != nil {
		return s, err
	}
	s.flags &^= unix.O_CLOEXEC
	s.file, err = os.Stat(fmt.Sprintf("/proc/%s/fd/%d", process, d.number))
	return s, err
}

func (s descriptorState) same(other descriptorState) bool {
	return os.SameFile(s.file, other.file) && s.offset == other.offset && s.flags == other.flags
}
