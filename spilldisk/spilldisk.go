// Package spilldisk lets sorters share the disk that they spill to, as a pagealloc.Pool lets them share
// memory: one limit for all of them, any number of directories, and encryption.
//
// Make one [Disk] for the process, and give it to each sorter, shuffle manager and merge in its options.
package spilldisk

import (
	"context"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/opaque"
)

// ErrMaxDisk means that a spill would pass [Options].Limit, or a sorter's own MaxDisk.
var ErrMaxDisk = errMaxDisk

var errMaxDisk = errs.ErrMaxDisk

// Options are a disk's settings. The zero value works.
type Options struct {
	// Dirs are the directories, which take runs in turn. When one is full or fails, the run that was being
	// written starts again in another. None means [os.TempDir], or /var/tmp in place of a /tmp whose
	// files are memory.
	Dirs []string
	// Limit caps the bytes that all the disk's sorters hold at one time. The sorter that would pass it
	// fails with [ErrMaxDisk], and the others go on. 0 means no cap.
	Limit int64
	// Encrypt encrypts and authenticates every byte of every spill file with AES-256-GCM. Each sorter has
	// random keys, which live only in memory. Committed outputs, and memory that the system swaps out or
	// dumps, are not covered.
	Encrypt bool
}

// A Disk is the directories and the limit that sorters share. It is safe for concurrent use. It holds no file
// itself, so it needs no closing.
type Disk struct{ diskHandle }

type diskHandle = opaque.Of[*disk.Disk]

// New returns a disk. It checks that each directory takes a file, and the error names the first that does not.
func New(opts Options) (*Disk, error) {
	d, err := disk.New(context.Background(), opts.Dirs, opts.Limit, opts.Encrypt)
	if err != nil {
		return nil, err
	}
	return new(opaque.Wrap[Disk](d)), nil
}

// Stats are a disk's figures, in bytes.
type Stats struct {
	Limit int64 // 0 means none
	Used  int64 // by the spill files of its sorters, less the holes that they have punched
	Peak  int64 // the most that Used has been
}

// Stats returns the disk's figures.
func (d *Disk) Stats() Stats {
	limit, used, peak := opaque.Get(d).Usage()
	return Stats{Limit: limit, Used: used, Peak: peak}
}
