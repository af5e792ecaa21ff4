// Package partfile opens, verifies, reads, seeks in, serves and removes committed outputs.
//
// An output is Apache Spark's sort-shuffle map output: PREFIX.data, PREFIX.index, a checksum file
// and, where needed, PREFIX.meta. Files that Spark wrote open too. Cut or damaged bytes are a
// [*CorruptError], never an early end. Bytes whose checksum holds, but whose codec or serializer is
// not one that this package reads, are an error that matches [errors.ErrUnsupported].
//
// An output that is sorted by key can also have fences, in PREFIX.tungsort-fences. They lead
// [File.Range], [File.Get] and [File.Split] straight to a key. See [CommitOptions].Seekable.
package partfile

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"iter"

	"github.com/tungsort/tungsort/internal/disk"
	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/opaque"
	"github.com/tungsort/tungsort/internal/run"
	"github.com/tungsort/tungsort/internal/seek"
	"github.com/tungsort/tungsort/internal/store"
)

const (
	// MaxPartitions is the most partitions that an output has.
	MaxPartitions = 1 << 24
	// MaxRecord is the most bytes of a record, or of a key, its length and its value.
	MaxRecord = 512 << 20
)

// Record is one record. An iterator's Key and Value are valid until its next step.
type Record struct {
	Partition  int
	Key, Value []byte // Key is empty where records have none
}

// CommitOptions are the less usual terms of a commit.
type CommitOptions struct {
	// Meta is at most 1 MiB of the caller's own, which [File.Meta] returns.
	Meta []byte
	// Replace removes an output that has the prefix, and any other file with one of its names, once the
	// new one is on the device. If the commit fails, they stay. After a crash, [Open] gives one or the other.
	// Each new file gets the permissions, owner, group and ACL of the old file of its name, or else those of
	// the old data file, as far as the system allows.
	Replace bool
	// Seekable also writes the fences that [File.Range], [File.Get] and [File.Split] need. Unless the
	// records are sorted by key, the commit fails with [ErrNotSeekable] before it has read any.
	Seekable bool
}

// CheckCommit returns the error that a commit under prefix would, so that a caller can fail before it has
// sorted anything. It finds a name in use (fs.ErrExist), a file in the way ([ErrInTheWay]), a missing
// directory and a Meta that is too large. It writes and reserves nothing, so the commit can still fail.
func CheckCommit(ctx context.Context, prefix string, opts CommitOptions) error {
	to := store.Target{Prefix: prefix, Meta: opts.Meta, Replace: opts.Replace}
	return errs.OnlyOwn(to.Check(ctx), fs.ErrExist)
}

// File is an open output. It holds one file descriptor, and a second if the output has fences. It is safe
// for concurrent use. On Unix it stays readable when the output is removed or replaced.
type File struct{ fileHandle }

type fileHandle = opaque.Of[*seek.File]

// Open opens an output, and finds its codec, its checksum and whether its records have keys. The
// error matches fs.ErrNotExist if no output is committed under prefix. The files are all of one commit.
// It takes no lock and writes nothing.
func Open(prefix string) (*File, error) { return OpenContext(context.Background(), prefix) }

// OpenContext is like Open, but gives up when ctx ends, as while commits keep replacing the output. ctx bounds
// only this call.
func OpenContext(ctx context.Context, prefix string) (*File, error) {
	return newFile(store.Open(ctx, prefix))
}

// OpenFS is like Open, but does not guard against a concurrent commit or removal. Unless the files are
// [*os.File]s they may be remote, so what must be checked before it is read waits in a temporary file.
func OpenFS(fsys fs.FS, prefix string) (*File, error) {
	return newFile(store.OpenFS(context.Background(), fsys, prefix))
}

func newFile(output *store.Output, err error) (*File, error) {
	if err != nil {
		return nil, err
	}
	return new(opaque.Wrap[File](seek.New(output, nil))), nil
}

// Remove deletes an output, or what a crash left of one. One that is not there is no error. If
// the files with the prefix's names are not an output's, they stay, and the error matches fs.ErrExist.
func Remove(ctx context.Context, prefix string) error { return store.Remove(ctx, prefix) }

// PrefixOf returns the prefix of the output that a file belongs to, and any other name unchanged.
func PrefixOf(name string) string { return store.PrefixOf(name) }

func (f *File) seeker() *seek.File { return opaque.Get(f) }

func (f *File) output() *store.Output { return f.seeker().Output() }

// Index returns the output's index.
func (f *File) Index() Index { return opaque.Wrap[Index](f.output().Index()) }

// Codec returns the output's codec, which is None if it has no records.
func (f *File) Codec() Codec { return Codec(f.output().Codec()) }

// Meta returns a copy of [CommitOptions].Meta.
func (f *File) Meta() []byte { return bytes.Clone(f.output().Meta()) }

// Records yields the records of partitions from to to-1, and stops after an error. No record comes before a
// checksum has held for its bytes. With neither LZ4 nor fences, a partition above 128 KiB is read to its end
// for that before its first record.
func (f *File) Records(ctx context.Context, from, to int) iter.Seq2[Record, error] {
	start := func() (*store.Scanner, error) {
		return run.Scan(ctx, f.output(), from, to, nil, &store.Spool{Disk: disk.Private("")})
	}
	return store.Records[Record](start, f.Index().Keyed())
}

// Verify reads the whole output, and checks its checksums, compression and framing, and its fences if it
// has any.
func (f *File) Verify(ctx context.Context) error {
	return run.Verify(ctx, f.output(), func(store.Record) {})
}

// CopyTo writes the stored bytes of partitions from to to-1 to w, for [Decode] to verify and read.
// On Linux it uses sendfile where w is a TCP connection or an HTTP response of known length.
func (f *File) CopyTo(ctx context.Context, w io.Writer, from, to int) (int64, error) {
	return f.output().SendTo(ctx, w, from, to)
}

// Close closes the output. It may be called twice.
func (f *File) Close() error { return f.output().Close() }

// Decode yields the records in r, which holds the stored bytes of partitions from to to-1 of the
// output that index describes. It reads no further than those, and it is an error if r ends sooner.
//
// A stream can be read only once, so records of a large partition that is not in LZ4 may come before the
// error that condemns them. Discard what a failed loop has given.
func Decode(ctx context.Context, r io.Reader, index Index, from, to int) iter.Seq2[Record, error] {
	start := func() (*store.Scanner, error) { return index.inner().ScanStream(ctx, r, from, to) }
	return store.Records[Record](start, index.Keyed())
}
