package blobstore

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"

	"gocloud.dev/blob"
)

func isDirectory(bucket *blob.Bucket) bool { return bucket.As(new(os.FileInfo)) }

// directoryOf returns the directory that holds the named object, or "" if the bucket is not of files.
func (s *storage) directoryOf(ctx context.Context, name string) (string, error) {
	if !isDirectory(s.bucket) {
		return "", nil
	}
	path, err := pathOf(ctx, s.bucket, s.prefix+name)
	return filepath.Dir(path), err
}

// withFile has a read call use with the file that it has opened, if the bucket is a directory.
func withFile(use func(*os.File) error) *blob.ReaderOptions {
	return &blob.ReaderOptions{BeforeRead: func(as func(any) bool) error {
		var file *os.File
		if !as(&file) {
			return nil
		}
		return use(file)
	}}
}

// pathOf finds the file of an object in a directory. The driver tells that only through a file that it has opened.
func pathOf(ctx context.Context, bucket *blob.Bucket, key string) (path string, _ error) {
	r, err := bucket.NewReader(ctx, key, withFile(func(file *os.File) error {
		path = file.Name()
		return nil
	}))
	if err != nil {
		return "", err
	}
	return path, r.Close()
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
