package blobstore

import (
	"context"
	"io"
	"io/fs"
	"time"
)

// memberSuffixes end the names of an output's files, in the order of an archive. The small ones come last, so
// that one request gets them with its directory.
var memberSuffixes = []string{".data", ".tungsort-fences", ".checksum.CRC32", ".checksum.CRC32C", ".checksum.ADLER32", ".meta", ".index"}

// A member is one file of an output, as an [fs.File] and its own [fs.FileInfo].
type member struct {
	ctx      context.Context // of the reads that bring none
	name     string
	size     int64
	readFull func(ctx context.Context, p []byte, offset int64) error
	position int64
}

// ReadAtContext is what package tungsort reads with.
func (m *member) ReadAtContext(ctx context.Context, p []byte, offset int64) (int, error) {
	if offset < 0 { // as a damaged archive may give
		return 0, fs.ErrInvalid
	}
	n := int(max(0, min(int64(len(p)), m.size-offset)))
	if n > 0 {
		if err := m.readFull(ctx, p[:n], offset); err != nil {
			return 0, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (m *member) ReadAt(p []byte, offset int64) (int, error) {
	return m.ReadAtContext(m.ctx, p, offset)
}

func (m *member) Read(p []byte) (int, error) {
	n, err := m.ReadAt(p, m.position)
	m.position += int64(n)
	return n, err
}

func (m *member) Stat() (fs.FileInfo, error) { return m, nil }
func (m *member) Name() string               { return m.name }
func (m *member) Size() int64                { return m.size }
func (*member) Close() error                 { return nil }
func (*member) Mode() fs.FileMode            { return 0o444 }
func (*member) ModTime() time.Time           { return time.Time{} }
func (*member) IsDir() bool                  { return false }
func (*member) Sys() any                     { return nil }

// members is a file system of the files of one output, by name.
type members map[string]member

func (files members) Open(name string) (fs.File, error) {
	m, found := files[name]
	if !found {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return &m, nil
}
