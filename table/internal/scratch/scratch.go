// Package scratch keeps bytes for a while: a few in memory, and more where a job's spills go.
package scratch

import (
	"context"
	"io"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/unsafesort"
)

const pieceSize = 512 << 10

// A File is written from its start, and then read from any number of goroutines.
type File struct {
	space  *disk.Space
	files  disk.Files
	pieces []piece // of pieceSize each
	tail   []byte
}

type piece struct {
	file   *disk.File
	offset int64
}

// New returns a file under the directories, the limit and the encryption of a sorter's spills. It must be closed.
func New(ctx context.Context, opts unsafesort.Options) *File {
	d := disk.Private(opts.TempDir)
	if opts.Disk != nil {
		d = opaque.Get(opts.Disk)
	}
	return &File{space: d.Open(ctx, opts.MaxDisk)}
}

// Write appends.
func (f *File) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		size := min(len(p)-n, pieceSize-len(f.tail))
		f.tail = append(f.tail, p[n:n+size]...)
		if n += size; len(f.tail) == pieceSize {
			err = f.spill()
		}
	}
	return n, err
}

func (f *File) spill() error {
	var written piece
	err := f.space.WriteRun(&f.files, func(file *disk.File) error {
		written = piece{file, file.End()}
		if err := file.Append(f.tail); err != nil {
			return err
		}
		return file.Flush()
	})
	if err == nil {
		f.pieces, f.tail = append(f.pieces, written), f.tail[:0]
	}
	return err
}

// Size is how many bytes were written.
func (f *File) Size() int64 { return int64(len(f.pieces))*pieceSize + int64(len(f.tail)) }

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		at, size := offset+int64(n), 0
		switch index, within := at/pieceSize, at%pieceSize; {
		case at >= f.Size():
			err = io.EOF
		case index == int64(len(f.pieces)):
			size = copy(p[n:], f.tail[within:])
		default:
			size, err = f.pieces[index].file.ReadAt(p[n:min(len(p), n+int(pieceSize-within))], f.pieces[index].offset+within)
		}
		n += size
	}
	return n, err
}

// Close deletes the file. It may be called twice.
func (f *File) Close() error { return f.space.Close() }
