// Package disk is the only code that writes temporary files. It chooses their directories, counts their
// bytes against the limits, and encrypts them.
//
// A [Disk] is directories and a limit, which many sorters may share. Each sorter has a [Space] on it, and
// writes through [Files], which appends to one [File] in each directory.
package disk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/sys"
)

// avoidFor is how long a directory that has failed is tried only after all others.
const avoidFor = 10 * time.Second

// A Disk is safe for concurrent use.
type Disk struct {
	dirs    []string
	limit   int64 // 0 means none
	encrypt bool
	create  func(ctx context.Context, dir string) (*sys.File, error)

	mu         sync.Mutex // guards the rest, and no other lock is taken under it
	used, peak int64
	turn       int         // the directory that comes first for the next writer
	failedAt   []time.Time // for each directory; nil until one has failed
}

// Private is one sorter's disk, of one directory that nobody has checked. An empty dir means sys.TempDir.
func Private(dir string) *Disk { return &Disk{dirs: []string{dir}, create: sys.CreateScratch} }

// ForOutput is like Private, for files that File.Detach will hand to a commit.
func ForOutput(dir string) *Disk { return &Disk{dirs: []string{dir}, create: sys.CreatePending} }

// New returns a disk to share, after making a file in each of its directories.
func New(ctx context.Context, dirs []string, limit int64, encrypt bool) (*Disk, error) {
	if limit < 0 {
		return nil, fmt.Errorf("option Limit is negative: %d", limit)
	}
	if encrypt {
		if _, err := newCipher(); err != nil {
			return nil, err
		}
	}
	if len(dirs) == 0 {
		dirs = []string{sys.TempDir()}
	}
	d := &Disk{dirs: slices.Clone(dirs), limit: limit, encrypt: encrypt, create: sys.CreateScratch}
	for _, dir := range d.dirs {
		if dir == "" {
			return nil, errors.New("a spill directory's name is empty")
		}
		file, err := d.create(ctx, dir)
		if err == nil {
			err = file.Close()
		}
		if err != nil {
			return nil, fmt.Errorf("spill directory %s takes no file: %w", dir, err)
		}
	}
	return d, nil
}

// Usage returns the limit, and the bytes that files hold now and have held at most.
func (d *Disk) Usage() (limit, used, peak int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.limit, d.used, d.peak
}

// Encrypts reports whether the disk's files are encrypted. A nil disk has none.
func (d *Disk) Encrypts() bool { return d != nil && d.encrypt }

// Buffer is the heap that a goroutine takes while it reads or writes one of the disk's files.
func (d *Disk) Buffer() int {
	if !d.Encrypts() {
		return 0
	}
	return sealBuffer
}

// hold counts more bytes, or fewer if they are negative.
func (d *Disk) hold(bytes int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.limit > 0 && bytes > d.limit-d.used {
		return fmt.Errorf("%w of %d bytes, which all sorters of the disk share", errs.ErrMaxDisk, d.limit)
	}
	d.used += bytes
	d.peak = max(d.peak, d.used)
	return nil
}

// nextTurn spreads writers over the directories.
func (d *Disk) nextTurn() (directory int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	directory = d.turn
	d.turn = (d.turn + 1) % len(d.dirs)
	return directory
}

// choose returns the directory from first on that has not been tried, and prefers one that has not failed lately.
func (d *Disk) choose(first int, tried []int) (directory int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	chosen := -1
	for i := range d.dirs {
		directory = (first + i) % len(d.dirs)
		switch {
		case slices.Contains(tried, directory):
		case d.failedAt == nil || time.Since(d.failedAt[directory]) > avoidFor:
			return directory
		case chosen < 0:
			chosen = directory
		}
	}
	return chosen
}

func (d *Disk) noteFailure(directory int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failedAt == nil {
		d.failedAt = make([]time.Time, len(d.dirs))
	}
	d.failedAt[directory] = time.Now()
}

func (d *Disk) dir(directory int) string {
	if dir := d.dirs[directory]; dir != "" {
		return dir
	}
	return sys.TempDir()
}
