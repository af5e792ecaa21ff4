package blobstore

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"

	"gocloud.dev/blob"
)

// directoryOf returns the directory that holds the named object, or "" if the bucket is not of files.
func (s *storage) directoryOf(ctx context.Context, name string) (string, error) {
	var root os.FileInfo
	if !s.bucket.As(&root) {
		return "", nil
	}
	// The driver tells a path only through a file that it has opened.
	var dir string
	r, err := s.bucket.NewReader(ctx, s.prefix+name, &blob.ReaderOptions{BeforeRead: func(as func(any) bool) error {
		var file *os.File
		if as(&file) {
			dir = filepath.Dir(file.Name())
		}
		return nil
	}})
	if err != nil {
		return "", err
	}
	return dir, r.Close()
}

// createFile makes a file appear whole, and fails if its name is taken. It stands in for fileblob's
// IfNotExist, which is a stat and a rename, and so lets two processes win. A link is atomic on NFS too.
func createFile(path string, content []byte) error {
	temp := path + "." + rand.Text() + ".tmp"
	defer os.Remove(temp) // Remove clears what this misses
	if err := os.WriteFile(temp, content, 0o666); err != nil {
		return err
	}
	return os.Link(temp, path)
}
